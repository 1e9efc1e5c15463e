/* Decides, from one line's samples in time order, whether threads contend for it, and for what. */
#include <string.h>

#include "analyze/model/sharing/touch.h"

enum {
    /* Turns that last longer than this cost one transfer each, which nobody would notice. */
    LONGEST_TURN_NS = 5000000,
    /* Fewer signs than this can come from a line changing hands once or twice. */
    ENOUGH_SIGNS = 3,
    ENOUGH_WRITES = 2,
    ENOUGH_SLICES = 10,
    LONGEST_SLICE_NS = 10000000,
    /* So many loads that hardware saw served without a transfer outweigh their timing. */
    ENOUGH_QUIET_LOADS = 8,
    /* Who uses which bytes is settled anew for each so many samples, since slots change owners. */
    EPOCH_SAMPLES = 512,
};

static const uint32_t NOBODY = 0, SEVERAL = UINT32_MAX;

/* The pairs are of samples that follow each other. */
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
static uint64_t turn_ns(const struct touch *touch)
{
    return MAX(LONGEST_TURN_NS, touch->is_tick ? 5 * (uint64_t)touch->cost / 2 : 0);
}

/* Threads that take turns on one CPU share its cache. */
static bool are_rivals(const struct touch *a, const struct touch *b)
{
    return a->thread != b->thread && (a->cpu != b->cpu || a->cpu == NO_CPU);
}

static bool is_quick(const struct touch *earlier, const struct touch *later)
{
    return later->time - earlier->time <= turn_ns(later) / 2;
}

/* The latency probe may give one execution to several samples. */
static bool repeats_execution(const struct touch *touch, const struct touch *first)
{
    return touch > first && touch->is_tick && touch->thread == touch[-1].thread &&
           touch->site == touch[-1].site && touch->time - touch[-1].time < 2000;
}

static struct signs count_pairs(const struct touch *first, const struct touch *end)
{
    struct signs signs = {0};
    for (const struct touch *touch = first; touch < end; touch++) {
        signs.transfers += touch_is_transfer(touch);
        signs.proofs_of_a_writer += touch->proves_writer;
        signs.quiet_loads += touch->loads && touch->snoop == SNOOP_NO_TRANSFER;
        if (touch == first || repeats_execution(touch, first))
            continue;
        signs.handovers += touch->thread != touch[-1].thread;
        if (is_quick(touch - 1, touch))
            *(are_rivals(touch - 1, touch) ? &signs.quick_handovers : &signs.quick_repeats) += 1;
    }
    return signs;
}

/* Marks the stretches in which a thread lost the line and had it back within a turn. */
static uint64_t mark_returns(struct touch *first, struct touch *end)
{
    enum {
        MOST_RIVALS = 1024
    };
    uint64_t returns = 0;
    struct touch *marked = first;
    for (struct touch *touch = first + 1; touch < end; touch++) {
        if (!are_rivals(touch - 1, touch))
            continue;
        struct touch *before = touch - 1;
        while (before > first && before->thread != touch->thread && touch - before < MOST_RIVALS &&
               touch->time - before->time <= turn_ns(touch))
            before--;
        if (before->thread != touch->thread || touch->time - before->time > turn_ns(touch))
            continue;
        returns++;
        for (marked = MAX(marked, before); marked <= touch; marked++)
            marked->contended = true;
    }
    return returns;
}

/* Between two returns that are close, the thread that has most samples is not alone either. */
static void fill_gaps(struct touch *first, struct touch *end)
{
    for (struct touch *touch = first, *last = NULL; touch < end; touch++) {
        if (!touch->contended)
            continue;
        if (last && touch->time - last->time <= turn_ns(touch))
            while (++last < touch)
                last->contended = true;
        last = touch;
    }
}

/* Returns whether the samples' times alone show contention, and marks those that do. */
static bool mark_by_time(struct touch *first, struct touch *end, const struct signs *signs)
{
    if (signs->returns >= ENOUGH_SIGNS) {
        fill_gaps(first, end);
        return true;
    }
    /* Where samples are sparse, a close one is as often a rival's as the thread's own. */
    if (signs->quick_handovers < ENOUGH_SIGNS || 2 * signs->quick_handovers < signs->quick_repeats)
        return false;
    for (struct touch *touch = first + 1; touch < end; touch++)
        if (is_quick(touch - 1, touch) && are_rivals(touch - 1, touch))
            touch->contended = touch[-1].contended = true;
    return true;
}

/* Whether the transfers are more than those of a line that changes hands between long turns. */
static bool transfers_show_contention(const struct signs *signs, uint64_t samples)
{
    return signs->returns >= ENOUGH_SIGNS || signs->transfers >= 4 * signs->handovers ||
           (signs->handovers > 1 && 4 * signs->handovers >= samples);
}

