#include "analyze/model/waiting/caches.h"

#include <math.h>

/* No recording measures these. They are the same within a factor of two on today's servers. */
static const double RAM_LATENCY_NS = 110;
static const double RAM_BYTES_A_NS = 16;
static const double MISSES_IN_FLIGHT = 12;
static const double MOST_L3_BYTES_A_CPU = 8 << 20;
static const double FIRST_TLB_ENTRIES = 64;
static const double FIRST_TLB_MISS_CYCLES = 7;

static double recorded_or(const struct recording *recording, const char *key, double typical)
{
    double value = recording_meta_number(recording, key);
    return value > 0 && value < 1e12 ? value : typical;
}

void cache_model_init(struct cache_model *caches, const struct recording *recording)
{
    const struct recording *r = recording;
    double ghz = recorded_or(r, "cpu_mhz", 3000) / 1000;
    double line = (double)r->cache_line_size;
    double page = recorded_or(r, "page_bytes", SMALL_PAGE);
    double hit = recorded_or(r, "l1_hit_cycles", 4.5);
    double l2 = MAX(recorded_or(r, "l2_hit_cycles", 14), 2 * hit);
    double l3 = MAX(recorded_or(r, "l3_hit_cycles", 55), 2 * l2);
    double ram = MAX(recorded_or(r, "ram_latency_ns", RAM_LATENCY_NS) * ghz, 2 * l3);
    if (!g_strcmp0(recording_meta(r, "huge_pages"), "always"))
        page = recorded_or(r, "huge_page_bytes", page);

    *caches = (struct cache_model){
        .line_size = r->cache_line_size,
        .bytes = {recorded_or(r, "l1_cache_bytes", 48 << 10),
                  recorded_or(r, "l2_cache_bytes", 1 << 20),
                  recorded_or(r, "l3_cache_bytes", 32 << 20)},
        .tlb_bytes = {FIRST_TLB_ENTRIES * page, recorded_or(r, "tlb_entries", 2048) * page},
        .costs = {{hit, 0, 0},
                  {l2, recorded_or(r, "l2_random_cycles", 2),
                   recorded_or(r, "l2_stream_cycles", 2)},
                  {l3, recorded_or(r, "l3_random_cycles", 4),
                   recorded_or(r, "l3_stream_cycles", 4)},
                  {ram, ram / MISSES_IN_FLIGHT, line / RAM_BYTES_A_NS * ghz}},
        .bounds = {1.4 * hit, sqrt(l2 * l3), sqrt(l3 * ram)},
        /* A walk of the page tables takes a load or two from the last cache. */
        .tlb_miss = {FIRST_TLB_MISS_CYCLES, 1.5 * l3},
        .instructions = {recorded_or(r, "issue_width", 5), hit,
                         recorded_or(r, "atomic_cycles", 18)},
        .ghz = ghz,
        .is_typical = !recording_meta_number(r, "l1_cache_bytes"),
    };
    /* A guest with few CPUs reports its host's whole last cache, and has only a share of it. */
    uint32_t cpus = 0;
    if (reader_id_limit(r->reader, "raw_cpu", "cpu", &cpus, NULL) && cpus > 1)
        caches->bytes[LEVEL_L3] = MIN(caches->bytes[LEVEL_L3], MOST_L3_BYTES_A_CPU * MAX(cpus, 4));
    caches->bytes[LEVEL_L2] = MAX(caches->bytes[LEVEL_L2], caches->bytes[LEVEL_L1]);
    caches->bytes[LEVEL_L3] = MAX(caches->bytes[LEVEL_L3], caches->bytes[LEVEL_L2]);
}

const char *memory_level_name(enum memory_level level)
{
    static const char *const names[LEVELS] = {"L1", "L2", "L3", "RAM"};
    return names[level];
}
