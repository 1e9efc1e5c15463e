/* Writes types and their layouts. */
#include "record/symbols/types/store.h"

enum {
    DEEPEST_ELEMENT = 16,
};

static uint32_t store_within(struct resolver *resolver, struct type *type, unsigned depth);

static const struct field *field_of(const struct layout *layout, unsigned index)
{
    return &g_array_index(layout->fields, struct field, index);
}

/* Stores the field's element type too. A row's id would differ between recordings. */
static const char *element_digest(struct resolver *resolver, const struct field *field,
                                  unsigned depth)
{
    struct type *element = field_element(field);
    if (!element || depth >= DEEPEST_ELEMENT)
        return "";
    store_within(resolver, element, depth + 1);
    return element->digest;
}

static void make_digest(struct resolver *resolver, const char *name, struct type *type,
                        unsigned depth)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %" G_GUINT64_FORMAT, name, type->size);
    for (unsigned at = 0; type->layout && at < type->layout->fields->len; at++) {
        const struct field *field = field_of(type->layout, at);
        for (const struct leaf *leaf = field->leaves; leaf < field->leaves + field->leaf_count;
             leaf++)
            g_string_append_printf(text, " %s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT, leaf->name,
                                   leaf->bit_offset, leaf->bits);
        g_string_append_printf(text, " %s", element_digest(resolver, field, depth));
    }
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, text->str, -1);
    g_strlcpy(type->digest, digest, sizeof(type->digest));
}

static void store_field(struct resolver *resolver, uint32_t type_id, const struct field *field)
{
    bool is_shared = field->leaf_count > 1 || field->leaves->is_bit_field;
    g_autofree char *declared = NULL;
    for (unsigned at = 0; at < field->leaf_count; at++) {
        struct leaf leaf = field->leaves[at];
        g_free(declared);
        declared = type_declaration(&leaf.declared);
        if (is_shared)
            RESOLVER_RUN(resolver, "INSERT INTO raw_member VALUES (?, ?, ?, ?, ?, ?, ?)",
                         sql_int(type_id), sql_int(field->offset), sql_int(at), sql_text(leaf.name),
                         sql_text(declared), sql_int(leaf.bit_offset), sql_int(leaf.bits));
    }
    const struct type *element = field_element(field);
    RESOLVER_RUN(resolver, "INSERT INTO raw_field VALUES (?, ?, ?, ?, ?, ?)", sql_int(type_id),
                 sql_int(field->offset), sql_int(field->size), sql_text(field->name),
                 sql_text(is_shared ? NULL : declared), sql_nonzero(element ? element->row_id : 0));
}

static uint32_t store_within(struct resolver *resolver, struct type *type, unsigned depth)
{
    if (type->row_id)
        return type->row_id;
    const struct layout *layout = type->kind == TYPE_STRUCT ? type_layout(type) : NULL;
    g_autofree char *name = type_name(type);
    make_digest(resolver, name, type, depth);
    sqlite3_stmt *row = RESOLVER_QUERY(resolver, "SELECT id FROM raw_type WHERE digest = ?",
                                       sql_text(type->digest));
    while (resolver_step(resolver, row))
        type->row_id = sqlite3_column_int(row, 0);
    if (type->row_id)
        return type->row_id;

    RESOLVER_RUN(resolver, "INSERT INTO raw_type (name, size, digest) VALUES (?, ?, ?)",
                 sql_text(name), sql_int(type->size), sql_text(type->digest));
    type->row_id = sqlite3_last_insert_rowid(resolver->db);
    for (unsigned at = 0; layout && at < layout->fields->len; at++)
        store_field(resolver, type->row_id, field_of(layout, at));
    return type->row_id;
}

uint32_t store_type(struct resolver *resolver, struct type *type)
{
    return store_within(resolver, type, 0);
}
