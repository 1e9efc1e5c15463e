#include "schema/alike.h"

#include <string.h>

struct alike_rows {
    GHashTable *first_ids; /* By the values, as `key` spells them. */
    GString *key;
};

static void free_key(void *key)
{
    g_string_free(key, true);
}

struct alike_rows *alike_rows_create(void)
{
    struct alike_rows *rows = g_new(struct alike_rows, 1);
    rows->first_ids =
        g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, free_key, NULL);
    rows->key = g_string_new(NULL);
    return rows;
}

void alike_rows_destroy(struct alike_rows *rows)
{
    g_hash_table_unref(rows->first_ids);
    free_key(rows->key);
    g_free(rows);
}

static void spell(GString *key, const struct sql_value *value)
{
    g_string_append_c(key, (char)value->type);
    if (value->type == SQLITE_TEXT) {
        g_string_append_len(key, value->bytes, (gssize)strlen(value->bytes) + 1);
    } else if (value->type == SQLITE_BLOB) {
        g_string_append_len(key, (const char *)&value->size, sizeof(value->size));
        g_string_append_len(key, value->bytes, value->size);
    } else if (value->type != SQLITE_NULL) {
        g_string_append_len(key, (const char *)&value->integer, sizeof(value->integer));
    }
}

uint64_t alike_rows_first(struct alike_rows *rows, const struct sql_value *values, size_t count,
                          uint64_t id)
{
    GString *key = g_string_truncate(rows->key, 0);
    for (size_t at = 0; at < count; at++)
        spell(key, &values[at]);
    void *first;
    if (g_hash_table_lookup_extended(rows->first_ids, key, NULL, &first))
        return GPOINTER_TO_SIZE(first);
    g_hash_table_insert(rows->first_ids, g_string_new_len(key->str, (gssize)key->len),
                        GSIZE_TO_POINTER(id));
    return id;
}
