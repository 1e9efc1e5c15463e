/* Names for the events of unfinished files and old pipes, spelled as `perf report` spells them. */
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "record/sources/perfdata/description.h"

#define NAME_AT(names, index, otherwise) \
    ((index) < G_N_ELEMENTS(names) ? (names)[index] : (otherwise))

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

static void append_cache_event(GString *name, uint32_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const accesses[] = {"loads", "stores", "prefetches"};
    static const char *const misses[] = {"load-misses", "store-misses", "prefetch-misses"};
    uint8_t cache = config, operation = config >> 8, result = config >> 16;
    g_string_append_printf(name, "%s-%s", NAME_AT(caches, cache, "unknown"),
                           result ? NAME_AT(misses, operation, "unknown")
                                  : NAME_AT(accesses, operation, "unknown"));
}

static void append_if(GString *text, bool condition, char letter)
{
    if (condition)
        g_string_append_c(text, letter);
}

static void append_modifiers(GString *name, const struct perf_event_attr *attr)
{
    g_autoptr(GString) letters = g_string_new(NULL);
    bool some_modes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    append_if(letters, some_modes && !attr->exclude_kernel, 'k');
    append_if(letters, some_modes && !attr->exclude_user, 'u');
    append_if(letters, some_modes && !attr->exclude_hv, 'h');
    g_string_append_len(letters, "ppp", attr->precise_ip);
    /* Host and guest are spelled out only where the other letters would imply something else. */
    bool spelled = attr->exclude_host || attr->exclude_guest == (some_modes || attr->precise_ip);
    append_if(letters, spelled && !attr->exclude_host, 'H');
    append_if(letters, spelled && !attr->exclude_guest, 'G');
    if (letters->len)
        g_string_append_printf(name, ":%s", letters->str);
}

char *event_default_name(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return g_strdup("unknown tracepoint");
    if (attr->type >= PERF_TYPE_MAX)
        return g_strdup_printf("unknown attr type: %u", attr->type);

    GString *name = g_string_new(NULL);
    uint32_t generic = (uint32_t)attr->config; /* Above it is the PMU of a hybrid processor. */
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
        g_string_append(name, NAME_AT(hardware_names, generic, "unknown-hardware"));
        break;
    case PERF_TYPE_SOFTWARE:
        g_string_append(name, NAME_AT(software_names, generic, "unknown-software"));
        break;
    case PERF_TYPE_HW_CACHE:
        append_cache_event(name, generic);
        break;
    case PERF_TYPE_BREAKPOINT:
        g_string_append_printf(name, "mem:0x%" PRIx64 ":", (uint64_t)attr->bp_addr);
        append_if(name, attr->bp_type & HW_BREAKPOINT_R, 'r');
        append_if(name, attr->bp_type & HW_BREAKPOINT_W, 'w');
        append_if(name, attr->bp_type & HW_BREAKPOINT_X, 'x');
        break;
    default:
        g_string_append_printf(name, "raw 0x%" PRIx64, (uint64_t)attr->config);
    }
    append_modifiers(name, attr);
    return g_string_free(name, false);
}
