/* Collects the distinct values of a column, and numbers them in order. */
#pragma once /* Private to this folder. */

#include "analyze/engine/field.h"
#include "analyze/store/columns.h"
#include "util/intern.h"

struct dictionary_builder {
    struct interner values; /* Whether it is a text, then the number or the text's address. */
    GStringChunk *texts;
};

void dictionary_builder_init(struct dictionary_builder *builder);

/* Returns a provisional code, which is 0 for NULL. */
uint32_t dictionary_builder_add(struct dictionary_builder *builder, struct column_value value);

/*
 * Ends the builder and gives `field` its dictionary. Returns, to be freed, each provisional code's
 * final code: its index in the dictionary + 1.
 */
uint32_t *dictionary_builder_finish(struct dictionary_builder *builder, struct field *field);
