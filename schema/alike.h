/* Finds, for a row of SQL values, the id of the first row that had the same values. */
#pragma once

#include "schema/sql_value.h"

struct alike_rows *alike_rows_create(void);
void alike_rows_destroy(struct alike_rows *rows);

/* Returns `id` if the values are new. Values of different types differ, and NULLs are alike. */
uint64_t alike_rows_first(struct alike_rows *rows, const struct sql_value *values, size_t count,
                          uint64_t id);
