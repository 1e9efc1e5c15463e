/* two_phases A B: walks a table A million times in `first`, and B million times in `second`. */
#include <stdlib.h>

enum {
    SLOTS = 2048
};

static unsigned next[SLOTS];
volatile unsigned sink;

static inline unsigned walk(long steps, unsigned at)
{
    while (steps--)
        at = next[at];
    return at;
}

__attribute__((noinline)) void first(long steps)
{
    sink = walk(steps, 1);
}

__attribute__((noinline)) void second(long steps)
{
    sink = walk(steps, 2);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (unsigned at = 0; at < SLOTS; at++)
        next[at] = (at * 5 + 1) % SLOTS;
    first(1000000 * strtol(argv[1], NULL, 10));
    second(1000000 * strtol(argv[2], NULL, 10));
    return 0;
}
