#include "schema/views.h"

#include <glib.h>

#include "schema/columns.h"
#include "schema/sample.h"

extern const char schema_views_sql[];

char *views_sql(const char *create)
{
    g_autoptr(GString) ticking = g_string_new(NULL);
    for (enum sample_source source = 0; source < source_count; source++)
        if (source_abilities[source].ticks)
            g_string_append_printf(ticking, ", '%s'", source_abilities[source].name);
    g_autofree char *columns = public_columns_sql(NULL);

    GString *sql = g_string_new(schema_views_sql);
    g_string_replace(sql, "$TICKING_SOURCES", ticking->str + 2, 0);
    g_string_replace(sql, "$SAMPLE_COLUMNS", columns, 0);
    g_string_replace(sql, "CREATE VIEW", create, 0);
    return g_string_free(sql, false);
}
