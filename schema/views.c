#include "schema/views.h"

#include <glib.h>
#include <string.h>

#include "schema/format.h"

#define VIEW_START "\nCREATE VIEW "
#define SAMPLES_START VIEW_START "samples AS SELECT"
#define SAMPLES_END "\nFROM raw_sample s;"

/* SQLite looks a name up among the temporary views first. */
int views_define(sqlite3 *db)
{
    g_autoptr(GString) sql = g_string_new(schema_views_sql);
    g_string_replace(sql, VIEW_START, "\nCREATE TEMP VIEW ", 0);
    return sqlite3_exec(db, sql->str, NULL, NULL, NULL);
}

static bool is_in_name(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

bool sql_has_word(const char *sql, const char *word)
{
    for (const char *at = sql; (at = strcasestr(at, word)); at++)
        if ((at == sql || !is_in_name(at[-1])) && !is_in_name(at[strlen(word)]))
            return true;
    return false;
}

bool views_are_named_in(const char *sql)
{
    for (const char *at = schema_views_sql; (at = strstr(at, VIEW_START));) {
        at += strlen(VIEW_START);
        g_autofree char *name = g_strndup(at, strcspn(at, " "));
        if (sql_has_word(sql, name))
            return true;
    }
    return false;
}

/* The first comma outside parentheses, or else `end`. */
static const char *find_column_end(const char *at, const char *end)
{
    for (int depth = 0; at < end && (depth || *at != ','); at++)
        depth += (*at == '(') - (*at == ')');
    return at;
}

char *sample_columns_named_in(const char *sql)
{
    GString *columns = g_string_new(NULL);
    const char *first = strstr(schema_views_sql, SAMPLES_START) + strlen(SAMPLES_START);
    const char *list_end = strstr(first, SAMPLES_END);
    for (const char *start = first, *end = NULL; start < list_end; start = end + 1) {
        const char *last_word = end = find_column_end(start, list_end);
        while (is_in_name(last_word[-1]))
            last_word--;
        g_autofree char *name = g_strndup(last_word, (size_t)(end - last_word));
        if (sql_has_word(sql, name))
            g_string_append_c(g_string_append_len(columns, start, end - start), ',');
    }
    return g_string_free(columns, false);
}
