/*
 * Loads from `table` in `read_table` a billion times. QEMU interrupts only between its
 * blocks of instructions, and these runs of loads are long enough to end a block after one.
 */
#define TIMES_8(code) code code code code code code code code

volatile long table[4];

/* NOLINTNEXTLINE(readability-function-size): its length is its purpose. */
__attribute__((noinline)) static void read_table(void)
{
    for (int round = 0; round < 500000; round++) {
        TIMES_8(TIMES_8(TIMES_8((void)table[0]; (void)table[1]; (void)table[2]; (void)table[3];)))
    }
}

int main(void)
{
    read_table();
    return 0;
}
