#include "record/program/observer/name_list.h"

void name_list_add(struct name_list *list, const char *name)
{
    guint count = g_strv_length((GStrv)list->names);
    if (name && count < MOST_LISTED_NAMES && !g_strv_contains(list->names, name))
        list->names[count] = g_intern_string(name);
}

void name_list_write(const struct name_list *list, struct writer *writer, const char *key)
{
    g_autofree char *names = g_strjoinv(", ", (GStrv)list->names);
    if (*names)
        writer_set_meta(writer, key, sql_text(names));
}
