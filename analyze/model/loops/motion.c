#include "analyze/model/loops/motion.h"

#include <stdlib.h>

/* A multiplier this large is for hashing: no array has such rows. */
static const int64_t LARGEST_STEP = INT64_C(1) << 26;

enum {
    MOST_LINK_STEPS = 3
};

enum progress_mark {
    UNSEEN,
    UNDER_WAY,
    DONE,
};

struct slicer {
    const struct loop_round *round;
    uint8_t *marks;         /* enum progress_mark, by unknown. */
    struct motion *motions; /* Of those that are done. */
    uint32_t *reached;      /* By unknown: the goal of the last search that met it, + 1. */
    bool hashes;
};

static struct motion follow(struct slicer *slicer, const struct linear *value);

static struct motion of_kind(enum motion_kind kind)
{
    return (struct motion){.kind = kind};
}

/* What a register, or a variable in memory, holds as the next round begins; NULL for any other. */
static const struct linear *next_value(const struct loop_round *round, uint32_t index)
{
    const struct unknown *unknown = round_unknown(round, index);
    if (!round->repeats || unknown->kind > UNKNOWN_LOADED)
        return NULL;
    return unknown->kind == UNKNOWN_REGISTER ? &round->registers[index]
                                             : round_last_stored(round, &unknown->operands[0]);
}

static bool depends_on(struct slicer *slicer, const struct linear *value, uint32_t goal)
{
    for (uint32_t term = 0; term < value->count; term++) {
        uint32_t index = value->unknowns[term];
        if (index == goal)
            return true;
        if (slicer->reached[index] == goal + 1)
            continue;
        slicer->reached[index] = goal + 1;
        const struct unknown *unknown = round_unknown(slicer->round, index);
        for (size_t at = 0; at < G_N_ELEMENTS(unknown->operands); at++)
            if (depends_on(slicer, &unknown->operands[at], goal))
                return true;
        const struct linear *next = next_value(slicer->round, index);
        if (next && depends_on(slicer, next, goal))
            return true;
    }
    return false;
}

/* Whether it is a sum of choices between constants, as in `count += x < limit`. */
static bool is_counted_condition(const struct loop_round *round, const struct linear *value)
{
    for (uint32_t term = 0; term < value->count; term++) {
        const struct unknown *unknown = round_unknown(round, value->unknowns[term]);
        if (unknown->kind != UNKNOWN_RESULT || unknown->code != UOP_SELECT ||
            unknown->operands[0].count || unknown->operands[1].count)
            return false;
    }
    return true;
}

/* Of a variable that the loop carries from round to round. */
static struct motion follow_carried(struct slicer *slicer, uint32_t index,
                                    const struct linear *next)
{
    struct linear added = {.constant = next->constant};
    bool keeps_itself = false;
    for (uint32_t term = 0; term < next->count; term++) {
        if (next->unknowns[term] == index && next->factors[term] == 1) {
            keeps_itself = true;
            continue;
        }
        added.unknowns[added.count] = next->unknowns[term];
        added.factors[added.count++] = next->factors[term];
    }
    if (!keeps_itself)
        return follow(slicer, next);
    if (!added.count)
        return (struct motion){added.constant ? MOTION_STEPS : MOTION_STILL,
                               .step = added.constant};
    if (is_counted_condition(slicer->round, &added))
        return (struct motion){MOTION_STEPS, added.factors[0], .pauses = true};

    enum motion_kind kind = follow(slicer, &added).kind;
    if (kind == MOTION_STILL)
        return (struct motion){MOTION_STEPS,
                               .step_factor = added.count == 1 ? added.factors[0] : 1};
    return of_kind(kind == MOTION_CHASE || kind == MOTION_COMPUTED ? kind : MOTION_UNKNOWN);
}

static struct motion follow_register(struct slicer *slicer, uint32_t reg)
{
    const struct loop_round *round = slicer->round;
    if (!round->repeats)
        return of_kind(MOTION_UNKNOWN);
    struct motion motion = follow_carried(slicer, reg, &round->registers[reg]);
    int64_t step = round->steps_elsewhere[reg];
    if (motion.kind > MOTION_STEPS)
        return motion;
    if (round->changed_elsewhere & UOP_BIT(reg))
        return of_kind(MOTION_UNKNOWN);
    if (!step || step == motion.step)
        return motion;
    return (struct motion){MOTION_STEPS, motion.step ?: step, .pauses = true};
}

