#include "record/base/kernel/sample_clock.h"

#include <string.h>

#include "util/clock.h"
#include "util/text.h"

/* How far our time namespace has moved CLOCK_MONOTONIC. The file has "monotonic SECONDS NS". */
static void *read_offset_ns(void *offset)
{
    g_autofree char *text = text_read_file("/proc/self/timens_offsets");
    char *rest = text ? strchr(text, ' ') : NULL;
    if (rest) {
        int64_t seconds = g_ascii_strtoll(rest, &rest, 10);
        *(int64_t *)offset = seconds * 1000000000 + g_ascii_strtoll(rest, NULL, 10);
    }
    return offset;
}

uint64_t sample_clock_ns(void)
{
    static GOnce once = G_ONCE_INIT;
    static int64_t offset_ns;
    g_once(&once, read_offset_ns, &offset_ns);
    return clock_ns(CLOCK_MONOTONIC) - (uint64_t)offset_ns;
}
