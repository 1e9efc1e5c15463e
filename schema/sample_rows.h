/* An array of sample rows as a virtual table: inserting from it is a fifth faster than binding. */
#pragma once

#include "schema/writer.h"

struct sample_rows {
    const struct sample_row *first;
    const struct sample_row *end;
};

/* Defines the table `sample_rows`, which shows what `rows` points to at each query. */
void sample_rows_define(sqlite3 *db, struct sample_rows *rows);
void sample_rows_undefine(sqlite3 *db);
