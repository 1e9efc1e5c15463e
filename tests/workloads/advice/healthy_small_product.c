/* Multiplies matrices that fit the first-level cache, walking down the columns of one. */
#include "common.h"

enum {
    SIDE = 30
};

static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];

int main(void)
{
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            a[i][j] = b[j][i] = i + j;
    for (int round = 0; round < 60000; round++, end_round())
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++)
                for (int k = 0; k < SIDE; k++)
                    c[i][j] += a[i][k] * b[k][j];
    printf("%f\n", c[3][4]);
}
