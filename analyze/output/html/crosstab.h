/*
 * One pass over the samples, which fills the page's cubes. Its memory depends on the page's limits,
 * not on the number of samples.
 *
 * If the cube of all dimensions fits the page, it answers everything exactly. Otherwise the page
 * gets smaller cubes, which are exact, and for what they cannot answer a cube of drawn samples.
 */
#pragma once

#include "analyze/output/html/address_axis.h"
#include "analyze/output/html/cube.h"
#include "analyze/output/html/facet.h"
#include "analyze/output/html/time_axis.h"

enum {
    MOST_FACETS = DIMENSIONS - DIMENSION_FIRST_FACET,
    /* They start at 0, 1, 2, 3, 4, 6, 8, 12, 16...; the last is open. One more is for none. */
    LATENCY_BUCKETS = 32,
    MOST_CUBES = MOST_FACETS + 8,
};

/* What to count. */
struct crosstab_plan {
    struct facet_basis basis;
    const struct time_axis *times;
    unsigned portions; /* It has one of so many equal parts of the page's room. */
    bool takes_ticks;  /* Whether the ticks that are no samples add their waiting. */
    struct address_axis addresses;
    struct facet facets[MOST_FACETS];
    uint32_t facet_count;
    const struct field *stages[MOST_STAGES];
    uint32_t stage_count;
};

struct crosstab {
    struct cube cubes[MOST_CUBES]; /* From the smallest up. */
    uint32_t count;
};

/* Call crosstab_deinit also after a failure. */
bool crosstab_count(struct crosstab *crosstab, const struct crosstab_plan *plan, GError **error);
void crosstab_deinit(struct crosstab *crosstab);

/* The cubes that the page needs, from the smallest up. */
json_t *crosstab_describe(const struct crosstab *crosstab, const struct crosstab_plan *plan);

/* The smallest exact cube that has these dimensions and every figure; NULL if there is none. */
const struct cube *crosstab_find(const struct crosstab *crosstab, unsigned dimensions);

/* NULL if the page lacks that table. */
const struct facet *crosstab_facet(const struct crosstab_plan *plan, const char *id);

static inline enum dimension crosstab_dimension(const struct crosstab_plan *plan,
                                                const struct facet *facet)
{
    return DIMENSION_FIRST_FACET + (enum dimension)(facet - plan->facets);
}

uint64_t latency_bucket_start(unsigned bucket);
