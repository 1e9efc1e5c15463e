// Two threads fill one histogram under a mutex.
#include <array>
#include <mutex>

#include "common.h"

class alignas(128) Histogram
{
    std::mutex mutex;
    std::array<long, 16> buckets{};

  public:
    NOINLINE void add(uint64_t value)
    {
        std::lock_guard<std::mutex> guard(mutex);
        buckets[value % buckets.size()]++;
    }
    long first() const { return buckets[0]; }
};

#ifdef FIXED
constexpr int SHARDS = 2;
#else
constexpr int SHARDS = 1;
#endif
static Histogram histograms[SHARDS];

static void *measure(void *id)
{
    for (int i = 0; i < 6000000; i++)
        histograms[*static_cast<int *>(id) % SHARDS].add(hash64(i));
    return nullptr;
}

int main()
{
    run_two_threads(measure);
    printf("%ld\n", histograms[0].first());
}
