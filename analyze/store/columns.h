/* Goes through some columns of a whole table: from its pages where it can, and else by SQL. */
#pragma once

#include "analyze/store/recording.h"

enum {
    MOST_VISITED_COLUMNS = 8
};

struct column_value {
    uint64_t integer; /* 0 for NULL. A whole number in a REAL column may come as one. */
    bool known;
    sqlite3_value *other; /* The value, if it is neither NULL nor an integer. */
};

typedef void column_row_visitor(void *data, uint32_t id, const struct column_value *values);

struct column_visitor {
    column_row_visitor *visit;
    void *data;
    uint32_t id_limit; /* Only rows with ids below it are visited. */
};

/*
 * `table` has the alias `t`. `columns` is a list of SQL expressions; the quick way takes plain
 * names, in the table's order and with ", " between them.
 */
bool columns_visit(struct recording *recording, enum sql_kind kind, const char *table,
                   const char *id, const char *columns, struct column_visitor visitor,
                   GError **error);

struct column_value column_value_of(sqlite3_value *value);
