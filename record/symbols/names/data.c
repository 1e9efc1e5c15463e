/* Writes a row for each mapping and each variable that a data address falls in. */
#include <stddef.h>
#include <string.h>

#include "record/base/process/procfs.h"
#include "record/symbols/names/state.h"
#include "util/clock.h"
#include "util/files.h"

enum {
    PAGE = 4096,
    KERNEL_WINDOW_BITS = 60,
    FILE_CHECK_INTERVAL_NS = 20000000,
    FILE_CHECK_SHARE = 100,
    DISCOVERY_SHARE = 20,
    DISCOVERY_CREDIT_US = 1000000,
};

/* The kernel backs shared anonymous memory with a deleted /dev/zero. Imports keep perf's name. */
static const char *mapping_name(const struct names *names, const char *path)
{
    if (names->binaries->live && !strcmp(path, "/dev/zero (deleted)"))
        return "shared anon";
    return *path ? path_last_part(path) : "anon";
}

static uint32_t mapping_id(struct names *names, const struct mapping *mapping)
{
    uint64_t key[MAPPING_WORDS];
    memcpy(key, mapping, sizeof key);
    key[offsetof(struct mapping, path_hash) / sizeof *key] = g_str_hash(mapping->path);
    bool added;
    uint32_t id = row_ids_add(&names->mappings, key, MAPPING_WORDS, &added);
    if (!added)
        return id;
    bool has_code = mapping->binary && mapping->code_start;
    WRITER_RUN(
        names->writer,
        "INSERT INTO raw_mapping (id, name, path, region, start, size, offset, device, inode, "
        "shared, binary_id, bias, code_start, code_offset) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        sql_int(id), sql_text(mapping_name(names, mapping->path)), sql_text(mapping->path),
        sql_text(mapping->region), sql_int(mapping->start), sql_int(mapping->size),
        sql_int(mapping->offset), sql_nonzero(mapping->device), sql_nonzero(mapping->inode),
        sql_int(mapping->shared),
        sql_nonzero(mapping->binary ? names_binary_id(names, mapping->binary) : 0),
        sql_int_if(mapping->has_bias, mapping->bias), sql_int_if(has_code, mapping->code_start),
        sql_int_if(has_code, mapping->code_offset));
    return id;
}

static void record_variable(struct names *names, struct binary *binary, uint64_t address)
{
    uint64_t start;
    const struct symbol *variable =
        binary_find_new_variable(names->binaries, binary, address, &start);
    if (!variable)
        return;
    g_autofree char *name = symbol_variable_name(variable->name);
    WRITER_RUN(names->writer,
               "INSERT OR IGNORE INTO raw_variable (binary_id, address, size, name) "
               "VALUES (?, ?, ?, ?)",
               sql_int(names_binary_id(names, binary)), sql_int(start), sql_int(variable->size),
               sql_text(name));
}

/* Stores the mapping, and the variable that `address` is in. */
static uint32_t locate_in(struct names *names, const struct mapping *mapping, uint64_t address)
{
    if (mapping->has_bias)
        record_variable(names, mapping->binary, address - mapping->bias);
    return mapping_id(names, mapping);
}

static bool is_kernel_address(const struct names *names, uint64_t address)
{
    /* Arm ignores the top byte, where user pointers may carry tags. */
    return (int64_t)address < 0 &&
           (address >> 55 & 1 || strcmp(names->binaries->search.arch->name, "aarch64") != 0);
}

/* Kernel memory is placed by address, so a mapping's offset is its start. */
static uint32_t locate_in_kernel(struct names *names, const struct map *map, uint64_t address)
{
    uint64_t start, window = address >> KERNEL_WINDOW_BITS << KERNEL_WINDOW_BITS;
    struct binary *kernel = names_kernel_binary(names, NULL);
    bool is_static = binary_find_variable(names->binaries, kernel, address, &start) ||
                     (map && g_str_has_prefix(map->path, KERNEL_PATH));
    struct mapping mapping = {
        .start = window,
        .size = UINT64_C(1) << KERNEL_WINDOW_BITS,
        .offset = window,
        .path = is_static ? KERNEL_PATH : "[kernel]",
        .region = "kernel",
        .binary = kernel,
        .has_bias = true,
    };
    return is_static ? locate_in(names, &mapping, address) : mapping_id(names, &mapping);
}

static void attach_binary(struct names *names, struct process *process, struct map *map,
                          struct mapping *mapping)
{
    struct map *code = map->end < SAFE_MAGNITUDE ? region_code_map(process, map) : NULL;
    struct binary *binary = code ? names_map_binary(names, process, code) : NULL;
    if (!binary || binary->kind != BINARY_FILE)
        return;
    const struct elf_file *file = binary_file(names->binaries, binary);
    if (file) {
        uint64_t bias;
        if (!elf_file_data_bias(file, code->start, code->offset, mapping->start, mapping->size,
                                &bias))
            return;
        mapping->has_bias = true;
        mapping->bias = bias;
        /* Before Linux 6.7 a .bss is reported as the heap, which would then start at its end. */
        if (!strcmp(mapping->region, "heap") && elf_file_loads(file, map->end - bias - PAGE, PAGE))
            mapping->region = "anon";
    }
    mapping->binary = binary;
    mapping->code_start = code->start;
    mapping->code_offset = code->offset;
}

