/* The recording in a sentence: which data costs most, and where it came from. */
#pragma once

#include "analyze/model/summary.h"

/* `*headline` is to be freed. It is NULL if no named data has a notable share. */
bool summary_headline(const struct summary *summary, char **headline, GError **error);
