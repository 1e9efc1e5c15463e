/* --units ns: weights in nanoseconds, each at the frequency of its CPU at its time. */
#pragma once

#include "analyze/engine/filter.h"
#include "analyze/engine/measures.h"

enum {
    /* Fields hold integers, so the weight is in hundredths of a nanosecond. */
    STEPS_IN_A_NS = 100
};

/* Reading it fails if the recording knows no frequency. */
extern const struct attribute attribute_weight_ns;

/* These return their argument, or a copy that reads that attribute and that `copies` frees. */
const struct key *key_in_ns(const struct key *key, GPtrArray *copies);

/* The same for each of two lists, in place. */
void columns_in_ns(GPtrArray *keys, GPtrArray *measures, GPtrArray *copies);

/* A filter on the weight then tests it rounded to whole nanoseconds. */
void filter_in_ns(struct filter *filter);