/* With enough samples to tell, it leaves out those that set the data up before any transfer. */
static void mark_by_snoops(struct touch *first, struct touch *end, const struct signs *signs)
{
    bool begun = signs->returns < ENOUGH_SIGNS;
    for (struct touch *touch = first; touch < end; touch++) {
        begun |= touch_is_transfer(touch);
        touch->contended |= begun;
    }
}

static uint64_t count_contended_writes(const struct touch *first, const struct touch *end)
{
    uint64_t writes = 0;
    for (const struct touch *touch = first; touch < end; touch++)
        writes += touch->contended && touch->writes && !repeats_execution(touch, first);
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

/* The longest that a tenth of the handovers cover. */
static enum distance find_distance(const struct sharing_state *state, const struct touch *first,
                                   const struct touch *end)
{
    uint64_t counts[DISTANCES] = {0}, all = 0;
    for (const struct touch *touch = first + 1; touch < end; touch++) {
        if (touch->contended && are_rivals(touch - 1, touch)) {
            counts[distance_between(state, touch[-1].cpu, touch->cpu)]++;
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
static void mark_shared_bytes(struct touch *first, struct touch *end, uint64_t line_size)
{
    uint32_t users[LONGEST_CACHE_LINE];
    bool written[LONGEST_CACHE_LINE], any_write = false;
    memset(users, 0, line_size * sizeof(*users));
    memset(written, 0, line_size);
    for (const struct touch *touch = first; touch < end; touch++) {
        if (!touch->contended)
            continue;
        any_write |= touch->writes;
        for (uint32_t at = touch->offset; at < touch_end(touch, line_size); at++) {
            note_thread(&users[at], touch->thread);
            written[at] |= touch->writes;
        }
    }
    /* A HITM proves a writer. If none was sampled, any byte may be the one. */
    for (struct touch *touch = first; touch < end; touch++)
        for (uint32_t at = touch->offset; at < touch_end(touch, line_size); at++)
            touch->bytes_are_shared |= users[at] == SEVERAL && (written[at] || !any_write);
}

static enum sharing_verdict find_verdict(struct touch *first, struct touch *end, uint64_t line_size,
                                         uint64_t contended)
{
    struct touch *epoch = first;
    uint64_t in_epoch = 0, costs[2] = {0};
    for (struct touch *touch = first; touch < end; touch++) {
        in_epoch += touch->contended;
        contended -= touch->contended;
        if (touch + 1 == end || (in_epoch >= EPOCH_SAMPLES && contended >= EPOCH_SAMPLES)) {
            mark_shared_bytes(epoch, touch + 1, line_size);
            epoch = touch + 1;
            in_epoch = 0;
        }
    }
    for (const struct touch *touch = first; touch < end; touch++)
        costs[touch->bytes_are_shared] += touch->contended ? touch->cost : 0;
    return costs[true] >= costs[false] ? SHARING_TRUE : SHARING_FALSE;
}

bool judge_line(const struct sharing_state *state, struct contended_line *line)
{
    struct touch *first = line->touches, *end = first + line->counts.samples;
    struct signs signs = count_pairs(first, end);
    if (!signs.handovers)
        return false;
    signs.returns = mark_returns(first, end);

    bool by_snoops = signs.transfers && transfers_show_contention(&signs, line->counts.samples);
    if (by_snoops) {
        mark_by_snoops(first, end, &signs);
    } else if (!mark_by_time(first, end, &signs)) {
        return false;
    }
    /* Other snoops may be of a line that was set up before them, and that everyone only reads. */
    const struct touch *in_use = first;
    while (by_snoops && !touch_is_transfer(in_use))
        in_use++;
    if (!(by_snoops && signs.proofs_of_a_writer) &&
        count_contended_writes(in_use, end) < ENOUGH_WRITES)
        return false;
    line->distance = find_distance(state, first, end);
    if (!by_snoops && signs.quiet_loads >= ENOUGH_QUIET_LOADS && line->distance != DISTANCE_CORE)
        return false;

    line->counts = (struct access_counts){0};
    for (const struct touch *touch = first; touch < end; touch++)
        counts_add(&line->counts, touch);
    line->verdict =
        find_verdict(first, end, state->recording->cache_line_size, line->counts.contended);
    return true;
}

bool is_time_sliced(const struct touch *first, const struct touch *end)
{
    /* The kernel's data for one CPU passes from thread to thread, and is never contended. */
    if (!first->is_tick || !first->owner || end - first < ENOUGH_SLICES)
        return false;
    uint64_t slices = 0, writes = 0, busy_ns = 0;
    for (const struct touch *touch = first + 1; touch < end; touch++) {
        slices += touch->thread != touch[-1].thread;
        writes += touch->writes;
        busy_ns += touch->cost;
    }
    return slices >= ENOUGH_SLICES && writes >= slices && busy_ns <= slices * LONGEST_SLICE_NS;
}
