/* Gives a column of `samples` from a sample's inputs, with the value that the view has. */
#pragma once /* Private to this folder. */

#include "analyze/engine/field.h"
#include "schema/columns.h"

struct column_source {
    const struct public_column *column;
    int type;                  /* SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT. */
    const struct field *field; /* NULL until it is loaded. */
    bool is_always_null;
};

void column_source_init(struct column_source *source, const struct public_column *column);

/* False if only the view can work the column out, or say why not. No statement may be running. */
bool column_source_load(struct column_source *source, struct recording *recording);

/* The integer itself, the bits of a real, or a text's rank among the column's texts. */
static inline struct maybe column_source_read(const struct column_source *source,
                                              const struct sample *sample)
{
    struct maybe value = field_read(source->field, sample);
    if (source->type == SQLITE_INTEGER)
        value.value = field_explain(source->field, value).number;
    return value;
}

/* Makes what column_source_read gave the result of an SQL function. */
static inline void column_source_give(const struct column_source *source, struct maybe value,
                                      sqlite3_context *result)
{
    union {
        uint64_t bits;
        double real;
    } as = {value.value};
    if (!value.known)
        return;
    if (source->type == SQLITE_INTEGER)
        sqlite3_result_int64(result, (int64_t)value.value);
    else if (source->type == SQLITE_FLOAT)
        sqlite3_result_double(result, as.real);
    else
        sqlite3_result_text(result, source->field->dictionary[value.value].text, -1, SQLITE_STATIC);
}

/* Starts to fetch what column_source_read will need. GCC would drop a call as pure. */
__attribute__((always_inline)) static inline void
column_source_prefetch(const struct column_source *source, const struct sample *sample)
{
    const struct field *field = source->field;
    uint64_t id = sample->inputs[field->root].value;
    if (id < field->id_limit)
        __builtin_prefetch(&field->codes[id]);
}

/* What column_source_read gives for NULL, or for a value of the column's type. */
struct maybe column_source_find(const struct column_source *source, sqlite3_value *value);
