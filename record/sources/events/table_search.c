#include "record/sources/events/table_search.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/pmu.h"
#include "record/base/kernel/system.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MIDR_VARIANT_AND_REVISION = 0xf0000f,
    /* As from arm64/arm/neoverse-n1 up to arm64. */
    LEVELS_UP_TO_STANDARD_EVENTS = 2,
};

static char *x86_identity(void)
{
    g_autofree char *vendor = cpuinfo_value("vendor_id");
    g_autofree char *family = cpuinfo_value("cpu family");
    g_autofree char *model = cpuinfo_value("model");
    g_autofree char *stepping = cpuinfo_value("stepping");
    if (!vendor || !family || !model)
        return NULL;
    return g_strdup_printf("%s-%s-%lX-%lX", vendor, family, strtoul(model, NULL, 10),
                           strtoul(stepping ?: "0", NULL, 10));
}

/* From a line such as "revision : 2.0 (pvr 0080 0200)". */
static char *power_identity(void)
{
    g_autofree char *revision = cpuinfo_value("revision");
    char version[5], step[5];
    if (!revision || sscanf(revision, "%*[^(](pvr %4s %4s", version, step) != 2)
        return NULL;
    return g_strconcat("0x", version, step, NULL);
}

static char *arm_identity(void)
{
    g_autofree char *midr = text_read_file(
        "%s/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", kernel_root());
    if (!midr)
        return NULL;
    return g_strdup_printf("0x%016" PRIx64,
                           g_ascii_strtoull(midr, NULL, 16) & ~(uint64_t)MIDR_VARIANT_AND_REVISION);
}

/* The kernel's folder for each architecture, and how its mapfile.csv tells processors apart. */
static const struct family {
    const char *arch;
    const char *folder;
    char *(*identity)(void);
} families[] = {
    {"x86_64", "x86", x86_identity},
    {"aarch64", "arm64", arm_identity},
    {"ppc64le", "powerpc", power_identity},
};

static const struct family *family_of(const struct arch *arch)
{
    for (size_t at = 0; at < G_N_ELEMENTS(families); at++)
        if (!strcmp(families[at].arch, arch->name))
            return &families[at];
    return NULL;
}

static char *look_up_model(const char *mapfile, const char *identity)
{
    g_auto(GStrv) lines = g_strsplit(mapfile, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        g_auto(GStrv) cells = text_split_list(*line);
        if (g_strv_length(cells) < 3 || cells[0][0] == '#')
            continue;
        /* An x86 pattern may leave out the stepping. */
        g_autofree char *pattern = g_strdup_printf("^(%s)(-[[:xdigit:]]+)?$", cells[0]);
        g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        if (regex && g_regex_match(regex, identity, 0, NULL))
            return g_strdup(cells[2]);
    }
    return NULL;
}

static char *find_model_folder(const char *place, const struct arch *arch, GError **error)
{
    const struct family *family = family_of(arch ?: kernel_arch());
    g_autofree char *top = g_build_filename(place, "arch", family ? family->folder : "", NULL);
    g_autofree char *middle = g_build_filename(place, family ? family->folder : "", NULL);
    const char *const folders[] = {place, middle, top};

    for (size_t at = 0; at < G_N_ELEMENTS(folders); at++) {
        g_autofree char *mapfile = text_read_file("%s/mapfile.csv", folders[at]);
        if (!mapfile)
            continue;
        g_autofree char *identity = family && !arch ? family->identity() : NULL;
        g_autofree char *model = identity ? look_up_model(mapfile, identity) : NULL;
        if (model)
            return g_build_filename(folders[at], model, NULL);
        set_error(error,
                  "%s/mapfile.csv does not say which tables are for %s; give --events-dir the "
                  "folder of one processor",
                  folders[at], identity ?: "that processor");
        return NULL;
    }
    return g_strdup(place);
}

typedef bool file_adder(struct event_table *table, const char *path, GError **error);

static bool add_folder(struct event_table *table, const char *folder, file_adder *add,
                       GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
    if (!entries)
        return false;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(entries));)
        if (name[0] != '.' && !g_ascii_strcasecmp(strrchr(name, '.') ?: "", ".json"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, text_compare_pointed);
    for (guint at = 0; at < paths->len; at++)
        if (!add(table, paths->pdata[at], error))
            return false;
    return true;
}

/* They lie beside the mapfile.csv, in a folder above the processor's. */
static bool add_standard_events(struct event_table *table, const char *folder, GError **error)
{
    g_autoptr(GString) above = g_string_new(folder);
    for (int level = 0; level < LEVELS_UP_TO_STANDARD_EVENTS; level++) {
        g_autofree char *mapfile =
            g_strconcat(g_string_append(above, "/..")->str, "/mapfile.csv", NULL);
        if (g_file_test(mapfile, G_FILE_TEST_EXISTS))
            return add_folder(table, above->str, event_table_add_standard, error);
    }
    return true;
}

static bool add_place(struct event_table *table, const char *place, const struct arch *arch,
                      GError **error)
{
    bool added;
    if (g_file_test(place, G_FILE_TEST_IS_DIR)) {
        g_autofree char *folder = find_model_folder(place, arch, error);
        added = folder && add_standard_events(table, folder, error) &&
                add_folder(table, folder, event_table_add_file, error);
    } else {
        g_autofree char *folder = g_path_get_dirname(place);
        added =
            add_standard_events(table, folder, error) && event_table_add_file(table, place, error);
    }
    return added &&
           (table->events->len ||
            set_error(error, "%s holds no events; give a folder of pmu-events JSON files", place));
}

/* Power11 has POWER10's events. The driver is asked first: a partition may run in an older mode. */
static bool is_power10(void)
{
    if (kernel_arch() != arch_find("ppc64le"))
        return false;
    g_autoptr(GPtrArray) pmus = pmu_find("cpu");
    const char *model = pmus->len ? ((const struct pmu *)pmus->pdata[0])->model : NULL;
    g_autofree char *name = model ? g_strdup(model) : cpuinfo_value("cpu");
    return name && !g_ascii_strncasecmp(name, "power1", strlen("power1"));
}

struct event_table *event_table_load(const char *place, const struct arch *arch, GError **error)
{
    g_autoptr(event_table_t) table = event_table_create();
    if (place && !add_place(table, place, arch, error)) {
        g_prefix_error(error, "--events-dir: ");
        return NULL;
    }
    if (arch ? arch == arch_find("ppc64le") : is_power10())
        event_table_add_power10(table);
    return g_steal_pointer(&table);
}
