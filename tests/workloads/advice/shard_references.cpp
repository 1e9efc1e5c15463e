// Every request copies a pointer to the one configuration, and so writes to its reference count.
#include <memory>

#include "common.h"

struct Configuration {
    char name[256] = "default";
    uint64_t salt = 7;
};

static std::shared_ptr<Configuration> configuration;
static uint64_t replies[2];

NOINLINE static uint64_t answer(std::shared_ptr<Configuration> settings, uint64_t request)
{
    for (int round = 0; round < 4; round++)
        request = hash64(request + settings->salt);
    return request;
}

static void *serve(void *id)
{
#ifdef FIXED
    auto settings = std::make_shared<Configuration>(*configuration);
#else
    auto settings = configuration;
#endif
    uint64_t reply = 0;
    for (int request = 0; request < 7000000; request++)
        reply = answer(settings, reply);
    replies[*static_cast<int *>(id)] = reply;
    return nullptr;
}

int main()
{
    configuration = std::make_shared<Configuration>();
    run_two_threads(serve);
    printf("%lu\n", replies[0]);
}
