#include "record/sources/target/cpu_limit.h"

#include <glib.h>
#include <string.h>

#include "record/base/kernel/kernel.h"
#include "util/options.h"
#include "util/text.h"

/* Of one cgroup, without its ancestors' quotas. */
static uint64_t limit_of(const char *cgroup, uint64_t limit)
{
    g_autofree char *folder = g_strconcat(kernel_root(), "/sys/fs/cgroup", cgroup, NULL);
    g_autofree char *list = text_read_file("%s/cpuset.cpus.effective", folder);
    g_autoptr(GArray) cpus = NULL;
    if (list && option_set_ranges(&cpus, list, NULL))
        limit = MIN(limit, cpus->len);

    /* "QUOTA PERIOD", or "max PERIOD". */
    g_autofree char *share = text_read_file("%s/cpu.max", folder);
    char *rest = NULL;
    uint64_t quota = share ? g_ascii_strtoull(share, &rest, 10) : 0;
    uint64_t period = quota ? g_ascii_strtoull(rest, NULL, 10) : 0;
    return period ? MIN(limit, (quota + period - 1) / period) : limit;
}

unsigned cpu_limit_of_command(unsigned online)
{
    g_autofree char *text = text_read_file("%s/proc/self/cgroup", kernel_root());
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    uint64_t limit = online;

    for (GStrv line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, "0::/"))
            continue;
        char *cgroup = *line + strlen("0::");
        for (char *end = cgroup + strlen(cgroup); end; end = strrchr(cgroup, '/')) {
            *end = '\0';
            limit = limit_of(cgroup, limit);
        }
    }
    return (unsigned)MAX(limit, 1);
}
