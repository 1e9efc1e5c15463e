/* The views of a recording: views.sql, with what it takes from C filled in. */
#pragma once

/* Statements, to be freed, that each start with `create`, such as "CREATE TEMP VIEW". */
char *views_sql(const char *create);
