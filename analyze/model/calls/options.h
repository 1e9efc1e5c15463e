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

/* Whether a tree shows a function's callers. */
static inline bool call_settings_go_up(const struct call_settings *settings)
{
    return settings->order ? settings->order == ORDER_CALLEE : settings->no_children;
}

/* Takes a struct call_settings. */
option_setter call_graph_set_view;
