/*
 * Dispatches a perf.data file's records: the kernel's go to the stream; perf's own are handled
 * here.
 */
#pragma once /* Private to this folder. */

#include "record/sources/perfdata/description.h"
#include "record/sources/perfdata/reader.h"

/* `has_rounds`: FINISHED_ROUND orders all records. It does not in the directory form. */
struct replay *replay_create(struct description *description, struct pipeline *pipeline,
                             bool swapped, bool has_rounds);
void replay_destroy(struct replay *replay);

/* `reader` gave the record, and holds any data that follows it. */
bool replay_record(struct replay *replay, const struct cursor *record,
                   struct perfdata_reader *reader, GError **error);

/* The time of the last record that had one. */
uint64_t replay_time(const struct replay *replay);

/* Releases every record still held, and writes what the file says of its machine. */
void replay_finish(struct replay *replay);
