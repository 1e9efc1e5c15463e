/* Gives each distinct instruction its row and its function. */
#include "record/base/kernel/sample_clock.h"
#include "record/symbols/names/spans.h"
#include "record/symbols/names/state.h"
#include "util/files.h"

enum {
    /* A span of compiled code is stored once it has this many samples, while the budget lasts. */
    SAMPLES_FOR_STORING = 4,
    STORED_SPAN_BUDGET = 16 << 20,
};

static uint32_t symbol_id(struct names *names, struct binary *binary, const struct symbol *function)
{
    const uint64_t key[SYMBOL_WORDS] = {binary->serial, function->start,
                                        function->serial ^
                                            (uint64_t)g_str_hash(function->name ?: "") << 32};
    bool added;
    uint32_t id = row_ids_add(&names->symbols, key, SYMBOL_WORDS, &added);
    if (added) {
        g_autofree char *name = binary_function_name(binary, function);
        WRITER_RUN(names->writer,
                   "INSERT INTO raw_symbol (id, binary_id, name, offset, size) "
                   "VALUES (?, ?, ?, ?, ?)",
                   sql_int(id), sql_int(names_binary_id(names, binary)), sql_text(name),
                   sql_int(function->start), sql_int(function->size));
    }
    return id;
}

static void explain(struct names *names, struct process *process, struct binary *binary)
{
    if (binary->jit && !binary->explained && jit_map_problem(binary->jit))
        for (const struct map *map = NULL; (map = process_next_map(process, map));)
            jit_map_note_file(binary->jit, path_last_part(map->path));
    const char *problem = binary->explained ? NULL : binary_problem(names->binaries, binary);
    if (!problem)
        return;
    binary->explained = true;
    WRITER_RUN(names->writer, "UPDATE raw_binary SET problem = ? WHERE id = ?", sql_text(problem),
               sql_int(names_binary_id(names, binary)));
}

/* In perf.data, a BPF program is a kernel map that bears its name. */
static bool find_bpf_program(struct names *names, const struct binary *binary, uint64_t address,
                             struct symbol *function)
{
    const struct map *map = binary->kind == BINARY_MODULE && g_str_has_prefix(binary->name, "bpf_")
                                ? process_find_map(process_table_kernel(names->processes), address)
                                : NULL;
    if (map)
        *function = (struct symbol){map->start, map->end - map->start, .name = map->path};
    return map;
}

static void add_compiled_line(struct names *names, uint32_t id, const struct jit_line *line)
{
    if (line)
        WRITER_RUN(names->writer, STORE_JIT_LINE, sql_text(line->file),
                   sql_text(path_last_part(line->file)), sql_int(line->line), sql_int(id));
}

/* `span` may be NULL. */
static void add_instruction(struct names *names, uint32_t id, struct process *process,
                            struct binary *binary, uint64_t offset, enum cpu_mode mode,
                            struct guessed_span *span)
{
    struct symbol function;
    uint32_t function_id = 0, span_id = 0;
    if (binary && (binary_find_function(names->binaries, binary, offset, &function) ||
                   find_bpf_program(names, binary, offset, &function))) {
        function_id = symbol_id(names, binary, &function);
    } else if (binary) {
        explain(names, process, binary);
        if (binary->kind == BINARY_FILE &&
            binary_find_bounds(names->binaries, binary, offset, &function))
            span_id = symbol_id(names, binary, &function);
    }
    if (span)
        span_id = span->symbol_id = symbol_id(names, binary, &span->bounds);
    WRITER_RUN(names->writer,
               "INSERT INTO raw_instruction (id, binary_id, offset, mode, symbol_id, span_id) "
               "VALUES (?, ?, ?, ?, ?, ?)",
               sql_int(id), sql_nonzero(binary ? names_binary_id(names, binary) : 0),
               sql_int(offset), sql_int(mode), sql_nonzero(function_id), sql_nonzero(span_id));
    if (function_id && binary->jit)
        add_compiled_line(names, id, jit_map_line(binary->jit, offset));
}

/* Imports have the kernel's maps; live recordings have none, and go by kallsyms. */
static struct binary *kernel_binary_at(struct names *names, uint64_t ip)
{
    const struct map *map = process_find_map(process_table_kernel(names->processes), ip);
    if (map && !names->binaries->live)
        return names_kernel_binary(names, map->path);
    struct symbol function;
    const char *module = NULL;
    bool found = kernel_find_function(&names->binaries->kernel, ip, &function, &module);
    return names->binaries->live || (found && !module) ? names_kernel_binary(names, module) : NULL;
}

