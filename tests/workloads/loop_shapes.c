/* One loop of each pattern, to be compiled for any architecture. It needs no C library. */
struct node {
    struct node *next;
    long value;
};

struct wide {
    long key;
    char rest[248];
};

long strided(const struct wide *items, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += items[i].key;
    return sum;
}

long backwards(const volatile long *items, long count)
{
    long sum = 0;
    for (long i = count - 1; i >= 0; i--)
        sum += items[i];
    return sum;
}

long variable_stride(const volatile long *cells, long rows, long width)
{
    long sum = 0;
    for (long row = 0; row < rows; row++)
        sum += cells[row * width];
    return sum;
}

long indirect(const volatile long *values, const unsigned *indices, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += values[indices[i]];
    return sum;
}

long hashed(const volatile long *table, unsigned long mask, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++) {
        unsigned long hash = (unsigned long)i * 0x9e3779b97f4a7c15;
        sum += table[(hash ^ hash >> 32) & mask];
    }
    return sum;
}

long chase(const struct node *node)
{
    long sum = 0;
    for (; node; node = node->next)
        sum += node->value;
    return sum;
}

void fixed(volatile long *counter, long count)
{
    for (long i = 0; i < count; i++)
        *counter += i;
}
