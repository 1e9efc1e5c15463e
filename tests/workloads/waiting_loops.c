/* Loops whose waiting is known. The usage is in timed_loops.h. */
#include "timed_loops.h"

struct node {
    struct node *next;
    uint64_t value;
    struct node *children[2];
    char rest[LINE - 32];
};

struct order {
    uint64_t id;
    char note[200];
    double price;
    int quantity;
    char rest[36];
};

static void link_nodes(void *data, size_t bytes)
{
    struct node *nodes = data;
    size_t count = bytes / sizeof *nodes;
    for (size_t i = 0; i < count; i++) {
        struct node *node = &nodes[scramble(i, count)];
        node->next = &nodes[scramble((i + 1) % count, count)];
        node->value = mix(i);
        for (size_t side = 0; side < 2; side++)
            node->children[side] = &nodes[scramble((2 * i + 1 + side) % count, count)];
    }
}

/* The first quarter holds indices of the words in the second half. */
static void fill_indices(void *data, size_t bytes)
{
    fill_ones(data, bytes);
    uint32_t *indices = data;
    for (size_t i = 0; i < bytes / 16; i++)
        indices[i] = (uint32_t)scramble(i, bytes / 16);
}

static void fill_sorted(void *data, size_t bytes)
{
    uint64_t *words = data;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = i;
}

/* Small data is read at a line's stride, and large data at a stride that meets one cache set. */
static void link_one_set(void *data, size_t bytes)
{
    enum {
        NODES = 64
    };
    size_t stride = bytes > SMALL ? PAGE : LINE;
    for (size_t i = 0; i < NODES; i++)
        *(void **)((char *)data + scramble(i, NODES) * stride) =
            (char *)data + scramble((i + 1) % NODES, NODES) * stride;
}

LOOP(chase)
{
    (void)bytes;
    struct node *node = cursor ? cursor : data;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        node = node->next;
    cursor = node;
    return RANDOM_ROUNDS / 8;
}

LOOP(chase_and_hash)
{
    (void)bytes;
    struct node *node = cursor ? cursor : data;
    uint64_t hash = 0;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++, node = node->next)
        hash = mix(mix(mix(hash + node->value)));
    cursor = node;
    sink = hash;
    return RANDOM_ROUNDS / 8;
}

LOOP(tree_walk)
{
    (void)bytes;
    struct node *node = cursor ? cursor : data;
    uint64_t state = seed;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        node = node->children[next_random(&state) >> 20 & 1];
    cursor = node;
    seed = state;
    return RANDOM_ROUNDS / 8;
}

LOOP(one_set)
{
    (void)bytes;
    void **node = data;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        node = *node;
    sink = (uintptr_t)node;
    return RANDOM_ROUNDS;
}

LOOP(hash_branch)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++) {
        uint64_t key = next_random(&state);
        if ((words[key & mask] ^ key >> 30) & 1)
            sink = key;
    }
    seed = state;
    return RANDOM_ROUNDS;
}

LOOP(hash_dependent)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, key = seed;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        key = mix(key + words[key & mask] + (uint64_t)i);
    seed = key;
    return RANDOM_ROUNDS / 8;
}

LOOP(random_sum)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed, sum = 0;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        sum += words[next_random(&state) & mask];
    seed = state;
    sink = sum;
    return RANDOM_ROUNDS;
}

LOOP(random_update)
{
    uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        words[next_random(&state) & mask] += 3;
    seed = state;
    return RANDOM_ROUNDS;
}

LOOP(random_store)
{
    uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        words[next_random(&state) & mask] = (uint64_t)i;
    seed = state;
    return RANDOM_ROUNDS;
}

/* One look-up in 64 goes anywhere, and the rest to 8 KiB. */
LOOP(mostly_hot)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, key = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++) {
        uint64_t reach = (0 - (uint64_t)(i % 64 == 0)) | 1023;
        key = mix(key + words[key & mask & reach] + (uint64_t)i);
    }
    seed = key;
    return RANDOM_ROUNDS;
}

/* Touches a 64th of the data: a different line of each page, so that no cache set is crowded. */
LOOP(line_a_page)
{
    const char *start = data;
    size_t stride = bytes > SMALL ? PAGE + LINE : LINE;
    uint64_t mask = bytes > SMALL ? bytes / PAGE / 2 - 1 : SMALL / LINE - 1, key = seed;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        key = mix(key + *(const uint64_t *)(start + (key & mask) * stride) + (uint64_t)i);
    seed = key;
    return RANDOM_ROUNDS / 8;
}

LOOP(gather)
{
    const uint32_t *indices = data;
    const uint64_t *words = (uint64_t *)data + bytes / 16;
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 16; i++)
        sum += words[indices[i]];
    sink = sum;
    return bytes / 16;
}

LOOP(sparse_product)
{
    const uint32_t *columns = data;
    const double *vector = (double *)data + bytes / 16, *values = (double *)data + bytes / 32;
    double sum = carried;
    for (size_t i = 0; i < bytes / 32; i++)
        sum += values[i] * vector[columns[i]];
    carried = sum;
    return bytes / 32;
}

