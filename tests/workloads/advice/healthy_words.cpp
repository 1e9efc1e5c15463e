// Counts a few hundred words in a hash table, with a short-lived string for each.
#include <string>
#include <unordered_map>

#include "common.h"

int main()
{
    std::unordered_map<std::string, long> counts;
    uint64_t seed = 1;
    for (int i = 0; i < 7000000; i++)
        counts["a rather long word " + std::to_string(next_random(&seed) % 200)]++;
    printf("%zu\n", counts.size());
}
