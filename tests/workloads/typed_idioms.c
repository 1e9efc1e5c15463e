/*
 * The data structures of everyday C, with known types and fields. Objects of a type come from one
 * array, so that an address tells the truth. usage: typed_idioms [SECONDS-FOR-EACH]
 */
#include "typed_data.h"

#include <stddef.h>
#include <stdint.h>

enum {
    COUNT = 1 << 14
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Intrusive lists, hash chains and trees. */

struct list_head {
    struct list_head *next, *prev;
};

struct chain {
    struct chain *next;
};

struct tree_node {
    uintptr_t parent_and_colour;
    struct tree_node *left, *right;
};

struct task {
    long pid;
    int state, priority;
    struct list_head queue;
    long runtime;
    struct chain by_pid;
    struct tree_node by_deadline;
    long deadline;
};

struct scheduler {
    long switches;
    struct list_head runnable;
    struct chain **buckets;
    size_t mask;
    struct tree_node *root;
};

#define for_each_entry(entry, head, member)                                  \
    for ((entry) = container_of((head)->next, __typeof__(*(entry)), member); \
         &(entry)->member != (head);                                         \
         (entry) = container_of((entry)->member.next, __typeof__(*(entry)), member))

CASE long each_entry(struct scheduler *scheduler)
{
    struct task *task;
    long total = 0;
    for_each_entry(task, &scheduler->runnable, queue) if (task->state == 0) total += task->runtime;
    return total;
}

CASE long each_link(struct list_head *head)
{
    long total = 0;
    for (struct list_head *at = head->prev; at != head; at = at->prev)
        total += container_of(at, struct task, queue)->priority +
                 container_of(at, struct task, queue)->runtime;
    return total;
}

static struct task *find_task(const struct scheduler *scheduler, long pid)
{
    for (struct chain *at = scheduler->buckets[pid & scheduler->mask]; at; at = at->next) {
        struct task *task = container_of(at, struct task, by_pid);
        if (task->pid == pid)
            return task;
    }
    return NULL;
}

CASE long hash_chains(struct scheduler *scheduler, long count)
{
    long found = 0;
    for (long i = 0; i < count; i++) {
        struct task *task = find_task(scheduler, scatter(i, count));
        if (task)
            found += ++task->runtime;
    }
    return found;
}

CASE long tree_search(struct tree_node *root, long count)
{
    long depth = 0;
    for (long i = 0; i < count; i += 8) {
        long wanted = scatter(i, count);
        for (struct tree_node *node = root; node; depth++) {
            struct task *task = container_of(node, struct task, by_deadline);
            if (wanted < task->deadline)
                node = node->left;
            else if (wanted > task->deadline)
                node = node->right;
            else
                break;
        }
    }
    return depth;
}

static inline struct tree_node *parent_of(const struct tree_node *node)
{
    return (struct tree_node *)(node->parent_and_colour & ~(uintptr_t)3);
}

CASE long tree_climb(struct task *tasks, long count)
{
    long lefts = 0;
    for (long i = 0; i < count; i += 8) {
        struct tree_node *node = &tasks[scatter(i, count)].by_deadline, *parent;
        for (; (parent = parent_of(node)); node = parent)
            lefts += parent->left == node;
    }
    return lefts;
}

static struct tree_node *plant(struct task *tasks, long from, long to, struct tree_node *parent)
{
    if (from == to)
        return NULL;
    long middle = (from + to) / 2;
    struct tree_node *node = &tasks[middle].by_deadline;
    node->parent_and_colour = (uintptr_t)parent | (middle & 1);
    node->left = plant(tasks, from, middle, node);
    node->right = plant(tasks, middle + 1, to, node);
    return node;
}

/* A field of an embedded struct is right under either name. */
#define EXPECT_INNER(function, outer, inner, array, count, member, field)                      \
    expect(#function, outer, #member "." #field, &(array)[0].member.field, sizeof((array)[0]), \
           count, sizeof((array)[0].member.field));                                            \
    expect(#function, inner, #field, &(array)[0].member.field, sizeof((array)[0]), count,      \
           sizeof((array)[0].member.field))

#define EXPECT_ELEMENTS(function, type, array, count) \
    expect(#function, type, "", array, sizeof((array)[0]), count, sizeof((array)[0]))

static void run_intrusive(long count)
{
    struct task *tasks = calloc(count, sizeof(*tasks));
    struct scheduler all = {.buckets = calloc(count / 4, 8), .mask = count / 4 - 1};
    struct list_head *head = &all.runnable;
    *head = (struct list_head){head, head};
    for (long i = 0; i < count; i++) {
        struct task *task = &tasks[scatter(i, count)];
        task->pid = task->deadline = task - tasks;
        task->queue = (struct list_head){head, head->prev};
        head->prev->next = &task->queue;
        head->prev = &task->queue;
        task->by_pid.next = all.buckets[task->pid & all.mask];
        all.buckets[task->pid & all.mask] = &task->by_pid;
    }
    all.root = plant(tasks, 0, count, NULL);

    EXPECT(each_entry, "struct scheduler", &all, 1, runnable.next);
    EXPECT_INNER(each_entry, "struct task", "struct list_head", tasks, count, queue, next);
    EXPECT(each_entry, "struct task", tasks, count, state);
    EXPECT(each_entry, "struct task", tasks, count, runtime);
    RUN(each_entry(&all));
    EXPECT(each_link, "struct list_head", head, 1, prev);
    EXPECT_INNER(each_link, "struct task", "struct list_head", tasks, count, queue, prev);
    EXPECT(each_link, "struct task", tasks, count, priority);
    EXPECT(each_link, "struct task", tasks, count, runtime);
    RUN(each_link(head));
    EXPECT(hash_chains, "struct scheduler", &all, 1, buckets);
    EXPECT(hash_chains, "struct scheduler", &all, 1, mask);
    EXPECT_ELEMENTS(hash_chains, "struct chain *", all.buckets, count / 4);
    EXPECT_INNER(hash_chains, "struct task", "struct chain", tasks, count, by_pid, next);
    EXPECT(hash_chains, "struct task", tasks, count, pid);
    EXPECT(hash_chains, "struct task", tasks, count, runtime);
    RUN(hash_chains(&all, count));
    EXPECT(tree_search, "struct task", tasks, count, deadline);
    EXPECT_INNER(tree_search, "struct task", "struct tree_node", tasks, count, by_deadline, left);
    EXPECT_INNER(tree_search, "struct task", "struct tree_node", tasks, count, by_deadline, right);
    RUN(tree_search(all.root, count));
    EXPECT_INNER(tree_climb, "struct task", "struct tree_node", tasks, count, by_deadline, left);
    EXPECT_INNER(tree_climb, "struct task", "struct tree_node", tasks, count, by_deadline,
                 parent_and_colour);
    RUN(tree_climb(tasks, count));
    free(all.buckets);
    free(tasks);
}

/* Headers with payloads. */

struct block {
    long used, checksum;
};

struct quote {
    double bid, ask;
};

struct vector_head {
    size_t length, capacity;
};

struct message {
    uint32_t size, kind;
    uint64_t stamp;
};

#define QUOTES(block) ((struct quote *)((block) + 1))
#define LENGTH(vector) (((struct vector_head *)(vector))[-1].length)

static inline struct quote *quotes_of(struct block *block)
{
    return (struct quote *)(block + 1);
}

CASE long payload_cast(struct block *block)
{
    double spread = 0;
    for (long i = 0; i < block->used; i++)
        spread += QUOTES(block)[scatter(i, COUNT)].ask;
    return (long)spread;
}

CASE long payload_words(struct block *block)
{
    long total = 0;
    for (long i = 0; i < block->used; i++)
        total = total * 3 + ((long *)(block + 1))[2 * i];
    return total;
}

CASE long payload_variable(struct block *block)
{
    struct quote *quotes = quotes_of(block);
    double spread = 0;
    for (long i = 0; i < block->used; i++)
        spread += quotes[scatter(i, COUNT)].ask - quotes[i].bid;
    return (long)spread;
}

CASE long hidden_header(long **vectors, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        long *vector = vectors[i];
        total += vector[LENGTH(vector) - 1];
    }
    return total;
}

CASE long messages(const char *buffer, size_t size)
{
    long total = 0;
    for (size_t at = 0; at < size;) {
        const struct message *message = (const struct message *)(buffer + at);
        if (message->kind != 3)
            total += message->stamp;
        at += message->size;
    }
    return total;
}

static void run_payloads(long count)
{
    struct block *block = calloc(1, sizeof(*block) + count * sizeof(struct quote));
    block->used = count;
    EXPECT(payload_cast, "struct block", block, 1, used);
    EXPECT(payload_cast, "struct quote", QUOTES(block), count, ask);
    RUN(payload_cast(block));
    EXPECT(payload_words, "struct block", block, 1, used);
    EXPECT_ELEMENTS(payload_words, "long", (long *)(block + 1), 2 * count);
    RUN(payload_words(block));
    EXPECT(payload_variable, "struct block", block, 1, used);
    EXPECT(payload_variable, "struct quote", QUOTES(block), count, ask);
    EXPECT(payload_variable, "struct quote", QUOTES(block), count, bid);
    RUN(payload_variable(block));

    struct {
        struct vector_head head;
        long items[6];
    } *storage = calloc(count, sizeof(*storage));
    long **vectors = calloc(count, sizeof(*vectors));
    for (long i = 0; i < count; i++) {
        storage[i].head.length = 1 + i % 6;
        vectors[scatter(i, count)] = storage[i].items;
    }
    EXPECT_ELEMENTS(hidden_header, "long *", vectors, count);
    expect("hidden_header", "struct vector_head", "length", storage, sizeof(*storage), count, 8);
    expect("hidden_header", "long", "", storage->items, sizeof(*storage), count, 48);
    RUN(hidden_header(vectors, count));

    struct {
        struct message message;
        char body[24];
    } *log = calloc(count, sizeof(*log));
    for (long i = 0; i < count; i++)
        log[i].message.size = sizeof(*log);
    expect("messages", "struct message", "size", &log->message.size, sizeof(*log), count, 4);
    expect("messages", "struct message", "kind", &log->message.kind, sizeof(*log), count, 4);
    expect("messages", "struct message", "stamp", &log->message.stamp, sizeof(*log), count, 8);
    RUN(messages((char *)log, count * sizeof(*log)));
    free(log);
    free(vectors);
    free(storage);
    free(block);
}

/* Pools. */

struct arena {
    char *next, *end;
};

struct pool {
    unsigned char *memory;
    size_t object_size;
};

struct order {
    long id;
    int quantity, side;
    double price;
    struct order *older;
    char note[32];
};

static inline void *carve(struct arena *arena, size_t size)
{
    if (arena->next + size > arena->end)
        abort();
    void *object = arena->next;
    arena->next += size;
    return object;
}

static inline void *pool_at(const struct pool *pool, size_t index)
{
    return pool->memory + index * pool->object_size;
}

CASE long carved(struct arena *arena, long count)
{
    struct order *last = NULL;
    char *start = arena->next;
    for (long i = 0; i < count; i++) {
        struct order *order = carve(arena, sizeof(*order));
        order->id = i;
        order->quantity = 100;
        order->older = last;
        last = order;
    }
    arena->next = start;
    return (long)last;
}

CASE long pooled(const struct pool *pool, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        const struct order *order = pool_at(pool, scatter(i, count));
        total += order->quantity * order->id;
    }
    return total;
}

