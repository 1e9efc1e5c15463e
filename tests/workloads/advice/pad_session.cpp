// One thread reads a session's settings while another counts in the field beside them.
#include <atomic>
#include <memory>

#include "common.h"

struct alignas(128) Session {
    std::atomic<uint64_t> key{12345};
#ifdef FIXED
    alignas(128)
#endif
        std::atomic<uint64_t> sequence{0};
};

static std::unique_ptr<Session> session;
static uint64_t digests[2];

NOINLINE static uint64_t sign(uint64_t digest)
{
    return hash64(digest + session->key.load());
}

NOINLINE static uint64_t number(uint64_t digest)
{
    return digest + session->sequence.fetch_add(1);
}

static void *serve(void *id)
{
    int me = *static_cast<int *>(id);
    uint64_t digest = 0;
    for (int i = 0; i < 30000000; i++)
        digest = me ? sign(sign(digest)) : number(digest);
    digests[me] = digest;
    return nullptr;
}

int main()
{
    session = std::make_unique<Session>();
    run_two_threads(serve);
    printf("%lu\n", digests[0] + digests[1]);
}
