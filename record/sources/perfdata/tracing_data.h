/* The tracepoint formats that perf stores in a perf.data file. */
#pragma once /* Private to this folder. */

#include <glib.h>
#include <stdint.h>

#include "record/base/records/tracepoint.h"

/* Keeps the formats that come before any damage: the rest of the file is still worth reading. */
struct tracing_data *tracing_data_create(const void *bytes, size_t size);
void tracing_data_destroy(struct tracing_data *data);

/* The tracepoint with that id, perhaps without a format. `data` may be NULL, and owns the texts. */
struct tracepoint tracing_data_find(const struct tracing_data *data, uint64_t id);