static struct motion follow_load(struct slicer *slicer, uint32_t index)
{
    const struct linear *address = &round_unknown(slicer->round, index)->operands[0];
    if (follow(slicer, address).kind != MOTION_STILL)
        return of_kind(depends_on(slicer, address, index) ? MOTION_CHASE : MOTION_INDIRECT);
    const struct linear *next = next_value(slicer->round, index);
    return next ? follow_carried(slicer, index, next)
                : of_kind(slicer->round->repeats ? MOTION_STILL : MOTION_INDIRECT);
}

static bool scrambles(enum uop_code code)
{
    return code == UOP_XOR || code == UOP_MULTIPLY_HIGH || code == UOP_MULTIPLY_HIGH_SIGNED ||
           code == UOP_DIVIDE || code == UOP_DIVIDE_SIGNED;
}

static struct motion follow_result(struct slicer *slicer, const struct unknown *result)
{
    struct motion left = follow(slicer, &result->operands[0]);
    struct motion right = follow(slicer, &result->operands[1]);
    enum motion_kind kind = MAX(left.kind, right.kind);
    for (size_t at = 2; at < G_N_ELEMENTS(result->operands); at++) {
        enum motion_kind compared = follow(slicer, &result->operands[at]).kind;
        kind = MAX(kind, compared == MOTION_CHASE || !compared ? compared : MOTION_UNKNOWN);
    }
    if (kind == MOTION_STILL || kind == MOTION_CHASE)
        return of_kind(kind);
    slicer->hashes |= scrambles(result->code);
    if (kind != MOTION_STEPS)
        return of_kind(scrambles(result->code) ? MOTION_COMPUTED : kind);

    /* A counter that a mask wraps round still steps, and one times a variable steps by that. */
    bool one_is_still = left.kind == MOTION_STILL || right.kind == MOTION_STILL;
    struct motion counter = left.kind == MOTION_STILL ? right : left;
    if (one_is_still && result->code == UOP_AND)
        return counter;
    if (one_is_still && (result->code == UOP_MULTIPLY || result->code == UOP_SHIFT_LEFT))
        return (struct motion){MOTION_STEPS, .step_factor = counter.step ?: 1};
    return of_kind(result->code == UOP_XOR || result->code == UOP_ROTATE_LEFT ? MOTION_COMPUTED
                                                                              : MOTION_UNKNOWN);
}

static struct motion follow_unknown(struct slicer *slicer, uint32_t index)
{
    /* What comes back to itself, other than by a plain step, is the result of arithmetic. */
    if (slicer->marks[index] == UNDER_WAY)
        return of_kind(MOTION_COMPUTED);
    if (slicer->marks[index] == DONE)
        return slicer->motions[index];
    const struct unknown *unknown = round_unknown(slicer->round, index);
    slicer->marks[index] = UNDER_WAY;
    slicer->motions[index] = unknown->kind == UNKNOWN_REGISTER ? follow_register(slicer, index)
                             : unknown->kind == UNKNOWN_LOADED ? follow_load(slicer, index)
                             : unknown->kind == UNKNOWN_RESULT ? follow_result(slicer, unknown)
                                                               : of_kind(MOTION_UNKNOWN);
    slicer->marks[index] = DONE;
    return slicer->motions[index];
}

static bool is_huge(int64_t value)
{
    return value > LARGEST_STEP || value < -LARGEST_STEP;
}

static struct motion follow(struct slicer *slicer, const struct linear *value)
{
    struct motion sum = of_kind(MOTION_STILL);
    for (uint32_t term = 0; term < value->count; term++) {
        struct motion part = follow_unknown(slicer, value->unknowns[term]);
        int64_t factor = value->factors[term];
        if (part.kind != MOTION_STILL && (is_huge(factor) || is_huge(part.step))) {
            part = of_kind(MAX(part.kind, MOTION_COMPUTED));
            slicer->hashes = true;
        }
        sum.kind = MAX(sum.kind, part.kind);
        if (part.kind != MOTION_STEPS)
            continue;
        sum.step += part.step * factor;
        sum.step_factor = sum.step_factor ?: part.step_factor;
        sum.pauses |= part.pauses;
    }
    if (sum.kind != MOTION_STEPS)
        return of_kind(sum.kind);
    if (sum.step_factor)
        sum.step = 0;
    return sum.step || sum.step_factor ? sum : of_kind(MOTION_STILL);
}

