/*
 * Single-steps a few nested calls on x86-64, and writes for each step what a perf sample could hold
 * of it: ip, sp, bp, the chain of frame pointers, and a copy of the stack.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#define APART __attribute__((noipa))

enum {
    CHAIN_WORDS = 8,
    STACK_BYTES = 512,
    MOST_STEPS = 4096,
    TRAP_FLAG = 0x100,
};

static struct step {
    uint64_t ip, sp, bp, chain[CHAIN_WORDS];
    char stack[STACK_BYTES];
} steps[MOST_STEPS];
static size_t step_count;
static uint64_t outermost_frame;
static volatile long cells[4];
static volatile sig_atomic_t is_over;

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (is_over || step_count == MOST_STEPS) {
        registers[REG_EFL] &= ~TRAP_FLAG;
        return;
    }
    registers[REG_EFL] |= TRAP_FLAG;
    struct step *step = &steps[step_count++];
    *step = (struct step){.ip = registers[REG_RIP], registers[REG_RSP], registers[REG_RBP]};
    memcpy(step->stack, (const void *)step->sp, STACK_BYTES);
    uint64_t frame = step->bp;
    for (int at = 0; at < CHAIN_WORDS && frame >= step->sp && frame < outermost_frame; at++) {
        step->chain[at] = ((const uint64_t *)frame)[1];
        frame = ((const uint64_t *)frame)[0];
    }
}

static APART long leaf(long n)
{
    return cells[n & 3] + cells[1];
}

static APART long wide(long n)
{
    volatile long locals[5] = {n, cells[2]};
    return leaf(locals[0]) + locals[1];
}

static APART long narrow(long n)
{
    long first = leaf(n);
    return first + wide(n) + cells[3];
}

static APART long outer(long n)
{
    long sum = narrow(n) + cells[0];
    return sum + wide(sum);
}

int main(int argc, char **argv)
{
    static char handlers_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = handlers_stack, .ss_size = sizeof(handlers_stack)}, NULL);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    outermost_frame = (uint64_t)__builtin_frame_address(0);
    __asm__ volatile("int3" ::: "memory");
    cells[0] = outer(argc);
    is_over = 1;

    FILE *out = fopen(argv[1], "w");
    return !out || fwrite(steps, sizeof(*steps), step_count, out) != step_count || fclose(out);
}
