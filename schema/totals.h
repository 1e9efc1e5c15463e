/* Keeps the totals in raw_site and raw_latency true when someone else changes raw_sample. */
#pragma once

/* The key in meta that the triggers set. */
#define META_EDITED "samples_edited"

/* Statements, to be freed, that create the triggers. Our own connections turn triggers off. */
char *totals_triggers_sql(void);

/* Statements that work the totals out afresh from the samples. They need the views. */
extern const char totals_recount_sql[];
