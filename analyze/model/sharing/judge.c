/* Decides, from one line's samples in time order, whether threads contend for it, and for what. */
#include <string.h>

#include "analyze/model/sharing/access.h"

enum {
    /*
     * A turn is a stretch in which one thread has the line. Longer turns than this cost one
     * transfer each, which nobody would notice.
     */
    LONGEST_TURN_NS = 5000000,
    /* Fewer signs than this can come from a line changing hands once or twice. */
    ENOUGH_SIGNS = 3,
    ENOUGH_WRITES = 2,
    ENOUGH_SLICES = 10,
    LONGEST_SLICE_NS = 10000000,
    /* If hardware saw this many loads need no transfer, close sample times prove no contention. */
    ENOUGH_QUIET_LOADS = 8,
    /* Which thread uses which bytes is decided per run of this many samples: slots change owners.
     */
    EPOCH_SAMPLES = 512,
};

static const uint32_t NOBODY = 0, SEVERAL = UINT32_MAX;

/* Signs of contention. A pair is two consecutive samples; rivals are threads on different CPUs. */
struct signs {
    uint64_t handovers;       /* Pairs from different threads. */
    uint64_t quick_handovers; /* Pairs of rivals, within half a turn. */
    uint64_t quick_repeats;   /* Other pairs within that time. */
    uint64_t returns;         /* Times that a rival came between two close samples of a thread. */
    uint64_t transfers;
    uint64_t proofs_of_a_writer;
    uint64_t quiet_loads;
};

/* A slow timer's ticks are further apart than a turn, even if the thread never lets go. */
static uint64_t turn_ns(const struct line_access *access)
{
    return MAX(LONGEST_TURN_NS, access->is_tick ? 5 * (uint64_t)access->cost / 2 : 0);
}

/* Threads that take turns on one CPU share its cache. */
static bool are_rivals(const struct line_access *a, const struct line_access *b)
{
    return a->thread != b->thread && (a->cpu != b->cpu || a->cpu == NO_CPU);
}

static bool is_quick(const struct line_access *earlier, const struct line_access *later)
{
    return later->time - earlier->time <= turn_ns(later) / 2;
}

/* The latency probe may give one execution to several samples. */
static bool repeats_execution(const struct line_access *access, const struct line_access *first)
{
    return access > first && access->is_tick && access->thread == access[-1].thread &&
           access->site == access[-1].site && access->time - access[-1].time < 2000;
}

static struct signs count_pairs(const struct line_access *first, const struct line_access *end)
{
    struct signs signs = {0};
    for (const struct line_access *access = first; access < end; access++) {
        signs.transfers += access_is_transfer(access);
        signs.proofs_of_a_writer += access->proves_writer;
        signs.quiet_loads += access->loads && access->snoop == SNOOP_NO_TRANSFER;
        if (access == first || repeats_execution(access, first))
            continue;
        signs.handovers += access->thread != access[-1].thread;
        if (is_quick(access - 1, access))
            *(are_rivals(access - 1, access) ? &signs.quick_handovers : &signs.quick_repeats) += 1;
    }
    return signs;
}

/* Marks the stretches in which a thread lost the line and had it back within a turn. */
static uint64_t mark_returns(struct line_access *first, struct line_access *end)
{
    enum {
        MOST_RIVALS = 1024
    };
    uint64_t returns = 0;
    struct line_access *marked = first;
    for (struct line_access *access = first + 1; access < end; access++) {
        if (!are_rivals(access - 1, access))
            continue;
        struct line_access *before = access - 1;
        while (before > first && before->thread != access->thread &&
               access - before < MOST_RIVALS && access->time - before->time <= turn_ns(access))
            before--;
        if (before->thread != access->thread || access->time - before->time > turn_ns(access))
            continue;
        returns++;
        for (marked = MAX(marked, before); marked <= access; marked++)
            marked->contended = true;
    }
    return returns;
}

/* Also marks the samples that lie between two marked ones less than a turn apart. */
static void fill_gaps(struct line_access *first, struct line_access *end)
{
    for (struct line_access *access = first, *last = NULL; access < end; access++) {
        if (!access->contended)
            continue;
        if (last && access->time - last->time <= turn_ns(access))
            while (++last < access)
                last->contended = true;
        last = access;
    }
}

/* Returns whether the samples' times alone show contention, and marks those that do. */
static bool mark_by_time(struct line_access *first, struct line_access *end,
                         const struct signs *signs)
{
    if (signs->returns >= ENOUGH_SIGNS) {
        fill_gaps(first, end);
        return true;
    }
    /* Where samples are sparse, a close one is as often a rival's as the thread's own. */
    if (signs->quick_handovers < ENOUGH_SIGNS || 2 * signs->quick_handovers < signs->quick_repeats)
        return false;
    for (struct line_access *access = first + 1; access < end; access++)
        if (is_quick(access - 1, access) && are_rivals(access - 1, access))
            access->contended = access[-1].contended = true;
    return true;
}

/* Whether the transfers are more than those of a line that changes hands between long turns. */
static bool transfers_show_contention(const struct signs *signs, uint64_t samples)
{
    return signs->returns >= ENOUGH_SIGNS || signs->transfers >= 4 * signs->handovers ||
           (signs->handovers > 1 && 4 * signs->handovers >= samples);
}

/* Marks all samples; where there are enough, not those that set the data up before any transfer. */
static void mark_by_snoops(struct line_access *first, struct line_access *end,
                           const struct signs *signs)
{
    bool begun = signs->returns < ENOUGH_SIGNS;
    for (struct line_access *access = first; access < end; access++) {
        begun |= access_is_transfer(access);
        access->contended |= begun;
    }
}

