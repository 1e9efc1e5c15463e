#include <string.h>

#include "analyze/engine/stages.h"
#include "analyze/engine/tally.h"

static bool start_alike(const uint64_t *left, const uint64_t *right, uint32_t bits)
{
    uint32_t whole = bits / 64, rest = bits % 64;
    return !compare_words(left, right, whole) &&
           (!rest || !((left[whole] ^ right[whole]) >> (64 - rest)));
}

/* Makes `folded` from the `count` rows that start at `first`. */
static void fold_run(const struct groups *groups, size_t first, size_t count, GArray *shares,
                     uint64_t *folded)
{
    const struct rows *rows = &groups->rows;
    const GPtrArray *measures = groups->query.measures;
    const uint32_t *slots = groups->first_slots + groups->query.keys->len + 1;

    copy_words(folded, rows_at(rows, first), rows->stride);
    for (size_t at = 1; at < count; at++)
        sums_add(row_sums(rows, folded), row_sums(rows, rows_at(rows, first + at)),
                 groups->with_estimates);

    if (shares->len < count)
        g_array_set_size(shares, (guint)count);
    for (guint index = 0; index < measures->len; index++) {
        const struct measure *measure = measures->pdata[index];
        double spread = 0;
        if (measure->attribute) {
            const struct slot *slot = packing_slot(&groups->packing, slots[index]);
            for (size_t at = 0; at < count; at++) {
                const uint64_t *row = rows_at(rows, first + at);
                g_array_index(shares, struct share, at) =
                    (struct share){slot_datum(slot, row), groups_sums(groups, row)};
            }
            spread = measure_spread(measure, (struct share *)shares->data, count);
        }
        memcpy(folded + rows->stride + index, &spread, sizeof(spread));
    }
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
        fold_run(groups, first, end - first, shares, rows_append(&folded));
    }
    rows_clear(rows);
    *rows = folded;
}
