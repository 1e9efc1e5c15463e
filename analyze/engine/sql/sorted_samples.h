/*
 * All samples in memory, in the order of some columns and then of their ids. It hashes them into
 * groups and sorts only those, which is several times faster than SQLite's sorter.
 */
#pragma once /* Private to this folder. */

#include "analyze/engine/rows.h"
#include "analyze/engine/sql/column_source.h"

enum {
    MOST_SORT_KEYS = 12
};

struct sort_key {
    const struct column_source *source;
    bool descending;
};

struct sort_order {
    struct sort_key keys[MOST_SORT_KEYS];
    uint32_t key_count;
    unsigned inputs; /* To keep of each sample, besides its id and its keys. */
};

struct sorted_samples {
    struct sort_order order;
    /* For each key whether it is known, and its value, so changed as to sort; then the end. */
    struct rows groups;
    struct rows samples; /* By id: the id and which inputs are known, and then the inputs. */
    uint32_t *places;    /* Indices into `samples`, in order. */
};

/* Some consecutive samples, from `place` on, which is in `group`. */
struct sorted_range {
    const struct sorted_samples *sorted;
    size_t group, place, end;
};

/* About the memory that each sample takes. */
size_t sort_order_bytes(const struct sort_order *order);

/* Returns NULL after setting `status` to SQLite's error. */
struct sorted_samples *sorted_samples_create(struct recording *recording, uint32_t id_limit,
                                             const struct sort_order *order, int *status);
void sorted_samples_destroy(struct sorted_samples *sorted);

struct sorted_range sorted_samples_all(const struct sorted_samples *sorted);

/* Those whose first key, which must ascend, has this value. */
struct sorted_range sorted_samples_find(const struct sorted_samples *sorted, struct maybe value);

/* Fills the inputs of the range's next sample, and makes `group` its group. False at the end. */
bool sorted_range_next(struct sorted_range *range, struct sample *sample);

/* A key of the range's group, as column_source_read gives it. */
struct maybe sorted_range_key(const struct sorted_range *range, uint32_t key);
