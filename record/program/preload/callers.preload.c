/* Finds an allocation's callers. A step takes a few nanoseconds, since its rule is kept. */
#include <dlfcn.h>

#include "record/program/preload/frames.h"
#include "record/program/preload/preload.h"

enum {
    RULE_SET_BITS = 13,
    RULE_WAYS = 2,
    MOST_STEPS = 64,
};

union rule_word {
    struct frame_rule rule;
    uint64_t bits;
};

/* Threads share these without a lock. One that is half written matches no key. */
static struct cached_rule {
    uint64_t key_xor_rule;
    uint64_t rule;
} rules[1 << RULE_SET_BITS][RULE_WAYS];

/* Once a library is closed, other code may take its addresses. */
static uint64_t closings_begun, closings_ended;

EXPORT int dlclose(void *handle)
{
    __typeof__(&dlclose) next = NEXT_OF(dlclose);
    __atomic_add_fetch(&closings_begun, 1, __ATOMIC_SEQ_CST);
    int result = next(handle);
    __atomic_add_fetch(&closings_ended, 1, __ATOMIC_SEQ_CST);
    return result;
}

static struct frame_rule rule_at(uintptr_t code)
{
    uint64_t closings = MEMREC_LOAD_(closings_begun), key = (code + (closings << 48)) * HEAP_HASH;
    struct cached_rule *set = rules[code * HEAP_HASH >> (64 - RULE_SET_BITS)];
    union rule_word word;
    for (int way = 0; way < RULE_WAYS; way++) {
        word.bits = MEMREC_LOAD_(set[way].rule);
        if ((MEMREC_LOAD_(set[way].key_xor_rule) ^ word.bits) == key)
            return word.rule;
    }
    word.rule = frame_rule_at(code);
    if (MEMREC_LOAD_(closings_ended) == closings) {
        struct cached_rule *place = &set[preload_thread.cached_rules++ % RULE_WAYS];
        MEMREC_STORE_(place->rule, word.bits);
        MEMREC_STORE_(place->key_xor_rule, key ^ word.bits);
    }
    return word.rule;
}

uint32_t find_callers(struct memrec_channel_ *channel, uintptr_t *callers, bool is_whole)
{
    uintptr_t first = callers[0];
    uint32_t count = !code_range_holds(&preload_operator_new, first);
    bool is_outside = false; /* Of this library's own frames. */
    struct frame frame = frame_here();
    for (int steps = 0; steps < MOST_STEPS && count < MOST_CALLERS; steps++) {
        if (!frame_step(&frame, rule_at(frame.code)))
            break;
        if (frame.code == first) {
            is_outside = true;
            continue;
        }
        /* A tree is copied by recursion, which would use up the event. */
        if (!is_outside || (count && frame.code == callers[count - 1]))
            continue;
        callers[count++] = frame.code;
        if (!is_whole && heap_has_hint(channel, frame.code))
            break;
    }
    return count ?: 1;
}
