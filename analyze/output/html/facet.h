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

struct facet_kind {
    const char *id;
    const struct ranking *ranking;
    const struct key *key; /* If not NULL, it takes the place of the ranking's keys. */
    bool has_two_lines;    /* The key's text is a row's name, and then its detail. */
    uint32_t most_rows;    /* 0 for the page's usual limit. */
    size_t name_width;     /* Likewise. */
};

/* What the facets of one section share. */
struct facet_basis {
    const struct summary *summary;
    bool has_waiting;
    bool ranks_by_waiting;
    uint32_t most_rows;
    size_t most_name_bytes;
};

struct facet {
    const struct facet_kind *kind;
    uint32_t count; /* Of rows; also the index of "other". */
    size_t folded;  /* How many rows "other" stands for. */
    /* For each row: its name and detail, whether that is a real name, and the two made shorter. */
    json_t *names;
    struct sums shown; /* Of all rows. */
    struct sums all;   /* What shares are of, which under some filters is more. */
    double waiting_ns; /* Of all rows. */
    double cpu_ns;     /* What waiting is a share of. */

    unsigned inputs;
    const struct field *fields[MOST_FACET_FIELDS]; /* Those that differ between samples. */
    uint32_t field_count;
    struct interner rows; /* Keyed by those fields' facts. */

    /* If one id of a sample decides its row, as for code, the answers are worked out beforehand. */
    uint16_t *row_by_id;
    uint32_t id_limit;
};

/* A ranking that is left out gives no rows. Call facet_deinit also after a failure. */
bool facet_init(struct facet *facet, const struct facet_kind *kind, const struct facet_basis *basis,
                GError **error);
void facet_deinit(struct facet *facet);

uint32_t facet_row(const struct facet *facet, const struct sample *sample);

/* NULL for "other", and for the row of the samples that have no such name. */
const char *facet_name(const struct facet *facet, uint32_t row);
const char *facet_detail(const struct facet *facet, uint32_t row);

/* The statement in pieces: text, {name}, or {facet, row} for a row of one of `facets`. NULL gives
 * null. */
json_t *value_finding(const struct finding *finding, const struct facet *facets,
                      uint32_t facet_count);
