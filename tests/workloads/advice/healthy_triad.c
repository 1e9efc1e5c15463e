/* Three streams from memory, which use every byte. */
#include "common.h"

int main(void)
{
    enum {
        COUNT = 6000000
    };
    double *a = allocate_huge(COUNT, sizeof *a), *b = allocate_huge(COUNT, sizeof *b);
    double *c = allocate_huge(COUNT, sizeof *c);
    for (int i = 0; i < COUNT; i++)
        b[i] = c[i] = i;
    for (int round = 0; round < 80; round++, end_round())
        for (int i = 0; i < COUNT; i++)
            a[i] = b[i] + round * c[i];
    printf("%f\n", a[9]);
    free(a);
    free(b);
    free(c);
}