static int by_price(const void *left, const void *right)
{
    const struct order *a = left, *b = right;
    return (a->price > b->price) - (a->price < b->price);
}

CASE long generic(const void *base, size_t count, size_t size)
{
    long rises = 0;
    for (size_t i = 1; i < count; i++)
        rises +=
            by_price((const char *)base + scatter(i, count) * size, (const char *)base + i * size);
    return rises;
}

static void run_pools(long count)
{
    struct order *orders = calloc(count, sizeof(*orders));
    struct arena arena = {(char *)orders, (char *)(orders + count)};
    EXPECT(carved, "struct arena", &arena, 1, next);
    EXPECT(carved, "struct arena", &arena, 1, end);
    EXPECT(carved, "struct order", orders, count, id);
    EXPECT(carved, "struct order", orders, count, quantity);
    EXPECT(carved, "struct order", orders, count, older);
    RUN(carved(&arena, count));
    struct pool pool = {(unsigned char *)orders, sizeof(*orders)};
    EXPECT(pooled, "struct pool", &pool, 1, memory);
    EXPECT(pooled, "struct pool", &pool, 1, object_size);
    EXPECT(pooled, "struct order", orders, count, id);
    EXPECT(pooled, "struct order", orders, count, quantity);
    RUN(pooled(&pool, count));
    volatile size_t size = sizeof(*orders);
    EXPECT(generic, "struct order", orders, count, price);
    RUN(generic(orders, count, size));
    free(orders);
}

