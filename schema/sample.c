#include "schema/sample.h"

#include <glib.h>

static const char *const source_names[] = {
    [SOURCE_OTHER] = "other", [SOURCE_TIMER] = "timer", [SOURCE_PEBS] = "pebs",
    [SOURCE_IBS] = "ibs",     [SOURCE_SPE] = "spe",     [SOURCE_POWER] = "power",
};

const char *sample_source_name(enum sample_source source)
{
    return source_names[source];
}

enum sample_source sample_source_find(const char *name)
{
    for (size_t source = 0; source < G_N_ELEMENTS(source_names); source++)
        if (!g_strcmp0(name, source_names[source]))
            return (enum sample_source)source;
    return SOURCE_OTHER;
}

const char *skip_reason_name(enum skip_reason reason)
{
    static const char *const names[SKIP_REASONS] = {
        [SKIP_NO_ACCESS] = "no access",
        [SKIP_UNKNOWN_ACCESS] = "unknown instruction",
        [SKIP_UNREADABLE_CODE] = "unreadable code",
        [SKIP_UNREADABLE_KERNEL] = "unreadable kernel code",
        [SKIP_FILTERED] = "filtered",
        [SKIP_LOST] = "lost",
        [SKIP_LATE] = "late",
        [SKIP_THROTTLED] = "throttled",
    };
    return names[reason];
}
