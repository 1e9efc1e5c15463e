/* Chases pointers in marked laps until SIGTERM, then prints the laps and its CPU nanoseconds. */
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "include/memrec.h"

enum {
    NODES = 1 << 18,
    STEPS = 20000
};

struct node {
    long payload[7];
    struct node *next;
};

static struct node nodes[NODES];
static volatile sig_atomic_t told_to_end;

static void end(int number)
{
    told_to_end = number;
}

__attribute__((noipa)) static struct node *run_lap(struct node *node)
{
    for (int step = 0; step < STEPS; step++)
        node = node->next;
    return node;
}

int main(void)
{
    signal(SIGTERM, end);
    for (long at = 0; at < NODES; at++)
        nodes[at].next = &nodes[(at * 40501 + 12345) % NODES];
    long laps = 0;
    for (struct node *node = nodes; !told_to_end; laps++) {
        memrec_begin("lap");
        node = run_lap(node);
        memrec_end();
    }
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    printf("%ld %ld\n", laps, cpu.tv_sec * 1000000000 + cpu.tv_nsec);
    return 0;
}
