/* What the steps of the sharing analysis pass on: compact samples, sorted by cache line. */
#pragma once /* Private to this folder. */

#include <stdatomic.h>

#include "analyze/engine/matcher.h"
#include "analyze/engine/rows.h"
#include "analyze/model/sharing/sharing.h"
#include "util/intern.h"

enum {
    /* Lines are hashed into this many arrays, each small enough to sort within the CPU's cache. */
    ACCESS_PARTS = 256,
    ACCESS_KEY_WORDS = 4,
    NO_CPU = UINT16_MAX,
};

/* One sample. A row of rows.h. */
struct __attribute__((may_alias)) line_access {
    uint64_t line;
    uint32_t owner; /* attribute_data_owner + 1; 0 for the kernel. */
    uint32_t zero;  /* Padding, which is part of the sort key. */
    uint64_t time;  /* Of the access that gave the address. */
    uint32_t cost;  /* These two end the key, so that no order depends on the scan's threads. */
    uint32_t id;
    uint32_t site;
    uint32_t thread; /* attribute_thread_identity + 1, or larger for a CPU's idle task. */
    uint16_t cpu;
    uint16_t offset;
    uint16_t size;
    uint8_t snoop; /* enum snoop */
    bool loads : 1;
    bool writes : 1;
    bool is_tick : 1;
    bool proves_writer : 1; /* Its snoop shows that another core had just written the line. */
    bool shown : 1;         /* It passes the filters that choose what to show. */
    /* Set by judge_line. */
    bool contended : 1;
    bool bytes_are_shared : 1;
};

/* A line's samples that differ only in their times, costs and CPUs. */
struct access_group {
    struct line_access first;
    uint64_t count;
    uint64_t cost;
};

struct sharing_state {
    struct recording *recording;
    struct matcher matcher;
    const char *condition;
    uint32_t id_limit;
    atomic_uint *contended; /* A bit for each sample's id. */
    const struct field *cores;
    const struct field *sockets;
    GStringChunk *texts;
};

/* The address space in the high 32 bits and the tid in the low. Renaming a thread keeps it. */
extern const struct attribute attribute_thread_identity;

static inline bool access_is_transfer(const struct line_access *access)
{
    return access->snoop >= SNOOP_LOCAL_HITM;
}

/* One past its last byte in the line. An access of unknown size has its first byte at least. */
static inline uint32_t access_end(const struct line_access *access, uint64_t line_size)
{
    return MIN(access->offset + MAX(access->size, 1), line_size);
}

static inline const struct access_group *groups_end(const struct contended_line *line)
{
    return line->groups + line->group_count;
}

static inline void counts_add(struct access_counts *counts, const struct access_group *group)
{
    const struct line_access *access = &group->first;
    counts->samples += group->count;
    counts->contended += access->contended ? group->count : 0;
    counts->cost += access->contended ? group->cost : 0;
    counts->loads += access->loads ? group->count : 0;
    counts->stores += access->writes ? group->count : 0;
    counts->snoops[access->snoop] += group->count;
}

/* The samples that are judged together. */
struct sample_stretch {
    uint32_t first_id;
    uint32_t end_id;
    /* For each of the reader's connections: unsorted, the accesses that may be contended. */
    struct rows (*parts)[ACCESS_PARTS];
};

/* Fills the parts, and adds to the totals of `sharing`. */
bool accesses_collect(struct sharing *sharing, const struct sample_stretch *stretch,
                      GError **error);

/* For one line's accesses, in time order: marks them, and returns whether it is contended. */
bool judge_line(const struct sharing_state *state, struct line_access *first,
                struct line_access *end, enum distance *distance);

/* Joins one line's like groups, which stay in the order in which they came first. */
struct grouper {
    struct interner kinds;
    GArray *groups;
};

void grouper_init(struct grouper *grouper);
void grouper_deinit(struct grouper *grouper);
void grouper_add(struct grouper *grouper, const struct access_group *group);
/* Gives the line those groups, its counts and its verdict. The grouper is then ready for another.
 */
void grouper_finish(struct grouper *grouper, struct contended_line *line);

/* Makes one of the entries that several stretches have for a line, and puts the costliest first. */
void lines_join(GArray *lines);

/* Bounds the memory that one stretch leaves to the next. */
void lines_drop_cheapest(struct sharing *sharing);

/* For a line that is not contended: whether it looks as if only the scheduler kept it so. */
bool is_time_sliced(const struct line_access *first, const struct line_access *end);

/* The variable or field at an accessed offset of a line. */
struct occupant {
    const char *name;
    uint32_t field_end; /* In the line. 0 if unknown, and for an array, which can be split. */
};

/* Returns the text of contended_line.move_apart, to be freed. `occupants` is by offset. */
char *advise(const struct contended_line *line, uint64_t line_size,
             const struct occupant *occupants);
