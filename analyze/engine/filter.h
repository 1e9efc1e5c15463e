/* Which samples a report is about, as the user put it. engine/matcher.h applies it. */
#pragma once

#include "analyze/engine/keys.h"

struct range {
    uint64_t first;
    uint64_t last;
};

struct filter {
    char *text; /* As KEY=VALUE, for messages. */
    const struct attribute *attribute;
    GPtrArray *patterns;      /* For names; may hold * and ?. */
    GArray *ranges;           /* For numbers: struct range. */
    const char *not_a_number; /* One of the patterns that gave no range, if any. */
    bool takes_null;
    bool is_literal; /* The one pattern is a name, letter for letter. */
    bool negated;
    bool from_start; /* The ranges count from the first sample's time. */
    /*
     * True if rejected samples leave the total that Overhead is a share of; false if they are only
     * hidden.
     */
    bool narrows_total;
};

enum percentage {
    PERCENTAGE_AS_PERF,
    PERCENTAGE_RELATIVE,
    PERCENTAGE_ABSOLUTE,
};

struct selection {
    GPtrArray *filters;    /* A sample must pass them all. */
    const char *condition; /* SQL on the `samples` view, or NULL. It narrows the total. */
    enum percentage percentage;
};

/* Where the key's name ends in KEY=VALUE, KEY>=NUMBER and the like. */
size_t filter_key_length(const char *text);

/*
 * `test` is =LIST, !=LIST, ===NAME, <N, <=N, >N or >=N. A list has names, numbers, ranges N-M, or
 * N/A. No character of a NAME is special.
 */
struct filter *filter_create(const struct key *key, const char *test, GError **error);

/* `spans` is as in perf's --time: START,STOP in seconds, and more of them after spaces. */
struct filter *filter_create_time(const char *spans, GError **error);

/* The filter, to be freed, that passes just the samples which have this value of the key. */
char *filter_spell(const char *key_name, struct datum value);

void filter_destroy(void *data);
/* Whether an item of a list asks for the samples that have no value. */
bool stands_for_null(const char *item);

/* The filters, as one line to be freed. */
char *describe_selection(const struct selection *selection);

static inline bool selection_is_everything(const struct selection *selection)
{
    return !selection->filters->len && !selection->condition;
}