/* Finds the binary that holds user code, and the code's offset. NULL leaves the offset alone. */
static inline struct binary *user_binary_at(struct names *names, struct process *process,
                                            uint64_t ip, uint64_t *offset)
{
    struct map *map = process_find_map(process, ip);
    struct binary *binary = !map          ? NULL
                            : map->binary ? map->binary
                                          : names_map_binary(names, process, map);
    if (G_UNLIKELY(binary && binary->kind == BINARY_JIT && !map->has_run)) {
        map->has_run = true;
        names_recognise_copy(names, process, map, ip);
        binary = map->binary;
    }
    if (!binary || binary->kind != BINARY_FILE)
        return binary;
    /* The vDSO's record may have its address as its offset. */
    uint64_t in_file = ip - map->start + (map->path[0] == '[' ? 0 : map->offset);
    int64_t bias;
    if (__builtin_sub_overflow((int64_t)ip, (int64_t)in_file, &bias))
        return NULL;
    *offset = in_file;
    return binary;
}

/* With `is_start`, an instruction is known to start there, so a span can be made for it. */
static struct guessed_span *find_span(struct names *names, struct process *process,
                                      struct binary *binary, uint64_t offset, uint64_t ip,
                                      bool is_start)
{
    struct guessed_span *span = span_table_find(names->spans, binary, offset);
    return span || !is_start ? span
                             : span_table_add(names->spans, binary, offset, process,
                                              process_find_map(process, ip), ip);
}

/* A file's code is stored at the end. A process's may be gone by then. */
static void store_when_hot(struct names *names, struct guessed_span *span)
{
    if (++span->samples != SAMPLES_FOR_STORING || names->span_bytes_stored > STORED_SPAN_BUDGET)
        return;
    names->span_bytes_stored += span->bounds.size;
    WRITER_RUN(names->writer,
               "INSERT INTO raw_code (symbol_id, address, is_32_bit, bytes) VALUES (?, ?, ?, ?)",
               sql_int(span->symbol_id), sql_int(span->bounds.start), sql_int(span->is_32_bit),
               sql_blob(span->bytes, span->bounds.size));
}

/* One address has a row for each function or span that it has been in. */
static uint32_t locate_compiled(struct names *names, struct process *process, struct binary *binary,
                                enum cpu_mode mode, uint64_t ip, bool is_start)
{
    struct symbol function = {0};
    bool is_named = binary_find_function(names->binaries, binary, ip, &function);
    struct guessed_span *span = find_span(names, process, binary, ip, ip, is_start && !is_named);
    const uint64_t key[INSTRUCTION_WORDS] = {ip, binary->serial,
                                             (uint64_t)(span ? span->bounds.serial : 0) << 36 ^
                                                 (uint64_t)function.serial << 8 ^ mode};
    bool added;
    uint32_t id = row_ids_add(&names->instructions, key, INSTRUCTION_WORDS, &added);
    if (added)
        add_instruction(names, id, process, binary, ip, mode, span);
    if (span && is_start && !span->samples)
        g_hash_table_insert(names->binaries->span_times, GUINT_TO_POINTER(span->symbol_id),
                            GSIZE_TO_POINTER(names->binaries->sample_time));
    if (span && is_start)
        store_when_hot(names, span);
    return id;
}

static inline uint64_t place_of(const struct binary *binary, enum cpu_mode mode)
{
    return (binary ? binary->serial : 0) << 4 | (mode + 1);
}

/* The two entries that may hold an instruction, the newer first. */
static inline struct known_instruction *known_at(const struct names *names, uint64_t place,
                                                 uint64_t offset)
{
    return &names->known[(offset + (place << 40)) * 0x9e3779b97f4a7c15 >> (64 - KNOWN_BITS) & ~1u];
}

G_GNUC_NO_INLINE static uint32_t instruction_id(struct names *names, struct process *process,
                                                struct binary *binary, uint64_t offset,
                                                enum cpu_mode mode, uint64_t ip, bool is_start)
{
    const uint64_t key[INSTRUCTION_WORDS] = {offset, binary ? binary->serial : 0, mode};
    bool added;
    uint32_t id = row_ids_add(&names->instructions, key, INSTRUCTION_WORDS, &added);
    if (!added)
        return id;
    struct symbol function;
    bool lacks_bounds = binary && binary->kind == BINARY_FILE &&
                        !binary_find_bounds(names->binaries, binary, offset, &function);
    struct binary *holder = mode == MODE_KERNEL ? kernel_binary_at(names, ip) : binary;
    if (names->postponed && mode == MODE_KERNEL && holder && holder == names->kernel &&
        kernel_read_list_ahead(&names->binaries->kernel))
        g_array_append_vals(names->postponed, &(struct postponed_instruction){ip, id}, 1);
    else
        add_instruction(names, id, process, holder, offset, mode,
                        lacks_bounds ? find_span(names, process, binary, offset, ip, is_start)
                                     : NULL);
    return id;
}

void names_allow_postponing(struct names *names)
{
    names->postponed = g_array_new(false, false, sizeof(struct postponed_instruction));
}

void names_write_postponed(struct names *names)
{
    g_autoptr(GArray) postponed = g_steal_pointer(&names->postponed);
    for (guint at = 0; postponed && at < postponed->len; at++) {
        struct postponed_instruction code =
            g_array_index(postponed, struct postponed_instruction, at);
        add_instruction(names, code.id, process_table_kernel(names->processes), names->kernel,
                        code.ip, MODE_KERNEL, NULL);
    }
}

