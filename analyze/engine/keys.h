/*
 * Sort keys. A key is one entry of the table in keys.c: the attributes that tell its rows apart,
 * and how they are written. That makes it a column, a filter and an order as well.
 */
#pragma once

#include "analyze/engine/cell.h"
#include "analyze/engine/field.h"

enum {
    MOST_PARTS = 5
};

/* How rows of equal cost are ordered by a part. NULL is the smallest value unless said. */
enum part_order {
    ASCENDING = 0,
    DESCENDING = 1 << 0,
    NULL_IS_LARGEST = 1 << 1,
    AFTER_OTHER_KEYS = 1 << 2, /* It decides only where the later keys do not. */
    OF_A_MEASURE = 1 << 3,     /* The part is a measure's attribute, which sorts after all keys. */
};

struct part {
    const struct attribute *attribute;
    unsigned order;
};

/* Why a key may have no value; findings/notes.c explains each to the user. */
enum absence {
    ABSENT_UNKNOWN,
    ABSENT_WEIGHT,
    ABSENT_HARDWARE,
    ABSENT_ADDRESS,
    ABSENT_NAME,
    ABSENT_LINE,
    ABSENT_TYPE,
    ABSENT_PHYS_ADDR,
    ABSENT_PAGE_SIZE,
    ABSENT_REGISTER,
    ABSENT_POWER,
    ABSENT_ALLOCATION,
    ABSENT_REGION,
    ABSENT_CALLER,
    ABSENT_NEVER_STORED,
    ABSENT_TIME,
    ABSENT_PATTERN,
    ABSENCES,
};

struct label {
    GString *scratch; /* Empty; holds the text of the cell that is returned. */
    bool as_perf;     /* `[.] main` for a text table, against `main` for a program. */
};

typedef struct cell key_formatter(const struct datum *parts, const struct label *label);

struct key {
    const char *name;
    const char *header; /* NULL where the architecture decides. */
    struct part parts[MOST_PARTS];
    key_formatter *format; /* NULL to write the main part as it is. */
    const char *alias;
    size_t main_part;                /* The one that --order-by and filters look at. */
    const struct attribute *subject; /* Set if filters look at something else. */
    enum absence absence;
    unsigned least_width;
    bool times_samples; /* Shows the value times the row's samples. */
};

/* In any letter case. `name` may be NULL. */
bool name_fits(const char *typed, const char *name, bool by_prefix);

/* Returns NULL if the table has no such key. */
const struct key *key_find(const char *name, bool by_prefix);

/* The keys of a comma-separated list of names that are all in the table. */
GPtrArray *keys_named(const char *names);

/* As fields_load. */
bool keys_load(struct recording *recording, const GPtrArray *wanted, GError **error);

/* The table's names, in order. */
void keys_list(GPtrArray *names);

const char *key_header(const struct key *key, const struct arch *arch);
const struct attribute *key_subject(const struct key *key);
size_t key_part_count(const struct key *key);

struct cell key_cell(const struct key *key, const struct datum *parts, uint64_t samples,
                     const struct label *label);
