/* What /proc says of processes that were running before the kernel began to report on them. */
#pragma once

#include <glib.h>

#include "record/stream/stream.h"

/* These return arrays of uint32_t, ascending. */
GArray *procfs_all_processes(void);
GArray *procfs_threads(const GArray *processes);

/* The living ones among `roots`, and their descendants, apart from memrec and its own. */
GArray *procfs_process_trees(const GArray *roots);

/* The process that the thread `id` belongs to; 0 if there is none. */
uint32_t procfs_process_of(uint32_t id);

/* Parses a line of /proc/PID/maps. The path points into it. */
bool procfs_parse_map(char *line, struct map_record *map);

/* Pushes a name for each thread and a record for each mapping, as of `time`. */
void procfs_describe(const GArray *processes, struct stream *stream, uint64_t time);
