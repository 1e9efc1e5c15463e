/*
 * Chases pointers through shared anonymous memory, in code that is hard to name:
 *
 *     unnamed_code           as it was linked
 *     unnamed_code remapped  from an anonymous copy in the text's place, as for huge pages
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    PAGE = 4096,
    NODES = 1 << 19,
};

struct node {
    struct node *next;
    long unused[7];
};

__attribute__((noinline, aligned(PAGE), section("hot"))) struct node *follow(struct node *node)
{
    for (int step = 0; step < 100000; step++)
        node = node->next;
    return node;
}

/* Keeps other code out of that page. */
__asm__(".pushsection hot, \"ax\"\n.subsection 1\n.p2align 12\n.popsection");

static void remap(void *text)
{
    static char copy[PAGE];
    memcpy(copy, text, PAGE);
    text = mmap(text, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(text, copy, PAGE);
    mprotect(text, PAGE, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    struct node *nodes = mmap(NULL, NODES * sizeof *nodes, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    for (unsigned long at = 0; at < NODES; at++)
        nodes[at].next = &nodes[(at * 1664525 + 1013904223) % NODES];
    if (argc > 1 && !strcmp(argv[1], "remapped"))
        remap(follow);
    struct node *node = nodes;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;)
        node = follow(node);
    printf("%p %p\n", (void *)nodes, (void *)node);
}
