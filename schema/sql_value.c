#include "schema/sql_value.h"

struct sql_value sql_value_of(sqlite3_value *value)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        return sql_int((uint64_t)sqlite3_value_int64(value));
    case SQLITE_FLOAT:
        return sql_real(sqlite3_value_double(value));
    case SQLITE_TEXT:
        return sql_text((const char *)sqlite3_value_text(value));
    case SQLITE_BLOB:
        return sql_blob(sqlite3_value_blob(value) ?: "", (uint32_t)sqlite3_value_bytes(value));
    default:
        return sql_text(NULL);
    }
}

void sql_bind(sqlite3_stmt *statement, int index, const struct sql_value *value,
              sqlite3_destructor_type lifetime)
{
    if (value->type == SQLITE_INTEGER)
        sqlite3_bind_int64(statement, index, value->integer);
    else if (value->type == SQLITE_FLOAT)
        sqlite3_bind_double(statement, index, value->real);
    else if (value->type == SQLITE_TEXT)
        sqlite3_bind_text(statement, index, value->bytes, -1, lifetime);
    else if (value->type == SQLITE_BLOB)
        sqlite3_bind_blob(statement, index, value->bytes, (int)value->size, lifetime);
    else
        sqlite3_bind_null(statement, index);
}

char *sql_ask(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    char *text = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        text = g_strdup((const char *)sqlite3_column_text(statement, 0));
    sqlite3_finalize(statement);
    return text;
}