static uint64_t count_contended_writes(const struct line_access *first,
                                       const struct line_access *end)
{
    uint64_t writes = 0;
    for (const struct line_access *access = first; access < end; access++)
        writes += access->contended && access->writes && !repeats_execution(access, first);
    return writes;
}

static uint64_t cpu_fact(const struct field *field, uint16_t cpu, bool *known)
{
    struct sample sample;
    sample.inputs[INPUT_CPU] = (struct maybe){cpu, cpu != NO_CPU};
    struct maybe fact = field_read(field, &sample);
    *known &= fact.known;
    return fact.value;
}

static enum distance distance_between(const struct sharing_state *state, uint16_t a, uint16_t b)
{
    bool known = a != b;
    if (cpu_fact(state->sockets, a, &known) != cpu_fact(state->sockets, b, &known))
        return known ? DISTANCE_ACROSS_SOCKETS : DISTANCE_UNKNOWN;
    bool same_core = cpu_fact(state->cores, a, &known) == cpu_fact(state->cores, b, &known);
    return !known ? DISTANCE_UNKNOWN : same_core ? DISTANCE_CORE : DISTANCE_SOCKET;
}

/* The longest distance that at least a tenth of the handovers between CPUs have. */
static enum distance find_distance(const struct sharing_state *state,
                                   const struct line_access *first, const struct line_access *end)
{
    uint64_t counts[DISTANCES] = {0}, all = 0;
    for (const struct line_access *access = first + 1; access < end; access++) {
        if (access->contended && are_rivals(access - 1, access)) {
            counts[distance_between(state, access[-1].cpu, access->cpu)]++;
            all++;
        }
    }
    enum distance distance = DISTANCE_ACROSS_SOCKETS;
    while (distance && (!counts[distance] || 10 * counts[distance] < all))
        distance--;
    return distance;
}

static void note_thread(uint32_t *seen, uint32_t thread)
{
    *seen = *seen == NOBODY || *seen == thread ? thread : SEVERAL;
}

/* Bytes are shared if several threads use them and one writes them. */
static void mark_shared_bytes(struct line_access *first, struct line_access *end,
                              uint64_t line_size)
{
    uint32_t users[LONGEST_CACHE_LINE];
    bool written[LONGEST_CACHE_LINE], any_write = false;
    memset(users, 0, line_size * sizeof(*users));
    memset(written, 0, line_size);
    for (const struct line_access *access = first; access < end; access++) {
        if (!access->contended)
            continue;
        any_write |= access->writes;
        for (uint32_t at = access->offset; at < access_end(access, line_size); at++) {
            note_thread(&users[at], access->thread);
            written[at] |= access->writes;
        }
    }
    /* A HITM proves a writer. If none was sampled, any byte may be the one. */
    for (struct line_access *access = first; access < end; access++)
        for (uint32_t at = access->offset; at < access_end(access, line_size); at++)
            access->bytes_are_shared |= users[at] == SEVERAL && (written[at] || !any_write);
}

static void mark_epochs(struct line_access *first, struct line_access *end, uint64_t line_size)
{
    struct line_access *epoch = first;
    uint64_t in_epoch = 0, contended = 0;
    for (const struct line_access *access = first; access < end; access++)
        contended += access->contended;
    for (struct line_access *access = first; access < end; access++) {
        in_epoch += access->contended;
        contended -= access->contended;
        if (access + 1 == end || (in_epoch >= EPOCH_SAMPLES && contended >= EPOCH_SAMPLES)) {
            mark_shared_bytes(epoch, access + 1, line_size);
            epoch = access + 1;
            in_epoch = 0;
        }
    }
}

bool judge_line(const struct sharing_state *state, struct line_access *first,
                struct line_access *end, enum distance *distance)
{
    struct signs signs = count_pairs(first, end);
    if (!signs.handovers)
        return false;
    signs.returns = mark_returns(first, end);

    bool by_snoops = signs.transfers && transfers_show_contention(&signs, end - first);
    if (by_snoops) {
        mark_by_snoops(first, end, &signs);
    } else if (!mark_by_time(first, end, &signs)) {
        return false;
    }
    /* Other snoops may be of a line that was set up before them, and that everyone only reads. */
    const struct line_access *in_use = first;
    while (by_snoops && !access_is_transfer(in_use))
        in_use++;
    if (!(by_snoops && signs.proofs_of_a_writer) &&
        count_contended_writes(in_use, end) < ENOUGH_WRITES)
        return false;
    *distance = find_distance(state, first, end);
    if (!by_snoops && signs.quiet_loads >= ENOUGH_QUIET_LOADS && *distance != DISTANCE_CORE)
        return false;

    mark_epochs(first, end, state->recording->cache_line_size);
    return true;
}

bool is_time_sliced(const struct line_access *first, const struct line_access *end)
{
    /* The kernel's data for one CPU passes from thread to thread, and is never contended. */
    if (!first->is_tick || !first->owner || end - first < ENOUGH_SLICES)
        return false;
    uint64_t slices = 0, writes = 0, busy_ns = 0;
    for (const struct line_access *access = first + 1; access < end; access++) {
        slices += access->thread != access[-1].thread;
        writes += access->writes;
        busy_ns += access->cost;
    }
    return slices >= ENOUGH_SLICES && writes >= slices && busy_ns <= slices * LONGEST_SLICE_NS;
}