static uint32_t locate_in_map(struct names *names, struct process *process, struct map *map,
                              uint64_t address)
{
    struct mapping mapping;
    uint32_t index = map->mapping_id - names->mappings.forgotten - 1;
    if (G_LIKELY(index < names->mappings.interner.count)) {
        memcpy(&mapping, interner_key(&names->mappings.interner, index), sizeof mapping);
        if (G_LIKELY(address - mapping.start < mapping.size)) {
            if (mapping.has_bias)
                record_variable(names, mapping.binary, address - mapping.bias);
            return map->mapping_id;
        }
    }
    region_describe(process, map, address, &mapping);
    if (mapping.size > SAFE_MAGNITUDE || mapping.start > INT64_MAX - mapping.size)
        return 0;
    if (mapping.offset > SAFE_MAGNITUDE)
        mapping.offset = 0;
    struct thread_local_block block;
    if (strcmp(mapping.region, "stack") != 0) {
        attach_binary(names, process, map, &mapping);
    } else if (mapping_is_thread_stack(&mapping) &&
               stack_thread_locals(names, process, &mapping, &block)) {
        mapping.binary = block.binary;
        mapping.has_bias = true;
        mapping.bias = block.start - THREAD_LOCAL_BASE;
    }
    /* Imports keep the kernel's name for the first brk, as perf does. */
    if (names->binaries->live && !strcmp(mapping.region, "heap"))
        mapping.path = "[heap]";
    return map->mapping_id = locate_in(names, &mapping, address);
}

static uint32_t locate_thread_local(struct names *names, const struct thread_local_block *block,
                                    uint64_t address)
{
    struct mapping mapping = {
        .start = block->start,
        .size = block->size,
        .path = "[tls]",
        .region = "anon",
        .binary = block->binary,
        .has_bias = true,
        .bias = block->start - THREAD_LOCAL_BASE,
    };
    return locate_in(names, &mapping, address);
}

/*
 * Looks in /proc/PID/maps. That can be thousands of lines, so it gets at most a twentieth of the
 * time.
 */
static struct map *discover(struct names *names, struct process *process, uint64_t address)
{
    int64_t began_us = g_get_monotonic_time();
    uint64_t place = address / PAGE ^ process->generation << 40 ^ (uint64_t)process->id << 52;
    if (names->next_discovery_us > began_us + DISCOVERY_CREDIT_US || place == names->undiscovered)
        return NULL;
    struct map *map = region_discover(names->processes, process, address);
    names->undiscovered = map ? 0 : place;
    names->next_discovery_us = MAX(names->next_discovery_us, began_us) +
                               DISCOVERY_SHARE * (g_get_monotonic_time() - began_us);
    return map;
}

static uint32_t locate_unmapped(struct names *names, struct process *process, uint64_t address)
{
    const struct map *in_kernel = process_find_map(process_table_kernel(names->processes), address);
    /* Old recordings stretch the kernel's map from address 0. */
    if (is_kernel_address(names, address) || (in_kernel && in_kernel->start))
        return locate_in_kernel(names, in_kernel, address);
    struct mapping mapping;
    if (address >= SAFE_MAGNITUDE)
        return 0;
    if (region_describe_growth(process, address, &mapping))
        return mapping_id(names, &mapping);
    struct map *map = names->binaries->live ? discover(names, process, address) : NULL;
    return map ? locate_in_map(names, process, map, address) : 0;
}

void names_adopt_kernel_list(struct names *names, GThread *early_list)
{
    names->binaries->kernel.early_list = early_list;
}

void names_trust_times(struct names *names)
{
    names->has_monotonic_times = true;
}

/*
 * Neither munmap nor mremap has a record, so realloc can move a block to where a file was mapped.
 * If /proc shows anonymous memory there, the record of its mmap may still be on its way. So the map
 * is replaced only when a sample from after that look at /proc arrives without such a record.
 */
static struct map *check_file_map(struct names *names, struct process *process, struct map *map,
                                  uint64_t address, uint64_t time)
{
    const struct sighting seen = map->sighting;
    if (seen.process_id == process->id && address >= seen.start && address < seen.end) {
        if (time <= seen.time)
            return map;
        region_add_sighted(names->processes, process, &seen, map->start, map->end);
        return process_find_map(process, address);
    }
    if (time >= names->next_file_check && !region_code_map(process, map)) {
        uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!procfs_maps_file_at(process->pid, map->start, map->end))
            region_sight(process, address, &map->sighting);
        uint64_t spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
        names->next_file_check = time + MAX(FILE_CHECK_SHARE * spent, FILE_CHECK_INTERVAL_NS);
    }
    return map;
}

uint32_t names_locate_data(struct names *names, struct thread *thread, const struct record *record)
{
    const struct measurement *measurement = &record->sample.measurement;
    uint64_t address = measurement->addr;
    if (measurement->addr_origin == ADDR_UNKNOWN || !address || record->mode > MODE_USER)
        return 0;
    struct map *map = (int64_t)address < 0 ? NULL : process_find_map(thread->process, address);
    if (map && map->inode && names->has_monotonic_times)
        map = check_file_map(names, thread->process, map, address, record->time);
    if (!map)
        return locate_unmapped(names, thread->process, address);
    struct thread_local_block block;
    if (names->thread_locals && !map->inode &&
        thread_locals_find(names, thread, map, record->time, address, &block))
        return locate_thread_local(names, &block, address);
    return locate_in_map(names, thread->process, map, address);
}
