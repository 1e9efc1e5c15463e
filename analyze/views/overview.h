/* One screen: the verdict, what was recorded, the leading code and data, levels and latencies. */
#pragma once

#include "analyze/model/summary.h"

enum {
    OVERVIEW_MOST_ROWS = 10,
    LATENCY_WIDTHS = 65,
};

/* A smaller share would be written as 0.0%, and gets no row. */
#define OVERVIEW_LEAST_PERCENT 0.05

struct ranked_row {
    double percent;
    double cpu_time; /* Beside a row's waiting; NaN if unknown. */
    struct cell mean;
    const char *name;
    const char *detail; /* May be empty. */
};

struct overview_ranking {
    const char *title;
    GArray *rows; /* struct ranked_row */
    bool has_cpu_time;
    bool has_mean;
};

struct latency_share {
    double accesses;
    double cost;
    bool sampled;
};

struct overview {
    const struct summary *summary;
    GPtrArray *verdict;  /* With what it rests on. */
    GPtrArray *advice;   /* What to change, or why the top accesses wait. */
    GPtrArray *notes;    /* Findings about the recording. */
    GPtrArray *headline; /* Findings that open the analysis. */
    GArray *rankings;    /* struct overview_ranking */
    struct latency_share latencies[LATENCY_WIDTHS]; /* By the latency's width in bits. */
    GPtrArray *closing;                             /* Findings that go last. */
    bool has_limit; /* The user chose the number of rows, so none is dropped to fit a screen. */
};
