#include "schema/sample.h"

const char *sample_source_name(enum sample_source source)
{
    static const char *const names[] = {
        [SOURCE_OTHER] = "other", [SOURCE_TIMER] = "timer", [SOURCE_PEBS] = "pebs",
        [SOURCE_IBS] = "ibs",     [SOURCE_SPE] = "spe",     [SOURCE_POWER] = "power",
    };
    return names[source];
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
        [SKIP_THROTTLED] = "throttled",
    };
    return names[reason];
}
