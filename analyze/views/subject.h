/* What the views of one type or one function share: finding it by name, and its parts' costs. */
#pragma once

#include "analyze/model/summary.h"
#include "analyze/output/sheet.h"

/* Samples grouped by attributes, the costliest first. */
struct costs {
    struct key *keys;
    GPtrArray *key_list;
    GPtrArray *measures;
    struct groups *groups;
    size_t count; /* Of rows. */
};

struct cost {
    double overhead;
    uint64_t samples;
    struct cell mean;
};

/* `attributes` ends with NULL. Call costs_deinit also after a failure. */
bool costs_init(struct costs *costs, const struct summary *summary,
                const struct attribute *const *attributes, GError **error);
void costs_deinit(struct costs *costs);

/* The same, with the measure named `share` in the place of Overhead. */
bool costs_init_by(struct costs *costs, const struct summary *summary, const char *share,
                   const struct attribute *const *attributes, GError **error);

struct datum costs_value(const struct costs *costs, size_t row, uint32_t attribute);
struct cost costs_of(const struct costs *costs, size_t number);

/* Appends the three as fixed columns of a text table: blank if there are no samples. */
void cost_append(GString *line, struct cost cost);
const char *cost_headers(const struct summary *summary);

/*
 * Returns the set of the values of `name` that `typed` stands for: spelled the same or, failing
 * that, the same but for case and spaces, a keyword, a compiler's suffix, template arguments and
 * scopes. Moves `summary` on to the most telling events that have samples there, and notes which.
 * `noun`, for messages, is "type" or "function".
 */
GHashTable *subject_choose(struct summary *summary, const struct attribute *name, const char *typed,
                           const char *noun, struct output *output, GError **error);

/* As CSV, JSON or separated text. `names`, the columns', ends with NULL. */
bool subject_write_sheet(struct output *output, const char *const *names, sheet_filler *fill,
                         void *data, GError **error);
