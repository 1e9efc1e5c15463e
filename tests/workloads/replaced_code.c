/*
 * Acts as a JIT compiler for x86-64. It runs `first`, then `second` in the same place, then moves
 * `second`. Each counts in a variable of its own, and a line on stdin ends each stage.
 *
 *     replaced_code map    lists the last function in each place as it exits, as Java does
 *     replaced_code dump   writes a jitdump file as it goes
 */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    LOAD = 0,
    MOVE = 1,
    LINES = 2,
};

long first_count, second_count, moved_count;

/* again: lock incq (%rdi); dec %rsi; jnz again; ret */
static const uint8_t FIRST[] = {0xf0, 0x48, 0xff, 0x07, 0x48, 0xff, 0xce, 0x75, 0xf7, 0xc3};
/* mov %rdi,%rdx; again: lock decq (%rdx); dec %rsi; jnz again; ret */
static const uint8_t SECOND[] = {0x48, 0x89, 0xfa, 0xf0, 0x48, 0xff, 0x0a,
                                 0x48, 0xff, 0xce, 0x75, 0xf7, 0xc3};

static FILE *dump;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000UL + time.tv_nsec;
}

/* The pid and the tid. */
static uint64_t ids(void)
{
    return (uint64_t)getpid() << 32 | getpid();
}

static void add_record(uint64_t kind, const uint64_t *words, size_t count, const char *text,
                       const uint8_t *code, size_t size)
{
    if (!dump)
        return;
    size_t length = text ? strlen(text) + 1 : 0;
    fwrite((uint64_t[]){kind | (16 + 8 * count + length + size) << 32, now()}, 8, 2, dump);
    fwrite(words, 8, count, dump);
    fwrite(text ? text : "", 1, length, dump);
    fwrite(code ? code : FIRST, 1, size, dump);
    fflush(dump);
}

static void load(uint8_t *place, const char *name, uint64_t line, const uint8_t *code, size_t size)
{
    uint64_t at = (uintptr_t)place;
    /* A second entry marks the end of the line, since perf ends its table at the last one. */
    uint8_t end[16 + sizeof "/src/script.x"];
    memcpy(end, (uint64_t[]){at + size, line}, 16);
    memcpy(end + 16, "/src/script.x", sizeof end - 16);
    memcpy(place, code, size);
    add_record(LINES, (uint64_t[]){at, 2, at, line}, 4, "/src/script.x", end, sizeof end);
    add_record(LOAD, (uint64_t[]){ids(), at, at, size, line}, 5, name, code, size);
}

static void run(void *code, long *count)
{
    for (clock_t began = clock();
         clock() - began < CLOCKS_PER_SEC / 50 || !poll(&(struct pollfd){.events = POLLIN}, 1, 0);)
        ((void (*)(long *, long))code)(count, 100000);
    if (read(STDIN_FILENO, &(char){0}, 1) < 0)
        _exit(1);
}

int main(int argc, char **argv)
{
    char path[64];
    printf("%d\n", getpid());
    if (argc > 1 && !strcmp(argv[1], "dump")) {
        snprintf(path, sizeof path, "jit-%d.dump", getpid());
        dump = fopen(path, "w+");
        fwrite((uint32_t[]){0x4a695444, 1, 40, 62, 0, getpid()}, 4, 6, dump);
        fwrite((uint64_t[]){now(), 0}, 8, 2, dump);
        if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
            return 1;
    }
    uint8_t *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t from = (uintptr_t)code, to = from + PAGE / 2;
    load(code, "first", 10, FIRST, sizeof FIRST);
    run(code, &first_count);
    load(code, "second", 20, SECOND, sizeof SECOND);
    run(code, &second_count);
    memcpy(code + PAGE / 2, SECOND, sizeof SECOND);
    add_record(MOVE, (uint64_t[]){ids(), to, from, to, sizeof SECOND, 20}, 6, NULL, NULL, 0);
    run(code + PAGE / 2, &moved_count);
    if (dump)
        return 0;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *list = fopen(path, "w");
    fprintf(list, "%lx %zx second\n%lx %zx second\n", from, sizeof SECOND, to, sizeof SECOND);
    return fclose(list);
}
