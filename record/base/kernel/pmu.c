#include "record/base/kernel/pmu.h"

#include <errno.h>
#include <string.h>

#include "record/base/kernel/kernel.h"
#include "util/error.h"
#include "util/options.h"
#include "util/text.h"

char *pmu_read(const struct pmu *pmu, const char *file)
{
    return text_read_file("%s/%s", pmu->folder, file);
}

static char *read_entry(const struct pmu *pmu, const char *kind, const char *name)
{
    return strchr(name, '/') ? NULL : text_read_file("%s/%s/%s", pmu->folder, kind, name);
}

bool pmu_has_event(const struct pmu *pmu, const char *name)
{
    g_autofree char *terms = read_entry(pmu, "events", name);
    return terms != NULL;
}

bool pmu_has_term(const struct pmu *pmu, const char *name)
{
    g_autofree char *format = read_entry(pmu, "format", name);
    return format != NULL;
}

static void pmu_destroy(void *data)
{
    struct pmu *pmu = data;
    g_clear_pointer(&pmu->cpus, g_array_unref);
    g_free(pmu->folder);
    g_free(pmu);
}

static struct pmu *pmu_create(const char *devices, const char *name)
{
    struct pmu *pmu = g_new0(struct pmu, 1);
    pmu->name = g_intern_string(name);
    pmu->folder = g_build_filename(devices, name, NULL);

    g_autofree char *type = pmu_read(pmu, "type");
    g_autofree char *model = pmu_read(pmu, "caps/pmu_name");
    g_autofree char *cpus = pmu_read(pmu, "cpus");
    if (!cpus)
        cpus = pmu_read(pmu, "cpumask");
    pmu->type = type ? (uint32_t)g_ascii_strtoull(type, NULL, 10) : UINT32_MAX;
    pmu->model = g_intern_string(model);
    if (cpus) {
        /* The list is empty when all of the PMU's CPUs are offline. */
        pmu->cpus = g_array_new(false, false, sizeof(uint32_t));
        option_set_ranges(&pmu->cpus, cpus, NULL);
    }
    return pmu;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct pmu *const *)left)->name, (*(struct pmu *const *)right)->name);
}

GPtrArray *pmu_find(const char *pattern)
{
    GPtrArray *pmus = g_ptr_array_new_with_free_func(pmu_destroy);
    g_autofree char *devices = g_strconcat(kernel_root(), "/sys/bus/event_source/devices", NULL);
    g_autoptr(GDir) folder = g_dir_open(devices, 0, NULL);

    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (text_matches(pattern, name))
            g_ptr_array_add(pmus, pmu_create(devices, name));
    g_ptr_array_sort(pmus, compare_names);
    return pmus;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    return !strcmp(name, "config")    ? &attr->config
           : !strcmp(name, "config1") ? &attr->config1
           : !strcmp(name, "config2") ? &attr->config2
                                      : NULL;
}

/* `format` is as "config:0-7,32-35": the value's bits fill those places from the lowest up. */
static bool place_value(const char *name, const char *format, uint64_t value,
                        struct perf_event_attr *attr, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(format, ":", 2);
    g_autoptr(GArray) places = NULL;
    __u64 *word = parts[0] && parts[1] ? config_word(attr, parts[0]) : NULL;

    if (!word || !option_set_ranges(&places, parts[1], NULL) ||
        g_array_index(places, uint32_t, places->len - 1) > 63)
        return set_error(error, "the term %s has the unsupported format '%s'", name, format);
    if (places->len < 64 && value >> places->len)
        return set_error_code(error, ERANGE, "%s can be at most %" G_GUINT64_FORMAT, name,
                              (UINT64_C(1) << places->len) - 1);
    for (guint at = 0; at < places->len; at++) {
        uint32_t place = g_array_index(places, uint32_t, at);
        *word = (*word & ~(UINT64_C(1) << place)) | (value >> at & 1) << place;
    }
    return true;
}

static bool encode_term(const struct pmu *pmu, const char *term, struct perf_event_attr *attr,
                        GError **error)
{
    g_auto(GStrv) sides = g_strsplit(term, "=", 2);
    const char *name = g_strstrip(sides[0]);
    const char *digits = sides[1] ? g_strstrip(sides[1]) : "1";
    bool is_hex = !g_ascii_strncasecmp(digits, "0x", 2);
    guint64 value = 0;

    if (!g_ascii_string_to_unsigned(digits + 2 * is_hex, is_hex ? 16 : 10, 0, UINT64_MAX, &value,
                                    NULL))
        return set_error(error, "the term %s needs a number, not '%s'", name, digits);
    g_autofree char *format = config_word(attr, name) ? g_strconcat(name, ":0-63", NULL)
                                                      : read_entry(pmu, "format", name);
    if (!format)
        return set_error(error, "the PMU %s has no event or term '%s'; see %s", pmu->name, name,
                         pmu->folder);
    return place_value(name, format, value, attr, error);
}

bool pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr,
                GError **error)
{
    g_auto(GStrv) items = text_split_list(terms);
    for (GStrv item = items; *item; item++) {
        g_autofree char *alias = read_entry(pmu, "events", *item);
        g_auto(GStrv) expanded = text_split_list(alias ? alias : *item);
        for (GStrv term = expanded; *term; term++)
            if (!encode_term(pmu, *term, attr, error))
                return false;
    }
    return true;
}
