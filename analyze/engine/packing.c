#include "analyze/engine/packing.h"

void packing_init(struct packing *packing, uint32_t reserved_bits)
{
    *packing = (struct packing){
        .slots = g_array_new(false, false, sizeof(struct slot)),
        .bits = reserved_bits,
        .computed = g_ptr_array_new(),
    };
}

void packing_deinit(struct packing *packing)
{
    for (size_t at = 0; at < packing->pattern_count; at++)
        g_free(packing->patterns[at].words);
    g_array_unref(packing->slots);
    g_ptr_array_unref(packing->computed);
}

bool packing_add(struct packing *packing, struct recording *recording, struct part part,
                 GError **error)
{
    const struct field *field = field_get(recording, part.attribute, error);
    if (!field)
        return false;
    struct slot slot = {field, part.order, .bits = 0};
    if (field->inputs) {
        slot.bits = bits_to_hold(field->largest);

        packing->inputs |= field->inputs;
    } else {
        struct sample any;
        sample_init(&any);
        slot.constant = field_datum(field, &any);
    }
    g_array_append_val(packing->slots, slot);
    return true;
}

const struct slot *packing_find(const struct packing *packing, const struct field *field)
{
    for (guint at = 0; at < packing->slots->len; at++)
        if (packing_slot(packing, at)->field == field)
            return packing_slot(packing, at);
    return NULL;
}

static bool is_looked_up(const struct slot *slot, enum input input)
{
    return slot->bits && !slot->field->compute && slot->field->root == input;
}

static void add_patterns(struct packing *packing, enum input input)
{
    struct patterns patterns = {.input = input};
    for (guint at = 0; at < packing->slots->len; at++)
        if (is_looked_up(packing_slot(packing, at), input))
            patterns.id_limit = MAX(patterns.id_limit, packing_slot(packing, at)->field->id_limit);
    if (!patterns.id_limit)
        return;

    struct sample sample;
    sample_init(&sample);
    patterns.words = g_new0(uint64_t, (patterns.id_limit + 1UL) * packing->words + 1);
    for (guint at = 0; at < packing->slots->len; at++) {
        const struct slot slot = *packing_slot(packing, at);
        for (uint64_t id = 0; is_looked_up(&slot, input) && id <= patterns.id_limit; id++) {
            sample.inputs[input].value = id;
            slot_put(&slot, field_read(slot.field, &sample), patterns.words + id * packing->words);
        }
    }
    packing->patterns[packing->pattern_count++] = patterns;
}

static void place_slots(struct packing *packing, unsigned stage)
{
    for (guint at = 0; at < packing->slots->len; at++) {
        struct slot *slot = &g_array_index(packing->slots, struct slot, at);
        if (slot->bits && (slot->order & (AFTER_OTHER_KEYS | OF_A_MEASURE)) == stage) {
            slot->offset = packing->bits;
            packing->bits += 1 + slot->bits;
        }
    }
}

void packing_finish(struct packing *packing)
{
    place_slots(packing, 0);
    place_slots(packing, AFTER_OTHER_KEYS);
    packing->key_bits = packing->bits;
    place_slots(packing, OF_A_MEASURE);
    packing->words = (packing->bits + 63) / 64;
    for (enum input input = 0; input < INPUTS; input++)
        add_patterns(packing, input);
    for (guint at = 0; at < packing->slots->len; at++) {
        const struct slot *slot = packing_slot(packing, at);
        if (slot->bits && slot->field->compute)
            g_ptr_array_add(packing->computed, (void *)slot);
    }
}

static void prefetch_rows(struct site_rows rows, const struct sample *samples, size_t count)
{
    for (size_t at = 0; rows.count && at < count; at++)
        __builtin_prefetch((const char *)rows.first +
                           MIN(samples[at].inputs[INPUT_SITE].value, rows.count) * rows.size);
}

void packing_foresee(const struct packing *packing, const struct sample *samples, size_t count)
{
    for (const struct patterns *patterns = packing->patterns;
         patterns < packing->patterns + packing->pattern_count; patterns++)
        if (patterns->input == INPUT_SITE)
            prefetch_rows((struct site_rows){patterns->words, packing->words * sizeof(uint64_t),
                                             patterns->id_limit},
                          samples, count);
    for (guint at = 0; at < packing->computed->len; at++)
        prefetch_rows(((const struct slot *)packing->computed->pdata[at])->field->site_rows,
                      samples, count);
}
