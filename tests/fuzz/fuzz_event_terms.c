/* Event syntax. The input is a list of terms, a line with a term's format, and an event's terms. */
#include <glib/gstdio.h>

#include "record/base/kernel/pmu.h"
#include "tests/fuzz/fuzz.h"

/* scripts/fuzz gives each run a TMPDIR of its own, and removes it. */
static void write_pmu_file(const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 3);
    if (g_strv_length(lines) < 3)
        return 0;
    write_pmu_file("format/event", lines[1]);
    write_pmu_file("events/mem-loads", lines[2]);

    g_autofree char *folder = g_strdup(g_get_tmp_dir());
    struct pmu pmu = {.name = "cpu", .folder = folder};
    struct perf_event_attr attr = {0};
    g_autoptr(GError) error = NULL;
    bool encoded = pmu_encode(&pmu, lines[0], &attr, &error);
    g_assert(encoded == !error);
    return 0;
}
