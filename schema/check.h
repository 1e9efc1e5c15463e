/* What must hold of a database that anyone may have written, before we use it. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

enum {
    STEPS_FOR_SCHEMA = 20000000,
    /* Our costliest statements take about ten steps for each byte of the file. */
    STEPS_A_BYTE = 100,
};

/* Checks the database and the files that SQLite opens beside it, before SQLite does. */
bool recording_check_files(const char *path, GError **error);

/* Turns off triggers, virtual tables and extensions. */
void recording_distrust(sqlite3 *db);

/* Interrupts statements once they have used up `*steps_left`. */
void recording_limit_steps(sqlite3 *db, uint64_t *steps_left);

/*
 * Refuses what is no recording, or has a newer format. Here and below, `name` is for messages.
 * `roots`, unless NULL, gets the name (to be freed) and the root page of each table that is
 * defined as its format defines it, comments and spacing aside.
 */
bool recording_check_format(sqlite3 *db, const char *name, GHashTable *roots, GError **error);

/* Also refuses a damaged file, and one whose schema would run code when we write to it. */
bool recording_check_for_writing(sqlite3 *db, const char *name, GError **error);

/* The header's byte that tells whether the file has a log (page_format.h); 0 if unreadable. */
uint8_t recording_read_version(sqlite3 *db);

/*
 * Whether the database is in WAL mode with nothing in its log, as a copy of a killed recording is.
 * Its first page must have been read.
 */
bool recording_lacks_log(sqlite3 *db);

/* Refuses such a copy if the kill tore it, or if all its samples were left behind in the log. */
bool recording_check_without_log(sqlite3 *db, const char *name, bool may_be_empty, GError **error);

/* These set `error` and return false. The first explains the connection's last failure. */
bool recording_read_error(sqlite3 *db, const char *name, GError **error);
bool recording_refuse_damaged(const char *name, const char *cause, GError **error);

/* In bytes, with what is still in the log. */
bool recording_size(sqlite3 *db, const char *name, uint64_t *size, GError **error);
