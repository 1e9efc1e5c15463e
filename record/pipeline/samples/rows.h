/*
 * Turns a named sample into its row of raw_sample or raw_tick. It interns the context, and leaves
 * the site and the latency to the writer's thread.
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
    enum skip_reason skipped; /* Why a tick is no sample, and goes to raw_tick. */
    bool is_tick;             /* Its cost is its period, not its weight. */
    bool is_exact;            /* Its instruction is the one that made the access. */
};

enum {
    MOST_EVENTS = UINT16_MAX
};

struct row_builder *rows_create(struct writer *writer, bool live, enum sample_detail detail);
void rows_destroy(struct row_builder *rows);

/* Forgets the contexts. */
void rows_begin_file(struct row_builder *rows);

void rows_name_cgroup(struct row_builder *rows, uint64_t id, const char *path);

void rows_add(struct row_builder *rows, const struct named_sample *sample);
