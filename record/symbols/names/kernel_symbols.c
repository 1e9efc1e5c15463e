#include "record/symbols/names/kernel_symbols.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/files.h"

enum {
    REREAD_US = 2000000, /* Reading /proc/kallsyms takes the kernel some 50 ms. */
};

#define USUAL_ANCHOR "_text"
#define RUNNING_LIST "/proc/kallsyms"

static struct kallsyms *parse_file(const char *path, const char *anchor)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? kallsyms_parse(text, anchor) : NULL;
}

static void *parse_running_list(void *unused G_GNUC_UNUSED)
{
    return parse_file(RUNNING_LIST, USUAL_ANCHOR);
}

GThread *kernel_list_read_early(void)
{
    return g_thread_try_new("memrec-kallsyms", parse_running_list, NULL, NULL);
}

void kernel_list_abandon(GThread *early_list)
{
    if (early_list)
        kallsyms_destroy(g_thread_join(early_list));
}

void kernel_symbols_init(struct kernel_symbols *kernel, const struct file_search *search, bool live)
{
    *kernel = (struct kernel_symbols){search, live, .anchor = g_strdup(USUAL_ANCHOR)};
    if (live)
        kernel->build_id = search_running_kernel_id();
}

void kernel_symbols_deinit(struct kernel_symbols *kernel)
{
    kernel_list_abandon(kernel->early_list);
    g_free(kernel->anchor);
    g_free(kernel->problem);
    kallsyms_destroy(kernel->listed);
    elf_file_destroy(kernel->image);
    elf_symbols_destroy(kernel->image_symbols);
    elf_file_destroy(kernel->memory);
}

static void note_problem(struct kernel_symbols *kernel, char *problem)
{
    if (kernel->problem)
        g_free(problem);
    else
        kernel->problem = problem;
}

static bool read_list(struct kernel_symbols *kernel, const char *path)
{
    bool is_as_read = !strcmp(path, RUNNING_LIST) && !strcmp(kernel->anchor, USUAL_ANCHOR);
    GThread *early = is_as_read ? g_steal_pointer(&kernel->early_list) : NULL;
    struct kallsyms *listed = early ? g_thread_join(early) : parse_file(path, kernel->anchor);
    if (!listed)
        return false;
    /* An early list may lack the latency probe's own programs, so it counts as old. */
    kernel->listed_us = g_get_monotonic_time() - (early ? REREAD_US : 0);
    if (!listed->symbols->len || (kernel->anchor_address && !listed->anchor_address)) {
        note_problem(kernel, listed->symbols->len
                                 ? g_strdup_printf("%s lacks %s", path, kernel->anchor)
                                 : g_strdup_printf("%s shows no addresses (see "
                                                   "kernel.kptr_restrict)",
                                                   path));
        kallsyms_destroy(listed);
        return false;
    }
    kallsyms_destroy(kernel->listed);
    kernel->listed = listed;
    if (kernel->live && !kernel->search->settings->kallsyms)
        kernel->anchor_address = listed->anchor_address;
    if (kernel->anchor_address)
        kernel->listed_shift = kernel->anchor_address - listed->anchor_address;
    return true;
}

bool kernel_read_list_ahead(struct kernel_symbols *kernel)
{
    if (!kernel->loaded && !kernel->early_list && !kernel->search->settings->kallsyms &&
        kernel->anchor_address && search_is_running_kernel(kernel->search, &kernel->build_id))
        kernel->early_list = kernel_list_read_early();
    return kernel->early_list;
}

static bool find_list(struct kernel_symbols *kernel)
{
    const struct file_search *search = kernel->search;
    if (search->settings->kallsyms)
        return read_list(kernel, search->settings->kallsyms);
    if (kernel->live)
        return read_list(kernel, RUNNING_LIST);
    if (!kernel->anchor_address) {
        note_problem(kernel, g_strdup("the recording does not say where the kernel was loaded"));
        return false;
    }
    g_autoptr(GPtrArray) paths = search_cache_paths(search, &kernel->build_id, "kallsyms");
    if (search_is_running_kernel(search, &kernel->build_id) && read_list(kernel, RUNNING_LIST))
        return true;
    for (unsigned i = 0; i < paths->len; i++)
        if (!file_is_special(paths->pdata[i]) && read_list(kernel, paths->pdata[i]))
            return true;
    return false;
}

