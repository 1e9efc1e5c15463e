/*
 * All that is known of format 1. Later formats add tables, and columns at the end of a table, so
 * what a format-1 file lacks is the difference between format1.sql and tables.sql.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

extern const char format1_tables_sql[];

bool is_format1(sqlite3 *db);

/* SQL, to be freed, for temporary views that stand in for the tables that are new or have grown. */
char *format1_adapter(void);

/* Brings a checked file to the current format in one transaction. */
bool format1_upgrade(sqlite3 *db, GError **error);
