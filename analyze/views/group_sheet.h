/* Writes grouped rows as a sheet. */
#pragma once

#include "analyze/engine/groups.h"
#include "analyze/output/sheet.h"

struct group_sheet {
    const struct recording *recording;
    const struct groups *groups;
    const struct column_ref *columns;
    size_t column_count;
    size_t first_table;
    size_t table_count;
    bool names_events; /* Adds a first column with each table's event. */
    uint64_t limit;    /* Rows of each table; 0 for all. */
    double percent_limit;
};

struct sheet_column group_sheet_column(const struct group_sheet *what, struct column_ref column);

bool group_sheet_write(const struct group_sheet *what, struct output *output, GError **error);
