/* One screen: what was recorded, the costliest code and data, memory levels and latencies. */
#pragma once

#include "analyze/model/summary.h"

enum {
    OVERVIEW_MOST_ROWS = 10,
    LATENCY_WIDTHS = 65,
};

struct ranked_row {
    double percent;
    struct cell mean;
    const char *name;
    const char *detail; /* May be empty. */
};

struct overview_ranking {
    const char *title;
    GArray *rows; /* struct ranked_row */
};

struct latency_share {
    double accesses;
    double cost;
    bool sampled;
};

struct overview {
    const struct summary *summary;
    GPtrArray *notes;                               /* Findings about the recording. */
    GPtrArray *headline;                            /* Findings that open the analysis. */
    GArray *rankings;                               /* struct overview_ranking */
    struct latency_share latencies[LATENCY_WIDTHS]; /* By the latency's width in bits. */
    GPtrArray *closing;                             /* Findings that go last. */
    bool has_limit; /* The user chose the number of rows, so none is dropped to fit a screen. */
};
