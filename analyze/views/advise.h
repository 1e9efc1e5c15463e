/* The table of --advise, which `memrep --sql` has too. */
#pragma once

#include "analyze/views/table.h"

enum {
    ADVICE_COLUMNS = 11
};

extern const struct table_column advice_columns[ADVICE_COLUMNS];

/* A table_filler whose data is what find_advice gave. */
bool advice_fill(struct row_sink *sink, void *data, GError **error);
