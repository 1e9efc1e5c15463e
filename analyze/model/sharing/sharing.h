/*
 * Finds the cache lines that threads contend for, and says whether they share the data or only the
 * line. It prints nothing. docs/reference/sharing.md has the rules.
 *
 * Filters that choose a part of the run choose the samples to judge. The others only choose the
 * lines and uses to show: a verdict needs both sides of a conflict.
 */
#pragma once

#include "analyze/engine/filter.h"

enum sharing_verdict {
    SHARING_FALSE,
    SHARING_TRUE,
};

/* Between the CPUs that contend. */
enum distance {
    DISTANCE_UNKNOWN,
    DISTANCE_CORE,
    DISTANCE_SOCKET,
    DISTANCE_ACROSS_SOCKETS,
    DISTANCES,
};

/* Where hardware says that a load found its line. */
enum snoop {
    SNOOP_UNREPORTED,
    SNOOP_NO_TRANSFER,
    SNOOP_LOCAL_HITM,
    SNOOP_REMOTE_HITM,
    SNOOP_LOCAL_PEER,
    SNOOP_REMOTE_PEER,
    SNOOPS,
};

struct access_counts {
    uint64_t samples;
    uint64_t contended; /* The samples that show contention. */
    uint64_t cost;      /* Of those. */
    uint64_t loads;     /* A read-modify-write counts as a load and as a store. */
    uint64_t stores;
    uint64_t snoops[SNOOPS];
};

/* The accesses of one source line, or else instruction, to one offset. Any text may be NULL. */
struct line_use {
    uint32_t offset;
    uint32_t size; /* 0 if unknown. */
    struct access_counts counts;
    bool bytes_are_shared; /* Its own bytes pass between threads, and not just their line. */
    uint32_t thread_count;
    const char *threads;  /* Their ids, as "12,13"; cut short if there are many. */
    const char *variable; /* With the offset in it: counters+0x8. */
    const char *type;
    const char *field;
    const char *alloc_site;
    const char *symbol;
    const char *srcline;
    const char *binary;
    const char *caller; /* These two are of one of its samples. */
    uint32_t instruction;
};

struct contended_line {
    enum sharing_verdict verdict;
    enum distance distance;
    struct access_counts counts;

    /* The rest is known after sharing_describe. */
    uint64_t address; /* As one of the processes sees it. */
    uint32_t thread_count;
    uint32_t process_count;
    const char *data;       /* Its variable, type, allocation site or mapping; may be NULL. */
    const char *move_apart; /* Groups of fields, parted by " | "; NULL if nothing would help. */
    GArray *uses;           /* struct line_use, by offset and then by cost. */

    struct access_group *groups; /* For analyze/model/sharing/ alone. */
    size_t group_count;
};

struct sharing {
    GArray *lines; /* struct contended_line, the costliest first. */
    uint64_t total_cost;
    uint64_t costs[SHARING_TRUE + 1]; /* Of the contended samples, by their lines' verdicts. */
    /* A long recording is judged in several stretches, between which cheap lines may be dropped. */
    uint32_t stretches;
    bool has_dropped_lines;
    uint64_t samples;        /* Those that were judged: they have an address. */
    uint64_t stores;         /* Of those. */
    uint64_t lone_transfers; /* HITM and peer snoops on lines that are not listed. */
    uint64_t sliced_lines; /* Not listed, since their threads only ran in turn, in short slices. */
    bool has_snoops;       /* Whether any sample says where it found its line. */
    struct sharing_state *state;
};

/*
 * The recording and the selection must outlive the result, which owns every text. Callers that
 * select everything share one result, so only sharing_describe may change it.
 */
struct sharing *sharing_create(struct recording *recording, const struct selection *selection,
                               GError **error);
void sharing_destroy(struct sharing *sharing);
typedef struct sharing sharing_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sharing_t, sharing_destroy)

/* Whether the recording has several threads. */
bool sharing_is_possible(const struct recording *recording);

/* Gives the id of each sample that shows contention, in order. */
void sharing_visit_contended(const struct sharing *sharing,
                             void (*visit)(void *data, uint32_t sample), void *data);

/* Names the first `count` lines and lists their uses. */
bool sharing_describe(struct sharing *sharing, size_t count, GError **error);

const char *sharing_verdict_name(enum sharing_verdict verdict);

/* NULL if unknown. */
const char *distance_name(enum distance distance);

/* As a percentage. */
double sharing_overhead(const struct sharing *sharing, const struct access_counts *counts);

/* For an errand: loads the fields that sharing_create reads. */
bool sharing_load_ahead(struct recording *recording, GError **error);
