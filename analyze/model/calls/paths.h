/* The samples that pass the filters, grouped by the functions on their stacks. */
#pragma once

#include "analyze/engine/groups.h"

enum {
    PATH_MOST_DEPTH = 1024, /* More than memrec writes. */
    PATH_SECOND_MEASURE = 1,
};

struct function {
    const char *name; /* NULL for all of a binary's code that has no symbol. */
    const char *binary;
};

struct paths {
    struct groups *groups;
    GArray *functions; /* struct function; number 0 is in no known binary. */

    GPtrArray *keys;
    GPtrArray *measures;
    GStringChunk *texts;
    uint32_t *instruction_functions;
    uint32_t instruction_limit;
    struct call *frames;
    uint32_t frame_limit;
};

/* The groups have a key of their own, and then `keys`. Call paths_deinit also after a failure. */
bool paths_init(struct paths *paths, struct recording *recording, const struct selection *selection,
                const GPtrArray *keys, GError **error);
/* The same, with a second measure after Overhead unless `measure` is NULL. */
bool paths_init_with(struct paths *paths, struct recording *recording,
                     const struct selection *selection, const GPtrArray *keys,
                     const struct measure *measure, GError **error);
void paths_deinit(struct paths *paths);

/* Appends the uint32_t functions of a row of the groups, the sampled one first. */
void paths_expand(const struct paths *paths, const uint64_t *row, GArray *functions);

/* Likewise the ids of the instructions, which are below `instruction_limit`; 0 is unknown. */
void paths_instructions(const struct paths *paths, const uint64_t *row, GArray *instructions);

static inline const struct function *paths_function(const struct paths *paths, uint32_t number)
{
    return &g_array_index(paths->functions, struct function, number);
}
