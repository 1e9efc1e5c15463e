/*
 * A facet is one table of the page: the leading rows of a ranking, and a quick way from a sample to
 * its row. The rest of the ranking is one further row, "other".
 */
#pragma once

#include "analyze/output/html/values.h"
#include "util/intern.h"

enum {
    MOST_FACET_FIELDS = 24
};

struct facet {
    const char *id;
    const struct ranking *ranking;
    uint32_t count;  /* Of rows; also the index of "other". */
    size_t folded;   /* How many rows "other" stands for. */
    json_t *names;   /* [name, detail, whether it is a real name] for each row. */
    struct sums all; /* What shares are of, which under some filters is more than the rows. */

    unsigned inputs;
    const struct field *fields[MOST_FACET_FIELDS]; /* Those that differ between samples. */
    uint32_t field_count;
    struct interner rows; /* Keyed by those fields' facts. */

    /* If one id of a sample decides its row, as for code, the answers are worked out beforehand. */
    uint32_t *row_by_id;
    uint32_t id_limit;
};

struct facet_limits {
    uint32_t rows;
    size_t name_bytes;
};

/* A ranking that is left out gives no rows. Call facet_deinit also after a failure. */
bool facet_init(struct facet *facet, const char *id, const struct ranking *ranking,
                const struct summary *summary, struct facet_limits limits, GError **error);
void facet_deinit(struct facet *facet);

uint32_t facet_row(const struct facet *facet, const struct sample *sample);

/* The statement in pieces: text, {name}, or {facet, row} for a row of one of `facets`. NULL gives
 * null. */
json_t *value_finding(const struct finding *finding, const struct facet *facets,
                      uint32_t facet_count);
