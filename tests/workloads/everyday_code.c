/*
 * A few thousand instructions of everyday code: lists, a hash table, sorting, a switch, recursion
 * and function pointers. It needs no C library (-nostdlib -static), so clang builds it for any
 * architecture. -DROUNDS=N makes it run longer.
 */
#include <stddef.h>
#include <stdint.h>

#ifndef ROUNDS
#define ROUNDS 1
#endif
#define SEPARATE __attribute__((noinline))

enum {
    NODES = 48,
    BUCKETS = 8,
};

struct node {
    struct node *next;
    struct node *chain;
    int32_t key;
    int16_t weight;
    int8_t tag;
    double value;
};

struct node nodes[NODES], *buckets[BUCKETS];
int32_t keys[NODES];
uint8_t program[NODES];
uint32_t seed = 1;
volatile long result;

static uint32_t next_random(void)
{
    seed = seed * 1664525 + 1013904223;
    return seed >> 8;
}

SEPARATE static void build(int count)
{
    for (int i = 0; i < BUCKETS; i++)
        buckets[i] = &nodes[0];
    for (int i = 1; i < count; i++) {
        struct node *node = &nodes[i];
        node->next = i + 1 < count ? node + 1 : &nodes[1];
        node->key = keys[i] = (int32_t)(next_random() % 1000) - 500;
        node->weight = (int16_t)-node->key;
        node->tag = (int8_t)i;
        node->value = i;
        node->chain = buckets[node->key & (BUCKETS - 1)];
        buckets[node->key & (BUCKETS - 1)] = node;
        program[i] = next_random() % 7;
    }
}

SEPARATE static long walk(int count)
{
    struct node *node = &nodes[1];
    for (int i = 0; i < count * 4; i++)
        node = node->next;
    return node->tag;
}

SEPARATE static long look_up(int count)
{
    long total = 0;
    for (int i = 0; i < count; i++) {
        struct node *node = buckets[keys[i] & (BUCKETS - 1)];
        while (node && node->key != keys[i] + (i & 8))
            node = node->chain;
        total += node ? node->weight + (long)node->value : 0;
    }
    return total;
}

SEPARATE static long sort(int count)
{
    for (int i = 1; i < count; i++) {
        int32_t key = keys[i];
        int place = i;
        for (; place > 0 && keys[place - 1] > key; place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
    return keys[0];
}

SEPARATE static long interpret(int count)
{
    long total = 0;
    for (int i = 0; i < count; i++) {
        switch (program[i]) {
        case 0:
            nodes[i].weight++;
            __attribute__((fallthrough));
        case 1:
            total += keys[i];
            break;
        case 2:
            total ^= nodes[i].tag;
            break;
        case 3:
            keys[i] = (int32_t)total;
            break;
        case 4:
            total += __atomic_fetch_add(&keys[i], 1, __ATOMIC_SEQ_CST);
            break;
        case 5:
            total = total * 3 >> 1;
            break;
        default:
            total -= nodes[program[i]].key;
        }
    }
    return total;
}

SEPARATE static long recurse(int count)
{
    return count < 2 ? keys[count] : recurse(count / 2) - recurse(count / 3) + nodes[count - 1].key;
}

static long (*volatile const jobs[])(int) = {walk, look_up, sort, interpret, recurse};

void _start(void);

void _start(void)
{
    volatile int count = NODES;
    for (long round = 0; round < ROUNDS; round++) {
        build(count);
        for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
            result = jobs[i](count);
    }
#if defined(__x86_64__)
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
#elif defined(__i386__)
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, 0; mov x8, 93; svc 0");
#else
    __asm__ volatile("li 3, 0; li 0, 1; sc");
#endif
    __builtin_trap();
}
