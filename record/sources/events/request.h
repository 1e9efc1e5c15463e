/* The options that name events. */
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
