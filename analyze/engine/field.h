/*
 * An attribute describes one property of a sample: its function's name, its weight, its cache line.
 * A field is an attribute loaded for one recording, so that reading it costs an array look-up or a
 * few instructions. It gives an integer that compares and sorts as the property's value does. An
 * input is a column of raw_sample (store/sample.h).
 */
#pragma once

#include "analyze/store/recording.h"
#include "analyze/store/sample.h"
#include "schema/format.h"

/* A table or view, and how a sample leads to one of its rows. */
struct table {
    const char *name;
    const char *id;
    /* The sample's input that holds this table's id, or its top parent's. */
    enum input root;
    const struct table *parent; /* If not NULL, its column `link` holds this table's id. */
    const char *link;
    const char *ids_of; /* For a view: the table whose ids it has. */
    enum sql_kind kind;
};

struct field;

enum {
    MOST_OPERANDS = 4
};

struct attribute {
    /* Looked up: an SQL expression over one row of a table. */
    const struct table *table;
    const char *sql;
    enum late_names found_late; /* The stage of the resolve pass that fills it. */

    /* Or computed for each sample, from `inputs` and the fields of `operands`. */
    struct maybe (*compute)(const struct field *field, const struct sample *sample);
    unsigned inputs;
    const struct attribute *operands[MOST_OPERANDS];
    /* Optional: may set any member of the field. */
    bool (*prepare)(struct field *field, struct recording *recording, GError **error);
};

/* An attribute's value, as opposed to the integer that a field gives for it. */
struct datum {
    const char *text; /* NULL for a number. */
    uint64_t number;
    bool known;
};

/* An array by the ids of sites. */
struct site_rows {
    const void *first;
    size_t size;
    uint32_t count;
};

struct field {
    unsigned inputs;  /* INPUT_BITs of those that it reads; 0 if it is the same for every sample. */
    uint64_t largest; /* No value is larger. */

    /* If not NULL, values are indices into it. Numbers come first, unsigned, and then texts. */
    struct datum *dictionary;
    uint32_t dictionary_size;
    GStringChunk *texts;

    enum input root;
    uint32_t *codes; /* By the root's id: the value + 1, or 0 for NULL. */
    uint32_t id_limit;

    struct maybe (*compute)(const struct field *field, const struct sample *sample);
    const struct field *operands[MOST_OPERANDS];
    uint64_t parameter;
    struct maybe constant;      /* Of a computed field without inputs. */
    struct site_rows site_rows; /* Optional: what `compute` reads, to be prefetched. */
    void *state;
    void (*free_state)(void *state); /* NULL for g_free. */
};

/* The recording keeps its fields, so each is loaded once. */
const struct field *field_get(struct recording *recording, const struct attribute *attribute,
                              GError **error);

/* Loads the first `count`, for an errand that gives its caller a head start. */
bool fields_load(struct recording *recording, const struct attribute *const *attributes,
                 size_t count, GError **error);

/* Makes the recording's table of fields, if it has none. */
void fields_init(struct recording *recording);

void sample_init(struct sample *sample);

static inline struct maybe field_read(const struct field *field, const struct sample *sample)
{
    if (field->compute)
        return field->compute(field, sample);
    struct maybe id = sample->inputs[field->root];
    uint32_t code = id.known && id.value < field->id_limit ? field->codes[id.value] : 0;
    return (struct maybe){code - (code != 0), code != 0};
}

static inline struct datum field_explain(const struct field *field, struct maybe value)
{
    if (value.known && field->dictionary)
        return field->dictionary[value.value];
    return (struct datum){NULL, value.value, value.known};
}

static inline struct datum field_datum(const struct field *field, const struct sample *sample)
{
    return field_explain(field, field_read(field, sample));
}
