/*
 * Loads from `table` in `read_table` for two seconds of CPU time. QEMU interrupts only between its
 * blocks of instructions, and these runs of loads are long enough to end a block after one.
 */
#include <time.h>

#define TIMES_8(code) code code code code code code code code

volatile long table[4];

__attribute__((noinline)) static void read_table(void)
{
    for (int round = 0; round < 1000; round++) {
        TIMES_8(TIMES_8(TIMES_8((void)table[0]; (void)table[1]; (void)table[2]; (void)table[3];)))
    }
}

int main(void)
{
    while (clock() < 2 * CLOCKS_PER_SEC)
        read_table();
    return 0;
}
