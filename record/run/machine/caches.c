#include "record/run/machine/caches.h"

#include <gnu/libc-version.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/system.h"
#include "record/run/machine/tlb.h"
#include "util/numbers.h"
#include "util/text.h"

#define HUGE_PAGE_FOLDER "%s/sys/kernel/mm/transparent_hugepage/"

/* Frees the text. 0 for none. */
static uint64_t take_size(char *text)
{
    g_autofree char *owned = text;
    return owned ? sysfs_parse_size(owned) : 0;
}

static char *read_cache_file(uint32_t cpu, unsigned index, const char *name)
{
    return text_read_file("%s/sys/devices/system/cpu/cpu%u/cache/index%u/%s", kernel_root(), cpu,
                          index, name);
}

/* Intel's large cores have a PMU of their own, and Arm's a higher capacity. */
static struct caches find_largest_core(const GArray *cpus)
{
    g_autofree char *large =
        text_read_file("%s/sys/bus/event_source/devices/cpu_core/cpus", kernel_root());
    if (large && g_ascii_isdigit(*large))
        return (struct caches){.cpu = (uint32_t)g_ascii_strtoull(large, NULL, 10),
                               .is_hybrid = true};

    struct caches caches = {.cpu = numbers_at(cpus, 0)};
    uint64_t highest = 0;
    for (guint at = 0; at < cpus->len; at++) {
        uint64_t capacity = take_size(text_read_file("%s/sys/devices/system/cpu/cpu%u/cpu_capacity",
                                                     kernel_root(), numbers_at(cpus, at)));
        if (!capacity)
            break;
        caches.is_hybrid |= highest && capacity != highest;
        if (capacity > highest) {
            highest = capacity;
            caches.cpu = numbers_at(cpus, at);
        }
    }
    return caches;
}

struct caches caches_read(const GArray *cpus)
{
    struct caches caches = find_largest_core(cpus);
    for (unsigned index = 0;; index++) {
        uint64_t level = take_size(read_cache_file(caches.cpu, index, "level"));
        if (!level)
            return caches;
        g_autofree char *type = read_cache_file(caches.cpu, index, "type");
        if (level > CACHE_LEVELS || !g_strcmp0(type, "Instruction"))
            continue;
        caches.bytes[level - 1] = take_size(read_cache_file(caches.cpu, index, "size"));
        if (level == 1)
            caches.line_bytes =
                take_size(read_cache_file(caches.cpu, index, "coherency_line_size"));
    }
}

bool caches_move_to_core(const struct caches *caches)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(caches->cpu, &only);
    return !caches->is_hybrid || sched_setaffinity(0, sizeof(only), &only) == 0;
}

static void *count_tlb_entries(void *pointer)
{
    const struct caches *caches = pointer;
    return GUINT_TO_POINTER(caches_move_to_core(caches) ? tlb_entries(caches->cpu) : 0);
}

/* The file lists the choices, with the current one in brackets. */
static char *read_huge_page_mode(void)
{
    g_autofree char *choices = text_read_file(HUGE_PAGE_FOLDER "enabled", kernel_root());
    const char *chosen = choices ? strchr(choices, '[') : NULL;
    return chosen ? g_strndup(chosen + 1, strcspn(chosen + 1, "]")) : NULL;
}

void caches_describe(const struct caches *caches, struct writer *writer)
{
    /* A thread of its own can change cores without taking the recorder along. */
    void *entries =
        caches->is_hybrid
            ? g_thread_join(g_thread_new("memrec-tlb", count_tlb_entries, (void *)caches))
            : count_tlb_entries((void *)caches);
    g_autofree char *huge_pages = read_huge_page_mode();
    uint64_t huge_page_bytes =
        take_size(text_read_file(HUGE_PAGE_FOLDER "hpage_pmd_size", kernel_root()));

    writer_set_meta(writer, "l1_cache_bytes", sql_nonzero(caches->bytes[0]));
    writer_set_meta(writer, "l2_cache_bytes", sql_nonzero(caches->bytes[1]));
    writer_set_meta(writer, "l3_cache_bytes", sql_nonzero(caches->bytes[2]));
    writer_set_meta(writer, "page_bytes", sql_int(sysconf(_SC_PAGESIZE)));
    writer_set_meta(writer, "tlb_entries", sql_nonzero(GPOINTER_TO_UINT(entries)));
    writer_set_meta(writer, "huge_pages", sql_text(huge_pages));
    writer_set_meta(writer, "huge_page_bytes", sql_nonzero(huge_page_bytes));
    writer_set_meta(writer, "libc_version", sql_text(gnu_get_libc_version()));
}
