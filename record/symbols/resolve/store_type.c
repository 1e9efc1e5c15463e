/* Writes types and their layouts. */
#include "record/symbols/resolve/store_type.h"

enum {
    DEEPEST_ELEMENT = 16,
};

static void store_within(struct worker *worker, struct type *type, unsigned depth);

static const struct layout_field *field_of(const struct field_layout *layout, unsigned index)
{
    return &g_array_index(layout->fields, struct layout_field, index);
}

/* Stores the field's element type too. A row's id would differ between recordings. */
static const char *element_digest(struct worker *worker, const struct layout_field *field,
                                  unsigned depth)
{
    struct type *element = field_element(field);
    if (!element || depth >= DEEPEST_ELEMENT)
        return "";
    store_within(worker, element, depth + 1);
    return element->digest;
}

static void make_digest(struct worker *worker, const char *name, struct type *type, unsigned depth)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %" G_GUINT64_FORMAT, name, type->size);
    for (unsigned at = 0; type->layout && at < type->layout->fields->len; at++) {
        const struct layout_field *field = field_of(type->layout, at);
        for (const struct type_leaf *leaf = field->leaves; leaf < field->leaves + field->leaf_count;
             leaf++)
            g_string_append_printf(text, " %s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT, leaf->name,
                                   leaf->bit_offset, leaf->bits);
        g_string_append_printf(text, " %s", element_digest(worker, field, depth));
    }
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, text->str, -1);
    g_strlcpy(type->digest, digest, sizeof(type->digest));
}

static void store_field(struct worker *worker, const char *digest, const struct layout_field *field)
{
    bool is_shared = field->leaf_count > 1 || field->leaves->is_bit_field;
    g_autofree char *declared = NULL;
    for (unsigned at = 0; at < field->leaf_count; at++) {
        struct type_leaf leaf = field->leaves[at];
        g_free(declared);
        declared = type_declaration(&leaf.declared);
        if (is_shared)
            WORKER_WRITE(worker,
                         "INSERT OR IGNORE INTO raw_member VALUES (" TYPE_ID ", ?, ?, ?, ?, ?, ?)",
                         sql_text(digest), sql_int(field->offset), sql_int(at), sql_text(leaf.name),
                         sql_text(declared), sql_int(leaf.bit_offset), sql_int(leaf.bits));
    }
    const struct type *element = field_element(field);
    WORKER_WRITE(
        worker, "INSERT OR IGNORE INTO raw_field VALUES (" TYPE_ID ", ?, ?, ?, ?, " TYPE_ID ")",
        sql_text(digest), sql_int(field->offset), sql_int(field->size), sql_text(field->name),
        sql_text(is_shared ? NULL : declared), sql_text(element ? element->digest : NULL));
}

static void store_within(struct worker *worker, struct type *type, unsigned depth)
{
    if (type->digest[0])
        return;
    const struct field_layout *layout = type->kind == TYPE_STRUCT ? type_layout(type) : NULL;
    g_autofree char *name = type_name(type);
    make_digest(worker, name, type, depth);
    WORKER_WRITE(worker,
                 "INSERT INTO raw_type (name, size, digest) SELECT ?1, ?2, ?3 "
                 "WHERE NOT EXISTS (SELECT 1 FROM type_ids WHERE digest = ?3)",
                 sql_text(name), sql_int(type->size), sql_text(type->digest));
    WORKER_WRITE(worker, "INSERT OR IGNORE INTO type_ids VALUES (?, last_insert_rowid())",
                 sql_text(type->digest));
    for (unsigned at = 0; layout && at < layout->fields->len; at++)
        store_field(worker, type->digest, field_of(layout, at));
}

struct sql_value store_type(struct worker *worker, struct type *type)
{
    store_within(worker, type, 0);
    return sql_text(type->digest);
}
