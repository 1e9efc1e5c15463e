/*
 * x86-64 loops that spend their time at one known instruction of an awkward kind.
 *
 *     x86_accesses KIND MILLISECONDS
 *
 * Prints the instruction's address, then the start and end of the memory that it touches.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    BYTES = 64 << 20,
};

/* Each takes the memory in rdi and its size in rsi. KIND_access labels the instruction. */
#define LOOP(kind, before, access, after)                                       \
    void kind(char *memory, size_t size);                                       \
    extern const char kind##_access[];                                          \
    __asm__(".text\n.type " #kind ", @function\n" #kind ":\n" before "\n" #kind \
            "_access:\n" access "\n" after "\nret\n.size " #kind ", . - " #kind)

/* Some processors retire the comparison and its branch as one. */
LOOP(fused, "mov $1, %eax\nxor %ecx, %ecx\n1: sub $4160, %rsi\njb 2f", "cmp %rax, (%rdi,%rsi)",
     "jne 1b\n2:");
LOOP(copy, "shr %rsi\nmov %rsi, %rcx\nadd %rdi, %rsi", "rep movsb", "");
LOOP(fill, "mov %rsi, %rcx", "rep stosb", "");
/* The load before the store would be blamed, were the time after a fault not told apart. */
LOOP(fault, "1: mov (%rsp), %rax", "mov %rax, -4096(%rdi,%rsi)", "sub $4096, %rsi\njnz 1b");
LOOP(thread_local_add, "sub %fs:0, %rdi\n1:", "lock incq %fs:-4096(%rdi,%rsi)",
     "nop\nsub $4096, %rsi\njnz 1b");
LOOP(gather,
     "vpxor %ymm1, %ymm1, %ymm1\n1: vpcmpeqd %ymm2, %ymm2, %ymm2\nlea -4096(%rdi,%rsi), %rax",
     "vpgatherqq %ymm2, (%rax,%ymm1), %ymm0", "nop\nsub $4096, %rsi\njnz 1b\nvzeroupper");
LOOP(hints, "1: lea (%rdi,%rsi), %rax\nnopl (%rax)", "prefetcht0 (%rax)",
     "sub $4096, %rsi\njnz 1b");

static const struct kind {
    const char *name;
    void (*loop)(char *memory, size_t size);
    const char *access;
} kinds[] = {
    {"fused", fused, fused_access},
    {"copy", copy, copy_access},
    {"fill", fill, fill_access},
    {"fault", fault, fault_access},
    {"thread_local_add", thread_local_add, thread_local_add_access},
    {"gather", gather, gather_access},
    {"hints", hints, hints_access},
};

int main(int argc, char **argv)
{
    const struct kind *kind = kinds, *end = kinds + sizeof kinds / sizeof *kinds;
    while (argc == 3 && kind < end && strcmp(kind->name, argv[1]) != 0)
        kind++;
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (argc != 3 || kind == end || memory == MAP_FAILED)
        return 2;
    madvise(memory, BYTES, MADV_NOHUGEPAGE);
    clock_t stop = clock() + strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000);
    while (clock() < stop) {
        if (kind->loop == fault)
            madvise(memory, BYTES, MADV_DONTNEED);
        kind->loop(memory, BYTES);
    }
    printf("%p %p %p\n", (const void *)kind->access, (void *)memory, (void *)(memory + BYTES));
    return 0;
}
