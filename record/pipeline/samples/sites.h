/*
 * The second half of a sample's way into its row, which runs on the writer's thread: interns its
 * site and its latency, and keeps their totals.
 */
#pragma once /* Private to this folder. */

#include "schema/format.h"
#include "schema/writer.h"

enum {
    KEY_WORDS = 3,
    PAGE_SIZE_SHIFT = 12,
};

union site_kind {
    uint64_t word;
    struct {
        uint64_t instruction_id : 32, event : 16, op : 2, writes : 1, addr_origin : 2,
            has_data_src : 1, lock : 2, inferred_level : 4, simd : 4;
    };
};

union site_rarities {
    uint64_t word;
    struct {
        uint64_t data_pages : 24, code_pages : 24; /* Page sizes, shifted by PAGE_SIZE_SHIFT. */
        uint64_t skipped : 4, weight_note : 4, is_tick : 1, faulted : 1, exact : 1, may_write : 1;
    };
};

union site_key {
    uint64_t words[KEY_WORDS];
    struct {
        uint64_t data_src;
        union site_kind kind;
        union site_rarities rare;
    };
};

union latency_key {
    uint64_t words[KEY_WORDS];
    struct {
        uint64_t weight;
        uint16_t ins_lat, p_stage_cyc, issue_lat, translation_lat;
        uint32_t event;
        uint16_t has, weight_use;
    };
};

/* The writer's item. One whose site has a reason in `skipped` is a tick that is no sample. */
struct described_sample {
    union site_key site;
    union latency_key latency;
    uint64_t period;
    uint32_t context_id;
    uint32_t cpu;
    /* Only DETAIL_ALL has room for the rest. */
    uint64_t addr;
    uint64_t time;
    uint64_t phys_addr;
    uint32_t object_id;
    uint32_t frame_id;
    uint32_t nulls; /* As in struct sample_row. */
};

/* From now on, the writer takes a struct described_sample for each sample. */
void sites_attach(struct writer *writer, enum sample_detail detail);
