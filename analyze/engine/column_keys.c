#include "analyze/engine/column_keys.h"

#include <string.h>

#include "analyze/engine/labels.h"
#include "schema/format.h"
#include "schema/views.h"
#include "util/error.h"

enum {
    LONGEST_NAME = 64,
};

struct sql_view {
    struct table table;
    /* Such as "reg:". Any name after it is accepted until the recording is open. */
    const char *prefix;
    key_formatter *format;
    enum absence absence;
    const char *remedy; /* Advice for a recording that lacks the view. */
};

static const struct sql_view views[] = {
    {{"samples", "id", INPUT_ID, .ids_of = "raw_sample", SQL_ON_VIEWS}, .prefix = ""},
    {{"power_samples", "sample_id", INPUT_ID, .ids_of = "raw_registers", SQL_ON_FILE_VIEW},
     "",
     .absence = ABSENT_POWER,
     "it comes from the registers of POWER's hardware source"},
    {{"raw_registers", "sample_id", .root = INPUT_ID},
     "reg:",
     label_hex,
     ABSENT_REGISTER,
     "record registers with memrec -I"},
};

struct column_key {
    struct key key;
    const struct sql_view *view;
    struct attribute attribute;
    struct table_path path;
    char name[2 * LONGEST_NAME];
    char sql[2 * LONGEST_NAME];
};

/* An empty recording with every view, so that a mistyped key is refused before a long import. */
static sqlite3 *open_model(void)
{
    g_autofree char *definitions = views_sql("CREATE VIEW");
    const struct arch *power = arch_find("ppc64le");
    g_autoptr(GString) sql = g_string_new(schema_tables_sql);
    g_string_append(sql, "DROP TABLE raw_registers; CREATE TABLE raw_registers (sample_id");
    for (size_t bit = 0; bit < G_N_ELEMENTS(power->register_names); bit++)
        if (power->register_names[bit])
            g_string_append_printf(sql, ", %s", power->register_names[bit]);
    g_string_append_printf(
        sql, "); %s; %s", definitions,
        power->register_view(power, &(struct event_traits){.source = SOURCE_POWER}, UINT64_MAX));

    sqlite3 *db = NULL;
    sqlite3_open(":memory:", &db);
    sqlite3_exec(db, sql->str, NULL, NULL, NULL);
    return db;
}

/* Adds the keys' names, to be freed: those of the view's columns apart from the sample's id. */
static void list_keys(sqlite3 *db, const struct sql_view *view, GPtrArray *names)
{
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s", view->table.name);
    g_autoptr(sqlite3_stmt) statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    for (int at = 1; at < sqlite3_column_count(statement); at++)
        g_ptr_array_add(names, g_strconcat(view->prefix, sqlite3_column_name(statement, at), NULL));
}

static bool has_key(sqlite3 *db, const struct sql_view *view, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    list_keys(db, view, names);
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

bool column_tables(const struct public_column *column, struct table_path *to)
{
    if (column->path->is_view || public_column_operands(column))
        return false;
    struct table *table = to->tables;
    for (const struct join_path *path = column->path; path; path = path->parent, table++) {
        g_assert(table < to->tables + G_N_ELEMENTS(to->tables));
        *table = (struct table){path->table, "id", (enum input)path->root,
                                path->parent ? table + 1 : NULL, .link = path->link};
    }
    return true;
}

/* A column that depends on one table alone is read for each row of that, not for each sample. */
static void look_up_directly(struct column_key *key)
{
    const struct public_column *column = public_columns;
    while (column->name && strcmp(column->name, key->name) != 0)
        column++;
    if (!column->name || !column_tables(column, &key->path))
        return;
    key->attribute.table = key->path.tables;
    key->attribute.sql = column->expression;
}

static struct key *make_key(const struct sql_view *view, const char *name)
{
    const char *column = name + strlen(view->prefix);
    if (!*column || column[strspn(column, G_CSET_a_2_z G_CSET_DIGITS "_")])
        return NULL;
    struct column_key *made = g_new0(struct column_key, 1);
    g_strlcpy(made->name, name, sizeof(made->name));
    g_snprintf(made->sql, sizeof(made->sql), "t.\"%s\"", column);
    made->view = view;
    made->attribute = (struct attribute){
        &view->table, made->sql,
        .found_late = view->table.kind == SQL_ON_VIEWS ? LATE_TYPES : LATE_NOTHING};
    look_up_directly(made);
    made->key = (struct key){made->name,
                             made->name,
                             {{&made->attribute, NULL_IS_LARGEST}},
                             view->format,
                             .absence = view->absence};
    return &made->key;
}

struct key *column_key_create(const char *name)
{
    if (strlen(name) >= LONGEST_NAME)
        return NULL;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    sqlite3 *model = open_model();
    struct key *key = NULL;
    for (const struct sql_view *view = views; !key && view < views + G_N_ELEMENTS(views); view++)
        if (*view->prefix ? g_str_has_prefix(lower, view->prefix) : has_key(model, view, lower))
            key = make_key(view, lower);
    sqlite3_close(model);
    return key;
}

void column_keys_list(GPtrArray *names)
{
    sqlite3 *model = open_model();
    for (const struct sql_view *view = views; view < views + G_N_ELEMENTS(views); view++)
        if (!*view->prefix)
            list_keys(model, view, names);
    sqlite3_close(model);
}

bool column_key_check(const struct key *key, struct recording *recording, GError **error)
{
    const struct sql_view *view = ((const struct column_key *)key)->view;
    if (!view->remedy || has_key(recording->connection->db, view, key->name))
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    list_keys(recording->connection->db, view, names);
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return set_error(error, "%s has no %s; %s%s", recording->reader->name, key->name,
                     *list ? "it has " : view->remedy, list);
}
