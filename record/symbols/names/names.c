/* Keeps track of which binary each map holds. */
#include "record/symbols/names/names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/symbols/names/library.h"
#include "record/symbols/names/spans.h"
#include "record/symbols/names/state.h"
#include "util/files.h"
#include "util/text.h"

enum {
    BINARIES_BETWEEN_SWEEPS = 4096,
    MOST_COPIED_PARTS = 8,
    COMPARED_CODE_BYTES = 64,
};

struct names *names_create(const struct name_settings *settings, bool live,
                           struct process_table *processes, struct writer *writer)
{
    struct names *names = g_new0(struct names, 1);
    names->binaries = binaries_create(settings, live);
    names->processes = processes;
    names->writer = writer;
    names->spans = span_table_create(names->binaries, writer);
    names->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    names->expected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    interner_init(&names->symbols.interner, SYMBOL_WORDS);
    interner_init(&names->instructions.interner, INSTRUCTION_WORDS);
    names->known = g_new0(struct known_instruction, 1 << KNOWN_BITS);
    interner_init(&names->mappings.interner, MAPPING_WORDS);
    if (live)
        interner_enable_expiry(&names->mappings.interner);
    names->thread_locals = live ? thread_locals_create() : NULL;
    return names;
}

void names_destroy(struct names *names)
{
    if (!names)
        return;
    span_table_destroy(names->spans);
    binaries_destroy(names->binaries);
    g_hash_table_unref(names->by_identity);
    g_hash_table_unref(names->expected);
    interner_deinit(&names->symbols.interner);
    interner_deinit(&names->instructions.interner);
    g_free(names->known);
    g_clear_pointer(&names->postponed, g_array_unref);
    interner_deinit(&names->mappings.interner);
    thread_locals_destroy(names->thread_locals);
    g_free(names);
}

struct binaries *names_take_binaries(struct names *names)
{
    return g_steal_pointer(&names->binaries);
}

void names_learn(struct names *names, const char *key, const char *value)
{
    search_learn(&names->binaries->search, key, value);
}

void names_expect_build_id(struct names *names, const char *path, const struct build_id *build_id)
{
    /* perf lists the kernel under the path of its vmlinux, if it found one. */
    if (g_str_has_prefix(path, KERNEL_PATH) || strstr(path, "/vmlinux"))
        names->binaries->kernel.build_id = *build_id;
    g_hash_table_insert(names->expected, g_strdup(path), g_memdup2(build_id, sizeof *build_id));
}

bool path_is_anonymous(const char *path)
{
    return !*path || g_str_has_prefix(path, "//anon") || g_str_has_prefix(path, "/dev/zero") ||
           g_str_has_prefix(path, "/anon_hugepage") || g_str_has_prefix(path, "/SYSV") ||
           g_str_has_prefix(path, "[anon") || g_str_has_prefix(path, "[stack") ||
           !strcmp(path, "[heap]");
}

/* .NET maps its compiled code from a file in memory, to write it at another address. */
static bool is_for_compiled_code(const struct map *map)
{
    return path_is_anonymous(map->path) || g_str_has_prefix(map->path, "/memfd:doublemapper");
}

static char *identity_key(const struct file_identity *identity, uint64_t device)
{
    g_autofree char *id = build_id_text(&identity->build_id);
    return g_strdup_printf("%" PRIx64 " %" PRIx64 " %s %s", device, identity->inode, id ? id : "",
                           identity->path);
}

/* `instance` tells apart binaries of one path, as a device number does. */
static struct binary *find_or_add(struct names *names, struct file_identity identity,
                                  uint64_t instance)
{
    const struct build_id *expected = g_hash_table_lookup(names->expected, identity.path);
    if (!identity.build_id.size && expected)
        identity.build_id = *expected;
    g_autofree char *key = identity_key(&identity, instance);
    struct binary *binary = g_hash_table_lookup(names->by_identity, key);
    if (!binary) {
        binary = binaries_add(names->binaries, &identity);
        g_hash_table_insert(names->by_identity, g_steal_pointer(&key), binary);
    }
    return binary;
}

