#include "arch/stretch.h"

#include <glib.h>

#include "arch/outline.h"

enum {
    ORIGIN = 1 << 24, /* Where the code is taken to lie: a target of 0 means none. */
    /* Among this many bytes of code, one starts an instruction. */
    LONGEST_INSTRUCTION = 16,
    /* Decodings from this far back nearly always meet. Nearer starts are tried after data. */
    FARTHEST_START = 128,
    NEAREST_START = 32,
    /* Short forward jumps to an instruction come from no further back. */
    LEAST_CONTEXT = 256,
};

struct stretch_search {
    const struct instruction_set *set;
    const uint8_t *bytes;
    bool is_32_bit;
    uint32_t floor, ceiling; /* Of what may be decoded. */
    uint32_t low, high;      /* Of what has been. */
    uint8_t *marks;
};

/* Two zeros are padding or data. On x86 they decode, as an addition that compilers do not emit. */
static bool lift_at(const struct stretch_search *search, uint32_t offset, struct lifted *lifted)
{
    const uint8_t *bytes = search->bytes + offset;
    return offset >= search->floor && offset < search->ceiling &&
           search->set->lift(bytes, search->ceiling - offset, ORIGIN + offset, search->is_32_bit,
                             lifted) &&
           (lifted->length != 2 || bytes[0] || bytes[1]);
}

/* Fails if the instruction overlaps one that is known. */
static bool mark_instruction(struct stretch_search *search, uint32_t offset, unsigned length)
{
    for (unsigned at = 0; at < length; at++)
        if (search->marks[offset + at])
            return false;
    memset(search->marks + offset, STRETCH_CODE, length);
    search->marks[offset] |= STRETCH_START;
    search->low = MIN(search->low, offset);
    search->high = MAX(search->high, offset + length);
    return true;
}

/* Marks what can run after the instruction at `offset`, without entering calls. */
static void follow(struct stretch_search *search, uint32_t offset)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
    g_array_append_val(pending, offset);
    for (guint next = 0; next < pending->len; next++) {
        struct lifted lifted;
        for (uint32_t at = g_array_index(pending, uint32_t, next);
             lift_at(search, at, &lifted) && mark_instruction(search, at, lifted.length);
             at += lifted.length) {
            uint64_t target = lifted.target - ORIGIN;
            if ((lifted.flow == FLOW_JUMP || lifted.flow == FLOW_BRANCH) &&
                target < search->ceiling)
                g_array_append_vals(pending, &(uint32_t){target}, 1);
            if (lifted.flow == FLOW_JUMP || lifted.flow == FLOW_RETURN || lifted.flow == FLOW_TRAP)
                break;
        }
    }
}

/*
 * Decodes from each of the first bytes of the `distance` before `end`. Returns the first
 * instruction shared by all the decodings that arrive at `end`; `end` itself if there is none.
 */
static uint32_t agree_before(const struct stretch_search *search, uint32_t end, uint32_t distance)
{
    uint8_t visits[FARTHEST_START] = {0}, lengths[FARTHEST_START] = {0};
    bool arrives[FARTHEST_START + LONGEST_INSTRUCTION] = {0};
    uint32_t first = end - distance, step = search->set->alignment, decodings = 0;
    arrives[distance] = true;
    for (uint32_t at = distance; at;) {
        struct lifted lifted;
        at -= step;
        if (lift_at(search, first + at, &lifted))
            arrives[at] = arrives[at + (lengths[at] = lifted.length)];
    }
    for (uint32_t start = 0; start < LONGEST_INSTRUCTION; start += step) {
        decodings += arrives[start];
        for (uint32_t at = start; arrives[start] && at < distance; at += lengths[at])
            visits[at]++;
    }
    for (uint32_t at = 0; decodings && at < distance; at++)
        if (visits[at] == decodings)
            return first + at;
    return end;
}

/* Adds the code from `start` to `end`, which are agreed to be instructions, and what it leads to.
 */
static void follow_all(struct stretch_search *search, uint32_t start, uint32_t end)
{
    struct lifted lifted;
    for (uint32_t at = start; at < end && lift_at(search, at, &lifted); at += lifted.length)
        if (!search->marks[at])
            follow(search, at);
}

/* Returns whether it stopped at data, or at the floor, before it had gone `wanted` bytes back. */
static bool extend_back(struct stretch_search *search, uint32_t wanted)
{
    for (uint32_t from = search->low, end = from; from - end < wanted;) {
        uint32_t start = end;
        for (uint32_t distance = FARTHEST_START; start == end && distance >= NEAREST_START;
             distance /= 2)
            if (distance <= end - search->floor)
                start = agree_before(search, end, distance);
        if (start == end)
            return true;
        follow_all(search, start, end);
        end = start;
    }
    return false;
}

/* Whether an outline of the stretch has every instruction that is `certain`. */
static bool outline_agrees(const struct stretch_search *search, const uint8_t *certain)
{
    struct outline outline;
    outline_init(&outline, search->set, search->bytes + search->low, search->high - search->low,
                 search->is_32_bit);
    bool agrees = true;
    for (uint32_t at = search->low; at < search->high; at++) {
        bool is_outlined = outline.marks[at - search->low] & MARK_START;
        agrees &= is_outlined || !(certain[at] & STRETCH_START);
        if (!is_outlined)
            search->marks[at] &= ~STRETCH_START;
    }
    outline_deinit(&outline);
    return agrees;
}

bool stretch_find(const struct instruction_set *set, const uint8_t *bytes, uint32_t size,
                  uint32_t known, bool is_32_bit, struct stretch *stretch)
{
    /* Data between functions can put an outline out of step. A shorter stretch leaves it out. */
    static const struct {
        uint32_t reach, back;
    } attempts[] = {{STRETCH_REACH, 1024}, {2048, 256}, {512, 64}, {128, 0}};
    for (size_t attempt = 0; attempt < G_N_ELEMENTS(attempts); attempt++) {
        uint32_t reach = attempts[attempt].reach;
        g_autofree uint8_t *marks = g_malloc0(size);
        struct stretch_search search = {set,
                                        bytes,
                                        is_32_bit,
                                        .floor = known - MIN(known, reach),
                                        .ceiling = MIN(size, known + reach),
                                        .low = known,
                                        .high = known,
                                        .marks = marks};
        follow(&search, known);
        if (search.high == known)
            return false;
        g_autofree uint8_t *certain = g_memdup2(marks, size);
        uint32_t context = extend_back(&search, attempts[attempt].back) ? 0 : LEAST_CONTEXT;
        if (!outline_agrees(&search, certain))
            continue;
        for (uint32_t at = MIN(search.low + context, known); at < search.high; at++)
            if (marks[at] & STRETCH_START)
                marks[at] |= STRETCH_SERVES;
        *stretch = (struct stretch){search.low, search.high - search.low,
                                    g_memdup2(marks + search.low, search.high - search.low)};
        return true;
    }
    return false;
}
