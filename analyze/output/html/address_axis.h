/*
 * The rows of the heat map. Address spaces are sparse and belong to a process, so the map has a
 * lane for each of the costliest mappings, and a lane has rows only where samples fell. Lesser
 * mappings get one row each.
 */
#pragma once

#include "analyze/output/html/values.h"
#include "util/intern.h"

/* What places a sample. The first three make its lane. */
enum address_fact {
    ADDRESS_OWNER,
    ADDRESS_MAP,
    ADDRESS_REGION,
    ADDRESS_LINE,
    ADDRESS_FACTS,
};

enum {
    MOST_LANES = 64
};

struct address_axis {
    const struct field *fields[ADDRESS_FACTS];
    unsigned inputs;
    struct interner lanes;
    unsigned shifts[MOST_LANES]; /* By lane: a row covers 2^shift bytes. */
    struct interner blocks;      /* (lane, address >> shift), in the order of the rows. */
    uint32_t rows;               /* The last two are for other mappings, and for no address. */
    json_t *description;
};

/* Aims at `rows` rows. Call address_axis_deinit also after a failure. */
bool address_axis_init(struct address_axis *axis, const struct summary *summary, uint32_t rows,
                       GError **error);
void address_axis_deinit(struct address_axis *axis);

uint32_t address_axis_row(const struct address_axis *axis, const struct sample *sample);
