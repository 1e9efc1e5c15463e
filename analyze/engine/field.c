#include "analyze/engine/field.h"

#include "analyze/engine/dictionary.h"
#include "analyze/store/interactive.h"

static void field_destroy(void *data)
{
    struct field *field = data;
    if (!field)
        return;
    if (field->texts)
        g_string_chunk_free(field->texts);
    g_free(field->dictionary);
    g_free(field->codes);
    (field->free_state ?: g_free)(field->state);
    g_free(field);
}

void sample_init(struct sample *sample)
{
    for (enum input input = 0; input < INPUTS; input++)
        sample->inputs[input] = (struct maybe){1, true};
}

struct column_loader {
    struct field *field;
    struct dictionary_builder
        *dictionary; /* NULL for a column of ids, which are their own codes. */
};

static void add_code(void *data, uint32_t id, const struct column_value *value)
{
    struct column_loader *loader = data;
    loader->field->codes[id] = loader->dictionary
                                   ? dictionary_builder_add(loader->dictionary, *value)
                                   : (uint32_t)MIN(value->integer, UINT32_MAX);
}

/* Fills `codes`, by the table's own ids. */
static bool load_column(struct recording *recording, const struct table *table, const char *sql,
                        struct column_loader *loader, GError **error)
{
    struct field *field = loader->field;
    if (!reader_id_limit(recording->reader, table->ids_of ?: table->name, table->id,
                         &field->id_limit, error))
        return false;
    field->codes = g_new0(uint32_t, field->id_limit);
    return columns_visit(recording, table->kind, table->name, table->id, sql,
                         (struct column_visitor){add_code, loader, field->id_limit}, error);
}

static bool load_values(struct recording *recording, const struct attribute *attribute,
                        struct field *field, GError **error)
{
    struct dictionary_builder dictionary;
    dictionary_builder_init(&dictionary);
    bool loaded = load_column(recording, attribute->table, attribute->sql,
                              &(struct column_loader){field, &dictionary}, error);
    g_autofree uint32_t *final_codes = dictionary_builder_finish(&dictionary, field);
    for (uint32_t id = 0; loaded && id < field->id_limit; id++)
        field->codes[id] = final_codes[field->codes[id]];
    return loaded;
}

/* For the recordings' tables of fields, which an errand shares. One that is being loaded is NULL.
 */
static GMutex fields_lock;
static GCond load_ended;

void fields_init(struct recording *recording)
{
    if (!recording->fields)
        recording->fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, field_destroy);
}

/* Returns NULL if the caller is to load the field, and then to call keep_field. */
static const struct field *find_or_claim(struct recording *recording, const char *name)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fields_lock);
    fields_init(recording);
    void *field = NULL;
    while (g_hash_table_lookup_extended(recording->fields, name, NULL, &field)) {
        if (field)
            return field;
        g_cond_wait(&load_ended, &fields_lock);
    }
    g_hash_table_insert(recording->fields, g_strdup(name), NULL);
    return NULL;
}

/*
 * Caches `field` under `name` if it is `complete`. Otherwise frees it, so that a later query starts
 * afresh.
 */
static const struct field *keep_field(struct recording *recording, const char *name,
                                      struct field *field, bool complete)
{
    if (!complete)
        g_clear_pointer(&field, field_destroy);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fields_lock);
    if (field)
        g_hash_table_insert(recording->fields, g_strdup(name), field);
    else
        g_hash_table_remove(recording->fields, name);
    g_cond_broadcast(&load_ended);
    return field;
}

/* The ids of `table`, by the ids of its parent. */
static const struct field *get_links(struct recording *recording, const struct table *table,
                                     GError **error)
{
    g_autofree char *name = g_strdup_printf("link %s.%s", table->parent->name, table->link);
    const struct field *kept = find_or_claim(recording, name);
    if (kept)
        return kept;
    struct field *links = g_new0(struct field, 1);
    return keep_field(recording, name, links,
                      load_column(recording, table->parent, table->link,
                                  &(struct column_loader){links, NULL}, error));
}

/* Turns codes by the ids of `table` into codes by the ids of its root. */
static bool follow_links(struct recording *recording, const struct table *table,
                         struct field *field, GError **error)
{
    for (; table->parent; table = table->parent) {
        const struct field *links = get_links(recording, table, error);
        if (!links)
            return false;
        g_autofree uint32_t *by_child = field->codes;
        field->codes = g_new(uint32_t, links->id_limit);
        for (uint32_t id = 0; id < links->id_limit; id++) {
            uint32_t child = links->codes[id];
            field->codes[id] = child && child < field->id_limit ? by_child[child] : 0;
        }
        field->id_limit = links->id_limit;
    }
    return true;
}

