/* A large automaton, in which each state comes from the one before. The fix is a malloc tunable. */
#include "common.h"

enum {
    TRANSITIONS = 1 << 26
};

NOINLINE static uint32_t run_automaton(const uint32_t *transitions, int symbols)
{
    uint64_t input = 1;
    uint32_t state = 0;
    for (int i = 0; i < symbols; i++)
        state = transitions[(state + (next_random(&input) >> 16)) % TRANSITIONS];
    return state;
}

int main(void)
{
    uint32_t *transitions = allocate(TRANSITIONS, sizeof *transitions);
    for (uint32_t i = 0; i < TRANSITIONS; i++)
        transitions[i] = i * 2654435761U;
    printf("%u\n", run_automaton(transitions, 5000000));
    free(transitions);
}
