#include "analyze/engine/breakdowns.h"

#include <string.h>

#include "analyze/engine/attributes.h"

/*
 * Each attribute numbers the parts of one breakdown, 0 being `other`. They read the decoded words,
 * which cover both of the kernel's encodings of a level, and the levels that the probe infers.
 */
#define SERVED_BY(level) "mem GLOB '*" level "*' AND mem NOT GLOB '* miss'"

/* The low bits of data_src are 8 for a prefetch and 16 for an instruction fetch. */
static const struct attribute by_op = {
    &table_site, .sql = "CASE WHEN op = 1 THEN iif(writes, 3, 1) WHEN op = 2 THEN 2 ELSE (SELECT "
                        "CASE WHEN data_src & 8 THEN 4 WHEN data_src & 16 THEN 5 END "
                        "FROM raw_data_source WHERE id = t.data_source_id) END"};

// clang-format off
static const struct attribute by_cache = {
    &table_data_source,
    .sql = "CASE WHEN " SERVED_BY("LFB") " THEN 5 WHEN " SERVED_BY("MHB") " THEN 6 "
           "WHEN " SERVED_BY("L1") " THEN 1 WHEN " SERVED_BY("L2") " THEN 2 "
           "WHEN " SERVED_BY("L3") " THEN 3 WHEN " SERVED_BY("L4") " THEN 4 "
           "WHEN " SERVED_BY("Any cache") " OR " SERVED_BY("Remote Cache") " "
           "OR mem GLOB 'cache hit*' OR mem GLOB 'stream from cache*' "
           "THEN 7 WHEN mem NOT NULL THEN 0 END"};

static const struct attribute by_memory = {
    &table_data_source,
    .sql = "CASE WHEN " SERVED_BY("RAM") " AND mem NOT GLOB '*far cache*' THEN 1 "
           "WHEN " SERVED_BY("Memory-side") " THEN 2 WHEN " SERVED_BY("Uncached") " THEN 3 "
           "WHEN " SERVED_BY("CXL") " THEN 4 WHEN " SERVED_BY("I/O") " THEN 5 "
           "WHEN " SERVED_BY("PMEM") " THEN 6 WHEN mem NOT NULL THEN 0 END"};
// clang-format on

static const struct attribute by_snoop = {
    &table_data_source, .sql =
                            "CASE WHEN snoop GLOB '*HitM*' THEN 2 WHEN snoop GLOB '*Peer*' THEN 4 "
                            "WHEN snoop GLOB '*Hit*' THEN 1 WHEN snoop GLOB '*Miss*' THEN 3 "
                            "WHEN snoop NOT NULL THEN 0 END"};

static const struct attribute by_tlb = {
    &table_data_source,
    .sql =
        "CASE WHEN tlb = 'L1 hit' THEN 1 WHEN tlb = 'L2 hit' THEN 2 "
        "WHEN tlb GLOB '* miss' THEN 4 WHEN tlb GLOB '* hit' THEN 3 WHEN tlb NOT NULL THEN 0 END"};

#define PART(attribute, number, name, header)                               \
    {                                                                       \
        name, header, MEASURE_SHARE_WHERE, number, &(attribute), NULL, NULL \
    }

const struct measure breakdown_measures[] = {
    PART(by_op, 1, "op_load", "Load"),
    PART(by_op, 2, "op_store", "Store"),
    PART(by_op, 3, "op_load_store", "Ld+St"),
    PART(by_op, 4, "op_prefetch", "Prefetch"),
    PART(by_op, 5, "op_exec", "Exec"),
    PART(by_op, 0, "op_other", "Other Op"),
    PART(by_cache, 1, "cache_l1", "L1"),
    PART(by_cache, 2, "cache_l2", "L2"),
    PART(by_cache, 3, "cache_l3", "L3"),
    PART(by_cache, 4, "cache_l4", "L4"),
    PART(by_cache, 5, "cache_l1_buffer", "L1 Buffer"),
    PART(by_cache, 6, "cache_l2_buffer", "L2 Buffer"),
    PART(by_cache, 7, "cache_any", "Any Cache"),
    PART(by_cache, 0, "cache_other", "Other Level"),
    PART(by_memory, 1, "memory_ram", "RAM"),
    PART(by_memory, 2, "memory_msc", "MSC"),
    PART(by_memory, 3, "memory_uncached", "Uncached"),
    PART(by_memory, 4, "memory_cxl", "CXL"),
    PART(by_memory, 5, "memory_io", "I/O"),
    PART(by_memory, 6, "memory_pmem", "PMEM"),
    PART(by_memory, 0, "memory_other", "Other Memory"),
    PART(by_snoop, 1, "snoop_hit", "Snoop Hit"),
    PART(by_snoop, 2, "snoop_hitm", "HitM"),
    PART(by_snoop, 3, "snoop_miss", "Snoop Miss"),
    PART(by_snoop, 4, "snoop_peer", "Peer"),
    PART(by_snoop, 0, "snoop_other", "Other Snoop"),
    PART(by_tlb, 1, "dtlb_l1_hit", "TLB L1 Hit"),
    PART(by_tlb, 2, "dtlb_l2_hit", "TLB L2 Hit"),
    PART(by_tlb, 3, "dtlb_any_hit", "TLB Hit"),
    PART(by_tlb, 4, "dtlb_miss", "TLB Miss"),
    PART(by_tlb, 0, "dtlb_other", "Other TLB"),
};

const size_t breakdown_measure_count = G_N_ELEMENTS(breakdown_measures);

const struct measure *breakdown_find(const char *name, size_t *count)
{
    const struct measure *first = NULL;
    *count = 0;
    for (size_t at = 0; at < breakdown_measure_count; at++) {
        const char *whole = breakdown_measures[at].name;
        if (strcspn(whole, "_") == strlen(name) && name_fits(name, whole, true) && !(*count)++)
            first = &breakdown_measures[at];
    }
    return first;
}