static struct code_location locate(struct names *names, struct process *process, enum cpu_mode mode,
                                   uint64_t ip, bool is_start)
{
    uint64_t offset = ip;
    struct binary *binary = mode == MODE_USER || mode == MODE_UNKNOWN
                                ? user_binary_at(names, process, ip, &offset)
                                : NULL;
    if (G_UNLIKELY(binary && binary->kind == BINARY_JIT))
        return (struct code_location){locate_compiled(names, process, binary, mode, ip, is_start),
                                      0};
    uint64_t place = place_of(binary, mode);
    struct known_instruction *known = known_at(names, place, offset);
    struct known_instruction *found = known + (known->offset != offset);
    if (found->offset == offset && found->place == place)
        return (struct code_location){found->id, ip - offset};
    uint32_t id = instruction_id(names, process, binary, offset, mode, ip, is_start);
    known[1] = known[0];
    known[0] = (struct known_instruction){offset, place <= UINT32_MAX ? place : 0, id};
    return (struct code_location){id, ip - offset};
}

void names_expect_code(struct names *names, struct process *process, enum cpu_mode mode,
                       uint64_t ip)
{
    const struct map *map = mode == MODE_USER ? process_find_map(process, ip) : NULL;
    __builtin_prefetch(known_at(names, place_of(map ? map->binary : NULL, mode),
                                map ? ip - map->start + map->offset : ip));
}

struct code_location names_locate_address(struct names *names, struct process *process,
                                          enum cpu_mode mode, uint64_t ip)
{
    return locate(names, process, mode, ip, false);
}

static void set_sample_time(struct names *names, uint64_t time)
{
    bool is_comparable = !names->binaries->live || names->has_monotonic_times;
    names->binaries->sample_time = is_comparable ? time : sample_clock_ns();
}

struct code_location names_locate_code(struct names *names, struct thread *thread,
                                       const struct record *record)
{
    set_sample_time(names, record->time);
    return G_LIKELY(record->sample.has_ip)
               ? locate(names, thread->process, record->mode, record->sample.ip, true)
               : names_locate_no_code(names, record->mode);
}

struct code_location names_locate_no_code(struct names *names, enum cpu_mode mode)
{
    uint32_t *id = &names->no_code_ids[mode % G_N_ELEMENTS(names->no_code_ids)];
    if (!*id) {
        const uint64_t key[INSTRUCTION_WORDS] = {0, UINT64_MAX, mode};
        bool added;
        *id = row_ids_add(&names->instructions, key, INSTRUCTION_WORDS, &added);
        WRITER_RUN(names->writer, "INSERT INTO raw_instruction (id, mode) VALUES (?, ?)",
                   sql_int(*id), sql_int(mode));
    }
    return (struct code_location){*id, 0};
}

bool names_find_code_file(struct names *names, struct process *process, uint64_t ip,
                          struct code_file *found)
{
    const struct binary *binary = user_binary_at(names, process, ip, &found->offset);
    found->serial = binary && binary->kind == BINARY_FILE ? binary->serial : 0;
    return found->serial;
}

const struct elf_file *names_map_file(struct names *names, const struct process *process,
                                      struct map *map)
{
    struct binary *binary = names_map_binary(names, process, map);
    return binary ? binary_file(names->binaries, binary) : NULL;
}

const char *names_function_at(struct names *names, struct process *process, uint64_t ip)
{
    uint64_t offset = ip;
    struct binary *binary = user_binary_at(names, process, ip, &offset);
    struct symbol function;
    return binary && binary_find_function(names->binaries, binary, offset, &function)
               ? function.name
               : NULL;
}

bool names_find_function(struct names *names, struct process *process, enum cpu_mode mode,
                         uint64_t ip, struct code_span *span)
{
    uint64_t offset = ip;
    struct binary *binary = mode == MODE_KERNEL ? kernel_binary_at(names, ip)
                            : mode == MODE_USER ? user_binary_at(names, process, ip, &offset)
                                                : NULL;
    struct symbol function;
    if (!binary || !binary_find_bounds(names->binaries, binary, offset, &function))
        return false;
    *span = (struct code_span){ip - (offset - function.start), function.size,
                               binary_code(names->binaries, binary, &function), false};
    return true;
}

bool names_find_code(struct names *names, struct process *process, enum cpu_mode mode, uint64_t ip,
                     uint64_t time, struct code_span *span)
{
    set_sample_time(names, time);
    bool has_bounds = names_find_function(names, process, mode, ip, span);
    if ((has_bounds && span->bytes) || mode != MODE_USER)
        return has_bounds;
    uint64_t offset = ip;
    struct binary *binary = user_binary_at(names, process, ip, &offset);
    const struct guessed_span *guess =
        binary ? find_span(names, process, binary, offset, ip, !has_bounds) : NULL;
    if (guess)
        *span = (struct code_span){ip - (offset - guess->bounds.start), guess->bounds.size,
                                   guess->bytes, true};
    return guess || has_bounds;
}

uint32_t names_code_era(const struct names *names)
{
    return names->binaries->code_era;
}
