/* What both commands say when many ticks were dropped because their code could not be read. */
#pragma once

#include <sqlite3.h>

/* How much is missing, from which code, and what to do; to be freed. NULL if little is missing. */
char *describe_unreadable_ticks(sqlite3 *db);

/* A sentence, to be freed, if any ticks were dropped for want of their binary; else NULL. */
char *describe_ticks_of_missing_files(sqlite3 *db);
