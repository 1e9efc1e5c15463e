/*
 * Turns a named sample into its raw_sample row: interns its site, latency and context, and keeps
 * the totals that go with the first two.
 */
#pragma once

#include "record/symbols/names/names.h"
#include "schema/format.h"
#include "schema/writer.h"

struct named_sample {
    const struct record *record;
    struct process *process;
    struct code_location code;
    uint32_t thread_id;
    uint32_t mapping_id;
    uint32_t object_id; /* These three are 0 for none. */
    uint32_t frame_id;
    uint32_t region_id;
    bool is_tick;  /* Its cost is its period, not its weight. */
    bool is_exact; /* Its instruction is the one that made the access. */
};

enum {
    MOST_EVENTS = UINT16_MAX
};

struct row_builder *rows_create(struct writer *writer, bool live, enum sample_detail detail);
void rows_destroy(struct row_builder *rows);

/* Forgets the sites, latencies and contexts, which must have been written. */
void rows_begin_file(struct row_builder *rows);

void rows_name_cgroup(struct row_builder *rows, uint64_t id, const char *path);

void rows_add(struct row_builder *rows, const struct named_sample *sample);

/* Stores a tick that is no sample, for that reason, in raw_tick. */
void rows_add_tick(struct row_builder *rows, const struct named_sample *tick,
                   enum skip_reason reason);

/* Queues the sites and latencies whose totals have changed. A commit must come after this. */
void rows_write_totals(struct row_builder *rows);
