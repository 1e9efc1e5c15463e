/* The options that views take, as typed. request.h gives them their meaning. */
#pragma once

#include "analyze/engine/filter.h"
#include "analyze/model/calls/options.h"
#include "analyze/views/report.h"

struct settings {
    GPtrArray *inputs;     /* Paths; none for the default. */
    GPtrArray *old_inputs; /* --diff */
    double fail_above;     /* These two percentages are negative if not given. */
    double noise;
    GString *sort; /* These three lists grow when their option is repeated; NULL if not given. */
    GString *fields;
    GString *order_by;
    uint64_t limit; /* Rows of each table; 0 for all. */
    double percent_limit;
    uint64_t time_quantum_ns; /* 0 for the default. */
    bool in_ns;
    const char *source_dir;
    bool unfold;
    bool keep_source;
    double cpu_mhz; /* 0 if not given. */
    unsigned types; /* enum access_op; 0 if not given. */
    bool hierarchy;
    bool type_profile;
    bool phys_data;
    bool data_page_size;

    GPtrArray *filters;      /* As KEY=VALUE, KEY>=NUMBER and so on. */
    GPtrArray *list_filters; /* Those of them that options such as -S give. */
    GString *time;
    GString *where;
    enum percentage percentage;

    enum report_shape shape;
    bool quiet;
    bool small_screen;
    bool lists_samples;        /* A row is a sample, so there are no default keys or measures. */
    const char *view_argument; /* The value of the view's own option. */
    struct call_settings calls;
};
