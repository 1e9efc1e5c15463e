/* Code on which the advice is easily wrong or silent. The argument names the case. */
#include "advice/common.h"

enum {
    SIDE = 1800,
    TILE = 20,
    RECORDS = 1 << 22,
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

int main(int argc, char **argv)
{
    printf("%f\n", argc > 1 && !strcmp(argv[1], "tiles") ? tiles() : calls());
}
