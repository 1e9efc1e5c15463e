/* Scans an array of structs from memory, and uses all of their fields. */
#include "common.h"

struct sale {
    long price, quantity, discount, tax, shipping, refund, fee, rounding;
};

NOINLINE static long revenue(const struct sale *sales, int count)
{
    long sum = 0;
    for (const struct sale *s = sales; s < sales + count; s++)
        sum += s->price * s->quantity - s->discount + s->tax + s->shipping - s->refund + s->fee +
               s->rounding;
    return sum;
}

int main(void)
{
    int count = 1500000;
    struct sale *sales = allocate(count, sizeof *sales);
    for (int i = 0; i < count; i++)
        sales[i] = (struct sale){i, 2, 3, 4, 5, 6, 7, 8};
    long sum = 0;
    for (int round = 0; round < 200; round++, end_round())
        sum += revenue(sales, count);
    printf("%ld\n", sum);
    free(sales);
}
