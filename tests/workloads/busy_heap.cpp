// busy_heap CASE: does little but allocate, in the ways that cost a heap profiler most.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

// Four threads. One object in 16 is freed by whichever thread comes by next.
static void threads()
{
    static std::atomic<void *> passed[64];
    auto work = [](unsigned seed) {
        std::minstd_rand random(seed);
        void *held[1024] = {};
        for (int step = 0; step < 1500000; step++) {
            size_t draw = random();
            void *&place = held[draw % 1024];
            free(step % 16 ? place : passed[draw % 64].exchange(place));
            place = malloc(8 + (draw >> 10) % 700);
            *static_cast<volatile char *>(place) = 1;
        }
    };
    std::vector<std::thread> workers;
    for (unsigned seed = 1; seed <= 4; seed++)
        workers.emplace_back(work, seed);
    for (std::thread &worker : workers)
        worker.join();
}

// Two million objects are live, and are replaced in random order.
static void live()
{
    std::minstd_rand random(1);
    std::vector<void *> held(2000000);
    for (size_t step = 0; step < 2 * held.size(); step++) {
        void *&place = held[step < held.size() ? step : random() % held.size()];
        free(place);
        place = malloc(16 + random() % 100);
        *static_cast<volatile char *>(place) = 1;
    }
}

static void containers()
{
    std::minstd_rand random(1);
    for (int round = 0; round < 60; round++) {
        std::map<std::string, std::vector<int>> index;
        std::unordered_map<int, std::string> names;
        for (int step = 0; step < 10000; step++) {
            std::string key =
                "a key too long to be stored inline " + std::to_string(random() % 3000);
            index[key].push_back(step);
            names[step] = key + key;
        }
        auto copy = index;
    }
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> cases = {
        {"threads", threads}, {"live", live}, {"containers", containers}};
    cases.at(argc > 1 ? argv[1] : "")();
}
