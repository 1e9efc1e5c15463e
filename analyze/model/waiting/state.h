/* What the steps of the waiting analysis pass on, and the steps in their order. */
#pragma once /* Private to this folder. */

#include "analyze/engine/scan.h"
#include "analyze/model/waiting/waiting.h"

/* What a tick's address showed. */
enum address_evidence {
    EVIDENCE_NONE, /* It has no address of its own. */
    EVIDENCE_LINE_RECURS,
    EVIDENCE_PAGE_RECURS,
    EVIDENCE_NEW,
    EVIDENCE_CONTENDED,
    EVIDENCES,
};

enum {
    /* A thread's addresses are remembered for 2^13 ticks. */
    GAP_BUCKETS = 13,
    /* Below GAP_BUCKETS: log2 of the ticks since the last. Else, of those that had none. */
    GAP_CODES = 2 * GAP_BUCKETS + 1,
    HEAVY_CROWDING = 16,
};

struct site_time {
    uint32_t instruction;
    uint32_t rows; /* Samples or ticks. */
    uint8_t kind;  /* enum time_kind; TIME_MEMORY if its accesses are to be judged. */
    uint8_t gap;   /* enum time_gap, for TIME_UNKNOWN. */
    uint8_t level; /* enum memory_level + 1, if hardware gave one. */
    bool is_tick : 1;
    bool has_own_address : 1;
    bool writes : 1;
    bool is_overhead : 1;        /* The time is memrec's own. */
    bool has_sampled_misses : 1; /* Hardware sampled some of its access's. */
    float waits[EVIDENCES]; /* The nanoseconds of memory and contention for each unit of cost. */
};

/* A row of rows.h. */
struct __attribute__((may_alias)) placed_instruction {
    uint64_t binary;
    uint64_t offset;
    uint64_t id;
};

/* One of a bounded number of samples that are kept, evenly over each access's. */
struct observation {
    uint64_t address;
    double speed;      /* Bytes a nanosecond since the access's last one in that thread, or 0. */
    int64_t step;      /* The bytes. */
    uint32_t previous; /* The access of the thread's last address, + 1. */
    uint32_t pool;     /* The kind of mapping. */
    uint8_t line_gap;
    uint8_t page_gap;
    bool is_tick;
};

/* The part of an access's time in which its data comes mostly from one level. */
struct tier {
    double shares[EVIDENCES]; /* Of the time with that evidence. */
    struct access_cost cost;
    double tlb_misses;
    double waits; /* The share of that time that is waiting, */
    double doubt; /* and how far off that may be. */
};

struct access_state {
    /* What each of hardware's samples changes is kept in two cache lines. */
    _Alignas(64) uint32_t kept_one_in;
    uint32_t seen;
    struct observation *observations;
    uint32_t observation_count;
    uint32_t room;
    /* These four are for the profile. */
    uint64_t address;
    double latency_cost;
    uint32_t instruction;
    bool writes;

    /* From hardware's samples or the probe's timings, weighted by time. */
    bool is_timed_by_hardware;
    uint32_t timed_count;
    double timed_contended;
    double timed[LEVELS];
    double timed_cycles[LEVELS];

    double ns[EVIDENCES];
    double contended_share;
    uint32_t rows;

    /* From raw_loop_tick. */
    GArray *strides;     /* double */
    GArray *rounds_left; /* double */
    struct studied_loop *loop;

    double speed;         /* Bytes a nanosecond, if it moves steadily one way. */
    double elements_a_ns; /* Of a walk down columns, if that is steady. */
    double elements_a_round;
    double lines_a_round;
    double first_touch; /* The share of its time that is at a line's first access; 1 if unknown. */
    bool follows_lines; /* It goes through each line in small steps. */
    bool lacks_addresses; /* So its time without one is unknown. */
    bool lacks_evidence;  /* So is its time at lines that did not recur. */
    struct tier tiers[LEVELS];
    double contention_waits;
    double contention_doubt;
};

struct studied_loop {
    const struct function_loops *function;
    uint32_t symbol;
    uint64_t function_offset;
    uint32_t header;
    GArray *accesses; /* uint32_t indices. */
    GArray *speeds;   /* double: rounds a nanosecond. */
    double ns;
    double round_ns; /* 0 unless it was measured. */
};

struct waiting_state {
    struct recording *recording;
    struct site_time *sites;
    double (*site_ns)[EVIDENCES];
    uint32_t *access_of_site; /* An index + 1; 0 for none. Small enough to stay in the cache. */
    uint32_t site_limit;
    struct access_state *accesses;
    struct observation *observations;
    struct placed_instruction *by_place; /* Those with any time, in order. */
    uint32_t placed_count;
    uint8_t *sample_evidence; /* enum address_evidence, by id. */
    uint32_t sample_limit;
    uint8_t *tick_evidence;
    uint32_t tick_limit;
    uint32_t pool_count;
    double overhead_ns;
    double tick_ns; /* What a tick takes from its period. */
    bool sampled_kernel;
    GPtrArray *functions;
    GPtrArray *codes;
    GPtrArray *loops;
};

/* sites.c: fills the sites and the instructions. */
bool waiting_load_sites(struct waiting *waiting, GError **error);

/* code.c: makes the accesses, studies the code of the costly ones, and reads raw_loop_tick. */
bool waiting_study_code(struct waiting *waiting, GError **error);

/* evidence.c: goes through the samples and ticks. */
bool waiting_gather_evidence(struct waiting *waiting, GError **error);

/* patterns.c: how each access moves through its data. */
void waiting_find_patterns(struct waiting *waiting);

/* reuse.c: from how often lines and pages recur, where the data comes from. */
void waiting_find_tiers(struct waiting *waiting);

/* stalls.c: how much of each tier's time would go if its data were at hand. */
void waiting_find_stalls(struct waiting *waiting);

/*
 * Calls `step` for each access, on several threads. Each thread has its own copy of `context`, or
 * with a `size` of 0 shares it. Ends early if the query is cancelled.
 */
void waiting_for_each_access(const struct waiting *waiting,
                             void (*step)(void *context, uint32_t index), void *context,
                             size_t size);

/* The first of by_place that is at or after that offset of the binary. */
uint32_t waiting_first_placed(const struct waiting *waiting, uint32_t binary, uint64_t offset);

static inline enum address_evidence evidence_of_gaps(unsigned line_gap, unsigned page_gap)
{
    return line_gap < GAP_BUCKETS   ? EVIDENCE_LINE_RECURS
           : page_gap < GAP_BUCKETS ? EVIDENCE_PAGE_RECURS
                                    : EVIDENCE_NEW;
}

static inline double access_ns(const struct access_state *access)
{
    double ns = 0;
    for (enum address_evidence evidence = 0; evidence < EVIDENCES; evidence++)
        ns += access->ns[evidence];
    return ns;
}

/* An access's time in a tier. */
static inline double tier_ns(const struct access_state *access, const struct tier *tier)
{
    double ns = 0;
    for (enum address_evidence evidence = 0; evidence < EVIDENCE_CONTENDED; evidence++)
        ns += access->ns[evidence] * tier->shares[evidence];
    return ns;
}
