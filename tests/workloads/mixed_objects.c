/* Memory that holds a struct and something else, which only the C library touches. Prints a name
 * and the size of each case's allocations. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum {
    SIZE = 1 << 20,
    TEXT = 240,
    ROUNDS = 1500
};

struct node {
    struct node *next;
    long key;
};

struct point {
    long x, y;
};

static volatile long sink;
static volatile int two = 2;
static void *(*volatile fill)(void *, int, size_t) = memset;

static APART void walk(const struct node *node)
{
    for (; node; node = node->next)
        sink += node->key;
}

static APART void move(struct point *points, size_t count)
{
    for (size_t at = 0; at < count; at++)
        points[at].x += points[at].x > 0 ? points[at].y : 1;
}

/* Nodes, each followed by its text. */
static APART void arena(size_t size)
{
    char *memory = malloc(size);
    struct node *list = NULL;
    for (size_t at = 0; at < SIZE; at += sizeof(*list) + TEXT) {
        struct node *node = (struct node *)(memory + at);
        *node = (struct node){list, 1};
        list = node;
    }
    for (int round = 0; round < ROUNDS; round++) {
        walk(list);
        for (size_t at = 0; at < SIZE; at += sizeof(*list) + TEXT)
            fill(memory + at + sizeof(*list), 'x', TEXT);
    }
    printf("arena %zu\n", size);
}

/* One call makes a buffer of points and a buffer of text. */
static APART void buffers(size_t size)
{
    void *all[2] = {0};
    for (int at = 0; at < two; at++)
        all[at] = calloc(1, size);
    for (int round = 0; round < ROUNDS; round++) {
        move(all[0], SIZE / sizeof(struct point));
        fill(all[1], 'x', SIZE);
    }
    printf("buffers %zu\n", size);
}

/* Points at both ends, and text between them. */
static APART void sections(size_t size)
{
    char *memory = calloc(1, size);
    for (int round = 0; round < ROUNDS; round++) {
        move((struct point *)memory, SIZE / 4 / sizeof(struct point));
        move((struct point *)(memory + SIZE / 4 * 3), SIZE / 4 / sizeof(struct point));
        fill(memory + SIZE / 4, 'x', SIZE / 2);
    }
    printf("sections %zu\n", size);
}

/* Points first, and text afterwards. */
static APART void scratch(size_t size)
{
    void *memory = calloc(1, size);
    for (int round = 0; round < ROUNDS; round++)
        move(memory, SIZE / sizeof(struct point));
    for (int round = 0; round < ROUNDS; round++)
        fill(memory, 'x', SIZE);
    printf("scratch %zu\n", size);
}

int main(void)
{
    arena(SIZE);
    buffers(SIZE + 16);
    sections(SIZE + 32);
    scratch(SIZE + 48);
}
