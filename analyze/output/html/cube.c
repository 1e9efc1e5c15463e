#include "analyze/output/html/cube.h"

#include <math.h>

#include "analyze/engine/rows.h"

enum {
    PLACE_WORDS = sizeof(union cube_place) / sizeof(uint64_t),
    MOST_NUMBERED_PLACES = 1 << 17,
};

static void number_places(struct cube *cube, const uint32_t *extents)
{
    uint64_t places = 1;
    size_t terms = 0;
    for (enum dimension dimension = 0; dimension < DIMENSIONS; dimension++) {
        if (!cube->mask.along[dimension])
            continue;
        if (terms == G_N_ELEMENTS(cube->terms))
            return;
        cube->terms[terms].dimension = dimension;
        cube->terms[terms++].stride = places;
        places *= extents[dimension];
    }
    if (places <= MOST_NUMBERED_PLACES)
        cube->cells = g_new0(uint32_t, places);
}

void cube_init(struct cube *cube, struct cube_shape shape, const uint32_t *extents)
{
    *cube = (struct cube){shape,
                          .figures = g_array_new(false, true, shape.figure_count * sizeof(double))};
    for (enum dimension dimension = 0; dimension < DIMENSIONS; dimension++)
        cube->mask.along[dimension] = shape.dimensions & DIMENSION_BIT(dimension) ? UINT16_MAX : 0;
    interner_init(&cube->places, PLACE_WORDS);
    number_places(cube, extents);
}

void cube_deinit(struct cube *cube)
{
    interner_deinit(&cube->places);
    g_array_unref(cube->figures);
    g_free(cube->cells);
}

static void overflow(struct cube *cube)
{
    interner_clear(&cube->places);
    cube->overflowed = true;
}

static void make_key(const struct cube *cube, const union cube_place *place, uint64_t *key)
{
    for (size_t word = 0; word < PLACE_WORDS; word++)
        key[word] = place->words[word] & cube->mask.words[word];
}

/* Returns the cell + 1; 0 if there is no room for it. */
static uint32_t find_cell(struct cube *cube, const union cube_place *place)
{
    uint64_t key[PLACE_WORDS];
    make_key(cube, place, key);
    bool added;
    uint32_t cell = interner_add(&cube->places, key, PLACE_WORDS, &added);
    if (cell == cube->shape.most_cells) {
        overflow(cube);
        return 0;
    }
    if (added)
        g_array_set_size(cube->figures, cell + 1);
    return cell + 1;
}

static void prefetch_places(const struct cube *cube, const struct cube_entry *entries, size_t count)
{
    uint64_t keys[CUBE_BATCH][PLACE_WORDS];
    for (size_t at = 0; at < count; at++) {
        make_key(cube, &entries[at].place, keys[at]);
        interner_prefetch(&cube->places, keys[at], PLACE_WORDS);
    }
    for (size_t at = 0; at < count; at++)
        interner_guess(&cube->places, keys[at], PLACE_WORDS);
}

void cube_add(struct cube *cube, const struct cube_entry *entries, size_t count)
{
    if (cube->overflowed)
        return;
    if (!cube->cells)
        prefetch_places(cube, entries, count);
    uint32_t cells[CUBE_BATCH];
    for (size_t at = 0; at < count; at++) {
        const uint16_t *along = entries[at].place.along;
        uint32_t unnumbered = 0, *cell = &unnumbered;
        if (cube->cells)
            cell = &cube->cells[along[cube->terms[0].dimension] * cube->terms[0].stride +
                                along[cube->terms[1].dimension] * cube->terms[1].stride];
        if (!*cell && !(*cell = find_cell(cube, &entries[at].place)))
            return;
        cells[at] = *cell - 1;
        __builtin_prefetch(cube_figures_at(cube, cells[at]));
    }
    const size_t figure_count = cube->shape.figure_count;
    for (size_t at = 0; at < count; at++) {
        double *sums = cube_figures_at(cube, cells[at]);
        /* In pairs, which the compiler adds at once. */
        for (size_t figure = 0; figure < figure_count; figure += 2) {
            double first = entries[at].figures[figure], second = entries[at].figures[figure + 1];
            sums[figure] += first;
            sums[figure + 1] += second;
        }
    }
}

void cube_merge(struct cube *cube, const struct cube *more)
{
    if (more->overflowed)
        overflow(cube);
    for (uint32_t cell = 0; cell < more->places.count; cell++) {
        struct cube_entry entry = {.place = cube_place_at(more, cell)};
        memcpy(entry.figures, cube_figures_at(more, cell),
               more->shape.figure_count * sizeof(double));
        cube_add(cube, &entry, 1);
    }
}

/* 0 if all are 0; 1 or 2 for small whole numbers; 4 for floats; 8 for counts beyond a float. */
static size_t choose_width(const double *values, uint32_t count, bool are_counts)
{
    double largest = 0;
    bool are_whole = true;
    for (uint32_t at = 0; at < count; at++) {
        largest = fmax(largest, values[at]);
        are_whole &= values[at] >= 0 && values[at] == floor(values[at]);
    }
    if (are_whole && largest <= UINT16_MAX)
        return (size_t)(largest > 0) + (largest > UINT8_MAX);
    return are_counts && largest > 0x1p24 ? sizeof(double) : sizeof(float);
}

/* Little-endian, in base 64: half the size of JSON's numbers, and read at once. */
static json_t *describe_column(const double *values, uint32_t count, bool are_counts)
{
    size_t width = choose_width(values, count, are_counts);
    g_autofree guchar *bytes = g_malloc(width * count + 1);
    for (uint32_t at = 0; width && at < count; at++) {
        union {
            float real;
            uint32_t bits;
        } single = {(float)values[at]};
        union {
            double real;
            uint64_t bits;
        } full = {values[at]};
        uint64_t bits = GUINT64_TO_LE(width == sizeof(double)  ? full.bits
                                      : width == sizeof(float) ? single.bits
                                                               : (uint64_t)values[at]);
        memcpy(bytes + at * width, &bits, width);
    }
    g_autofree char *text = g_base64_encode(bytes, width * count);
    return json_string(text);
}

json_t *cube_describe(const struct cube *cube)
{
    uint32_t count = cube->places.count;
    g_autofree double *values = g_new(double, count + 1UL);
    /* The order in which cells were made depends on which thread scanned what. */
    struct rows cells = rows_of_keys(&cube->places);
    json_t *places = json_array(), *figures = json_array();
    for (enum dimension dimension = 0; dimension < DIMENSIONS; dimension++) {
        for (uint32_t at = 0; cube->mask.along[dimension] && at < count; at++)
            values[at] = cube_place_at(cube, rows_at(&cells, at)[PLACE_WORDS]).along[dimension];
        json_array_append_new(places, cube->mask.along[dimension]
                                          ? describe_column(values, count, false)
                                          : json_null());
    }
    for (enum figure figure = 0; figure < cube->shape.figure_count; figure++) {
        for (uint32_t at = 0; at < count; at++)
            values[at] = cube_figures_at(cube, rows_at(&cells, at)[PLACE_WORDS])[figure];
        json_array_append_new(figures, describe_column(values, count, figure == FIGURE_SAMPLES));
    }
    rows_clear(&cells);
    return json_pack("{sIsbsoso}", "cells", (json_int_t)count, "estimate", cube->shape.is_estimate,
                     "places", places, "figures", figures);
}
