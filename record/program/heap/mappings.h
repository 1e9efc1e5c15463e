/* What a process has mapped with mmap. Unlike other objects, these can be cut by munmap. */
#pragma once

#include <glib.h>

#include "record/program/heap/objects.h"

GTree *mappings_create(void);
GTree *mappings_copy(GTree *mappings);

void mappings_add(GTree *mappings, struct object object);
void mappings_remove(GTree *mappings, uint64_t start, uint64_t size);

/* `object` is the whole of the mmap, whatever is left of it. */
bool mappings_find(GTree *mappings, uint64_t address, struct object *object);