/* Objects with a common head, and an interpreter's values. */

struct object {
    int kind, references;
};

struct number {
    struct object head;
    double value;
};

struct string {
    struct object head;
    int hash, length;
    const char *bytes;
};

struct pair {
    struct object head;
    long mark;
    struct object *first, *rest;
};

CASE long downcast_variable(struct object **objects, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        struct object *object = objects[i];
        switch (object->kind) {
        case 0: {
            struct number *number = (struct number *)object;
            total += (long)number->value;
            break;
        }
        case 1: {
            struct string *string = (struct string *)object;
            total += string->length;
            break;
        }
        default: {
            struct pair *pair = (struct pair *)object;
            total += pair->rest->references;
        }
        }
    }
    return total;
}

CASE long downcast_inline(struct object **objects, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        struct object *object = objects[i];
        if (object->kind == 1)
            total += ((struct string *)object)->length;
        else if (object->kind == 2)
            total += ((struct pair *)object)->rest != NULL;
    }
    return total;
}

static void run_objects(long count)
{
    struct number *numbers = calloc(count, sizeof(*numbers));
    struct string *strings = calloc(count, sizeof(*strings));
    struct pair *pairs = calloc(count, sizeof(*pairs));
    struct object **objects = calloc(count, sizeof(*objects));
    for (long i = 0; i < count; i++) {
        strings[i].head.kind = 1;
        pairs[i] = (struct pair){.head.kind = 2, .rest = &numbers[i].head};
        struct object *choices[] = {&numbers[i].head, &strings[i].head, &pairs[i].head};
        objects[scatter(i, count)] = choices[i % 3];
    }
#define EXPECT_HEADS(function)                                                            \
    EXPECT_ELEMENTS(function, "struct object *", objects, count);                         \
    EXPECT_INNER(function, "struct number", "struct object", numbers, count, head, kind); \
    EXPECT_INNER(function, "struct string", "struct object", strings, count, head, kind); \
    EXPECT_INNER(function, "struct pair", "struct object", pairs, count, head, kind);     \
    EXPECT(function, "struct string", strings, count, length);                            \
    EXPECT(function, "struct pair", pairs, count, rest)
    EXPECT_HEADS(downcast_variable);
    EXPECT(downcast_variable, "struct number", numbers, count, value);
    EXPECT_INNER(downcast_variable, "struct number", "struct object", numbers, count, head,
                 references);
    RUN(downcast_variable(objects, count));
    EXPECT_HEADS(downcast_inline);
    RUN(downcast_inline(objects, count));
    free(objects);
    free(pairs);
    free(strings);
    free(numbers);
}

