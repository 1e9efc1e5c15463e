/* What /proc says of running processes. */
#pragma once

#include <glib.h>

#include "record/base/records/record.h"

/* These return arrays of uint32_t, ascending. */
GArray *procfs_all_processes(void);
GArray *procfs_threads(const GArray *processes);

void procfs_append_threads(GArray *threads, uint32_t pid);

/* The living ones among `roots`, and their descendants, apart from memrec and its own. */
GArray *procfs_process_trees(const GArray *roots);

/* The value of a line of a thread's status file, such as "Uid", trimmed; NULL if there is none. */
char *procfs_status(uint32_t id, const char *name);

struct scheduling {
    uint64_t switches; /* Times put on a CPU. */
    uint64_t cpu_ns;
};

/* The sum over these threads' whole lives. One that has ended counts nothing. */
struct scheduling procfs_scheduling(const GArray *threads);

/* The process that the thread `id` belongs to; 0 if there is none. */
uint32_t procfs_process_of(uint32_t id);

/* False once all its threads have exited, even if it has not been waited for. */
bool procfs_is_running(uint32_t pid);

/* Whether the process maps a file at exactly these addresses. Far quicker than reading its maps. */
bool procfs_maps_file_at(uint32_t pid, uint64_t start, uint64_t end);

/* Parses a line of /proc/PID/maps. The path points into it. */
bool procfs_parse_map(char *line, struct map_record *map);
