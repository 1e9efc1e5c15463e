#include "analyze/engine/sql/sorted_samples.h"

#include "analyze/engine/sql/sample_stream.h"
#include "util/intern.h"
#include "util/order.h"

enum {
    FETCH_AHEAD = 16
};

static uint32_t sample_words(const struct sort_order *order)
{
    return 1 + (uint32_t)__builtin_popcount(order->inputs & ~INPUT_BIT(INPUT_ID));
}

size_t sort_order_bytes(const struct sort_order *order)
{
    return sample_words(order) * sizeof(uint64_t) + 2 * sizeof(uint32_t);
}

/* Turns a signed value into one that sorts as unsigned, and back. NULL is the smallest. */
static uint64_t value_mask(const struct sort_key *key)
{
    return key->descending ? INT64_MAX : 1ULL << 63;
}

static size_t group_end(const struct sorted_samples *sorted, size_t group)
{
    return rows_at(&sorted->groups, group)[sorted->groups.key_words];
}

static void keep_sample(struct sorted_samples *sorted, const struct sample *sample)
{
    uint64_t *row = rows_append(&sorted->samples), *next = row + 1, known = 0;
    for (unsigned left = sorted->order.inputs; left; left &= left - 1) {
        struct maybe input = sample->inputs[__builtin_ctz(left)];
        known |= input.known ? left & -left : 0;
        *next++ = input.value;
    }
    *row = sample->inputs[INPUT_ID].value << 32 | known;
}

/* A group's identity is which keys are known, and then their values. */
static uint32_t find_group(const struct sort_order *order, struct interner *groups,
                           const struct sample *sample)
{
    uint64_t identity[1 + MOST_SORT_KEYS];
    identity[0] = 0;
    for (uint32_t at = 0; at < order->key_count; at++) {
        struct maybe value = column_source_read(order->keys[at].source, sample);
        identity[0] |= (uint64_t)value.known << at;
        identity[1 + at] = value.known ? value.value : 0;
    }
    bool added;
    return interner_add(groups, identity, 1 + order->key_count, &added);
}

/* Each row ends with the group's index in `groups`. */
static void sort_groups(struct sorted_samples *sorted, const struct interner *groups)
{
    const struct sort_order *order = &sorted->order;
    for (uint32_t group = 0; group < groups->count; group++) {
        const uint64_t *identity = interner_key(groups, group);
        uint64_t *row = rows_append(&sorted->groups);
        for (uint32_t at = 0; at < order->key_count; at++) {
            *row++ = (identity[0] >> at & 1) ^ order->keys[at].descending;
            *row++ = identity[1 + at] ^ value_mask(&order->keys[at]);
        }
        *row = group;
    }
    rows_sort(&sorted->groups);
}

/* A counting sort, which also replaces each group's index by its end. */
static void place_samples(struct sorted_samples *sorted, const uint32_t *group_of)
{
    size_t count = sorted->samples.count;
    g_autofree uint32_t *next_places = g_new0(uint32_t, sorted->groups.count + 1);
    for (size_t at = 0; at < count; at++)
        next_places[group_of[at]]++;
    for (size_t at = 0, end = 0; at < sorted->groups.count; at++) {
        uint64_t *last_word = rows_at(&sorted->groups, at) + sorted->groups.key_words;
        size_t size = next_places[*last_word];
        next_places[*last_word] = (uint32_t)end;
        *last_word = end += size;
    }
    sorted->places = g_new0(uint32_t, count + FETCH_AHEAD);
    for (size_t at = 0; at < count; at++)
        sorted->places[next_places[group_of[at]]++] = (uint32_t)at;
}

struct sorted_samples *sorted_samples_create(struct recording *recording, uint32_t id_limit,
                                             const struct sort_order *order, int *status)
{
    struct sorted_samples *sorted = g_new(struct sorted_samples, 1);
    *sorted = (struct sorted_samples){
        *order,
        .groups = {.stride = 2 * order->key_count + 1, .key_words = 2 * order->key_count},
        .samples = {.stride = sample_words(order)},
    };
    sorted->order.inputs &= ~INPUT_BIT(INPUT_ID);
    rows_reserve(&sorted->samples, id_limit);
    unsigned inputs = order->inputs;
    for (uint32_t at = 0; at < order->key_count; at++)
        inputs |= order->keys[at].source->field->inputs;

    struct interner groups;
    interner_init(&groups, 1 + order->key_count);
    g_autofree uint32_t *group_of = g_new0(uint32_t, id_limit);
    struct sample_stream stream;
    sample_stream_init(&stream, recording, inputs, false);
    sample_stream_seek(&stream, 0, id_limit);
    /* Only a damaged file has more samples than ids. */
    for (const struct sample *sample;
         sorted->samples.count < id_limit && (sample = sample_stream_next(&stream));) {
        group_of[sorted->samples.count] = find_group(order, &groups, sample);
        keep_sample(sorted, sample);
    }
    *status = stream.status;
    sample_stream_deinit(&stream);
    sort_groups(sorted, &groups);
    interner_deinit(&groups);
    place_samples(sorted, group_of);
    if (*status)
        g_clear_pointer(&sorted, sorted_samples_destroy);
    return sorted;
}

void sorted_samples_destroy(struct sorted_samples *sorted)
{
    rows_clear(&sorted->groups);
    rows_clear(&sorted->samples);
    g_free(sorted->places);
    g_free(sorted);
}

struct sorted_range sorted_samples_all(const struct sorted_samples *sorted)
{
    return (struct sorted_range){sorted, .end = sorted->samples.count};
}

struct sorted_range sorted_samples_find(const struct sorted_samples *sorted, struct maybe value)
{
    const struct rows *groups = &sorted->groups;
    const uint64_t wanted[] = {value.known, value.value ^ value_mask(&sorted->order.keys[0])};
    size_t before =
        COUNT_LEADING(at, groups->count, compare_words(rows_at(groups, at), wanted, 2) < 0);
    size_t through =
        COUNT_LEADING(at, groups->count, compare_words(rows_at(groups, at), wanted, 2) <= 0);
    return (struct sorted_range){sorted, before, before ? group_end(sorted, before - 1) : 0,
                                 through ? group_end(sorted, through - 1) : 0};
}

bool sorted_range_next(struct sorted_range *range, struct sample *sample)
{
    const struct sorted_samples *sorted = range->sorted;
    if (range->place == range->end)
        return false;
    range->group += range->place == group_end(sorted, range->group);
    const uint32_t *place = &sorted->places[range->place++];
    const uint64_t *later = rows_at(&sorted->samples, place[FETCH_AHEAD]);
    __builtin_prefetch(later);
    __builtin_prefetch(later + sorted->samples.stride - 1);
    const uint64_t *row = rows_at(&sorted->samples, *place), *next = row + 1;
    sample->inputs[INPUT_ID].value = *row >> 32;
    for (unsigned left = sorted->order.inputs; left; left &= left - 1)
        sample->inputs[__builtin_ctz(left)] = (struct maybe){*next++, *row & left & -left};
    return true;
}

struct maybe sorted_range_key(const struct sorted_range *range, uint32_t key)
{
    const struct sort_key *how = &range->sorted->order.keys[key];
    const uint64_t *words = rows_at(&range->sorted->groups, range->group) + 2 * (size_t)key;
    return (struct maybe){words[1] ^ value_mask(how), words[0] ^ how->descending};
}
