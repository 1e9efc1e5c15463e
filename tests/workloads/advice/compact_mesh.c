/* Follows the edges around each face of a mesh. They come from a pool with a shuffled free list. */
#include <math.h>

#include "common.h"

enum {
    EDGES = 1 << 21,
    EDGES_A_FACE = 512,
};

static struct edge {
    struct edge *next;
    double dx, dy, dz;
} pool[EDGES];

NOINLINE static double perimeter(const struct edge *first)
{
    double length = 0;
    const struct edge *edge = first;
    do {
        length += sqrt(edge->dx * edge->dx + edge->dy * edge->dy + edge->dz * edge->dz);
        edge = edge->next;
    } while (edge != first);
    return length;
}

NOINLINE static double integrate(double value)
{
    for (int step = 0; step < 3000; step++)
        value = sqrt(value + step);
    return value;
}

int main(void)
{
    uint32_t *slots = permutation(EDGES);
#ifdef FIXED
    for (int i = 0; i < EDGES; i++)
        slots[i] = i;
#endif
    for (int i = 0; i < EDGES; i++) {
        int next = i - i % EDGES_A_FACE + (i + 1) % EDGES_A_FACE;
        pool[slots[i]] = (struct edge){&pool[slots[next]], 1, 2, i};
    }
    double sum = 0;
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < EDGES; i += EDGES_A_FACE)
            sum += integrate(perimeter(&pool[slots[i]]));
    printf("%f\n", sum);
    free(slots);
}
