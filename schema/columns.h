/* What columns.def says, as C. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The columns of raw_sample in their order, except that the id comes last. */
enum sample_column {
#define STORED(constant, name) COLUMN_##constant,
#include "schema/columns.def"
    COLUMN_ID, /* Hidden: `*` leaves it out, and the writer takes no notice of it. */
    SAMPLE_COLUMNS = COLUMN_ID,
};

extern const char *const sample_column_names[COLUMN_ID + 1];

/* How a sample leads to one row of a table, which has an `id`. */
struct join_path {
    const char *table;              /* NULL for the sample itself. */
    enum sample_column root;        /* Holds the id of this table, or of the last parent. */
    const struct join_path *parent; /* If not NULL, the id is in its column `link`. */
    const char *link;
    bool is_view; /* Its values need not be integers or texts, or it has a row for each sample. */
    const char *needs; /* If not NULL, a table that is often empty, and then there is no row. */
};

/* Where a finished recording stores a column (flat.sql). Each has a row for each... */
enum flat_table {
    FLAT_SITE,    /* site, */
    FLAT_CODE,    /* set of names that instructions have, */
    FLAT_KIND,    /* kind of access, */
    FLAT_LATENCY, /* latency, */
    FLAT_CONTEXT, /* context, */
    FLAT_SAMPLE,  /* sample whose address tells what its data is, */
    FLAT_DATA,    /* such place in data, */
    FLAT_OBJECT,  /* object, */
    FLAT_ALLOC,   /* stack of calls that made objects, */
    FLAT_FRAME,   /* and innermost caller. */
    FLAT_TABLES,
    FLAT_NONE = FLAT_TABLES,
};

/* A column of the `samples` view. */
struct public_column {
    const char *name;
    const char *type; /* INTEGER, REAL or TEXT. */
    const struct join_path *path;
    /* Of a column that also reads `s`, any but FLAT_DATA stores only what it reads of `t`. */
    enum flat_table flat_table;
    const char *expression;
    const char *flat_expression; /* If not NULL, the same for the view over the flat tables. */
};

/* Ends with a NULL name. */
extern const struct public_column public_columns[];

/* A bit for each stored column that the expression itself reads, apart from its path. */
unsigned public_column_operands(const struct public_column *column);

/* Appends an expression over `raw_sample s` that evaluates `expression` at the end of `path`. */
void join_path_append_sql(GString *sql, const struct join_path *path, const char *expression);

/* Appends an item of a select list, which has the column's name and compares as its type does. */
void public_column_append_item(GString *sql, const struct public_column *column, const char *value);

/*
 * A select list over `raw_sample s`, to be freed: of the columns whose names are words of
 * `named_in`, or of all if that is NULL.
 */
char *public_columns_sql(const char *named_in);

/* A bit for each stored column that such a list reads. */
unsigned public_columns_inputs(const char *named_in);
