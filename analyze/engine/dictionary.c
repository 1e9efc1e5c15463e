#include "analyze/engine/dictionary.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/engine/rows.h"

enum {
    TEXT_BLOCK = 1 << 14
};

/* A row of rows.h, for sorting the values. */
struct __attribute__((may_alias)) entry {
    uint64_t is_text;
    union {
        uint64_t number;
        const char *text;
    };
    uint64_t code;
};

void dictionary_builder_init(struct dictionary_builder *builder)
{
    interner_init(&builder->values, 2);
    builder->texts = g_string_chunk_new(TEXT_BLOCK);
}

uint32_t dictionary_builder_add(struct dictionary_builder *builder, struct column_value value)
{
    if (!value.known)
        return 0;
    struct entry entry = {.is_text = value.other != NULL};
    if (entry.is_text)
        entry.text = g_string_chunk_insert_const(
            builder->texts, (const char *)sqlite3_value_text(value.other) ?: "");
    else
        entry.number = value.integer;
    bool added = false;
    return 1 + interner_add(&builder->values, (uint64_t[]){entry.is_text, entry.number}, 2, &added);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->text, ((const struct entry *)right)->text);
}

uint32_t *dictionary_builder_finish(struct dictionary_builder *builder, struct field *field)
{
    uint32_t size = builder->values.count, numbers = 0;
    struct rows rows = {.stride = 3, .key_words = 2};
    for (uint32_t at = 0; at < size; at++) {
        const uint64_t *key = interner_key(&builder->values, at);
        *(struct entry *)rows_append(&rows) = (struct entry){key[0], {key[1]}, at + 1};
        numbers += !key[0];
    }
    interner_deinit(&builder->values);
    rows_sort(&rows);
    if (numbers < size)
        qsort(rows_at(&rows, numbers), size - numbers, sizeof(struct entry), compare_texts);

    uint32_t *final_codes = g_new0(uint32_t, (size_t)size + 1);
    field->dictionary = g_new0(struct datum, (size_t)size + 1);
    field->dictionary_size = size;
    field->largest = size ? size - 1 : 0;
    field->texts = builder->texts;
    for (uint32_t at = 0; at < size; at++) {
        const struct entry *entry = (const struct entry *)rows_at(&rows, at);
        field->dictionary[at] = entry->is_text ? (struct datum){entry->text, 0, true}
                                               : (struct datum){NULL, entry->number, true};
        final_codes[entry->code] = at + 1;
    }
    rows_clear(&rows);
    return final_codes;
}
