/*
 * A second set of loops whose waiting is known, written without sight of the rules that judge them.
 * Do not fit the rules to these. The usage is in timed_loops.h.
 *
 * Small and large runs must differ only in where the data is. So every branch on data also depends
 * on a fresh random number, and every chain of results goes on from one pass to the next.
 */
#include <math.h>

#include "timed_loops.h"

enum {
    STEPS = 1 << 17
};

/* Small data gets several passes in a call, so that calls stay rare. */
static inline size_t passes_over(size_t bytes)
{
    return 1 + (256 << 10) / bytes;
}

static inline void end_pass(void)
{
    __asm__ volatile("" ::: "memory");
}

struct item {
    struct item *next;
    uint32_t visits;
    float weight;
    uint64_t key, spare;
};

struct sprite {
    float x, speed;
    char picture[184];
};

struct employee {
    char name[128];
    uint64_t salary;
    char address[184];
};

static void link_indices(void *data, size_t bytes)
{
    uint32_t *next = data;
    size_t count = bytes / 16;
    for (size_t i = 0; i < count; i++)
        next[4 * scramble(i, count)] = (uint32_t)(4 * scramble((i + 1) % count, count));
}

static void link_items(void *data, size_t bytes)
{
    struct item *items = data;
    size_t count = bytes / sizeof *items;
    for (size_t i = 0; i < count; i++)
        items[scramble(i, count)] =
            (struct item){&items[scramble((i + 1) % count, count)], 0, 1, mix(i), 0};
}

/* The first half holds pointers to the words of the second. */
static void fill_buckets(void *data, size_t bytes)
{
    size_t count = bytes / 16;
    uint64_t **buckets = data, *words = (uint64_t *)data + count;
    fill_random(words, bytes / 2);
    for (size_t i = 0; i < count; i++)
        buckets[i] = &words[scramble(i, count)];
}

/* The first half holds indices of the counters in the second. */
static void fill_keys(void *data, size_t bytes)
{
    uint32_t *keys = data;
    memset(data, 0, bytes);
    for (size_t i = 0; i < bytes / 8; i++)
        keys[i] = (uint32_t)scramble(i, bytes / 8);
}

static void fill_floats(void *data, size_t bytes)
{
    float *cells = data;
    for (size_t i = 0; i < bytes / 4; i++)
        cells[i] = 1;
}

static void fill_zeros(void *data, size_t bytes)
{
    memset(data, 0, bytes);
}

/* A ring with a line on each page of large data, and on each line of small data. */
static void link_pages(void *data, size_t bytes)
{
    size_t room = bytes > SMALL ? PAGE : LINE, count = bytes / room;
    void **previous = data;
    for (size_t i = 1; i <= count; i++) {
        size_t page = scramble(i % count, count);
        *previous = (char *)data + page * room + mix(page) % (room / LINE) * LINE;
        previous = *previous;
    }
}

LOOP(index_chase)
{
    (void)bytes;
    const uint32_t *next = data;
    uint32_t at = (uint32_t)(uintptr_t)cursor;
    for (int i = 0; i < STEPS; i++)
        at = next[at];
    cursor = (void *)(uintptr_t)at;
    return STEPS;
}

LOOP(pair_of_lists)
{
    static const struct item *second;
    size_t count = bytes / sizeof *second;
    const struct item *a = cursor ? cursor : data;
    const struct item *b =
        cursor && second ? second : (struct item *)data + scramble(count / 2, count);
    uint64_t smaller = 0;
    for (int i = 0; i < STEPS; i++, a = a->next, b = b->next)
        smaller += a->key < b->key;
    cursor = (void *)a;
    second = b;
    sink = smaller;
    return STEPS;
}

LOOP(visit_list)
{
    (void)bytes;
    struct item *item = cursor ? cursor : data;
    float level = 1;
    for (int i = 0; i < STEPS; i++, item = item->next) {
        item->visits++;
        level = item->weight + 1 / level;
    }
    cursor = item;
    carried = level;
    return STEPS;
}

LOOP(page_ring)
{
    (void)bytes;
    void **at = cursor ? cursor : data;
    for (int i = 0; i < STEPS; i++)
        at = *at;
    cursor = at;
    return STEPS;
}

LOOP(bucket_lookup)
{
    uint64_t *const *buckets = data;
    uint64_t mask = bytes / 16 - 1, state = seed;
    for (int i = 0; i < STEPS; i++) {
        uint64_t hash = mix(next_random(&state));
        if ((*buckets[hash & mask] ^ hash >> 40) % 4 == 0)
            sink = hash;
    }
    seed = state;
    return STEPS;
}

