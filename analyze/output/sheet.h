/*
 * Writes one table as aligned text, CSV or JSON. A view supplies the cells from a function, left to
 * right and row by row. Aligned text calls it twice, first to learn the widths, so no table is ever
 * held in memory.
 */
#pragma once

#include "analyze/output/cell.h"
#include "analyze/output/output.h"

struct sheet_column {
    const char *name;   /* In CSV and JSON. */
    const char *header; /* In text. */
    unsigned least_width;
    bool right_aligned;
};

enum sheet_style {
    SHEET_PLAIN,      /* A line of headers, then the rows. */
    SHEET_AS_PERF,    /* Headers and a line of dots in comments, and indented rows. */
    SHEET_HEADERLESS, /* Text has no headers, and no padding. */
};

struct sheet;

/* Should return early once sheet_has_failed. */
typedef bool sheet_filler(struct sheet *sheet, void *data, GError **error);

bool sheet_write(struct output *output, enum sheet_style style, const struct sheet_column *columns,
                 size_t column_count, sheet_filler *fill, void *data, GError **error);

void sheet_put(struct sheet *sheet, struct cell cell);

/*
 * Puts the cell that this column had when `identity` was last given. If it returns false, the
 * caller puts the cell, and it is kept for next time. Most cells of a long report are repeats, and
 * spelling them again would take most of its time.
 */
bool sheet_put_again(struct sheet *sheet, uint64_t identity);

/* From here on, identities stand for other cells. */
void sheet_forget(struct sheet *sheet);

bool sheet_has_failed(const struct sheet *sheet);
