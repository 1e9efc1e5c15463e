/* memrep's options, as typed. request.h gives them their meaning. */
#pragma once

#include "analyze/engine/filter.h"
#include "analyze/model/calls/options.h"
#include "analyze/output/output.h"
#include "util/options.h"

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
    double cpu_mhz; /* 0 if not given. */
    unsigned types; /* enum access_op; 0 if not given. */
    bool hierarchy;
    bool type_profile;
    bool phys_data;
    bool data_page_size;

    GPtrArray *filters; /* As KEY=VALUE, KEY>=NUMBER and so on. */
    const char *time;
    GString *where;
    enum percentage percentage;

    struct output_settings output;
    bool stdio;
    bool overview;
    bool dump;
    const char *layout;
    const char *annotate;
    bool sharing;
    bool tracepoints;
    bool regions;
    struct call_settings calls;
    const char *sql;
    const char *html;

    bool ignored;
    bool list_keys;
    bool help;
    bool version;
};

/* `more` is one further group of options. Call settings_release also after a failure. */
bool settings_read(struct settings *settings, struct option_group more, int argc, char **argv,
                   GError **error);
void settings_release(struct settings *settings);

void settings_print_usage(struct option_group more);
