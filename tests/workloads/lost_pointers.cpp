// Accesses whose pointers no variable holds. Prints a name and the size of each allocation.
#include <cstdio>
#include <cstdlib>

#define APART extern "C" __attribute__((noinline))

template <typename T> class Vector {
    T *start_, *end_;

public:
    explicit Vector(size_t count)
    {
        start_ = new T[count];
        end_ = start_ + count;
    }
    ~Vector() { delete[] start_; }
    T &operator[](size_t at) { return start_[at]; }
};

enum { ROUNDS = 200 };
static volatile size_t length = 1 << 18;
static volatile double sink;

APART void gather(size_t count)
{
    Vector<float> weights(count);
    float sum = 0;
    for (size_t at = 0; at < count; at++)
        weights[at] = at & 7;
    for (size_t at = 0; at < count * ROUNDS / 4; at++)
        sum = weights[(at * 4099 + (sum > 3)) & (count - 1)];
    sink = sum;
    printf("vector %zu\n", count * sizeof(float));
}

struct table {
    short *columns[64];
};

#define SUM4(first) (COLUMN(first) + COLUMN(first + 1) + COLUMN(first + 2) + COLUMN(first + 3))
#define SUM16(first) (SUM4(first) + SUM4(first + 4) + SUM4(first + 8) + SUM4(first + 12))
#define COLUMN(number) rows->columns[number][at]

// The compiler keeps all the columns' addresses in the frame.
APART long add_columns(const table *rows, size_t count)
{
    long sum = 0;
    for (size_t at = 0; at < count; at += 1 + (sum & 1))
        sum += SUM16(0) + SUM16(16) + SUM16(32) + SUM16(48);
    return sum;
}

int main()
{
    size_t count = length;
    gather(count);
    table rows;
    for (short *&column : rows.columns)
        column = (short *)calloc(count / 16, sizeof(short));
    for (int round = 0; round < ROUNDS; round++)
        sink = add_columns(&rows, count / 16 - round);
}
