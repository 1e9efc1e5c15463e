/* Usage: explored SECONDS. Chases pointers, and then has two threads write to one line, in turns.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    NODES = 1 << 19,
    STEPS = 1 << 19,
    COUNTS = 1 << 22,
};

struct node {
    struct node *next;
    char payload[120];
};

static struct node nodes[NODES];

static _Alignas(64) struct traffic {
    _Atomic long reads;
    _Atomic long writes;
} traffic;

__attribute__((noipa)) static struct node *chase(struct node *node, int steps)
{
    for (int step = 0; step < steps; step++)
        node = node->next;
    /* Code that never runs, for an annotation to fold. */
    if (node->payload[0])
        printf("%d %d %d %d %d %d %d\n", node->payload[1], node->payload[2], node->payload[3],
               node->payload[4], node->payload[5], node->payload[6], node->payload[7]);
    return node;
}

__attribute__((noipa)) static void *count_reads(void *unused)
{
    for (int count = 0; count < COUNTS; count++)
        traffic.reads++;
    return unused;
}

__attribute__((noipa)) static void count_writes(void)
{
    for (int count = 0; count < COUNTS; count++)
        traffic.writes++;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    struct node *node = nodes;
    for (unsigned at = 0; at < NODES; at++)
        nodes[at].next = &nodes[(at * 1664525 + 1013904223) % NODES];
    do {
        pthread_t reader;
        node = chase(node, STEPS);
        pthread_create(&reader, NULL, count_reads, NULL);
        count_writes();
        pthread_join(reader, NULL);
    } while ((double)clock() / CLOCKS_PER_SEC < seconds);
    return 0;
}