LOOP(bloom_filter)
{
    const uint8_t *bits = data;
    uint64_t state = seed;
    for (int i = 0; i < STEPS; i++) {
        uint64_t hash = mix(next_random(&state));
        for (int probe = 0; probe < 4; probe++, hash = mix(hash)) {
            if ((bits[hash & (bytes - 1)] ^ hash >> 50) & 1)
                break;
            sink = hash;
        }
    }
    seed = state;
    return STEPS;
}

LOOP(two_choices)
{
    const uint32_t *slots = data;
    uint64_t mask = bytes / 4 - 1, key = seed;
    for (int i = 0; i < STEPS; i++) {
        uint64_t hash = mix(key + (uint64_t)i);
        key = hash + slots[hash & mask] + slots[hash >> 34 & mask];
    }
    seed = key;
    return STEPS;
}

/* One look-up in 16 goes anywhere, and the rest to 4 KiB. */
LOOP(skewed_lookup)
{
    const uint32_t *slots = data;
    uint64_t mask = bytes / 4 - 1, key = seed;
    for (int i = 0; i < STEPS; i++) {
        key = mix(mix(key + (uint64_t)i));
        key += slots[key & mask & ((0 - (uint64_t)(key >> 60 == 0)) | 1023)];
    }
    seed = key;
    return STEPS;
}

/* A separate load goes to the large data, once in 256 rounds. */
LOOP(rare_refill)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, key = seed;
    for (int i = 0; i < STEPS / 256; i++) {
        for (int round = 0; round < 256; round++)
            key = key * 5 + words[key >> 56];
        key = mix(key + (uint64_t)i);
        key += words[key & mask];
    }
    seed = key;
    return STEPS;
}

/* 32 words, which are a line apart in small data and in one cache set in large data. */
LOOP(crowded_set)
{
    const uint64_t *words = data;
    unsigned shift = bytes > SMALL ? 10 : 3;
    uint64_t key = seed;
    for (int i = 0; i < STEPS; i++)
        key = (key + words[key >> 59 << shift]) * UINT64_C(0x2545f4914f6cdd1d) + (uint64_t)i;
    seed = key;
    return STEPS;
}

LOOP(swap_cards)
{
    uint32_t *cards = data;
    uint64_t mask = bytes / 4 - 1, state = seed;
    for (int i = 0; i < STEPS; i++) {
        uint32_t *a = &cards[next_random(&state) & mask], *b = &cards[next_random(&state) & mask];
        uint32_t held = *a;
        *a = *b;
        *b = held;
    }
    seed = state;
    return STEPS;
}

LOOP(mark_bits)
{
    uint8_t *bits = data;
    uint64_t state = seed;
    for (int i = 0; i < STEPS; i++) {
        uint64_t hash = mix(mix(state++));
        bits[hash & (bytes - 1)] |= (uint8_t)(1 << (hash >> 61));
    }
    seed = state;
    return STEPS;
}

LOOP(count_keys)
{
    size_t count = bytes / 8;
    const uint32_t *keys = data;
    uint32_t *counters = (uint32_t *)data + count;
    for (size_t i = 0; i < count; i++)
        counters[keys[i]]++;
    return count;
}

LOOP(move_sprites)
{
    struct sprite *sprites = data;
    size_t count = bytes / sizeof *sprites, passes = passes_over(bytes);
    for (size_t pass = 0; pass < passes; pass++, end_pass())
        for (size_t i = 0; i < count; i++)
            sprites[i].x += sprites[i].speed * 0.02F;
    return passes * count;
}

LOOP(digest_salaries)
{
    const struct employee *staff = data;
    size_t count = bytes / sizeof *staff, passes = passes_over(bytes);
    uint64_t digest = seed;
    for (size_t pass = 0; pass < passes; pass++, end_pass())
        for (size_t i = 0; i < count; i++)
            digest = mix(digest ^ staff[i].salary);
    sink = digest;
    return passes * count;
}

LOOP(smooth_column)
{
    static size_t column;
    double(*table)[41] = data, level = carried;
    size_t rows = bytes / sizeof *table, passes = passes_over(bytes);
    for (size_t pass = 0; pass < passes; pass++, column = (column + 9) % 41)
        for (size_t row = 0; row < rows; row++)
            table[row][column] = level = (level + table[row][column]) / 2;
    carried = level;
    return passes * rows;
}

/* The compiler cannot know this stride. */
static volatile size_t image_width = 144;

LOOP(vertical_line)
{
    static size_t x;
    const float *pixels = data;
    size_t width = image_width, height = bytes / 4 / width, passes = passes_over(bytes);
    float ink = (float)carried;
    for (size_t pass = 0; pass < passes; pass++, x = (x + 16) % 144)
        for (size_t y = 0; y < height; y++)
            ink = ink * 0.5F + pixels[y * width + x];
    carried = ink;
    return passes * height;
}

