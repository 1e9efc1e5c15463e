/* What the steps of names_resolve share. They run in one transaction. */
#pragma once

#include <sqlite3.h>

#include "record/symbols/names/binary.h"
#include "schema/sql_value.h"

struct resolver {
    sqlite3 *db;
    struct binaries *binaries;
    GPtrArray *by_id; /* The binary of each row of raw_binary; NULL at 0. */
    enum late_names wanted;
    GHashTable *statements; /* Prepared, by the address of their text. */
    GError *error; /* The first failure. After it statements do nothing and give no rows. */
};

/* Binds the values to a statement whose text lasts, and which is not in use. NULL on failure. */
sqlite3_stmt *resolver_query(struct resolver *resolver, const char *sql,
                             const struct sql_value *values, size_t count);

/* Returns whether there is another row. */
bool resolver_step(struct resolver *resolver, sqlite3_stmt *statement);

#define RESOLVER_QUERY(resolver, sql, ...) resolver_query(resolver, sql, SQL_VALUES(__VA_ARGS__))
#define RESOLVER_RUN(resolver, ...) resolver_step(resolver, RESOLVER_QUERY(resolver, __VA_ARGS__))

/* NULL for an id that has no row. */
struct binary *resolver_binary(const struct resolver *resolver, int64_t id);

/* Names the functions that have no name yet, and finds source lines. */
void resolve_code(struct resolver *resolver);

/* Names the variables of binaries that were missing or stripped when the samples were written. */
void resolve_variables(struct resolver *resolver);

/* Replaces raw_range by the ranges in the file at `path`. */
void resolve_ranges(struct resolver *resolver, const char *path);
