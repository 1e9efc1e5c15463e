/* A shop's books, as in the other languages here. scripts/known_languages.py says what it prints.
 */
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

struct Order {
    long id;
    char note[104];
    double price;
    long quantity;
};

struct Customer {
    long id;
    double balance;
};

static struct Stats {
    atomic_long misses, hits;
} stats;

static long count;

static __attribute__((noinline)) void *xcalloc(size_t items, size_t size)
{
    void *memory = calloc(items, size);
    if (!memory)
        abort();
    return memory;
}

static __attribute__((noinline)) double revenue(const struct Order *orders, long step)
{
    double sum = 0;
    for (long at = 0; at < count; at++) {
        const struct Order *order = &orders[at * step & (count - 1)];
        sum += order->price * (double)order->quantity;
    }
    return sum;
}

static int compare_ids(const void *left, const void *right)
{
    const struct Customer *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static __attribute__((noinline)) double owed(void *const *customers)
{
    double sum = 0;
    for (long at = 0; at < count; at++) {
        struct Customer key = {.id = at * 40501 & (count - 1)};
        struct Customer *const *found = tfind(&key, customers, compare_ids);
        sum += (*found)->balance;
    }
    return sum;
}

static void *serve(void *unused)
{
    for (long at = 0; at < 16 * count; at++)
        stats.hits++;
    return unused;
}

int main(int argc, char **argv)
{
    count = 1L << (argc > 1 ? strtol(argv[1], NULL, 10) : 16);
    struct Order *orders = xcalloc((size_t)count, sizeof(*orders)); /* site: Order */
    void *customers = NULL;
    for (long at = 0; at < count; at++) {
        orders[at] = (struct Order){at, .price = 2, .quantity = at};
        struct Customer *customer = xcalloc(1, sizeof(*customer)); /* site: Customer */
        *customer = (struct Customer){at, 1};
        tsearch(customer, &customers, compare_ids);
    }
    printf("Order %zu %ld %zu id=0 note=8 price=112 quantity=120\n", (size_t)orders, count,
           sizeof(*orders));
    printf("Stats %zu 1 16 misses=0 hits=8\n", (size_t)&stats);
    double sum = owed(&customers);
    for (int round = 0; round < 24; round++)
        sum += revenue(orders, round % 4 ? 1 : 40501 + 2 * round);
    pthread_t threads[2];
    for (int at = 0; at < 2; at++)
        pthread_create(&threads[at], NULL, serve, NULL);
    for (int at = 0; at < 2; at++)
        pthread_join(threads[at], NULL);
    free(orders);
    return sum < 0;
}
