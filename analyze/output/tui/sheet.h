/*
 * A screen's contents, as rows of printable text. It holds nothing of the recording, so going back
 * to a screen takes no time, and the recording may move on.
 */
#pragma once /* Private to this folder. */

#include "analyze/output/tui/choice.h"
#include "analyze/views/table.h"

struct sheet_column {
    const char *name;
    const char *header;
    int width; /* Of its widest cell. */
    guint header_row;
    int least_width; /* To which it may be cut. */
    bool right_aligned;
    bool is_hidden;
    bool is_minor; /* Left out while the table is cut to fit. */
    bool has_values;
    bool has_names;          /* So it may be cut. */
    GHashTable *short_names; /* By cell, for `short_width`; NULL until they are needed. */
    int short_width;
};

enum row_look {
    LOOK_PLAIN,
    LOOK_STRONG,
    LOOK_FAINT,
    LOOK_WARNING,
    LOOK_HEADER, /* Of a table. */
};

struct sheet_row {
    enum row_look look;
    const char *text; /* Unless it has cells. */
    bool wraps;
    bool is_fold;          /* It stands for rows that are left out. */
    const GArray *columns; /* struct sheet_column: those of the table that it is in, or NULL. */
    const char **cells;
    double percent;    /* Its first percentage, or 0. */
    GArray *choice;    /* What it stands for; NULL if nothing. */
    const char *label; /* That, in words. */
};

struct sheet {
    GArray *rows;     /* struct sheet_row */
    GPtrArray *notes; /* What the report says beside its rows. */
    GPtrArray *commands;
    GPtrArray *events; /* The names of those that have samples. */
    const char *event; /* The one shown, if there are several. */
    const char *title; /* The recording's name and subject. */
    guint first_row;   /* To open at. */
    bool has_more_rows;
    bool is_live;
    bool is_partial;
    GStringChunk *texts;
    GPtrArray *tables;
};

struct sheet *sheet_create(void);
void sheet_destroy(struct sheet *sheet);

static inline struct sheet_row *sheet_row(const struct sheet *sheet, guint index)
{
    return &g_array_index(sheet->rows, struct sheet_row, index);
}

static inline struct sheet_column *column_at(const GArray *columns, guint index)
{
    return &g_array_index(columns, struct sheet_column, index);
}

/* Copies of a text, which may be NULL, that last as long as the sheet. */
const char *sheet_keep(struct sheet *sheet, const char *text);
const char *sheet_keep_printable(struct sheet *sheet, const char *text);

/* The row that each of these returns is valid until the next is added. */
struct sheet_row *sheet_add_text(struct sheet *sheet, enum row_look look, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
struct sheet_row *sheet_add_cells(struct sheet *sheet, const GArray *columns,
                                  const struct cell *cells);

/* Adds an empty row, unless one is last or there are no rows. */
void sheet_add_break(struct sheet *sheet);

/* Adds a table's header, and returns its columns. */
const GArray *sheet_add_table(struct sheet *sheet, const struct table_column *columns,
                              size_t count);

/* Takes over `choice`, whose texts must be the sheet's. */
void sheet_row_stands_for(struct sheet *sheet, struct sheet_row *row, GArray *choice);

/* A cell of that column in at most `width` columns, and unlike the column's other cells. */
const char *sheet_shorten(struct sheet *sheet, const struct sheet_row *row, guint index, int width);

bool row_is_selectable(const struct sheet_row *row);
/* In any letter case. */
bool row_contains(const struct sheet_row *row, const char *text);
