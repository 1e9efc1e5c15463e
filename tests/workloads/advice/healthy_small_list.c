/* Walks a shuffled list that fits the first-level cache. */
#include "common.h"

int main(void)
{
    static struct node {
        struct node *next;
        long value;
    } nodes[1000];
    uint32_t *order = permutation(1000);
    for (int i = 0; i < 1000; i++)
        nodes[order[i]] = (struct node){&nodes[order[(i + 1) % 1000]], i};
    long sum = 0;
    const struct node *node = nodes;
    for (int step = 0; step < 300000000; step++, node = node->next)
        sum += node->value;
    printf("%ld\n", sum);
    free(order);
}
