#include "record/names/names.h"

bool names_resolve(sqlite3 *db G_GNUC_UNUSED, const struct name_settings *settings G_GNUC_UNUSED,
                   GError **error G_GNUC_UNUSED)
{
    return true;
}

void names_say_missing(sqlite3 *db G_GNUC_UNUSED, const char *recording G_GNUC_UNUSED)
{
}
