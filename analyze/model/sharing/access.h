/* What the steps of the sharing analysis pass on: compact samples, sorted by cache line. */
#pragma once /* Private to this folder. */

#include "analyze/engine/matcher.h"
#include "analyze/engine/rows.h"
#include "analyze/model/sharing/sharing.h"

enum {
    /* Lines are hashed into this many arrays, each small enough to sort within the CPU's cache. */
    ACCESS_PARTS = 256,
    ACCESS_KEY_WORDS = 3,
    NO_CPU = UINT16_MAX,
};

/* One sample. A row of rows.h. */
struct __attribute__((may_alias)) line_access {
    uint64_t line;
    uint32_t owner; /* attribute_data_owner + 1; 0 for the kernel. */
    uint32_t zero;  /* Padding, which is part of the sort key. */
    uint64_t time;  /* Of the access that gave the address. */
    uint32_t cost;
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

struct sharing_state {
    struct recording *recording;
    struct matcher matcher;
    const char *condition;
    struct rows parts[ACCESS_PARTS];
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

static inline void counts_add(struct access_counts *counts, const struct line_access *access)
{
    counts->samples++;
    counts->contended += access->contended;
    counts->cost += access->contended ? access->cost : 0;
    counts->loads += access->loads;
    counts->stores += access->writes;
    counts->snoops[access->snoop]++;
}

/* Fills the parts, unsorted, and the totals of `sharing`. */
bool accesses_collect(struct sharing *sharing, GError **error);

/* `line` has its accesses, in time order, and their number. Returns whether it is contended. */
bool judge_line(const struct sharing_state *state, struct contended_line *line);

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
