/* Records for the processes that were running before the kernel began to report on them. */
#pragma once /* Private to this folder. */

#include "record/pipeline/stream/stream.h"

/* Pushes a name for each thread and a record for each mapping, as of `time`. */
void running_describe(const GArray *processes, struct stream *stream, uint64_t time);
