/* What a process has mapped with mmap. Unlike other objects, these can be cut by munmap. */
#pragma once

#include <glib.h>

#include "record/base/process/range_tree.h"
#include "record/program/heap/objects.h"

struct range_tree mappings_create(void);

void mappings_add(struct range_tree *mappings, struct object object);
void mappings_remove(struct range_tree *mappings, uint64_t start, uint64_t size);

/* `object` is the whole of the mmap, whatever is left of it. */
bool mappings_find(const struct range_tree *mappings, uint64_t address, struct object *object);
