/* A value for a parameter of an SQL statement. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

struct sql_value {
    int type;      /* SQLITE_NULL, SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_BLOB */
    uint32_t size; /* Of a blob. */
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
};

static inline struct sql_value sql_int_if(bool known, uint64_t value)
{
    return (struct sql_value){known ? SQLITE_INTEGER : SQLITE_NULL, .integer = (int64_t)value};
}

static inline struct sql_value sql_int(uint64_t value)
{
    return sql_int_if(true, value);
}

/* For ids and sizes, where 0 stands for none. */
static inline struct sql_value sql_nonzero(uint64_t value)
{
    return sql_int_if(value != 0, value);
}

static inline struct sql_value sql_real(double value)
{
    return (struct sql_value){SQLITE_FLOAT, .real = value};
}

/* NULL gives NULL. Invalid UTF-8 is replaced, since Python's sqlite3 refuses to read it. */
static inline struct sql_value sql_text(const char *text)
{
    return (struct sql_value){text ? SQLITE_TEXT : SQLITE_NULL, .bytes = text};
}

static inline struct sql_value sql_blob(const void *bytes, uint32_t size)
{
    return (struct sql_value){SQLITE_BLOB, size, .bytes = bytes};
}

/* Spells out an array of values and its length, as two arguments. */
#define SQL_VALUES(...) \
    (const struct sql_value[]){__VA_ARGS__}, G_N_ELEMENTS(((const struct sql_value[]){__VA_ARGS__}))

/* A text or a blob is still SQLite's. */
struct sql_value sql_value_of(sqlite3_value *value);

/* Text must be valid UTF-8 by now. `lifetime` is SQLITE_STATIC or SQLITE_TRANSIENT. */
void sql_bind(sqlite3_stmt *statement, int index, const struct sql_value *value,
              sqlite3_destructor_type lifetime);

/* The first value of the query's first row, as text; NULL if there is none. */
char *sql_ask(sqlite3 *db, const char *sql);
