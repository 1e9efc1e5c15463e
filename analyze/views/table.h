/*
 * A table is its columns and a function that gives its cells, row by row, as often as it is called.
 * So a table of millions of rows is never held as text, and any output can read it.
 */
#pragma once

#include "analyze/engine/cell.h"

struct table_column {
    const char *name;   /* In CSV and JSON. */
    const char *header; /* In text. */
    unsigned least_width;
    bool right_aligned;
};

/* How text sets a table out. */
enum table_style {
    TABLE_PLAIN,      /* A line of headers, then the rows. */
    TABLE_AS_PERF,    /* Headers and a line of dots in comments, and indented rows. */
    TABLE_HEADERLESS, /* No headers, and no padding. */
};

struct groups;

/* Takes the cells, from left to right. A cell's text is valid only during the call. */
struct row_sink {
    void (*put)(struct row_sink *sink, struct cell cell);
    bool (*repeat)(struct row_sink *sink, uint64_t identity);
    void (*forget)(struct row_sink *sink); /* May be NULL. */
    bool stopped;                          /* It wants no more rows. */
    bool only_measures; /* It takes the columns' widths from these rows, and will ask again. */
    /* May be NULL. Comes before the cells of a row that stands for a group of samples. */
    void (*begin_group)(struct row_sink *sink, const struct groups *groups, const uint64_t *row);
};

typedef bool table_filler(struct row_sink *sink, void *data, GError **error);

struct view_table {
    enum table_style style;
    struct table_column *columns;
    size_t column_count;
    table_filler *fill;
    void *data;
};

static inline void sink_put(struct row_sink *sink, struct cell cell)
{
    sink->put(sink, cell);
}

/*
 * Puts again the cell that this column had when `identity` was last given. If it returns false, the
 * caller must put the cell. Most cells of a long report are repeats, and formatting them again
 * would take most of its time.
 */
static inline bool sink_repeat(struct row_sink *sink, uint64_t identity)
{
    return sink->repeat(sink, identity);
}

/* From here on, identities stand for other cells. */
static inline void sink_forget(struct row_sink *sink)
{
    if (sink->forget)
        sink->forget(sink);
}

/*
 * Returns the cells (struct cell) of up to `count` rows from row `first`, as for one screen, or
 * NULL after an error. Their texts are copied into `texts`.
 */
GArray *table_read(const struct view_table *table, uint64_t first, uint64_t count,
                   GStringChunk *texts, GError **error);
