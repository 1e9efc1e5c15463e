/* How each access moves through its data: what the code says, checked against the addresses. */
#include <math.h>
#include <stdlib.h>

#include "analyze/model/waiting/state.h"
#include "util/order.h"

enum {
    FEWEST_OBSERVATIONS = 4,
    FEWEST_SPEEDS = 6,
    FEWEST_DIRECTIONS = 16,
    /* A loop that covers fewer lines than this pays for where it starts, not for its stride. */
    SHORT_RUN_LINES = 3,
    FASTEST_BYTES_A_NS = 4096,
};

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Of a sorted array that is not empty. */
static double quantile(const GArray *values, double share)
{
    return g_array_index(values, double, (guint)(share * values->len));
}

/*
 * The mean, if most of the speeds are near their median; else 0. A loop that starts again between
 * ticks gives speeds of either sign and any size.
 */
static double steady_speed(GArray *speeds)
{
    if (speeds->len < FEWEST_SPEEDS)
        return 0;
    g_array_sort(speeds, compare_doubles);
    double median = quantile(speeds, 0.5);
    double near = 0, sum = 0, summed = 0;
    for (guint at = 0; median && at < speeds->len; at++) {
        double ratio = g_array_index(speeds, double, at) / median;
        near += ratio > 0.6 && ratio < 1.6;
        sum += ratio > 0 && ratio < 4 ? ratio : 0;
        summed += ratio > 0 && ratio < 4;
    }
    return near >= 0.7 * speeds->len ? median * sum / summed : 0;
}

/*
 * Sets the access's speed, and returns whether it moves one way: steadily, or mostly, or round and
 * round its `extent`. A walk that starts again every few ticks steps both ways, but each tick finds
 * it about as far round from the last. As angles, the steps between scattered addresses, however
 * those cluster, have a mean on the axis of no step.
 */
static bool follow_steps(struct access_state *access, double extent)
{
    g_autoptr(GArray) speeds = g_array_new(false, false, sizeof(double));
    uint32_t up = 0;
    double along = 0, across = 0;
    for (const struct observation *seen = access->observations;
         seen < access->observations + access->observation_count; seen++) {
        if (seen->step) {
            g_array_append_val(speeds, seen->speed);
            up += seen->speed > 0;
            along += cos(2 * G_PI * (double)seen->step / extent);
            across += sin(2 * G_PI * (double)seen->step / extent);
        }
    }
    uint32_t steps = speeds->len;
    bool goes_round = hypot(MIN(along, 0), across) > MAX(2.5 * sqrt(steps), 0.25 * steps);
    if (2 * steps < access->observation_count)
        return goes_round;
    double speed = steady_speed(speeds);
    access->speed = fabs(speed) < FASTEST_BYTES_A_NS ? speed : 0;
    /* A busy machine changes a walk's speed, but not its direction. Scattered steps go both ways.
     */
    return access->speed || goes_round ||
           (steps >= FEWEST_DIRECTIONS && MAX(up, steps - up) >= 0.8 * steps);
}

struct recurrence {
    double distinct;
    double once;
    double twice;
};

static struct recurrence count_recurrence(const uint64_t *sorted, uint32_t count, unsigned shift)
{
    struct recurrence found = {0};
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sorted[end] >> shift == sorted[first] >> shift)
            end++;
        found.distinct++;
        found.once += end - first == 1;
        found.twice += end - first == 2;
    }
    return found;
}

/*
 * Counts the pages, or the smallest larger blocks of which the samples have met enough twice, and
 * adds those that no sample met (Chao's estimator). A stream's samples are evenly spread, not
 * random, so for it the blocks must be large enough for most to recur.
 */
static double find_footprint(const uint64_t *sorted, uint32_t count, bool is_stream, uint32_t size)
{
    for (unsigned shift = g_bit_storage(SMALL_PAGE) - 1; shift < 40; shift++) {
        struct recurrence blocks = count_recurrence(sorted, count, shift);
        if (is_stream ? blocks.once > count / 4.0 : count - blocks.distinct < MIN(count / 2.0, 12))
            continue;
        double unseen = blocks.once * (blocks.once - 1) / (2 * (blocks.twice + 1));
        double extent = (double)(sorted[count - 1] - sorted[0]) + size;
        double bytes = ldexp(blocks.distinct + (is_stream ? 0 : unseen), (int)shift);
        /* Blocks that nearly fill their extent are one array, of which the samples missed some. */
        return bytes > 0.7 * extent ? extent : bytes;
    }
    return 0;
}

