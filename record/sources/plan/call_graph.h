/* -g and --call-graph. */
#pragma once

#include <linux/perf_event.h>

#include "arch/arch.h"
#include "util/options.h"

enum call_graph_method {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FRAME_POINTERS,
    CALL_GRAPH_DWARF,
};

struct call_graph_request {
    enum call_graph_method method;
    uint32_t stack_bytes; /* How much of the user stack each sample copies. */
};

/* Both take a struct call_graph_request. */
option_setter call_graph_set_default, call_graph_set;

/* Makes an event sample what the method needs. */
void call_graph_configure(const struct call_graph_request *request, const struct arch *arch,
                          struct perf_event_attr *attr);
