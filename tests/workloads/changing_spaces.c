/*
 * Changes what lies at an address while the same instructions' addresses stay busy (x86-64).
 *
 *     changing_spaces SCENARIO [LIBRARY LIBRARY]
 *
 * Work goes in phases, each of which loads from one region only. It prints, for each phase:
 *
 *     TID BEGIN-NS END-NS CODE-ADDRESS REGION-ADDRESS
 *
 * A region address of 0 means that every load of the phase depends on a device's memory.
 * With -DREGION=N this file is the library, whose loop has region N's address in its code.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"

#define FIRST_REGION 0x10000000
#define REGION_BYTES 4096
#define TEXT(value) #value
#define EXPANDED(value) TEXT(value)

#ifdef REGION
#define LOOP_REGION REGION
#else
#define LOOP_REGION 0
#endif

/* Makes so many dependent loads of the zero at a displacement from `base`. */
typedef void loop_function(uintptr_t base, uint64_t steps);
loop_function loop, loop_through;
extern const char loop_end[];
__asm__(".pushsection .text\n"
        ".global loop, loop_end, loop_through\n"
        ".type loop, @function\n"
        ".type loop_through, @function\n"
        "loop: add " EXPANDED(
            FIRST_REGION +
            REGION_BYTES * LOOP_REGION) "(%rdi), %rdi\n"
                                        "    dec %rsi\n"
                                        "    jnz loop\n"
                                        "    ret\n"
                                        "loop_end: .size loop, . - loop\n"
                                        /* The second load is of ordinary memory, at an address that
                                           only the first can tell. */
                                        ".balign 64\n"
                                        "loop_through: add " EXPANDED(
                                            FIRST_REGION) "(%rdi), %rdi\n"
                                                          "    add " EXPANDED(
                                                              FIRST_REGION +
                                                              REGION_BYTES) "(%rdi), %rdi\n"
                                                                            "    dec %rsi\n"
                                                                            "    jnz loop_through\n"
                                                                            "    ret\n"
                                                                            ".size loop_through, . "
                                                                            "- loop_through\n"
                                                                            ".popsection");

#ifndef REGION
enum {
    REGIONS = 16,
    PHASES = 12,
    PHASE_NS = 30000000,
    DISPLACEMENT_AT = 3, /* In `loop`. */
    WRITABLE = PROT_READ | PROT_WRITE,
    RUNNABLE = PROT_READ | PROT_EXEC,
};

static void need(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(2);
    }
}

static uintptr_t region_at(unsigned region)
{
    return FIRST_REGION + region * REGION_BYTES;
}

static void *map(void *address, size_t size, int protection, int fd)
{
    int flags =
        MAP_PRIVATE | MAP_POPULATE | (address ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0);
    address = mmap(address, size, protection, flags, fd, 0);
    need(address != MAP_FAILED, "mmap");
    return address;
}

static void run_phase(loop_function *code, uintptr_t base, uintptr_t region)
{
    uint64_t begin = clock_ns(CLOCK_MONOTONIC), end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + PHASE_NS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        code(base, 100000);
    dprintf(STDOUT_FILENO, "%d %" PRIu64 " %" PRIu64 " %" PRIuPTR " %" PRIuPTR "\n", gettid(),
            begin, clock_ns(CLOCK_MONOTONIC), (uintptr_t)code, region);
}

static void *run_in_region(void *region)
{
    for (unsigned phase = 0; phase < PHASES / 4; phase++)
        run_phase(loop, (uintptr_t)region * REGION_BYTES, region_at((uintptr_t)region));
    return NULL;
}

/* Tells the profiler that generated code is there. The caller of this program removes the file. */
static void announce(const char *code)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *file = fopen(path, "w");
    need(file != NULL, path);
    fprintf(file, "%" PRIxPTR " %tx generated\n", (uintptr_t)code, loop_end - (const char *)loop);
    fclose(file);
}

/* How: in place, between two calls of mprotect, or in a new mapping. */
static void replace_code(const char *how)
{
    bool in_place = !strcmp(how, "rewrite"), remaps = !strcmp(how, "remap");
    char *page = map(NULL, REGION_BYTES, WRITABLE | (in_place ? PROT_EXEC : 0), -1);
    announce(page);
    for (unsigned phase = 0; phase < PHASES; phase++) {
        if (remaps) {
            munmap(page, REGION_BYTES);
            map(page, REGION_BYTES, WRITABLE, -1);
        }
        need(in_place || !mprotect(page, REGION_BYTES, WRITABLE), "mprotect");
        uint32_t displacement = region_at(phase);
        memcpy(page, (const void *)loop, loop_end - (const char *)loop);
        memcpy(page + DISPLACEMENT_AT, &displacement, sizeof displacement);
        need(in_place || !mprotect(page, REGION_BYTES, RUNNABLE), "mprotect");
        run_phase((loop_function *)page, 0, displacement);
    }
}

static void swap_libraries(char **paths)
{
    for (unsigned phase = 0; phase < PHASES; phase++) {
        void *library = dlopen(paths[phase % 2], RTLD_NOW);
        need(library != NULL, "dlopen");
        run_phase((loop_function *)dlsym(library, "loop"), 0, region_at(1 + phase % 2));
        dlclose(library);
    }
}

/* /dev/zero stands in for a device: it is a character device, and reading it does no harm. */
static void swap_in_device(bool by_moving)
{
    int device = open("/dev/zero", O_RDWR);
    void *place = (void *)region_at(0);
    need(device >= 0, "/dev/zero");
    for (unsigned phase = 0; phase < PHASES / 2; phase++) {
        void *elsewhere = by_moving ? map(NULL, REGION_BYTES, WRITABLE, device) : NULL;
        map(place, REGION_BYTES, WRITABLE, -1);
        run_phase(loop, 0, region_at(0));
        if (by_moving)
            need(mremap(elsewhere, REGION_BYTES, REGION_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
                        place) == place,
                 "mremap");
        else
            map(place, REGION_BYTES, WRITABLE, device);
        run_phase(loop_through, 0, 0);
    }
}

static void run_in_threads(void)
{
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        need(!pthread_create(&threads[i], NULL, run_in_region, (void *)i), "pthread_create");
    for (unsigned i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void run_in_children(void)
{
    run_in_region((void *)0);
    for (uintptr_t i = 1; i < 4; i++) {
        if (!fork())
            _exit(run_in_region((void *)i) != NULL);
    }
    while (wait(NULL) > 0)
        continue;
}

static void run_and_exec(char *program, const char *count)
{
    uintptr_t generation = count ? strtoul(count, NULL, 10) : 0;
    char next[] = {'1' + generation, 0};
    run_in_region((void *)generation);
    need(generation == 3 || !execl(program, program, "exec", next, NULL), "exec");
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    map((void *)region_at(0), REGIONS * REGION_BYTES, WRITABLE, -1);
    if (!strcmp(scenario, "threads"))
        run_in_threads();
    else if (!strcmp(scenario, "forks"))
        run_in_children();
    else if (!strcmp(scenario, "exec"))
        run_and_exec(argv[0], argv[2]);
    else if (!strcmp(scenario, "dlopen") && argc == 4)
        swap_libraries(argv + 2);
    else if (!strcmp(scenario, "device") || !strcmp(scenario, "moved-device"))
        swap_in_device(scenario[0] == 'm');
    else if (!strcmp(scenario, "through")) /* What the device's phases would show, if allowed. */
        for (unsigned phase = 0; phase < PHASES / 2; phase++)
            run_phase(loop_through, 0, 0);
    else
        replace_code(scenario);
    return 0;
}
#endif
