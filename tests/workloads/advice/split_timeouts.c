/* A server scans its global table of connections for timeouts, between other work. */
#include "common.h"

enum {
    CONNECTIONS = 300000
};

struct buffers {
    char peer[56];
    char input[256];
};

static struct connection {
    uint32_t deadline;
    uint32_t is_open;
#ifndef FIXED
    struct buffers buffers;
#endif
} connections[CONNECTIONS];

#ifdef FIXED
static struct buffers buffers[CONNECTIONS];
#define BUFFERS(i) buffers[i]
#else
#define BUFFERS(i) connections[i].buffers
#endif

NOINLINE static unsigned count_expired(uint32_t now)
{
    unsigned expired = 0;
    for (int i = 0; i < CONNECTIONS; i++)
        if (connections[i].is_open && connections[i].deadline < now)
            expired++;
    return expired;
}

NOINLINE static uint64_t encrypt_replies(uint64_t key)
{
    for (int i = 0; i < 200000; i++)
        key = hash64(key + 1);
    return key;
}

int main(void)
{
    for (uint32_t i = 0; i < CONNECTIONS; i++) {
        connections[i].deadline = i;
        connections[i].is_open = 1;
        strcpy(BUFFERS(i).peer, "client");
    }
    uint64_t total = 0;
    for (uint32_t now = 0; now < 300; now++)
        total = encrypt_replies(total + count_expired(now));
    printf("%s %lu\n", BUFFERS(total % CONNECTIONS).peer, total);
}
