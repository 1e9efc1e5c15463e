/* How names and numbers enter the page's JSON. */
#pragma once

#include <jansson.h>

#include "analyze/findings/finding.h"
#include "analyze/model/summary.h"

/* Control characters and invalid UTF-8 are spelled out, and a very long text is cut. Takes NULL. */
json_t *value_name(const char *name);
json_t *value_line(const char *line);

/* Gives null for what is not finite. */
json_t *value_number(double number);

/* As text, because JavaScript's numbers hold only 53 bits. */
json_t *value_address(uint64_t address);

/* The cost that the summary ranks by. */
static inline double ranked_cost(const struct summary *summary, const struct sums *sums)
{
    return summary->estimated ? sums->est_cost : (double)sums->cost;
}

/* The bytes that a value takes in the page. */
static inline size_t value_size(const json_t *value)
{
    return json_dumpb(value, NULL, 0, JSON_COMPACT);
}

json_t *value_lines(const GPtrArray *lines);
/* Each as {warning, sentence, details}. */
json_t *value_notes(const GPtrArray *findings);
