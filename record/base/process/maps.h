/* One process's address space. Only the process table changes it. */
#pragma once /* Private to this folder. */

#include "record/base/process/process.h"

struct range_tree maps_create(void);

/* Adds a map, cutting away what it overlaps. */
void maps_insert(struct process *process, const struct map *map);

/* `to` has no maps yet. */
void maps_copy(struct process *to, struct process *from);
void maps_clear(struct process *process);