static uint64_t symbol_value(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(file, ".symtab", &header), NULL);
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(data, i, &entry); i++)
        if (!g_strcmp0(elf_strptr(file->elf, header.sh_link, entry.st_name), name))
            return entry.st_value;
    return 0;
}

const struct elf_file *kernel_image(struct kernel_symbols *kernel)
{
    if (kernel->image_sought)
        return kernel->image;
    kernel->image_sought = true;
    if (kernel->live && !kernel->anchor_address)
        find_list(kernel);
    char *problem = NULL;
    kernel->image = search_kernel_image(kernel->search, &kernel->build_id, &problem);
    uint64_t linked = kernel->image ? symbol_value(kernel->image, kernel->anchor) : 0;
    if (kernel->image && (!linked || !kernel->anchor_address)) {
        problem = linked ? g_strdup("the recording does not say where the kernel was loaded")
                         : g_strdup_printf("%s lacks %s", kernel->image->path, kernel->anchor);
        g_clear_pointer(&kernel->image, elf_file_destroy);
    }
    kernel->image_shift = kernel->anchor_address - linked;
    note_problem(kernel, problem);
    return kernel->image;
}

static void load(struct kernel_symbols *kernel)
{
    if (kernel->loaded)
        return;
    kernel->loaded = true;
    if ((!find_list(kernel) || kernel->search->settings->vmlinux) && kernel_image(kernel))
        kernel->image_symbols = elf_symbols_read(kernel->image, NULL);
    if (kernel->listed || kernel->image_symbols)
        g_clear_pointer(&kernel->problem, g_free);
    if (kernel->live)
        kernel->memory = elf_file_create(open("/proc/kcore", O_RDONLY | O_CLOEXEC), "/proc/kcore");
}

static struct symbol *find_listed(const struct kernel_symbols *kernel, uint64_t address)
{
    if (!kernel->listed)
        return NULL;
    struct symbol *symbol = symbols_find(kernel->listed->symbols, address - kernel->listed_shift);
    /* A list from another boot is no use for modules, which move independently of the kernel. */
    return symbol && symbol->module && kernel->listed_shift ? NULL : symbol;
}

bool kernel_find_function(struct kernel_symbols *kernel, uint64_t address, struct symbol *function,
                          const char **module)
{
    load(kernel);
    uint64_t shift = kernel->image_shift;
    const struct symbol *found =
        kernel->image_symbols ? symbols_find(kernel->image_symbols->functions, address - shift)
                              : NULL;
    if (!found) {
        /* Modules and BPF programs come and go. */
        if (kernel->live && kernel->listed && !kernel->search->settings->kallsyms &&
            !find_listed(kernel, address) && g_get_monotonic_time() > kernel->listed_us + REREAD_US)
            find_list(kernel);
        found = find_listed(kernel, address);
        shift = kernel->listed_shift;
    }
    if (!found || !found->name || found->is_data)
        return false;
    *function = *found;
    function->start += shift;
    *module = found->module ? kernel->listed->modules->pdata[found->module] : NULL;
    return true;
}

struct symbol *kernel_find_variable(struct kernel_symbols *kernel, uint64_t address,
                                    uint64_t *shift)
{
    load(kernel);
    *shift = kernel->listed_shift;
    struct symbol *listed = find_listed(kernel, address);
    if (kernel->image_symbols && !(listed && listed->module)) {
        *shift = kernel->image_shift;
        return symbols_find(kernel->image_symbols->variables, address - *shift);
    }
    return listed && listed->name && listed->is_data ? listed : NULL;
}

void *kernel_read(struct kernel_symbols *kernel, uint64_t address, uint64_t size)
{
    uint64_t offset;
    if (!kernel->memory || !elf_file_offset_of(kernel->memory, address, &offset))
        return NULL;
    return file_read_at(kernel->memory->fd, offset, size);
}