struct binary *names_kernel_binary(struct names *names, const char *path)
{
    if (path && !g_str_has_prefix(path, KERNEL_PATH))
        return find_or_add(names, (struct file_identity){.path = (char *)path}, 0);
    if (!names->kernel)
        names->kernel = binaries_add(
            names->binaries,
            &(struct file_identity){KERNEL_PATH, .build_id = names->binaries->kernel.build_id});
    return names->kernel;
}

static struct binary *compiled_binary(struct names *names, const struct process *process)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%u.map", process->pid);
    return find_or_add(names, (struct file_identity){.path = path}, process->id);
}

struct binary *names_map_binary(struct names *names, const struct process *process, struct map *map)
{
    if (map->binary)
        return map->binary;
    struct file_identity identity = {(char *)map->path, map->build_id, .inode = map->inode};
    if (is_for_compiled_code(map)) {
        if (map->protection & PROT_EXEC)
            map->binary = compiled_binary(names, process);
        return map->binary;
    }
    if (!strcmp(map->path, "[vdso]") && map->end <= UINT32_MAX && names->binaries->live)
        identity.path = "[vdso32]"; /* Not the one that we have ourselves. */
    return map->binary = find_or_add(names, identity, map->device);
}

/* The nearest map of a file below `map`, past a few anonymous ones; its code map, if it has one. */
static struct map *file_map_below(struct process *process, struct map *map)
{
    for (int step = 0; map && path_is_anonymous(map->path) && step < MOST_COPIED_PARTS; step++)
        map = process_map_below(process, map->start);
    return map && map->inode && map->path[0] == '/' && !is_for_compiled_code(map)
               ? region_code_map(process, map) ?: map
               : NULL;
}

static bool find_bias(const struct elf_file *file, const struct map *loaded, uint64_t *bias)
{
    uint64_t address;
    if (loaded->protection & PROT_EXEC)
        return elf_file_load_bias(file, loaded->start, loaded->offset, bias);
    if (!elf_file_address_of(file, loaded->offset, &address))
        return false;
    *bias = loaded->start - address;
    return true;
}

void names_recognise_copy(struct names *names, struct process *process, struct map *map,
                          uint64_t ip)
{
    struct map *loaded = names->binaries->live ? file_map_below(process, map) : NULL;
    struct binary *binary = loaded ? names_map_binary(names, process, loaded) : NULL;
    const struct elf_file *file = binary ? binary_file(names->binaries, binary) : NULL;
    uint64_t bias, offset;
    if (!file || !find_bias(file, loaded, &bias) || !elf_file_offset_of(file, ip - bias, &offset))
        return;
    uint8_t running[COMPARED_CODE_BYTES];
    size_t size = MIN(sizeof running, map->end - ip);
    g_autofree uint8_t *linked = file_read_at(file->fd, offset, size);
    if (!linked || (process_memory_read(process->pid, ip, running, size) &&
                    memcmp(running, linked, size) != 0))
        return;
    map->binary = binary;
    map->offset = offset - (ip - map->start);
}

uint32_t names_binary_id(struct names *names, struct binary *binary)
{
    if (binary->id)
        return binary->id;
    binary->id = ++names->binary_rows;
    binary_file(names->binaries, binary);
    const struct file_identity *identity = &binary->identity;
    g_autofree char *build_id = build_id_text(&identity->build_id);
    WRITER_RUN(names->writer,
               "INSERT INTO raw_binary (id, name, path, build_id, problem, inode, modified_ns) "
               "VALUES (?, ?, ?, ?, ?, ?, ?)",
               sql_int(binary->id), sql_text(binary->name), sql_text(identity->path),
               sql_text(build_id), sql_text(binary->problem), sql_nonzero(identity->inode),
               sql_nonzero(identity->modified_ns));

    const struct kernel_symbols *kernel = &names->binaries->kernel;
    if (binary->kind == BINARY_KERNEL && kernel->anchor_address) {
        writer_set_meta(names->writer, META_KERNEL_ANCHOR, sql_text(kernel->anchor));
        writer_set_meta(names->writer, META_KERNEL_ANCHOR_ADDRESS, sql_int(kernel->anchor_address));
    }
    return binary->id;
}

