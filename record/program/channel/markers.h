/* Finds the markers of memrec.h in a process, and turns them on if memrec did not start it. */
#pragma once

#include "record/symbols/names/names.h"

/*
 * If the code in `map` was built with memrec.h, writes memrec's pid to its switch, unless another
 * recorder has it or started the process. Returns NULL, or what prevented it and the remedy.
 */
char *markers_enable(struct names *names, struct process *process, struct map *map);

/* Whether the code in `map` has markers that connect to memrec before they are first used. */
bool markers_connect_at_load(struct names *names, struct process *process, struct map *map);
