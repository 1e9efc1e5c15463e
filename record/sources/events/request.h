/* The options that name events, and what they mean for the default sampling of loads and stores. */
#pragma once

#include <glib.h>

#include "util/options.h"

struct event_request {
    GArray *named; /* struct typed_event; NULL without -e. */
    const char *tables;
    bool context;
    bool list;
    const char *pattern; /* For `list`; may be NULL. */
    const char *arch;    /* Likewise. */
};

extern const struct option_spec event_options[];

void event_request_deinit(struct event_request *request);

struct sampling_request;

/*
 * Call it before `ops` gets its default. It turns perf mem's names into operations, and decides
 * whether the named events replace the sampling of accesses.
 */
bool event_request_settle(struct sampling_request *sampling, GError **error);