/* "[kernel.kallsyms]_text" names a symbol, and has that symbol's address as its offset. */
static void observe_kernel_map(struct kernel_symbols *kernel, const struct map_record *map)
{
    if (!g_str_has_prefix(map->path, KERNEL_PATH) || kernel->loaded || kernel->live)
        return;
    if (map->path[strlen(KERNEL_PATH)]) {
        g_free(kernel->anchor);
        kernel->anchor = g_strdup(map->path + strlen(KERNEL_PATH));
    }
    kernel->anchor_address = map->offset;
    if (map->build_id.size)
        kernel->build_id = map->build_id;
}

static void pin(struct names *names, const struct record *record, struct map *map)
{
    struct file_identity identity = {(char *)map->path, map->build_id, .inode = map->inode};
    char *key = identity_key(&identity, map->device);
    map->binary =
        binaries_pin(names->binaries, g_hash_table_lookup(names->by_identity, key), record);
    g_hash_table_insert(names->by_identity, key, map->binary);
}

static gboolean is_dropped(void *key G_GNUC_UNUSED, void *binary, void *kept)
{
    return !g_hash_table_contains(kept, binary);
}

static void keep_binary(const void *map, void *kept)
{
    g_hash_table_add(kept, ((const struct map *)map)->binary);
}

/* Drops the binaries that no process maps and that have long been unused. Their rows stay. */
static void sweep_binaries(struct names *names)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    process_table_visit_maps(names->processes, keep_binary, kept);
    g_hash_table_add(kept, names->kernel);
    binaries_drop_others(names->binaries, kept);
    names->binaries_kept = names->binaries->all->len;

    g_hash_table_foreach_remove(names->by_identity, is_dropped, kept);
    row_ids_forget(&names->mappings);
    thread_locals_destroy(names->thread_locals);
    names->thread_locals = thread_locals_create();
}

/* Binaries come and go for as long as a recording runs, as on a build machine. */
static void bound_binaries(struct names *names)
{
    binaries_unload_idle(names->binaries);
    if (names->binaries->all->len >= names->binaries_kept + BINARIES_BETWEEN_SWEEPS)
        sweep_binaries(names);
}

void names_observe(struct names *names, const struct record *record, struct process *process)
{
    if (record->kind == RECORD_EXIT && names->thread_locals)
        thread_locals_forget(names->thread_locals, record->tid);
    if (process && process != process_table_kernel(names->processes))
        region_observe(names->processes, record);
    if (record->kind != RECORD_MAP || !process)
        return;
    if (process == process_table_kernel(names->processes)) {
        if (record->mode != MODE_GUEST_KERNEL)
            observe_kernel_map(&names->binaries->kernel, &record->map);
        return;
    }
    struct map *map = process_find_map(process, record->map.start);
    if (!map)
        return;
    if (map->protection == PROT_NONE)
        map->reserved_end = map->end;
    const char *allocator = map->protection & PROT_EXEC ? allocator_of_binary(map->path) : NULL;
    if (allocator)
        writer_set_meta(names->writer, "allocator", sql_text(allocator));
    if (text_matches("/*jit-*.dump", map->path)) {
        struct binary *compiled = compiled_binary(names, process);
        jit_map_use_dump(compiled->jit, map->path, record->time);
        compiled->jit_read_us = 0;
        return;
    }
    if (!names->binaries->live || !(map->protection & PROT_EXEC))
        return;
    bound_binaries(names);
    if (map->path[0] == '/' && !is_for_compiled_code(map)) {
        pin(names, record, map);
        process->code_maps++;
    } else if (getpgid((pid_t)record->pid) >= 0) {
        /* Asks /proc where the JIT map is, while the process is still there. */
        names_map_binary(names, process, map);
    }
}
