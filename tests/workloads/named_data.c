/*
 * Reads every kind of memory, and prints "NAME REGION START SIZE" for each object.
 * Usage: named_data LIBRARY. Its threads then wait for standard input to end.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/named_data.h"

_Alignas(PAGE) char large_zeros[256 * PAGE];
_Alignas(PAGE) char initialised[256 * PAGE] = {1};
static const _Alignas(PAGE) char constants[256 * PAGE] = {1};
static __thread char thread_local_array[OBJECT_SIZE];

static void (*library_work)(visitor *);

static __attribute__((noinline)) void visit(const char *name, const char *region, const char *start,
                                            size_t size)
{
    printf("%s %s %p %zu\n", name, region, (const void *)start, size);
    burn(start, size);
}

static __attribute__((noinline)) void visit_stack(void)
{
    char deep[256 * PAGE];
    __asm__ volatile("" : : "r"(deep) : "memory");
    visit("-", "stack", deep, sizeof deep);
}

static void *work(void *unused)
{
    visit("thread_local_array", "tls", thread_local_array, OBJECT_SIZE);
    visit_stack();
    visit("-", "heap", malloc(OBJECT_SIZE), OBJECT_SIZE);
    library_work(visit);
    fflush(stdout);
    getchar();
    return unused;
}

static char *map(int flags, int fd)
{
    return mmap(NULL, OBJECT_SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);
}

int main(int argc, char **argv)
{
    static _Alignas(PAGE) char function_static[OBJECT_SIZE];
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return EXIT_FAILURE;
    library_work = (void (*)(visitor *))dlsym(library, "library_work");

    visit("large_zeros", "anon", large_zeros, sizeof large_zeros);
    visit("initialised", "file", initialised, sizeof initialised);
    visit("constants", "file", constants, sizeof constants);
    visit("function_static", "anon", function_static, OBJECT_SIZE);
    visit("-", "heap", malloc(OBJECT_SIZE), OBJECT_SIZE);
    for (int i = 0; i < 3; i++)
        visit("-", "heap", malloc(OBJECT_SIZE), OBJECT_SIZE);
    visit("-", "shared", map(MAP_SHARED | MAP_ANONYMOUS, -1), OBJECT_SIZE);
    visit("-", "file", map(MAP_PRIVATE, open(argv[0], O_RDONLY)), OBJECT_SIZE);
    visit("-", "anon", map(MAP_PRIVATE | MAP_ANONYMOUS, -1), OBJECT_SIZE);
    /* The kernel reports no mremap. */
    char *moved =
        mremap(map(MAP_PRIVATE | MAP_ANONYMOUS, -1), OBJECT_SIZE, 1 << 26, MREMAP_MAYMOVE);
    visit("-", "moved", moved, OBJECT_SIZE);

    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    return EXIT_SUCCESS;
}
