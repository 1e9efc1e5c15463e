/* The mean of each column of a table that is stored by rows. */
#include "common.h"

NOINLINE static void column_means(const double *table, int rows, int columns, double *means)
{
    memset(means, 0, columns * sizeof *means);
#ifdef FIXED
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
#else
    for (int column = 0; column < columns; column++)
        for (int row = 0; row < rows; row++)
#endif
            means[column] += table[(size_t)row * columns + column] * (1.0 / rows);
}

int main(void)
{
    int rows = 20000, columns = 700;
    double *table = allocate((size_t)rows * columns, sizeof *table);
    double *means = allocate(columns, sizeof *means);
    for (int i = 0; i < rows * columns; i++)
        table[i] = i % 100;
    for (int round = 0; round < 10; round++)
        column_means(table, rows, columns, means);
    printf("%f\n", means[3]);
    free(table);
    free(means);
}
