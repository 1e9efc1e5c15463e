/*
 * Acts as a JIT compiler for x86-64: runs two functions at one address, one after the other, and
 * lists them in /tmp/perf-PID.map. Prints its pid.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* again: mov (%rdi),%rax; dec %rsi; jnz again; ret */
static const unsigned char LOOP[] = {0x48, 0x8b, 0x07, 0x48, 0xff, 0xce, 0x75, 0xf8, 0xc3};

int main(void)
{
    static long value;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    printf("%d\n", getpid());
    FILE *list = fopen(path, "w");
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!list || code == MAP_FAILED)
        return 1;
    memcpy(code, LOOP, sizeof LOOP);
    for (int version = 1; version <= 2; version++) {
        fprintf(list, "%lx %zx JS:*sum version %d\n", (unsigned long)code, sizeof LOOP, version);
        fflush(list);
        for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 10;)
            ((void (*)(long *, long))code)(&value, 1000000);
        getchar(); /* Until the recorder has caught up. */
    }
    return unlink(path);
}
