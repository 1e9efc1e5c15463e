/*
 * Usage: sort_and_search sort|graph
 * For each line of input, `small` or `large`, it works on data of that size and prints how many
 * operations it did: comparisons in the C library's qsort, or edges in a breadth-first search.
 */
#include "advice/common.h"

enum {
    FEW = 256,
    MANY_NAMES = 1 << 21,
    MANY_VERTICES = 1 << 23,
    NAME_BYTES = 32,
    DEGREE = 6,
    LEAST_OPERATIONS = 35000000,
};

static uint64_t operations, seed = 1;

struct names {
    uint32_t count;
    char **pointers;
};

struct graph {
    uint32_t count;
    uint32_t *edges, *parents, *queue;
};

static struct names make_names(uint32_t count)
{
    char *text = allocate(count, NAME_BYTES), **pointers = allocate(count, sizeof *pointers);
    for (uint32_t i = 0; i < count; i++) {
        pointers[i] = text + (size_t)i * NAME_BYTES;
        snprintf(pointers[i], NAME_BYTES, "%016lx", hash64(i));
    }
    return (struct names){count, pointers};
}

static int compare_names(const void *a, const void *b)
{
    operations++;
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void shuffle_and_sort(const struct names *names)
{
    for (uint32_t i = 1; i < names->count; i++) {
        uint64_t other = (uint64_t)next_random(&seed) * (i + 1) >> 32;
        char *held = names->pointers[i];
        names->pointers[i] = names->pointers[other];
        names->pointers[other] = held;
    }
    qsort(names->pointers, names->count, sizeof *names->pointers, compare_names);
}

static struct graph make_graph(uint32_t count)
{
    struct graph graph = {count, allocate(count, DEGREE * sizeof(uint32_t)),
                          allocate(count, sizeof(uint32_t)), allocate(count, sizeof(uint32_t))};
    for (uint32_t i = 0; i < count * DEGREE; i++)
        graph.edges[i] = next_random(&seed) % count;
    return graph;
}

/* Each search renames the edges' ends, so that no predictor can learn a small graph's branches. */
NOINLINE static void search(const struct graph *graph)
{
    uint32_t renaming = next_random(&seed) % graph->count, head = 0, tail = 1;
    memset(graph->parents, 0xff, graph->count * sizeof *graph->parents);
    uint32_t source = graph->queue[0] = next_random(&seed) % graph->count;
    graph->parents[source] = source;
    while (head < tail) {
        uint32_t from = graph->queue[head++];
        for (uint32_t edge = from * DEGREE; edge < (from + 1) * DEGREE; edge++) {
            uint32_t to = graph->edges[edge] ^ renaming;
            if (graph->parents[to] == UINT32_MAX) {
                graph->parents[to] = from;
                graph->queue[tail++] = to;
            }
        }
    }
    operations += (uint64_t)tail * DEGREE;
}

int main(int argc, char **argv)
{
    static struct names names[2];
    static struct graph graphs[2];
    int sorts = argc > 1 && strcmp(argv[1], "sort") == 0;
    for (int is_large = 0; is_large < 2; is_large++) {
        if (sorts)
            names[is_large] = make_names(is_large ? MANY_NAMES : FEW);
        else
            graphs[is_large] = make_graph(is_large ? MANY_VERTICES : FEW);
    }
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        int is_large = strcmp(line, "large\n") == 0;
        for (operations = 0; operations < LEAST_OPERATIONS;) {
            if (sorts)
                shuffle_and_sort(&names[is_large]);
            else
                search(&graphs[is_large]);
        }
        printf("%lu\n", operations);
    }
    return 0;
}
