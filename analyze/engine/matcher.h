/* A selection's filters, made ready for one recording. Its SQL condition is left to the scan. */
#pragma once

#include "analyze/engine/filter.h"

struct test {
    const struct filter *filter;
    const struct field *field;
    bool *passes;    /* By value, for a field with a dictionary. */
    uint64_t origin; /* Is subtracted from a value before it meets the ranges. */
    bool narrows_total;
};

struct matcher {
    struct test *tests; /* Those that narrow the total come first. */
    size_t count;
    unsigned inputs;
};

enum verdict {
    VERDICT_SHOWN,
    VERDICT_HIDDEN,   /* In no row, yet in the total that Overhead is a share of. */
    VERDICT_LEFT_OUT, /* In neither. */
};

/* Call matcher_deinit also after a failure. */
bool matcher_init(struct matcher *matcher, struct recording *recording,
                  const struct selection *selection, GError **error);
void matcher_deinit(struct matcher *matcher);

/* A message, to be freed, about a filter's name that is nowhere in the recording; else NULL. */
char *matcher_explain_miss(const struct matcher *matcher);

/* `pattern` may hold * and ?. */
bool fits_pattern(const char *pattern, const char *name, bool any_case);

static inline bool ranges_contain(const GArray *ranges, uint64_t value)
{
    const struct range *range = (const struct range *)ranges->data;
    for (guint at = 0; at < ranges->len; at++)
        if (value >= range[at].first && value <= range[at].last)
            return true;
    return false;
}

static inline enum verdict matcher_judge(const struct matcher *matcher, const struct sample *sample)
{
    for (size_t at = 0; at < matcher->count; at++) {
        const struct test *test = &matcher->tests[at];
        struct maybe fact = field_read(test->field, sample);
        bool matches = !fact.known ? test->filter->takes_null
                       : test->passes
                           ? test->passes[fact.value]
                           : ranges_contain(test->filter->ranges, fact.value - test->origin);
        if (matches == test->filter->negated)
            return test->narrows_total ? VERDICT_LEFT_OUT : VERDICT_HIDDEN;
    }
    return VERDICT_SHOWN;
}
