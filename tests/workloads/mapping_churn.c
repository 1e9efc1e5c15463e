/* Walks a ring for a second, and maps a page every 100 microseconds or so, as allocators do. */
#include <sys/mman.h>
#include <time.h>

enum {
    NODES = 1024
};

static volatile unsigned ring[NODES];

static __attribute__((noipa)) unsigned walk(unsigned node)
{
    for (unsigned step = 0; step < 50000; step++)
        node = ring[node];
    return node;
}

int main(void)
{
    for (unsigned node = 0; node < NODES; node++)
        ring[node] = (node * 421 + 17) % NODES;
    for (unsigned node = 0; clock() < CLOCKS_PER_SEC; node = walk(node))
        munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return 0;
}