struct motion motion_of(const struct loop_round *round, const struct linear *address)
{
    g_autofree uint8_t *marks = g_new0(uint8_t, round->unknowns->len);
    g_autofree struct motion *motions = g_new(struct motion, round->unknowns->len);
    g_autofree uint32_t *reached = g_new0(uint32_t, round->unknowns->len);
    struct slicer slicer = {round, marks, motions, .reached = reached};
    struct motion motion = follow(&slicer, address);
    motion.hashes = slicer.hashes;
    return motion;
}

static struct motion motion_of_term(const struct loop_round *round, uint32_t index)
{
    return motion_of(round, &(struct linear){.count = 1, .unknowns = {index}, .factors = {1}});
}

struct linear moving_part(const struct loop_round *round, const struct linear *value, bool moves)
{
    struct linear part = {0};
    for (uint32_t term = 0; term < value->count; term++) {
        if ((motion_of_term(round, value->unknowns[term]).kind != MOTION_STILL) == moves) {
            part.unknowns[part.count] = value->unknowns[term];
            part.factors[part.count++] = value->factors[term];
        }
    }
    return part;
}

static bool holds_index(const struct loop_round *round, const struct linear *address,
                        unsigned depth)
{
    for (uint32_t term = 0; term < address->count; term++) {
        const struct unknown *index = round_unknown(round, address->unknowns[term]);
        if (address->factors[term] > 1 && index->kind == UNKNOWN_LOADED &&
            index->operands[0].count > 1)
            return true;
        /* An index is often kept within bounds by a choice. */
        if (depth < MOST_LINK_STEPS && index->kind == UNKNOWN_RESULT && index->code == UOP_SELECT &&
            holds_index(round, &index->operands[0], depth + 1))
            return true;
    }
    return false;
}

bool is_looked_up(const struct loop_round *round, const struct linear *address)
{
    return holds_index(round, address, 0);
}

/* Follows a value back through copies and choices to the load that gave it. */
static enum link_kind follow_link(const struct loop_round *round, const struct linear *value,
                                  unsigned depth)
{
    struct linear moving = moving_part(round, value, true);
    enum link_kind found = LINK_NONE;
    for (uint32_t term = 0; depth < MOST_LINK_STEPS && !found && term < moving.count; term++) {
        uint32_t index = moving.unknowns[term];
        const struct unknown *unknown = round_unknown(round, index);
        const struct linear *next = next_value(round, index);
        struct motion from = motion_of(round, &unknown->operands[0]);
        if (unknown->kind == UNKNOWN_LOADED && from.kind == MOTION_CHASE)
            found =
                moving_part(round, &unknown->operands[0], true).count > 1 ? LINK_CHOSEN : LINK_NEXT;
        else if (unknown->kind == UNKNOWN_LOADED && from.kind == MOTION_STEPS)
            found = moving.count == 1 && moving.factors[0] == 1 && value->count == 1 ? LINK_LISTED
                                                                                     : LINK_NONE;
        else if (unknown->kind == UNKNOWN_RESULT && unknown->code == UOP_SELECT)
            found = follow_link(round, &unknown->operands[1], depth + 1) ? LINK_CHOSEN : LINK_NONE;
        else if (next && from.kind == MOTION_STILL && moving_part(round, next, true).count == 1)
            found = follow_link(round, next, depth + 1);
        bool has_other_ways =
            index < UOP_ARCH_REGISTERS && round->changed_elsewhere & UOP_BIT(index);
        found = found == LINK_NEXT && has_other_ways ? LINK_CHOSEN : found;
    }
    return found;
}

enum link_kind link_of(const struct loop_round *round, const struct linear *address)
{
    return follow_link(round, address, 0);
}
