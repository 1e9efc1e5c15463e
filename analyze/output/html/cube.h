/*
 * A cube holds totals by some of the page's dimensions: a cell for each combination that occurs.
 * The page narrows by adding up the cells that pass the reader's choices.
 */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "util/intern.h"

enum dimension {
    DIMENSION_TIME,    /* A column of the time axis. */
    DIMENSION_ADDRESS, /* A row of the address axis. */
    DIMENSION_LATENCY, /* A bucket. */
    DIMENSION_FIRST_FACET,
    DIMENSIONS = 16,
};

#define DIMENSION_BIT(dimension) (1u << (dimension))

enum {
    /* Latencies that hardware gives besides the weight, such as the instruction's. */
    MOST_STAGES = 4
};

enum figure {
    FIGURE_COST,
    FIGURE_HEAT, /* The cost as the heat map draws it. */
    FIGURE_WAIT, /* In nanoseconds. */
    FIGURE_SAMPLES,
    FIGURE_ACCESSES, /* Of the samples that have a latency. */
    FIGURE_LATENCY,  /* Their total. */
    FIGURE_PROBED,   /* These two are as in struct sums. */
    FIGURE_TIMINGS,
    FIGURE_FIRST_STAGE, /* Each stage has its accesses, and then their total. */
    FIGURES = FIGURE_FIRST_STAGE + 2 * MOST_STAGES,
};

union cube_place {
    uint16_t along[DIMENSIONS];
    uint64_t words[DIMENSIONS * sizeof(uint16_t) / sizeof(uint64_t)];
};

struct cube_shape {
    unsigned dimensions;   /* DIMENSION_BITs. */
    unsigned figure_count; /* It has the first so many: an even number. */
    uint32_t most_cells;
    bool is_estimate; /* It is given only some samples, each standing for several. */
};

struct cube {
    struct cube_shape shape;
    bool overflowed; /* It would have had more than `most_cells`, and now has none. */
    union cube_place mask;
    struct interner places;
    /* If few places are possible: by their number, the cell + 1, which saves hashing. */
    uint32_t *cells;
    struct {
        enum dimension dimension;
        uint32_t stride;
    } terms[2];
    GArray *figures; /* An element is a cell's doubles. */
};

/* `extents` says how many places each dimension has. */
void cube_init(struct cube *cube, struct cube_shape shape, const uint32_t *extents);
void cube_deinit(struct cube *cube);

struct cube_entry {
    union cube_place place;
    double figures[FIGURES];
};

enum {
    CUBE_BATCH = 32
};

/* Takes up to CUBE_BATCH at once, so that their cache misses overlap. */
void cube_add(struct cube *cube, const struct cube_entry *entries, size_t count);
void cube_merge(struct cube *cube, const struct cube *more);

static inline union cube_place cube_place_at(const struct cube *cube, uint32_t cell)
{
    union cube_place place;
    memcpy(&place, interner_key(&cube->places, cell), sizeof(place));
    return place;
}

static inline double *cube_figures_at(const struct cube *cube, uint32_t cell)
{
    return (double *)cube->figures->data + (size_t)cell * cube->shape.figure_count;
}

/* As page/cubes.js reads it. */
json_t *cube_describe(const struct cube *cube);
