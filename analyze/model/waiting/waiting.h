/*
 * How much of the target's CPU time waits for memory, and why. `memory` is the time that would go
 * if all data were in the first-level cache and TLB. docs/internals/waiting.md has the method.
 */
#pragma once

#include "analyze/engine/filter.h"
#include "analyze/model/waiting/caches.h"

enum time_kind {
    TIME_MEMORY,
    TIME_CONTENTION,
    TIME_FAULTS,
    TIME_OTHER,
    TIME_UNKNOWN,
    TIME_KINDS,
};

/* Why time is unknown. */
enum time_gap {
    GAP_KERNEL, /* It was not sampled. */
    GAP_UNREADABLE,
    GAP_INSTRUCTION,
    GAP_ADDRESS,
    GAP_FEW_TICKS,
    GAP_LOST,
    GAPS,
};

/* In nanoseconds. */
struct time_split {
    double total;
    double kinds[TIME_KINDS];
    double doubts[TIME_KINDS]; /* How far off the rules may be, either way. */
    double gaps[GAPS];
    double ticks;                 /* How many stand behind it. */
    double tick_ns, tick_squares; /* The sums of their periods, and of the squares; 0 if unknown. */
    bool is_user_only;            /* The time in the kernel is not part of it. */
};

enum access_pattern {
    PATTERN_UNKNOWN,
    PATTERN_FIXED,
    PATTERN_SEQUENTIAL,
    PATTERN_STRIDED,
    PATTERN_INDIRECT,
    PATTERN_COMPUTED,
    PATTERN_CHASE,
    PATTERNS,
};

/*
 * The instructions of one loop that go through the same data together: the copies in an unrolled
 * loop, or the reads of one struct's fields. An instruction whose code was not studied is alone.
 * A figure that is not known is 0.
 */
struct access_profile {
    uint32_t instruction; /* The costliest. */
    enum access_pattern pattern;
    uint64_t address; /* One that it went to. */
    struct time_split time;
    double latency_cost; /* The sum of the weights of its hardware samples that missed. */

    int64_t stride;
    double footprint; /* Bytes. */
    double line_use;  /* From 0 to 1. */
    double bandwidth; /* Bytes a second, for one thread. */
    double lines;     /* That it fetches for each element. */
    uint32_t used_bytes;

    enum memory_level level; /* That most of its waiting is for. */
    double latency;          /* Of a miss to that level, in cycles; an estimate. */
    double tlb_misses;       /* The share of its waiting in which the TLB misses too. */
    double crowding;         /* Its lines fall in one in this many of a cache's sets. */
    double sweep_bytes;      /* Of a walk down columns: the lines of one column. */

    const struct access_code *code; /* NULL if it was not studied. */
    double round_cycles;            /* Measured. */
    double loop_ns;                 /* The time of its whole loop. */

    bool writes;
    bool is_in_order;  /* Its addresses move one way. */
    bool is_short_run; /* Its loop ends within a few lines; `pattern` is of the first. */
};

struct instruction_time {
    uint32_t binary;
    uint32_t symbol;
    uint64_t offset; /* In the binary. */
    uint32_t access; /* An index into the accesses, + 1; 0 for none. */
    uint32_t access_size;
    bool in_kernel;
    double ns;
};

struct waiting {
    bool has_time; /* False without ticks: then only patterns and latency costs are known. */
    struct cache_model caches;
    struct time_split whole;
    struct access_profile *accesses;
    uint32_t access_count;
    struct instruction_time *instructions; /* By id. */
    uint32_t instruction_limit;
    struct waiting_state *state;
};

/* The recording keeps it. */
const struct waiting *waiting_of(struct recording *recording, GError **error);

/* Whether the recording has any ticks. If not, the verdict needs no analysis. */
bool waiting_has_ticks(struct recording *recording, bool *has_ticks, GError **error);

/* For a caller that needs only times. Without ticks it reads no sample, and has no accesses. */
const struct waiting *waiting_times_of(struct recording *recording, GError **error);

/*
 * Takes the analysis's search for contention out of turn. That step keeps all threads busy, so a
 * long errand is better started after it.
 */
bool waiting_find_contention_first(struct recording *recording, GError **error);

/* An errand's job: loads the fields that the analysis reads last. */
bool waiting_load_ahead(struct recording *recording, void *unused, GError **error);

/* Of the ticks that pass the filters; `whole` if there are none. */
bool waiting_split(struct recording *recording, const struct selection *selection,
                   struct time_split *split, GError **error);

/* NULL for a site that is at no access. */
const struct access_profile *waiting_access_of_site(const struct waiting *waiting, uint64_t site);

/* For a site that is at an access. */
uint32_t waiting_instruction_of_site(const struct waiting *waiting, uint64_t site);

static inline double time_split_waiting(const struct time_split *split)
{
    return split->kinds[TIME_MEMORY] + split->kinds[TIME_CONTENTION];
}

/* In percent: a kind's share, and how far the rules and the sampling may have put it off. */
double time_split_percent(const struct time_split *split, enum time_kind kind);
double time_split_margin(const struct time_split *split, enum time_kind kind);

const char *time_kind_name(enum time_kind kind);

/* NULL for PATTERN_UNKNOWN. */
const char *access_pattern_name(enum access_pattern pattern);
