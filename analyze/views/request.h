/* What the options ask for: keys, measures, columns, order and filters. It needs no recording. */
#pragma once

#include "analyze/engine/groups.h"
#include "analyze/views/settings.h"

struct request {
    const struct settings *settings;
    char *sort_order; /* For the header. */
    GPtrArray *keys;
    GPtrArray *measures;
    GArray *columns; /* struct column_ref: those shown, from the left. */
    GArray *order;   /* struct order_term */
    struct selection selection;
    /* For --diff: the recordings of each side, which the caller sets. */
    const GPtrArray *old_runs;
    const GPtrArray *new_runs;
    GPtrArray *column_keys; /* Those made for this request, by column_keys.h. */
    GPtrArray *copies;      /* Those made by units.h. */
};

/* Call request_deinit also after a failure. */
bool request_init(struct request *request, const struct settings *settings, GError **error);
void request_deinit(struct request *request);

/* Refuses keys that cannot be looked up in this recording. */
bool request_check(const struct request *request, struct recording *recording, GError **error);

struct query request_query(const struct request *request);

/* Prints every key's and measure's name, one a line. */
void request_print_names(void);