/* Tables, heaps and graphs. */

struct slot {
    uint32_t hash, distance;
    struct order *order;
};

struct map {
    struct slot *slots;
    size_t mask;
};

struct timer {
    uint64_t due;
    uint32_t owner, place;
};

struct graph {
    long vertices;
    uint32_t *first_edge, *targets;
    float *ranks;
};

CASE long open_addressing(const struct map *map, long count)
{
    long total = 0;
    for (long key = 0; key < count; key++) {
        uint32_t hash = (uint32_t)key * 2654435761u;
        for (size_t at = hash & map->mask; map->slots[at].order; at = (at + 1) & map->mask)
            if (map->slots[at].hash == hash && map->slots[at].order->id == key) {
                total += map->slots[at].order->side;
                break;
            }
    }
    return total;
}

CASE long sift_down(struct timer **heap, size_t count)
{
    for (int round = 0; round < 1000; round++) {
        struct timer *moved = heap[0];
        size_t at = 0;
        moved->due += scatter(moved->due + round, count);
        for (size_t child; (child = 2 * at + 1) < count; at = child) {
            if (child + 1 < count && heap[child + 1]->due < heap[child]->due)
                child++;
            if (moved->due <= heap[child]->due)
                break;
            heap[at] = heap[child];
            heap[at]->place = at;
        }
        heap[at] = moved;
    }
    return 0;
}

