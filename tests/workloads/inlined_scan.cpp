// Waits for memory in one loop, whose load is inlined from a system header.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <vector>

__attribute__((noinline)) static unsigned follow(const std::vector<unsigned> &next, unsigned at)
{
    for (int step = 0; step < 100000; step++)
        at = std::max(next[at], 1u); // The hot line.
    return at;
}

int main()
{
    std::vector<unsigned> next(1 << 25);
    for (unsigned at = 0; at < next.size(); at++)
        next[at] = (at * 1664525 + 1013904223) % next.size();
    unsigned at = 1;
    for (std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 2;)
        at = (follow(next, at) + 1) % next.size();
    std::printf("%u\n", at);
}
