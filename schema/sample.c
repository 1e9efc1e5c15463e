#include "schema/sample.h"

#include <glib.h>

const struct source_abilities source_abilities[] = {
    [SOURCE_OTHER] = {.name = "other", .title = "not a memory event"},
    [SOURCE_TIMER] = {"timer", "timer", .ticks = true, .takes_probe = true},
    [SOURCE_PEBS] = {"pebs", "Intel PEBS", .is_hardware = true},
    [SOURCE_IBS] = {"ibs", "AMD IBS", .is_hardware = true},
    [SOURCE_SPE] = {"spe", "Arm SPE", .is_hardware = true},
    [SOURCE_POWER] = {"power", "POWER marked event", .is_hardware = true},
    [SOURCE_PTRACE] = {"ptrace", "ptrace", .ticks = true},
};
const unsigned source_count = G_N_ELEMENTS(source_abilities);

const char *sample_source_name(enum sample_source source)
{
    return source_abilities[source].name;
}

enum sample_source sample_source_find(const char *name)
{
    for (enum sample_source source = 0; source < source_count; source++)
        if (!g_strcmp0(name, source_abilities[source].name))
            return source;
    return SOURCE_OTHER;
}

const char *weight_note_text(enum weight_note note)
{
    static const char *const texts[] = {
        [WEIGHT_NOT_REACHED] = "not reached by the probe",
        [WEIGHT_STREAM] = "stream",
        [WEIGHT_PREFETCHED] = "prefetched",
        [WEIGHT_CONTENDED] = "contended line",
        [WEIGHT_STORE] = "store",
        [WEIGHT_REPEATED] = "rep instruction",
        [WEIGHT_USER_MEMORY] = "kernel's load of user memory",
        [WEIGHT_32_BIT] = "32-bit code",
        [WEIGHT_CODE_UNCHECKED] = "generated code that may have changed",
    };
    return texts[note];
}

const char *skip_reason_name(enum skip_reason reason)
{
    static const char *const names[SKIP_REASONS] = {
        [SKIP_NO_ACCESS] = "no access",
        [SKIP_UNKNOWN_ACCESS] = "unknown instruction",
        [SKIP_UNREADABLE_CODE] = "unreadable code",
        [SKIP_UNREADABLE_KERNEL] = "unreadable kernel code",
        [SKIP_FILTERED] = "filtered",
        [SKIP_OWN] = "memrec",
        [SKIP_LOST] = "lost",
        [SKIP_LATE] = "late",
        [SKIP_THROTTLED] = "throttled",
        [SKIP_PAGE_FAULT] = "page fault",
    };
    return names[reason];
}
