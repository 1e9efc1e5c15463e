/* The sentences that follow the verdict: on which data the time goes, and why accesses wait. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/summary.h"

/*
 * Names the data with the most waiting or, if little waits, with the most time or latency. Adds
 * nothing if no named data has a notable share.
 */
bool find_headline(const struct summary *summary, GPtrArray *findings, GError **error);

/* A finding for each of the `most` accesses that wait longest, with how it goes through its data.
 */
bool explain_top_accesses(const struct summary *summary, unsigned most, GPtrArray *findings,
                          GError **error);
