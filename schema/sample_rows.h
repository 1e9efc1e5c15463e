/*
 * An array of sample rows as a virtual table with the columns of raw_sample. Inserting from it is a
 * fifth faster than binding, and a condition on it runs without SQLite reading the file again.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "schema/columns.h"

struct sample_row {
    uint64_t values[COLUMN_ID + 1];
    uint32_t nulls; /* Bit n set: column n is NULL. */
};

struct sample_rows {
    const struct sample_row *current;
    const struct sample_row *end;
};

/* For a FROM clause. With the parentheses, no table or view of a file can stand in for it. */
#define SAMPLE_ROWS "raw_sample_rows()"

/* Defines the table. A query starts at `rows->current`, and moves it. */
void sample_rows_define(sqlite3 *db, struct sample_rows *rows);
void sample_rows_undefine(sqlite3 *db);
