#include "analyze/column_keys.h"

#include <string.h>

#include "analyze/labels.h"
#include "schema/format.h"
#include "util/error.h"

enum {
    LONGEST_NAME = 64
};

struct view {
    const char *prefix;
    struct table table;
    bool takes_any_name; /* Its columns differ between recordings, so they need the prefix. */
    key_formatter *format;
    enum absence absence;
};

static const struct view views[] = {
    {"", {"samples", "id", INPUT_ID, .ids_of = "raw_sample"}, .absence = ABSENT_UNKNOWN},
    {"power:",
     {"power_samples", "sample_id", INPUT_ID, .ids_of = "raw_registers"},
     .absence = ABSENT_POWER},
    {"reg:", {"raw_registers", "sample_id", .root = INPUT_ID}, true, label_hex, ABSENT_REGISTER},
};

struct column_key {
    struct key key;
    struct attribute attribute;
    char name[2 * LONGEST_NAME];
    char sql[2 * LONGEST_NAME];
};

/* An empty recording, so that a mistyped key is refused before a long import. */
static sqlite3 *open_model(void)
{
    sqlite3 *db = NULL;
    sqlite3_open(":memory:", &db);
    sqlite3_exec(db, schema_tables_sql, NULL, NULL, NULL);
    sqlite3_exec(db, schema_views_sql, NULL, NULL, NULL);
    return db;
}

/* Adds the names, to be freed, of the view's columns apart from the sample's id. */
static void list_columns(sqlite3 *db, const struct view *view, const char *prefix, GPtrArray *names)
{
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s", view->table.name);
    g_autoptr(sqlite3_stmt) statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    for (int at = 1; at < sqlite3_column_count(statement); at++)
        g_ptr_array_add(names, g_strconcat(prefix, sqlite3_column_name(statement, at), NULL));
}

static bool has_column(sqlite3 *db, const struct view *view, const char *column)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    list_columns(db, view, "", columns);
    return g_ptr_array_find_with_equal_func(columns, column, g_str_equal, NULL);
}

static struct key *make_key(const struct view *view, const char *column)
{
    struct column_key *made = g_new0(struct column_key, 1);
    g_snprintf(made->name, sizeof(made->name), "%s%s", view->prefix, column);
    g_snprintf(made->sql, sizeof(made->sql), "t.\"%s\"", column);
    made->attribute = (struct attribute){&view->table, made->sql, .found_late = !*view->prefix};
    made->key = (struct key){made->name,
                             made->name,
                             {{&made->attribute, NULL_IS_LARGEST}},
                             view->format,
                             .absence = view->absence};
    return &made->key;
}

struct key *column_key_create(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const char *column = strchr(lower, ':') ? strchr(lower, ':') + 1 : lower;
    if (!*column || strlen(lower) >= LONGEST_NAME ||
        column[strspn(column, G_CSET_a_2_z G_CSET_DIGITS "_")])
        return NULL;

    sqlite3 *model = open_model();
    struct key *key = NULL;
    for (const struct view *view = views; !key && view < views + G_N_ELEMENTS(views); view++) {
        bool prefixed = *view->prefix && g_str_has_prefix(lower, view->prefix);
        if (view->takes_any_name ? prefixed
                                 : (prefixed || column == lower) && has_column(model, view, column))
            key = make_key(view, column);
    }
    sqlite3_close(model);
    return key;
}

void column_keys_list(GPtrArray *names)
{
    sqlite3 *model = open_model();
    for (const struct view *view = views; view < views + G_N_ELEMENTS(views); view++)
        if (!view->takes_any_name)
            list_columns(model, view, view->prefix, names);
    sqlite3_close(model);
}

bool column_key_check(const struct key *key, struct recording *recording, GError **error)
{
    for (const struct view *view = views; view < views + G_N_ELEMENTS(views); view++) {
        if (!view->takes_any_name || key->parts[0].attribute->table != &view->table ||
            has_column(recording->connection->db, view, key->name + strlen(view->prefix)))
            continue;
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        list_columns(recording->connection->db, view, "", names);
        g_ptr_array_add(names, NULL);
        g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
        return set_error(error, "%s has no %s; %s%s", recording->reader->name, key->name,
                         *list ? "its registers are " : "record registers with memrec -I", list);
    }
    return true;
}
