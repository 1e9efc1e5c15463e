/*
 * A process's live heap objects. Adding and removing one must keep up with malloc, a hundred
 * thousand times as often as a sample looks for the object around an address.
 *
 * Objects are sorted into levels by size, each level 64 times the last. A level cuts the address
 * space into cells no larger than its objects, so at most one starts in a cell, and into leaves of
 * 64 cells, no smaller than its objects, so one starts in an address's leaf or in the one before.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/stream/record.h"

/* What all tables together may hold. Objects that do not fit are left out, and counted. */
struct object_budget {
    size_t limit;
    size_t bytes;
    uint64_t refused;
};

struct objects *objects_create(struct object_budget *budget);
void objects_destroy(struct objects *objects);

/* For a fork. Memory is shared until one of the two changes. */
struct objects *objects_copy(struct objects *objects);

/* Replaces any object that starts at the same address and is of a similar size. */
void objects_add(struct objects *objects, uint64_t start, uint64_t size, uint32_t site);
void objects_remove(struct objects *objects, uint64_t start);

/* Forgets the objects below HEAP_LARGE_OBJECT, or all. */
void objects_forget(struct objects *objects, bool small_only);

bool objects_find(const struct objects *objects, uint64_t address, struct object *object);
