#include "analyze/engine/stages.h"
#include "analyze/engine/tally.h"

/* A key takes a word that puts missing values last, and a word for the value. */
static uint64_t *put_key(const struct groups *groups, const struct order_term *term,
                         const uint64_t *row, uint64_t *words)
{
    const struct key *key = groups->query.keys->pdata[term->column.index];
    const struct slot *slot =
        packing_slot(&groups->packing, groups->first_slots[term->column.index] + key->main_part);
    struct datum datum = slot_datum(slot, row);
    uint64_t value = datum.text && slot->bits ? slot_get(slot, row).value : datum.number;
    if (key->times_samples)
        value *= row_sums(&groups->rows, row)->samples;
    *words++ = !datum.known;
    *words++ = term->ascending ? value : ~value;
    return words;
}

/* No measure is negative, so the bits of those that are doubles sort as their values do. */
static uint64_t measure_word(const struct groups *groups, const struct order_term *term,
                             const struct fingerprint *fingerprint, const uint64_t *row)
{
    const struct measure *measure = groups->query.measures->pdata[term->column.index];
    uint64_t value = row[fingerprint->spans[0].offset / 64];
    bool may_be_missing = measure->attribute || measure_needs_estimates(measure);
    if (may_be_missing && groups_cell(groups, row, term->column, NULL).kind == CELL_NONE)
        return UINT64_MAX;
    return term->ascending ? value : INT64_MAX - (value & INT64_MAX);
}

void groups_order(struct groups *groups)
{
    const struct query *query = &groups->query;
    g_autofree struct fingerprint *fingerprints = g_new(struct fingerprint, query->order_length);
    uint32_t key_words = 0;
    for (size_t at = 0; at < query->order_length; at++) {
        fingerprints[at] = groups_fingerprint(groups, query->order[at].column);
        key_words += query->order[at].column.is_key ? 2 : 1;
    }

    groups->order = (struct rows){.stride = key_words + 1, .key_words = key_words};
    rows_reserve(&groups->order, groups->rows.count);
    for (size_t index = 0; index < groups->rows.count; index++) {
        const uint64_t *row = rows_at(&groups->rows, index);
        uint64_t *words = rows_append(&groups->order);
        for (size_t at = 0; at < query->order_length; at++) {
            if (query->order[at].column.is_key)
                words = put_key(groups, &query->order[at], row, words);
            else
                *words++ = measure_word(groups, &query->order[at], &fingerprints[at], row);
        }
        *words = index;
    }

    for (size_t at = 0; at < groups->table_count; at++) {
        struct rows part = groups->order;
        part.count = groups->tables[at].count;
        if (part.count) {
            part.words = rows_at(&part, groups->tables[at].first);
            rows_sort(&part);
        }
    }
}
