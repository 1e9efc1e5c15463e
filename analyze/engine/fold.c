#include <string.h>

#include "analyze/engine/stages.h"
#include "analyze/engine/tally.h"

static bool start_alike(const uint64_t *left, const uint64_t *right, uint32_t bits)
{
    uint32_t whole = bits / 64, rest = bits % 64;
    return !compare_words(left, right, whole) &&
           (!rest || !((left[whole] ^ right[whole]) >> (64 - rest)));
}

/* Only a measure with a model sees the rows of ticks, which have no samples. */
static double spread_run(const struct groups *groups, guint index, size_t first, size_t count,
                         struct share *shares)
{
    const struct measure *measure = groups->query.measures->pdata[index];
    if (measure->model && measure->model->adds_up) {
        double sum = 0;
        for (size_t at = first; at < first + count; at++)
            sum += row_sums(&groups->rows, rows_at(&groups->rows, at))->modelled;
        return sum;
    }
    const struct slot *slot =
        packing_slot(&groups->packing, groups->first_slots[groups->query.keys->len + 1 + index]);
    size_t taken = 0;
    for (size_t at = first; at < first + count; at++) {
        const uint64_t *row = rows_at(&groups->rows, at);
        shares[taken] = (struct share){slot_datum(slot, row), groups_sums(groups, row)};
        taken += shares[taken].sums.samples || measure->model;
    }
    return measure->model ? measure->model->spread(slot->field, shares, taken)
                          : measure_spread(measure, shares, taken);
}

/* Makes `folded` from the `count` rows that start at `first`. False if it has nothing to show. */
static bool fold_run(const struct groups *groups, size_t first, size_t count, GArray *shares,
                     uint64_t *folded)
{
    const struct rows *rows = &groups->rows;
    const GPtrArray *measures = groups->query.measures;

    copy_words(folded, rows_at(rows, first), rows->key_words);
    memset(row_sums(rows, folded), 0, (rows->stride - rows->key_words) * sizeof(*folded));
    for (size_t at = first; at < first + count; at++)
        if (row_sums(rows, rows_at(rows, at))->samples)
            sums_add_start(row_sums(rows, folded), row_sums(rows, rows_at(rows, at)),
                           groups->extent);

    if (shares->len < count)
        g_array_set_size(shares, (guint)count);
    bool shows = row_sums(rows, folded)->samples;
    for (guint index = 0; index < measures->len; index++) {
        const struct measure *measure = measures->pdata[index];
        double spread = measure->attribute
                            ? spread_run(groups, index, first, count, (struct share *)shares->data)
                            : 0;
        memcpy(folded + rows->stride + index, &spread, sizeof(spread));
        shows |= measure->model && measure->model->find_whole && spread > 0;
    }
    return shows;
}

void groups_fold(struct groups *groups)
{
    struct rows *rows = &groups->rows;
    struct rows folded = {.stride = rows->stride + groups->query.measures->len,
                          .key_words = rows->key_words};
    uint32_t key_bits = groups->packing.key_bits;
    g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct share));

    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        while (end < rows->count && start_alike(rows_at(rows, first), rows_at(rows, end), key_bits))
            end++;
        if (!fold_run(groups, first, end - first, shares, rows_append(&folded)))
            folded.count--;
    }
    rows_clear(rows);
    *rows = folded;
}
