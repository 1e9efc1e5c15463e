// Binary searches of a sorted vector. The fix is a malloc tunable.
#include <algorithm>
#include <numeric>
#include <vector>

#include "common.h"

NOINLINE static size_t rank_of(const std::vector<uint64_t> &sorted, uint64_t key)
{
    return std::lower_bound(sorted.begin(), sorted.end(), key) - sorted.begin();
}

int main()
{
    std::vector<uint64_t> sorted(30000000);
    std::iota(sorted.begin(), sorted.end(), 0);
    uint64_t seed = 1, sum = 0;
    for (int query = 0; query < 900000; query++)
        sum += rank_of(sorted, next_random(&seed) % sorted.size());
    printf("%lu\n", sum);
}
