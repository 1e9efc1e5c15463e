#include "record/base/kernel/system.h"

#include <stdio.h>
#include <string.h>

#include "record/base/kernel/kernel.h"
#include "util/text.h"

/* Only the first processor's entry is read: the whole file is slow on a large machine. */
char *cpuinfo_value(const char *name)
{
    g_autofree char *path = g_strconcat(kernel_root(), "/proc/cpuinfo", NULL);
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *fact = NULL;
    for (char line[256]; !fact && fgets(line, sizeof(line), file) && line[0] != '\n';) {
        g_auto(GStrv) sides = g_strsplit(line, ":", 2);
        if (sides[0] && sides[1] && !strcmp(g_strstrip(sides[0]), name))
            fact = g_strdup(g_strstrip(sides[1]));
    }
    fclose(file);
    return fact;
}

int64_t perf_sysctl(const char *name, int64_t fallback)
{
    g_autofree char *text = text_read_file("%s/proc/sys/kernel/perf_event_%s", kernel_root(), name);
    return text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

uint64_t sysfs_parse_size(const char *text)
{
    char *unit;
    uint64_t number = g_ascii_strtoull(text, &unit, 10);
    return number > UINT32_MAX ? 0 : number << (*unit == 'K' ? 10 : *unit == 'M' ? 20 : 0);
}
