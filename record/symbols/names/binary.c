#include "record/symbols/names/binary.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/files.h"

enum {
    MOST_OPEN = 1024,
    LARGEST_FUNCTION = 16 << 20,
    CODE_BUDGET = 32 << 20, /* Bytes. Past it, the cache of functions' code is emptied. */
    SYMBOLS_BETWEEN_UNLOADS = 250000,
    LARGEST_CHECKSUMMED = 64 << 20, /* Bytes. Sampling waits while the file is read. */
    CODE_ENTRY_BYTES = 160,
    JIT_REREAD_US = 20000,
    JIT_REREAD_ON_MISS_US = 1000,
};

struct binaries *binaries_create(const struct name_settings *settings, bool live)
{
    struct binaries *binaries = g_new0(struct binaries, 1);
    binaries->search = (struct file_search){settings, .arch = arch_host()};
    if (live)
        search_assume_this_machine(&binaries->search);
    kernel_symbols_init(&binaries->kernel, &binaries->search, live);
    binaries->live = live;
    binaries->all = g_ptr_array_new();
    binaries->roots = g_array_new(false, false, sizeof(int));
    binaries->span_times = g_hash_table_new(NULL, NULL);
    binaries->code =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    /* Each holds up to two descriptors, and events need the rest. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    binaries->open_limit = CLAMP(limit.rlim_cur / 8, 2, MOST_OPEN);
    return binaries;
}

void binary_unload(struct binary *binary)
{
    g_clear_pointer(&binary->debug, elf_file_destroy);
    g_clear_pointer(&binary->symbols, elf_symbols_destroy);
    g_clear_pointer(&binary->unwind, g_array_unref);
}

void binaries_unload_idle(struct binaries *binaries)
{
    if (binaries->symbols_read < SYMBOLS_BETWEEN_UNLOADS)
        return;
    binaries->symbols_read = 0;
    for (GList *link = binaries->open.head; link; link = link->next) {
        struct binary *binary = link->data;
        if (!binary->is_in_use)
            binary_unload(binary);
        binary->is_in_use = false;
    }
}

static void release(struct binaries *binaries, struct binary *binary)
{
    if (binary->link.data)
        g_queue_unlink(&binaries->open, &binary->link);
    binary->link.data = NULL;
    g_clear_pointer(&binary->file, elf_file_destroy);
    binary_unload(binary);
    if (binary->jit)
        jit_map_close(binary->jit);
    binary->jit_read_us = 0;
}

static void binary_destroy(struct binaries *binaries, struct binary *binary)
{
    release(binaries, binary);
    jit_map_destroy(binary->jit);
    g_free(binary->name);
    g_free(binary->identity.path);
    g_free(binary->root);
    g_free(binary->problem);
    g_free(binary);
}

void binaries_drop_others(struct binaries *binaries, GHashTable *kept)
{
    for (unsigned i = binaries->all->len; i--;) {
        struct binary *binary = binaries->all->pdata[i];
        if (binary->link.data)
            g_hash_table_add(kept, binary);
        else if (!g_hash_table_contains(kept, binary))
            binary_destroy(binaries, g_ptr_array_remove_index_fast(binaries->all, i));
    }
}

void binaries_destroy(struct binaries *binaries)
{
    if (!binaries)
        return;
    for (unsigned i = 0; i < binaries->all->len; i++)
        binary_destroy(binaries, binaries->all->pdata[i]);
    g_hash_table_unref(binaries->code);
    g_hash_table_unref(binaries->span_times);
    for (unsigned i = 0; i < binaries->roots->len; i++)
        close(g_array_index(binaries->roots, int, i));
    g_array_unref(binaries->roots);
    g_ptr_array_unref(binaries->all);
    kernel_symbols_deinit(&binaries->kernel);
    g_free(binaries);
}

/* /lib/modules/6.1/kernel/snd-pcm.ko.xz is [snd_pcm]; NULL for a path that is no module's. */
static char *module_name(const char *base)
{
    const char *suffix = g_strrstr(base, ".ko");
    if (!suffix || (suffix[3] && suffix[3] != '.'))
        return NULL;
    return g_strdelimit(g_strdup_printf("[%.*s]", (int)(suffix - base), base), "-", '_');
}

struct binary *binaries_add(struct binaries *binaries, const struct file_identity *identity)
{
    struct binary *binary = g_new0(struct binary, 1);
    g_ptr_array_add(binaries->all, binary);
    binary->serial = ++binaries->last_serial;
    binary->identity = *identity;
    const char *path = binary->identity.path = g_strdup(identity->path);
    const char *base = path_last_part(path);

