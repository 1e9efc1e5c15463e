/* This program's own copy of views.sql, for files whose copy cannot be trusted. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

/* Hides the file's views behind this program's own. Returns SQLite's result code. */
int views_define(sqlite3 *db);

/* False if `sql` can do without them. Parsing them takes as long as a small report. */
bool views_are_named_in(const char *sql);

/*
 * The columns of `samples` whose names are words of `sql`, as the view defines them over
 * `raw_sample s`. Each is followed by a comma. To be freed.
 */
char *sample_columns_named_in(const char *sql);

/* Whether `word` is in `sql`, in any letter case, and not as a part of a longer name. */
bool sql_has_word(const char *sql, const char *word);
