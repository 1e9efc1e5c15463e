/* Grouped rows as a table. */
#pragma once

#include "analyze/engine/groups.h"
#include "analyze/views/report.h"

struct group_layout {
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

struct table_column group_table_column(const struct group_layout *what, struct column_ref column);

/* `what` must last as long as the report. */
void group_table_add(const struct group_layout *what, struct report *report);
