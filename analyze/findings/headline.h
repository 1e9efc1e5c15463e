/* The recording in a sentence: which data costs most, and where it came from. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/summary.h"

/* Appends nothing if no named data has a notable share. */
bool find_headline(const struct summary *summary, GPtrArray *findings, GError **error);