CASE long rank(const struct graph *graph)
{
    for (long vertex = 0; vertex < graph->vertices; vertex++) {
        float sum = 0;
        for (uint32_t edge = graph->first_edge[vertex]; edge < graph->first_edge[vertex + 1];
             edge++)
            sum += graph->ranks[graph->targets[edge]];
        graph->ranks[vertex] = sum / 4;
    }
    return 0;
}

static void run_tables(long count)
{
    struct order *orders = calloc(count, sizeof(*orders));
    struct map map = {calloc(2 * count, sizeof(struct slot)), 2 * count - 1};
    for (long key = 0; key < count; key++) {
        uint32_t hash = (uint32_t)key * 2654435761u;
        orders[scatter(key, count)].id = key;
        map.slots[hash & map.mask] = (struct slot){hash, 0, &orders[scatter(key, count)]};
    }
    EXPECT(open_addressing, "struct map", &map, 1, slots);
    EXPECT(open_addressing, "struct map", &map, 1, mask);
    EXPECT(open_addressing, "struct slot", map.slots, 2 * count, hash);
    EXPECT(open_addressing, "struct slot", map.slots, 2 * count, order);
    EXPECT(open_addressing, "struct order", orders, count, id);
    EXPECT(open_addressing, "struct order", orders, count, side);
    RUN(open_addressing(&map, count));

    struct timer *timers = calloc(count, sizeof(*timers)), **heap = calloc(count, sizeof(*heap));
    for (long i = 0; i < count; i++)
        (heap[i] = &timers[scatter(i, count)])->due = i;
    EXPECT_ELEMENTS(sift_down, "struct timer *", heap, count);
    EXPECT(sift_down, "struct timer", timers, count, due);
    EXPECT(sift_down, "struct timer", timers, count, place);
    RUN(sift_down(heap, count));

    struct graph graph = {count, calloc(count + 1, 4), calloc(4 * count, 4), calloc(count, 4)};
    for (long edge = 0; edge < 4 * count; edge++) {
        graph.first_edge[edge / 4 + 1] = edge + 1;
        graph.targets[edge] = scatter(edge, count);
    }
    EXPECT(rank, "struct graph", &graph, 1, vertices);
    EXPECT(rank, "struct graph", &graph, 1, first_edge);
    EXPECT(rank, "struct graph", &graph, 1, targets);
    EXPECT(rank, "struct graph", &graph, 1, ranks);
    EXPECT_ELEMENTS(rank, "unsigned int", graph.first_edge, count + 1);
    EXPECT_ELEMENTS(rank, "unsigned int", graph.targets, 4 * count);
    EXPECT_ELEMENTS(rank, "float", graph.ranks, count);
    RUN(rank(&graph));
    void *all[] = {orders, map.slots, timers, heap, graph.first_edge, graph.targets, graph.ranks};
    for (size_t at = 0; at < sizeof(all) / sizeof(*all); at++)
        free(all[at]);
}

int main(int argc, char **argv)
{
    volatile long count = COUNT;
    if (argc > 1)
        seconds_each = strtod(argv[1], NULL);
    run_intrusive(count);
    run_payloads(count);
    run_pools(count);
    run_objects(count);
    run_tables(count);
    return 0;
}
