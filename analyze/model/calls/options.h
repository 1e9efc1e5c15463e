/* memrep's options for call chains, written as in perf report. */
#pragma once

#include "util/options.h"

/* perf names a tree's order by what comes first in it. */
enum call_order {
    ORDER_USUAL,
    ORDER_CALLER, /* Under a function, what it calls. */
    ORDER_CALLEE, /* Under a function, what called it. */
};

struct call_settings {
    bool children;
    bool no_children;
    bool trees;
    enum call_order order;
    bool has_threshold;
    double threshold; /* The smallest branch, in percent. */
};

/* Takes a struct call_settings. */
option_setter call_graph_set_view;
