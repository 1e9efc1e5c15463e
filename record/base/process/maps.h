/* One process's address space. Only the process table changes it. */
#pragma once /* Private to this folder. */

#include "record/base/process/process.h"

GTree *maps_create(void);

/* Adds a map, cutting away what it overlaps. */
void maps_insert(struct process *process, const struct map *map);

void maps_copy(struct process *to, const struct process *from);
void maps_clear(struct process *process);