static bool varies(const struct field *field)
{
    for (uint32_t id = 2; id < field->id_limit; id++)
        if (field->codes[id] != field->codes[1])
            return true;
    return false;
}

/* Whether every sample has the same value, so that a report need not read the root. */
static bool is_constant(const struct field *field)
{
    if (!field->dictionary_size)
        return true;
    /* Only these inputs are never NULL and always lead to a row. */
    bool always_leads =
        field->root == INPUT_SITE || field->root == INPUT_LATENCY || field->root == INPUT_CONTEXT;
    bool starts_null = !field->codes[0] && (field->id_limit < 2 || !field->codes[1]);
    return (always_leads || starts_null) && !varies(field);
}

static bool look_up(struct recording *recording, const struct attribute *attribute,
                    struct field *field, GError **error)
{
    field->root = attribute->table->root;
    if (!load_values(recording, attribute, field, error))
        return false;
    if (field->dictionary_size && !follow_links(recording, attribute->table, field, error))
        return false;
    field->inputs = is_constant(field) ? 0 : INPUT_BIT(field->root);
    return true;
}

static struct maybe read_constant(const struct field *field,
                                  const struct sample *sample G_GNUC_UNUSED)
{
    return field->constant;
}

/* Makes a look-up of a computation from the site alone, or the context, if its values fit. */
static bool tabulate(struct recording *recording, struct field *field, GError **error)
{
    enum input root = field->inputs == INPUT_BIT(INPUT_SITE) ? INPUT_SITE : INPUT_CONTEXT;
    uint32_t id_limit;
    if (field->inputs != INPUT_BIT(root))
        return true;
    if (!reader_id_limit(recording->reader, root == INPUT_SITE ? "raw_site" : "raw_context", "id",
                         &id_limit, error))
        return false;
    g_autofree uint32_t *codes = g_new(uint32_t, id_limit);
    struct sample sample;
    sample_init(&sample);
    for (uint32_t id = 0; id < id_limit; id++) {
        sample.inputs[root].value = id;
        struct maybe value = field->compute(field, &sample);
        if (value.known && value.value >= UINT32_MAX)
            return true;
        codes[id] = value.known ? value.value + 1 : 0;
    }
    field->compute = NULL;
    field->root = root;
    field->id_limit = id_limit;
    field->codes = g_steal_pointer(&codes);
    field->inputs = varies(field) ? field->inputs : 0;
    return true;
}

/* Spares each sample the work that is the same for many. */
static bool precompute(struct recording *recording, struct field *field, GError **error)
{
    if (field->inputs)
        return tabulate(recording, field, error);
    struct sample any;
    sample_init(&any);
    field->constant = field->compute(field, &any);
    field->compute = read_constant;
    return true;
}

static bool set_up_computation(struct recording *recording, const struct attribute *attribute,
                               struct field *field, GError **error)
{
    field->compute = attribute->compute;
    field->inputs = attribute->inputs;
    field->largest = UINT64_MAX;
    for (size_t at = 0; at < MOST_OPERANDS && attribute->operands[at]; at++) {
        field->operands[at] = field_get(recording, attribute->operands[at], error);
        if (!field->operands[at])
            return false;
        field->inputs |= field->operands[at]->inputs;
        if (field->operands[at]->site_rows.count)
            field->site_rows = field->operands[at]->site_rows;
    }
    return (!attribute->prepare || attribute->prepare(field, recording, error)) &&
           (!field->compute || precompute(recording, field, error));
}

const struct field *field_get(struct recording *recording, const struct attribute *attribute,
                              GError **error)
{
    const struct table *table = attribute->table;
    if (!recording_check_cancelled(recording, error))
        return NULL;
    g_autofree char *name =
        table ? g_strdup_printf("%s %d %s", table->name, table->root, attribute->sql)
              : g_strdup_printf("%p", (const void *)attribute);
    const struct field *kept = find_or_claim(recording, name);
    if (kept)
        return kept;
    struct field *field = g_new0(struct field, 1);
    return keep_field(recording, name, field,
                      (table ? look_up : set_up_computation)(recording, attribute, field, error));
}

bool fields_load(struct recording *recording, const struct attribute *const *attributes,
                 size_t count, GError **error)
{
    for (size_t at = 0; at < count; at++)
        if (!field_get(recording, attributes[at], error))
            return false;
    return true;
}