/* An operation is one step of a search. */
LOOP(binary_search)
{
    const uint64_t *words = data;
    uint64_t count = bytes / 8, state = seed, steps = 0, found = 0;
    for (int i = 0; i < RANDOM_ROUNDS / 64; i++) {
        uint64_t key = (next_random(&state) + found) & (count - 1);
        found = 0;
        for (uint64_t half = count / 2; half; half /= 2, steps++)
            found += half & (0 - (uint64_t)(words[found + half] <= key));
    }
    seed = state + found;
    return steps;
}

LOOP(two_fields)
{
    const struct order *orders = data;
    size_t count = bytes / sizeof *orders;
    double sum = carried;
    for (size_t i = 0; i < count; i++)
        sum += orders[i].price * orders[i].quantity;
    carried = sum;
    return count;
}

LOOP(columns)
{
    const float *cells = data;
    size_t side = (size_t)1 << __builtin_ctzll(bytes / 4) / 2;
    static size_t column;
    float sum = (float)carried;
    for (int turn = 0; turn < 64; turn++, column++)
        for (size_t row = 0; row < side; row++)
            sum += cells[row * side + column % side];
    carried = sum;
    return 64 * side;
}

LOOP(triad)
{
    size_t count = bytes / 32;
    double *restrict a = data, *restrict b = a + count + 8, *restrict c = b + count + 8;
    for (size_t i = 0; i < count; i++)
        a[i] = b[i] + 3 * c[i];
    return count;
}

LOOP(stencil)
{
    size_t count = bytes / 16;
    double *restrict from = data, *restrict to = from + count;
    for (size_t i = 1; i + 1 < count; i++)
        to[i] = (from[i - 1] + from[i] + from[i + 1]) / 4;
    return count;
}

LOOP(float_sum)
{
    const float *cells = data;
    float sum = (float)carried;
    for (size_t i = 0; i < bytes / 4; i++)
        sum += cells[i];
    carried = sum;
    return bytes / 4;
}

LOOP(word_sum)
{
    const uint64_t *words = data;
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 8; i++)
        sum += words[i];
    sink = sum;
    return bytes / 8;
}

LOOP(backward_update)
{
    uint64_t *words = data;
    for (size_t i = bytes / 8; i >= 8; i -= 8)
        words[i - 1] += i;
    return bytes / 64;
}

LOOP(fill)
{
    uint64_t *words = data;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = i;
    return bytes / 8;
}

LOOP(arithmetic)
{
    const uint64_t *words = data;
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes / 8; i++)
        hash = mix(mix(hash + words[i]));
    sink = hash;
    return bytes / 8;
}

LOOP(branches)
{
    const uint8_t *cells = data;
    uint64_t state = seed;
    size_t count = bytes / 8;
    for (size_t i = 0; i < count; i++)
        if ((cells[8 * i] ^ next_random(&state) >> 20) & 1)
            sink = i;
    seed = state;
    return count;
}

/* A wide load after a narrow store must wait until the store reaches the cache. */
LOOP(forwarding)
{
    volatile uint64_t *words = data;
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 8; i++) {
        *(volatile uint8_t *)&words[i] = (uint8_t)sum;
        sum += words[i];
    }
    sink = sum;
    return bytes / 8;
}

/* On small data each thread has a line of its own. On large data they share one. */
LOOP(false_sharing)
{
    atomic_ulong *counter = (atomic_ulong *)data + thread_index * (bytes > SMALL ? 1 : 64);
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        ++*counter;
    return RANDOM_ROUNDS / 8;
}

LOOP(true_sharing)
{
    atomic_ulong *counter = (atomic_ulong *)data + thread_index * (bytes > SMALL ? 0 : 64);
    uint64_t hash = 1;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        hash = mix(mix(hash + ++*counter));
    sink = hash;
    return RANDOM_ROUNDS / 8;
}

static const struct loop LOOPS[] = {
    ON(chase, link_nodes),
    ON(chase_and_hash, link_nodes),
    ON(tree_walk, link_nodes),
    ON(one_set, link_one_set),
    ON(hash_branch, fill_random),
    ON(hash_dependent, fill_random),
    ON(random_sum, fill_random),
    ON(random_update, fill_random),
    ON(random_store, fill_random),
    ON(mostly_hot, fill_random),
    ON(line_a_page, fill_random),
    ON(gather, fill_indices),
    ON(sparse_product, fill_indices),
    ON(binary_search, fill_sorted),
    ON(two_fields, fill_ones),
    ON(columns, fill_ones),
    ON(triad, fill_ones),
    ON(stencil, fill_ones),
    ON(float_sum, fill_ones),
    ON(word_sum, fill_random),
    ON(backward_update, fill_random),
    ON(fill, fill_random),
    ON(arithmetic, fill_random),
    ON(branches, fill_random),
    ON(forwarding, fill_random),
    {"false_sharing", false_sharing, fill_sorted, 2},
    {"true_sharing", true_sharing, fill_sorted, 2},
};

int main(int argc, char **argv)
{
    return run_loops(LOOPS, sizeof LOOPS / sizeof *LOOPS, argc, argv);
}