    if (g_str_has_prefix(path, "/tmp/perf-") && g_str_has_suffix(path, ".map")) {
        binary->kind = BINARY_JIT;
        binary->pid = g_ascii_strtoull(path + strlen("/tmp/perf-"), NULL, 10);
        binary->name = g_strdup_printf("[JIT] tid %u", binary->pid);
        binary->jit = jit_map_create(&binaries->search, binary->pid, binaries->live);
        return binary;
    }
    binary->name = module_name(base);
    if (!strcmp(path, KERNEL_PATH))
        binary->kind = BINARY_KERNEL;
    else if (binary->name || g_str_has_prefix(path, "bpf_") ||
             (path[0] == '[' && !g_str_has_prefix(path, "[vdso")))
        binary->kind = BINARY_MODULE;
    if (!binary->name)
        binary->name = g_strdup(base);
    return binary;
}

static void mark_used(struct binaries *binaries, struct binary *binary)
{
    binary->is_in_use = true;
    if (binaries->open.head == &binary->link)
        return;
    if (binary->link.data)
        g_queue_unlink(&binaries->open, &binary->link);
    binary->link.data = binary;
    g_queue_push_head_link(&binaries->open, &binary->link);
    if (binaries->open.length > binaries->open_limit)
        release(binaries, binaries->open.tail->data);
}

void binary_adopt(struct binaries *binaries, struct binary *binary, struct elf_file *file)
{
    release(binaries, binary);
    g_clear_pointer(&binary->problem, g_free);
    binary->file = file;
    if (!binary->identity.build_id.size)
        binary->identity.build_id = file->build_id;
    if (binaries->live)
        binary->identity.modified_ns = file->modified_ns;
    if (binaries->live && !file->build_id.size && !binary->crc &&
        lseek(file->fd, 0, SEEK_END) <= LARGEST_CHECKSUMMED)
        binary->crc = elf_file_crc32(file);
    mark_used(binaries, binary);
}

/*
 * A file without a build id is known by its time, which `touch` changes as a rewrite does. One that
 * is too large to checksum is intact if it still runs: writing to a running program gives ETXTBSY.
 */
static void accept_new_time(struct binary *binary)
{
    int64_t modified_ns = file_modified_ns(binary->file->fd);
    if (modified_ns != binary->file->modified_ns &&
        (binary->crc ? elf_file_crc32(binary->file) == binary->crc
                     : process_executes(binary->pid, binary->file->fd)))
        binary->identity.modified_ns = binary->file->modified_ns = modified_ns;
}

const struct elf_file *binary_file(struct binaries *binaries, struct binary *binary)
{
    if (binary->kind != BINARY_FILE || binary->problem)
        return NULL;
    if (binaries->live && binary->file && !binary->file->build_id.size && !binary->is_held)
        accept_new_time(binary);
    if (!binary->file || (!binary->is_held && elf_file_has_changed(binary->file))) {
        struct elf_file *file =
            search_binary(&binaries->search, &binary->identity, binary->root, &binary->problem);
        if (!file)
            return NULL;
        binary_adopt(binaries, binary, file);
    }
    mark_used(binaries, binary);
    return binary->file;
}

/* A separate file that has the section. NULL if there is none, or the binary's own file has it. */
static struct elf_file *open_separate(const struct binaries *binaries, const struct binary *binary,
                                      const char *section)
{
    if (elf_file_section(binary->file, section, NULL))
        return NULL;
    return search_debug_file(&binaries->search, binary->file, binary->identity.path, binary->root,
                             section);
}

const struct elf_symbols *binary_symbols(struct binaries *binaries, struct binary *binary)
{
    if (binary->symbols) {
        mark_used(binaries, binary);
    } else if (binary_file(binaries, binary)) {
        g_autoptr(elf_file) separate = open_separate(binaries, binary, ".symtab");
        binary->symbols = elf_symbols_read(binary->file, separate);
        binary->stripped = binary->symbols->stripped;
        binaries->symbols_read += binary->symbols->functions->len + binary->symbols->variables->len;
        elf_file_forget_sections(binary->file);
    }
    return binary->symbols;
}

const struct elf_file *binary_debug_file(struct binaries *binaries, struct binary *binary)
{
    if (binary->kind == BINARY_KERNEL)
        return kernel_image(&binaries->kernel);
    const struct elf_file *file = binary_file(binaries, binary);
    if (!file || elf_file_section(file, ".debug_info", NULL))
        return file;
    if (!binary->debug || elf_file_has_changed(binary->debug)) {
        elf_file_destroy(binary->debug);
        binary->debug = open_separate(binaries, binary, ".debug_info");
    }
    return binary->debug;
}

/* A running compiler keeps adding to its list, and may put a new function in an old one's place. */
static const struct jit_function *find_compiled(struct binaries *binaries, struct binary *binary,
                                                uint64_t address)
{
    const struct jit_function *found = jit_map_find(binary->jit, address, binaries->sample_time);
    mark_used(binaries, binary);
    if (binary->jit_read_us &&
        (!binaries->live || g_get_monotonic_time() - binary->jit_read_us <
                                (found ? JIT_REREAD_US : JIT_REREAD_ON_MISS_US)))
        return found;
    binary->jit_read_us = g_get_monotonic_time();
    jit_map_update(binary->jit);
    return jit_map_find(binary->jit, address, binaries->sample_time);
}

/* Copies out the entry of `table` that covers the code at `offset`, placed by offset. */
static bool find_in_file(const struct binary *binary, const GArray *table, uint64_t offset,
                         struct symbol *function)
{
    uint64_t address;
    const struct symbol *found =
        elf_file_address_of(binary->file, offset, &address) ? symbols_find(table, address) : NULL;
    if (!found || address - found->start > offset)
        return false;
    *function = *found;
    function->start = offset - (address - found->start);
    return true;
}

bool binary_find_function(struct binaries *binaries, struct binary *binary, uint64_t offset,
                          struct symbol *function)
{
    if (binary->kind == BINARY_FILE) {
        const struct elf_symbols *symbols = binary_symbols(binaries, binary);
        return symbols && find_in_file(binary, symbols->functions, offset, function);
    }
    if (binary->kind == BINARY_JIT) {
        const struct jit_function *found = find_compiled(binaries, binary, offset);
        if (found)
            *function =
                (struct symbol){found->start, found->size, found->name, .serial = found->serial};
        return found;
    }
    const char *module;
    return kernel_find_function(&binaries->kernel, offset, function, &module) &&
           !strcmp(module ? module : KERNEL_PATH, binary->name);
}

bool binary_find_bounds(struct binaries *binaries, struct binary *binary, uint64_t offset,
                        struct symbol *function)
{
    bool named = binary_find_function(binaries, binary, offset, function);
    if (!binary->symbols || (named && !function->unsized))
        return named;
    /* If the file was touched it is opened again, which frees the name in `function`. */
    if (!binary->unwind && elf_file_has_changed(binary->file) && binary_file(binaries, binary))
        named = binary_find_function(binaries, binary, offset, function);
    if (!binary->unwind && !elf_file_has_changed(binary->file)) {
        binary->unwind = eh_frame_functions(binary->file);
        binaries->symbols_read += binary->unwind->len;
        elf_file_forget_sections(binary->file);
    }
    return (binary->unwind && find_in_file(binary, binary->unwind, offset, function)) || named;
}

char *binary_function_name(const struct binary *binary, const struct symbol *function)
{
    return function->name ? symbol_function_name(function->name)
                          : g_strdup_printf("%s+0x%" PRIx64, binary->name, function->start);
}

static void *read_code(struct binaries *binaries, struct binary *binary,
                       const struct symbol *function)
{
    if (binary->kind == BINARY_JIT) {
        /* The process may have other code there by now. */
        g_autofree void *bytes = jit_map_read_code(binary->jit, function->start, function->size);
        if (bytes)
            return g_steal_pointer(&bytes);
        bytes = g_malloc(function->size);
        return binaries->live &&
                       process_memory_read(binary->pid, function->start, bytes, function->size)
                   ? g_steal_pointer(&bytes)
                   : NULL;
    }
    if (binary->kind != BINARY_FILE)
        return kernel_read(&binaries->kernel, function->start, function->size);
    const struct elf_file *file = binary_file(binaries, binary);
    return file ? file_read_at(file->fd, function->start, function->size) : NULL;
}

const uint8_t *binary_code(struct binaries *binaries, struct binary *binary,
                           const struct symbol *function)
{
    if (function->size > LARGEST_FUNCTION)
        return NULL;
    const uint64_t place[] = {binary->serial, function->start, function->size, function->serial};
    g_autoptr(GBytes) key = g_bytes_new(place, sizeof place);
    void *bytes = NULL;
    if (g_hash_table_lookup_extended(binaries->code, key, NULL, &bytes))
        return bytes;
    if (binaries->code_bytes > CODE_BUDGET) {
        g_hash_table_remove_all(binaries->code);
        binaries->code_bytes = 0;
        binaries->code_era++;
    }
    bytes = read_code(binaries, binary, function);
    g_hash_table_insert(binaries->code, g_steal_pointer(&key), bytes);
    binaries->code_bytes += CODE_ENTRY_BYTES + (bytes ? function->size : 0);
    return bytes;
}

struct symbol *binary_find_variable(struct binaries *binaries, struct binary *binary,
                                    uint64_t address, uint64_t *start)
{
    uint64_t shift = 0;
    struct symbol *variable = NULL;
    if (binary->kind == BINARY_KERNEL)
        variable = kernel_find_variable(&binaries->kernel, address, &shift);
    else if (binary_symbols(binaries, binary))
        variable = symbols_find(binary->symbols->variables, address);
    if (variable)
        *start = variable->start + shift;
    return variable;
}

bool binary_link_address(struct binaries *binaries, struct binary *binary, uint64_t offset,
                         uint64_t *address)
{
    if (binary->kind != BINARY_KERNEL)
        return (binary->file || binary_file(binaries, binary)) &&
               elf_file_address_of(binary->file, offset, address);
    bool found = kernel_image(&binaries->kernel);
    *address = offset - binaries->kernel.image_shift;
    return found;
}

const char *binary_problem(const struct binaries *binaries, const struct binary *binary)
{
    switch (binary->kind) {
    case BINARY_FILE:
        return binary->problem    ? binary->problem
               : binary->stripped ? "stripped, and no debug file was found"
                                  : NULL;
    case BINARY_JIT:
        return jit_map_problem(binary->jit);
    case BINARY_KERNEL:
        return binaries->kernel.problem;
    default:
        return binaries->live ? binaries->kernel.problem
                              : "needs --kallsyms from the boot that was recorded";
    }
}
