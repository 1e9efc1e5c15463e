/*
 * An attribute is one fact about a sample: its function's name, its weight, its cache line. A field
 * is an attribute made ready for one recording, so that reading it costs an array look-up or a few
 * instructions, and gives an integer. Equal facts give equal integers, in the facts' order.
 */
#pragma once

#include "analyze/store/recording.h"
#include "analyze/store/sample.h"
#include "schema/format.h"

/* A table or view, and how a sample leads to one of its rows. */
struct table {
    const char *name;
    const char *id;
    enum input root;            /* The input that holds the id, here or at the last parent. */
    const struct table *parent; /* If not NULL, the id is this table's column `link`. */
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
    enum late_names found_late; /* How far names_resolve must go to fill it. */

    /* Or computed for each sample, from `inputs` and the fields of `operands`. */
    struct maybe (*compute)(const struct field *field, const struct sample *sample);
    unsigned inputs;
    const struct attribute *operands[MOST_OPERANDS];
    /* Optional: may set any member of the field. */
    bool (*prepare)(struct field *field, struct recording *recording, GError **error);
};

/* A fact itself. */
struct datum {
    const char *text; /* NULL for a number. */
    uint64_t number;
    bool known;
};

struct field {
    unsigned inputs;  /* Those that it depends on; none if it is the same for every sample. */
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
    void *state;
    void (*free_state)(void *state); /* NULL for g_free. */
};

/* The recording keeps its fields, so each is loaded once. */
const struct field *field_get(struct recording *recording, const struct attribute *attribute,
                              GError **error);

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
