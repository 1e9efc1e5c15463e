#include "record/pipeline/samples/registers.h"

enum {
    REGISTER_BITS = 64
};

struct event_registers {
    uint64_t intr;
    uint64_t user;
    struct event_traits traits;
    const char *insert; /* NULL until the event's first sample. */
};

struct register_table {
    struct writer *writer;
    GArray *events; /* struct event_registers, by event id - 1. */
    GHashTable *columns;
    bool has_intr;
};

struct register_table *register_table_create(struct writer *writer)
{
    struct register_table *table = g_new0(struct register_table, 1);
    table->writer = writer;
    table->events = g_array_new(false, false, sizeof(struct event_registers));
    table->columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return table;
}

void register_table_destroy(struct register_table *table)
{
    if (!table)
        return;
    g_array_unref(table->events);
    g_hash_table_unref(table->columns);
    g_free(table);
}

void register_table_add_event(struct register_table *table, const struct event_spec *spec)
{
    struct event_registers event = {spec->stored_intr_regs, spec->stored_user_regs, spec->traits,
                                    NULL};
    g_array_append_val(table->events, event);
    table->has_intr |= event.intr != 0;
}

static void append_columns(struct register_table *table, const struct arch *arch, uint64_t mask,
                           const char *prefix, GString *list)
{
    for (; mask; mask &= mask - 1) {
        int bit = __builtin_ctzll(mask);
        char *name = arch->register_names[bit]
                         ? g_strconcat(prefix, arch->register_names[bit], NULL)
                         : g_strdup_printf("%sreg%d", prefix, bit);
        g_string_append_printf(list, ", \"%s\"", name);
        g_autofree char *alter =
            g_strdup_printf("ALTER TABLE raw_registers ADD COLUMN \"%s\" INTEGER", name);
        if (g_hash_table_add(table->columns, name))
            writer_queue(table->writer, writer_keep_sql(table->writer, alter), NULL, 0);
    }
}

static const char *prepare_insert(struct register_table *table, const struct arch *arch,
                                  const struct event_registers *event)
{
    g_autoptr(GString) sql = g_string_new("INSERT INTO raw_registers (sample_id");
    append_columns(table, arch, event->intr, "", sql);
    append_columns(table, arch, event->user, table->has_intr ? "user_" : "", sql);
    const char *view =
        arch->register_view ? arch->register_view(arch, &event->traits, event->intr) : NULL;
    if (view)
        writer_queue(table->writer, view, NULL, 0);
    g_string_append(sql, ") VALUES (?");
    for (int left = __builtin_popcountll(event->intr) + __builtin_popcountll(event->user); left--;)
        g_string_append(sql, ", ?");
    g_string_append_c(sql, ')');
    return writer_keep_sql(table->writer, sql->str);
}

static struct sql_value *append_values(struct sql_value *out, const struct register_set *sampled,
                                       uint64_t mask)
{
    for (; mask; mask &= mask - 1) {
        uint64_t value = 0;
        bool known = register_set_get(sampled, (unsigned)__builtin_ctzll(mask), &value);
        *out++ = sql_int_if(known, value);
    }
    return out;
}

void register_table_store(struct register_table *table, const struct arch *arch,
                          const struct record *record, uint64_t sample_id)
{
    struct event_registers *event =
        &g_array_index(table->events, struct event_registers, record->event - 1);
    if (!event->insert)
        event->insert = prepare_insert(table, arch, event);

    struct sql_value values[1 + 2 * REGISTER_BITS];
    values[0] = sql_int(sample_id);
    struct sql_value *end = append_values(values + 1, &record->sample.intr_regs, event->intr);
    end = append_values(end, &record->sample.user_regs, event->user);
    writer_queue(table->writer, event->insert, values, (size_t)(end - values));
}
