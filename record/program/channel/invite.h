/* Turns on the markers of a process that memrec did not start. */
#pragma once

#include "record/symbols/names/names.h"

/*
 * If the code in `map` was built with memrec.h, writes memrec's pid to its switch, unless another
 * recorder has it or started the process. Returns 0, or the errno value that prevented it.
 */
int invite(struct names *names, struct process *process, struct map *map);
