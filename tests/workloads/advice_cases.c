/* Code on which the advice is easily wrong or silent. The argument names the case. */
#include "advice/common.h"

enum {
    SIDE = 1800,
    TILE = 20,
    RECORDS = 1 << 22,
    BUCKETS = RECORDS / 32,
};

/* It walks down columns, but within tiles that fit in the first cache. */
NOINLINE static void multiply_tile(const double *a, const double *b, double *restrict c)
{
    for (int i = 0; i < TILE; i++) {
        for (int j = 0; j < TILE; j++) {
            double sum = 0;
            for (int k = 0; k < TILE; k++)
                sum += a[i * SIDE + k] * b[k * SIDE + j];
            c[i * SIDE + j] += sum;
        }
    }
}

static double tiles(void)
{
    double *a = allocate_huge(3 * SIDE * SIDE, sizeof *a), *b = a + SIDE * SIDE,
           *c = b + SIDE * SIDE;
    memset(a, 0, 3 * SIDE * SIDE * sizeof *a);
    for (int i = 0; i < SIDE / 2; i += TILE)
        for (int j = 0; j < SIDE; j += TILE)
            for (int k = 0; k < SIDE; k += TILE)
                multiply_tile(&a[i * SIDE + k], &b[k * SIDE + j], &c[i * SIDE + j]);
    return c[SIDE];
}

struct record {
    double values[8];
};

/* Its miss is in no loop of its own, and its long work keeps the next call from starting. */
NOINLINE double weigh(const struct record *records, const uint32_t *order, uint32_t at)
{
    const double *values = records[order[at]].values;
    double weight = 1;
#pragma GCC unroll 64
    for (int step = 0; step < 64; step++)
        weight = weight * values[step % 8] + step;
    return weight;
}

static double calls(void)
{
    struct record *records = allocate_huge(RECORDS, sizeof *records);
    memset(records, 0, RECORDS * sizeof *records);
    uint32_t *order = permutation(RECORDS);
    double sum = 0;
    for (uint32_t at = 0; at < RECORDS; at++)
        sum += weigh(records, order, at);
    return sum;
}

/* A column of this fits in the second cache, and tiles make it slower. */
static double transpose(void)
{
    double *from = allocate_huge(2 * SIDE * SIDE, sizeof *from), *to = from + SIDE * SIDE;
    memset(from, 0, 2 * SIDE * SIDE * sizeof *from);
    for (int round = 0; round < 60; round++, end_round())
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++)
                to[i * SIDE + j] = from[j * SIDE + i];
    return to[SIDE];
}

struct node {
    struct node *next;
    uint64_t key;
    char rest[48];
};

NOINLINE const struct node *find(const struct node *node, uint64_t key)
{
    for (; node; node = node->next) {
        if (node->key == key)
            break;
        if (node->rest[0])
            puts("marked");
    }
    return node;
}

/* The chains of a hash table are searched, and have no order of the walk to be kept in. */
static double chains(void)
{
    struct node *nodes = allocate_huge(RECORDS, sizeof *nodes);
    struct node **heads = allocate(BUCKETS, sizeof *heads);
    for (uint64_t key = 0; key < RECORDS; key++) {
        struct node **head = &heads[hash64(key) % BUCKETS];
        nodes[key] = (struct node){*head, .key = key};
        *head = &nodes[key];
    }
    double found = 0;
    for (uint64_t turn = 0; turn < RECORDS / 16; turn++) {
        uint64_t key = hash64(turn) % RECORDS;
        found += find(heads[hash64(key) % BUCKETS], key) != NULL;
    }
    return found;
}

/* Steps through plain numbers by a long stride, which a mask wraps around. */
static double leaps(void)
{
    enum {
        COUNT = 1 << 25,
        LEAP = 81001
    };
    double *numbers = allocate_huge(COUNT, sizeof *numbers), sum = 0;
    memset(numbers, 0, COUNT * sizeof *numbers);
    end_round();
    for (uint64_t turn = 0; turn < COUNT; turn++)
        sum += numbers[turn * LEAP & (COUNT - 1)];
    return sum;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*run)(void);
    } cases[] = {{"tiles", tiles},
                 {"calls", calls},
                 {"transpose", transpose},
                 {"chains", chains},
                 {"leaps", leaps}};
    for (size_t at = 0; argc > 1 && at < sizeof cases / sizeof *cases; at++)
        if (!strcmp(argv[1], cases[at].name))
            printf("%f\n", cases[at].run());
}