LOOP(scale_and_add)
{
    size_t count = bytes / 8 - 64;
    float *restrict y = data, *restrict x = y + count + 32;
    for (size_t i = 0; i < count; i++)
        y[i] += 0.25F * x[i];
    return count;
}

LOOP(mask_words)
{
    uint64_t *words = data, key = seed;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] ^= key;
    return bytes / 8;
}

LOOP(dot_product)
{
    size_t count = bytes / 16;
    const double *x = data, *y = x + count;
    double sum = carried;
    for (size_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    carried = sum;
    return count;
}

LOOP(running_checksum)
{
    const uint16_t *halves = data;
    uint32_t sum = (uint32_t)sink;
    for (size_t i = 0; i < bytes / 2; i++)
        sum = (sum << 5 | sum >> 27) + halves[i];
    sink = sum;
    return bytes / 2;
}

LOOP(continued_fraction)
{
    const double *terms = data;
    double value = 1 + fabs(carried);
    for (size_t i = 0; i < bytes / 8; i++)
        value = terms[i] + 1 / value;
    carried = value;
    return bytes / 8;
}

/* The store to a fixed address follows the arithmetic, and so takes its ticks. */
LOOP(stored_result)
{
    const double *terms = data;
    double value = 1;
    for (size_t i = 0; i < bytes / 8; i++)
        carried = value = (value * 0.25 + terms[i]) * 0.5 + 1;
    return bytes / 8;
}

LOOP(tokenize)
{
    static volatile uint64_t letters, digits, spaces;
    const uint32_t *text = data;
    uint64_t state = seed;
    for (size_t i = 0; i < bytes / 4; i++) {
        uint64_t kind = (text[i] + (next_random(&state) >> 24)) % 8;
        if (kind < 4)
            letters = i;
        else if (kind < 6)
            digits += kind;
        else
            spaces = letters + digits + spaces;
    }
    seed = state;
    return bytes / 4;
}

/* A word is read back just after its halves were stored, which no store can forward. */
LOOP(pack_halves)
{
    static volatile union {
        uint32_t halves[2];
        uint64_t whole;
    } packet;
    const uint32_t *values = data;
    uint64_t last = sink;
    for (size_t i = 0; i < bytes / 4; i++) {
        packet.halves[0] = values[i];
        packet.halves[1] = (uint32_t)(last >> 7);
        last = packet.whole;
    }
    sink = last;
    return bytes / 4;
}

/* Each thread has a lock of its own. On large data the two are on one line. */
LOOP(neighbouring_locks)
{
    atomic_int *lock = (atomic_int *)data + thread_index * (bytes > SMALL ? 4 : 128);
    volatile uint32_t *guarded = (uint32_t *)lock + 1;
    for (int i = 0; i < STEPS; i++) {
        while (atomic_exchange(lock, 1))
            continue;
        *guarded += 1;
        atomic_store_explicit(lock, 0, memory_order_release);
    }
    return STEPS;
}

/* On large data the threads draw from one counter, and work for a while on each ticket. */
LOOP(take_tickets)
{
    atomic_uint *next = (atomic_uint *)data + thread_index * (bytes > SMALL ? 0 : 128);
    uint64_t result = 0;
    for (int i = 0; i < STEPS; i++) {
        result += atomic_fetch_add(next, 1);
        for (int round = 0; round < 12; round++)
            result = mix(result);
    }
    sink = result;
    return STEPS;
}

static const struct loop LOOPS[] = {
    ON(index_chase, link_indices),
    ON(pair_of_lists, link_items),
    ON(visit_list, link_items),
    ON(page_ring, link_pages),
    ON(bucket_lookup, fill_buckets),
    ON(bloom_filter, fill_random),
    ON(two_choices, fill_random),
    ON(skewed_lookup, fill_random),
    ON(rare_refill, fill_random),
    ON(crowded_set, fill_random),
    ON(swap_cards, fill_random),
    ON(mark_bits, fill_zeros),
    ON(count_keys, fill_keys),
    ON(move_sprites, fill_floats),
    ON(digest_salaries, fill_random),
    ON(smooth_column, fill_ones),
    ON(vertical_line, fill_floats),
    ON(scale_and_add, fill_floats),
    ON(mask_words, fill_random),
    ON(dot_product, fill_ones),
    ON(running_checksum, fill_random),
    ON(continued_fraction, fill_ones),
    ON(stored_result, fill_ones),
    ON(tokenize, fill_random),
    ON(pack_halves, fill_random),
    {"neighbouring_locks", neighbouring_locks, fill_zeros, 2},
    {"take_tickets", take_tickets, fill_zeros, 2},
};

int main(int argc, char **argv)
{
    return run_loops(LOOPS, sizeof LOOPS / sizeof *LOOPS, argc, argv);
}