/* A cache picks a line's set by its place in the page, at the least. */
static double find_crowding(const uint64_t *sorted, uint32_t count, uint32_t line_size)
{
    uint32_t sets = MAX(SMALL_PAGE / MAX(line_size, 32), 1), in_set[SMALL_PAGE / 32] = {0};
    double lines = 0, pairs = 0;
    for (uint32_t at = 0; at < count; at++) {
        if (at && sorted[at] / line_size == sorted[at - 1] / line_size)
            continue;
        pairs += in_set[sorted[at] / line_size % sets]++;
        lines++;
    }
    double crowding = lines >= 8 ? sets * pairs / (lines * (lines - 1) / 2) : 1;
    return crowding < 1.5 ? 1 : crowding;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The largest number that divides every step of a steady stream; 0 for any other access. */
static uint64_t common_step(const struct access_state *access)
{
    uint64_t divisor = 0;
    for (uint32_t at = 0; access->speed && at < access->observation_count; at++) {
        int64_t step = access->observations[at].step;
        if ((step > 0) == (access->speed > 0))
            divisor = common_divisor(divisor, step < 0 ? -(uint64_t)step : (uint64_t)step);
    }
    return divisor;
}

/* Of a round. Where the code leaves it to a register, the recorder's measurements give it. */
static int64_t find_stride(const struct access_profile *profile, const struct access_state *access,
                           uint32_t line_size)
{
    const struct access_code *code = profile->code;
    if (code && code->motion.kind == MOTION_STEPS && code->motion.step)
        return code->motion.step;
    if (code && code->motion.kind != MOTION_STEPS && code->motion.kind != MOTION_UNKNOWN)
        return 0;
    if (access->strides && access->strides->len >= 2) {
        g_array_sort(access->strides, compare_doubles);
        double median = quantile(access->strides, 0.5);
        bool agree = quantile(access->strides, 0.25) == quantile(access->strides, 0.74);
        return agree && fabs(median) < 1e12 ? (int64_t)median : 0;
    }
    uint64_t divisor = common_step(access);
    /* Misses pile on a line's first access, so a divisor of one line may hide a shorter stride. */
    bool is_sure =
        code && code->motion.kind == MOTION_STEPS && divisor > line_size && divisor >> 40 == 0;
    return is_sure ? (access->speed > 0 ? 1 : -1) * (int64_t)divisor : 0;
}

/* How many rounds the loop makes; 0 if that is unknown, and infinite if it is many. */
static double find_trip_count(const struct access_state *access)
{
    GArray *left = access->rounds_left;
    if (!left || left->len < 3)
        return 0;
    g_array_sort(left, compare_doubles);
    return MIN(2 * quantile(left, 0.5), quantile(left, 0.95));
}

/*
 * Hits fall evenly on the places that a stream passes in a line, and misses pile on one. That is
 * the first for a load; a store waits some stores later. Returns the pile's share.
 */
static double find_first_touch(const struct access_state *access, int64_t step, uint32_t size,
                               uint32_t line_size)
{
    uint64_t width = llabs(step), places = line_size / width;
    if (width >= line_size)
        return 1;
    g_autoptr(GArray) counts =
        g_array_set_size(g_array_new(false, true, sizeof(double)), places + 1);
    double all = 0;
    for (uint32_t at = 0; at < access->observation_count; at++) {
        uint64_t address = access->observations[at].address;
        uint64_t into = (step > 0 ? address + size - 1 : ~address) % line_size;
        g_array_index(counts, double, into / width) += access->observations[at].is_tick;
        all += access->observations[at].is_tick;
    }
    if (!all)
        return 1;
    double even = (double)width / line_size;
    double first = (g_array_index(counts, double, 0) / all - even) / (1 - even);
    if (all < 16.0 * (double)places || line_size % width)
        return CLAMP(first, 0, 1);
    g_array_sort(g_array_set_size(counts, places), compare_doubles);
    return CLAMP(1 - g_array_index(counts, double, (places - 1) / 2) * (double)places / all, 0, 1);
}

static enum access_pattern pattern_of(enum motion_kind kind)
{
    return kind == MOTION_CHASE      ? PATTERN_CHASE
           : kind == MOTION_COMPUTED ? PATTERN_COMPUTED
           : kind == MOTION_INDIRECT ? PATTERN_INDIRECT
                                     : PATTERN_UNKNOWN;
}

/* What is left of a step after the nearest whole number of strides. */
static int64_t nearest_remainder(int64_t step, int64_t stride)
{
    return (step % stride + stride + stride / 2) % stride - stride / 2;
}

/* How fast a walk down columns moves from column to column, in bytes a nanosecond; or 0. */
static double speed_along_rows(const struct access_state *access, int64_t stride)
{
    g_autoptr(GArray) speeds = g_array_new(false, false, sizeof(double));
    for (const struct observation *seen = access->observations;
         seen < access->observations + access->observation_count; seen++) {
        int64_t along = nearest_remainder(seen->step, stride);
        if (seen->step)
            g_array_append_vals(speeds, &(double){seen->speed * (double)along / (double)seen->step},
                                1);
    }
    return steady_speed(speeds);
}

/* The stream's address comes back to the same lines in the outer loop's next round. */
static void find_sweep(struct access_profile *profile, struct access_state *access, double trips,
                       uint32_t line_size)
{
    const struct access_code *code = profile->code;
    uint64_t stride = llabs(profile->stride);
    uint32_t size = code->neighbours[0].size;
    /* Code that winds its pointer back after the inner loop shows a step that is off by rows. */
    int64_t outer_step = nearest_remainder(code->outer.step, (int64_t)stride);
    bool is_known = outer_step && llabs(outer_step) < line_size;
    /* Where the code does not tell, more places in the line than the loop has accesses do. */
    uint64_t places = 0, own_places = 0, period = common_divisor(stride, MIN(line_size, 64));
    for (uint32_t at = 0; at < access->observation_count; at++)
        places |= UINT64_C(1) << access->observations[at].address % period;
    for (uint32_t at = 0; at < code->neighbour_count; at++)
        own_places |= UINT64_C(1) << (uint32_t)code->neighbours[at].distance % period;
    if (!profile->footprint ||
        (!is_known && __builtin_popcountll(places) <= __builtin_popcountll(own_places) + 1))
        return;
    double rows = profile->footprint / (double)stride;
    rows = trips ? MIN(rows, trips) : rows;
    int64_t step = is_known ? outer_step : size;
    access->first_touch = find_first_touch(access, step, size, line_size);
    /* If the next loop out strides too, a line is not met again until that one has ended. */
    bool is_plane = code->outer.kind == MOTION_STEPS && !is_known;
    profile->sweep_bytes =
        MIN((is_plane ? rows * rows : rows) * profile->lines * line_size, profile->footprint);
    double along = is_plane ? 0 : fabs(speed_along_rows(access, stride));
    access->elements_a_ns = along / (double)llabs(step) * rows;
}

static void describe_stream(struct access_profile *profile, struct access_state *access,
                            int64_t round_stride, uint32_t line_size)
{
    const struct access_code *code = profile->code;
    uint64_t element = llabs(profile->stride);
    double trips = find_trip_count(access);
    double copies = element ? (double)round_stride / (double)profile->stride : 1;
    profile->pattern = element && profile->used_bytes >= element ? PATTERN_SEQUENTIAL
                       : element || code->motion.step_factor     ? PATTERN_STRIDED
                                                                 : PATTERN_UNKNOWN;
    access->elements_a_round = copies;
    access->lines_a_round = profile->lines * (code->copies > 1 ? 1 : copies);
    if (element)
        profile->crowding = MAX(1, (double)common_divisor(element, SMALL_PAGE) / line_size);
    bool starts_anywhere = pattern_of(code->outer.kind) || code->outer.kind == MOTION_UNKNOWN;
    bool may_be_short = trips ? trips * access->lines_a_round < SHORT_RUN_LINES
                              : access->strides && code->outer.kind != MOTION_STILL;
    profile->is_short_run = !access->speed && starts_anywhere && may_be_short;
    if (profile->is_short_run) {
        profile->pattern = pattern_of(code->outer.kind) ?: profile->pattern;
        profile->line_use = 0;
    } else if (element && element < line_size) {
        access->follows_lines = true;
        access->first_touch =
            find_first_touch(access, profile->stride, code->neighbours[0].size, line_size);
    } else if (element) {
        find_sweep(profile, access, trips * copies, line_size);
    }
    if (access->speed && element && !profile->sweep_bytes)
        profile->bandwidth =
            fabs(access->speed) * 1e9 * profile->lines * line_size / (double)element;
}

static bool stays_put(const struct access_state *access, const uint64_t *sorted)
{
    uint32_t count = access->observation_count;
    struct recurrence addresses = count_recurrence(sorted, count, 0);
    return addresses.once * 8 < count && addresses.distinct * 4 <= count;
}

static void describe_by_code(struct access_profile *profile, struct access_state *access,
                             const uint64_t *sorted, uint32_t line_size)
{
    const struct access_code *code = profile->code;
    int64_t stride = find_stride(profile, access, line_size);
    struct stream_layout layout = access_layout(code, stride, profile->address, line_size);
    profile->stride = layout.element;
    profile->used_bytes = layout.used_bytes;
    profile->lines = layout.lines;
    access->lines_a_round = layout.lines * code->copies;
    profile->line_use = MIN(layout.used_bytes / (layout.lines * line_size), 1);
    if (stride || code->motion.kind == MOTION_STEPS) {
        describe_stream(profile, access, stride, line_size);
    } else if (code->motion.kind == MOTION_STILL) {
        /* It misses only in a loop's first round, if the next loop out moves it. */
        profile->pattern = stays_put(access, sorted) || code->outer.kind <= MOTION_STEPS
                               ? PATTERN_FIXED
                               : pattern_of(code->outer.kind);
        profile->is_short_run = true;
    } else {
        profile->pattern = pattern_of(code->motion.kind);
    }
    if (!profile->pattern || profile->pattern == PATTERN_FIXED)
        profile->line_use = 0;
    if (profile->is_short_run && profile->pattern > PATTERN_STRIDED)
        profile->stride = 0;
}

/* Without the code, the places in a line that a steady stream's samples fall on give its step. */
static void describe_by_addresses(struct access_state *access, uint32_t size, uint32_t line_size)
{
    uint64_t step = line_size;
    for (uint32_t at = 1; at < access->observation_count; at++)
        step = common_divisor(
            step, (access->observations[at].address - access->observations[0].address) % line_size);
    access->follows_lines = step < line_size;
    if (access->follows_lines)
        access->first_touch = find_first_touch(
            access, access->speed > 0 ? (int64_t)step : -(int64_t)step, size, line_size);
}

static void describe_access(void *data, uint32_t index)
{
    const struct waiting *waiting = data;
    struct access_profile *profile = &waiting->accesses[index];
    struct access_state *access = &waiting->state->accesses[index];
    uint32_t count = access->observation_count, line_size = waiting->caches.line_size;
    uint32_t size = CLAMP(waiting->instructions[profile->instruction].access_size, 1, line_size);
    profile->crowding = access->first_touch = access->lines_a_round = 1;
    if (count < FEWEST_OBSERVATIONS && !profile->code)
        return;

    g_autofree uint64_t *sorted = g_new(uint64_t, count + 1);
    for (uint32_t at = 0; at < count; at++)
        sorted[at] = access->observations[at].address;
    qsort(sorted, count, sizeof(*sorted), compare_addresses);
    profile->is_in_order =
        count && follow_steps(access, (double)(sorted[count - 1] - sorted[0]) + size);
    bool is_stream = access->speed || (profile->code && profile->code->motion.kind == MOTION_STEPS);
    if (count >= FEWEST_OBSERVATIONS)
        profile->footprint = find_footprint(sorted, count, is_stream, size);
    profile->crowding = find_crowding(sorted, count, line_size);
    if (profile->code)
        describe_by_code(profile, access, sorted, line_size);
    if (access->speed && !profile->stride) {
        describe_by_addresses(access, size, line_size);
        /* A cursor that is kept in memory, or a list that lies in order, is a stream after all. */
        if (profile->pattern != PATTERN_CHASE && profile->pattern != PATTERN_STRIDED)
            profile->pattern = access->follows_lines ? PATTERN_SEQUENTIAL : PATTERN_UNKNOWN;
        profile->is_short_run = false;
    }
    if (count >= FEWEST_OBSERVATIONS && sorted[count / 16] == sorted[count - 1 - count / 16]) {
        profile->pattern = PATTERN_FIXED;
        profile->line_use = profile->stride = 0;
    }
}

/* The loop's counter gives its speed or, in a recording without that, a stream's addresses. */
static void time_loop(const struct waiting *waiting, struct studied_loop *loop)
{
    double rounds = steady_speed(loop->speeds);
    for (guint at = 0; rounds <= 0 && at < loop->accesses->len; at++) {
        uint32_t index = g_array_index(loop->accesses, uint32_t, at);
        const struct motion *motion = &waiting->accesses[index].code->motion;
        if (motion->kind == MOTION_STEPS && motion->step && !motion->pauses &&
            !waiting->accesses[index].sweep_bytes)
            rounds = waiting->state->accesses[index].speed / (double)motion->step;
        if (waiting->state->accesses[index].elements_a_ns)
            rounds = waiting->state->accesses[index].elements_a_ns /
                     waiting->state->accesses[index].elements_a_round;
        /* Objects that lie in the order of the walk are a stream, whose step is their size. */
        const struct access_state *access = &waiting->state->accesses[index];
        if (waiting->accesses[index].code->link && common_step(access) >= waiting->caches.line_size)
            rounds = fabs(access->speed) / (double)common_step(access) /
                     waiting->accesses[index].code->copies;
    }
    loop->round_ns = rounds > 0 ? 1 / rounds : 0;
}

void waiting_find_patterns(struct waiting *waiting)
{
    waiting_for_each_access(waiting, describe_access, waiting, 0);
    for (guint at = 0; at < waiting->state->loops->len; at++)
        time_loop(waiting, waiting->state->loops->pdata[at]);
}
