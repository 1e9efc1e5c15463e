// Sorts random numbers: bound by mispredicted branches.
#include <algorithm>
#include <vector>

#include "common.h"

int main()
{
    std::vector<uint32_t> numbers(2000000);
    uint64_t seed = 1;
    for (int round = 0; round < 3; round++) {
        std::generate(numbers.begin(), numbers.end(), [&] { return next_random(&seed); });
        std::sort(numbers.begin(), numbers.end());
    }
    printf("%u\n", numbers[1000]);
}
