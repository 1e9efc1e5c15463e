/* Stores the sampled functions' machine code and source lines, for memrep --annotate. */
#include "record/symbols/dwarf/line_table.h"
#include "record/symbols/resolve/steps.h"
#include "util/files.h"
#include "util/order.h"
#include "util/source_file.h"

enum {
    CODE_BUDGET = 1 << 20, /* A binary's bytes, past which only its hot functions are kept. */
    /* A larger function gets lines only for the code near its samples. */
    LARGEST_WITH_ALL_LINES = 2048,
    CONTEXT_BYTES = 32,
};

#define HOT_SHARE 0.001

struct hot_function {
    int64_t symbol_id;
    uint64_t start; /* At link time. */
    uint64_t size;
};

struct line_writer {
    const struct dwarf_reader *reader;
    const GArray *located;
    int64_t built_ns;
    GHashTable *sources; /* By path; NULL for one that cannot be read. */
};

static const char ADD_SOURCE[] =
    "INSERT INTO raw_source (path, checksum) SELECT ?1, ?2 "
    "WHERE NOT EXISTS (SELECT 1 FROM raw_source WHERE path = ?1 AND checksum = ?2)";

/*
 * A source file without a row is not the one that was built: its lines get no text, and replace
 * none.
 */
static const char ADD_LINE[] =
    "INSERT INTO raw_code_line (symbol_id, offset, srcline, line, source_id, text) "
    "SELECT ?1, ?2, ?3, ?4, min(id), iif(count(*), ?7, NULL) FROM raw_source "
    "WHERE path = ?5 AND checksum = ?6 "
    "ON CONFLICT (symbol_id, offset) DO UPDATE SET srcline = ?3, line = ?4, "
    "source_id = excluded.source_id, text = excluded.text WHERE excluded.source_id NOT NULL";

static const struct source_file *find_source(struct line_writer *writer, const char *path)
{
    struct source_file *file;
    if (g_hash_table_lookup_extended(writer->sources, path, NULL, (void **)&file))
        return file;
    g_hash_table_insert(writer->sources, g_strdup(path), file = source_file_read(path));
    /* A source file that changed after the build would show the wrong lines. */
    if (file && file->modified_ns <= writer->built_ns)
        WORKER_WRITE(writer->reader->worker, ADD_SOURCE, sql_text(path), sql_text(file->checksum));
    return file;
}

/* The unit of the first sampled instruction in a stretch of code, or NULL. */
static const Dwarf_Die *unit_of(const GArray *located, uint64_t start, uint64_t size)
{
    const struct located_instruction *all = (const void *)located->data;
    size_t first = COUNT_LEADING(at, located->len, all[at].address < start);
    return first < located->len && all[first].address - start < size && all[first].unit.addr
               ? &all[first].unit
               : NULL;
}

static void store_function_lines(struct line_writer *writer, const struct hot_function *function,
                                 Dwarf_Die unit)
{
    const GArray *rows = line_table_of(writer->reader->info, &unit);
    g_autofree char *last = NULL;
    for (size_t at = line_table_seek(rows, function->start); at < rows->len; at++) {
        const struct line_row *row = &g_array_index(rows, struct line_row, at);
        if (row->start >= function->start + function->size)
            break;
        bool is_kept = function->size <= LARGEST_WITH_ALL_LINES ||
                       unit_of(writer->located, row->start - CONTEXT_BYTES,
                               row->end - row->start + 2UL * CONTEXT_BYTES);
        g_autofree char *path = is_kept ? line_table_path(&unit, row->file) : NULL;
        g_autofree char *name = source_line_name(path, row->line);
        if (!g_strcmp0(name, last))
            continue;
        const struct source_file *file = name ? find_source(writer, path) : NULL;
        g_autofree char *text = writer->reader->binaries->search.settings->keep_source
                                    ? source_file_line(file, row->line)
                                    : NULL;
        WORKER_WRITE(writer->reader->worker, ADD_LINE, sql_int(function->symbol_id),
                     sql_int(MAX(row->start, function->start) - function->start), sql_text(name),
                     sql_int_if(name, row->line), sql_text(path),
                     sql_text(file ? file->checksum : NULL), sql_text(text));
        g_free(last);
        last = g_steal_pointer(&name);
    }
}

void store_code_lines(const struct dwarf_reader *reader, const GArray *hot, const GArray *located)
{
    const struct elf_file *file = binary_code_file(reader->binaries, reader->info->binary);
    g_autoptr(GHashTable) sources =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)source_file_destroy);
    struct line_writer writer = {reader, located, file ? file->modified_ns : 0, sources};
    for (unsigned at = 0; at < hot->len; at++) {
        const struct hot_function *function = &g_array_index(hot, struct hot_function, at);
        const Dwarf_Die *unit = unit_of(located, function->start, function->size);
        if (unit)
            store_function_lines(&writer, function, *unit);
    }
}

static const char FUNCTIONS[] =
    "SELECT y.id, y.offset, y.size, sum(share), "
    "EXISTS (SELECT 1 FROM raw_code_line WHERE symbol_id = y.id AND text NOT NULL) "
    "FROM sampled x JOIN raw_instruction i ON i.id = x.instruction_id "
    "JOIN raw_symbol y ON y.id = ifnull(i.span_id, i.symbol_id) "
    "WHERE x.binary_id = ? GROUP BY y.id ORDER BY 4 DESC";

/* Returns how many bytes it stored. */
static uint64_t store_function_code(struct resolver *resolver, struct binary *binary,
                                    int64_t symbol_id, struct symbol function, uint64_t address)
{
    struct binaries *binaries = resolver->binaries;
    struct symbol now;
    /* A compiler at run time may have put another function there since. */
    if (binary->kind == BINARY_JIT) {
        binaries->sample_time = JIT_LAST_TIME;
        if (!binary_find_function(binaries, binary, function.start, &now) ||
            now.start != function.start || now.size != function.size)
            return 0;
        function = now;
    }
    const uint8_t *bytes = function.size ? binary_code(binaries, binary, &function) : NULL;
    const struct elf_file *file = binary_code_file(binaries, binary);
    g_autofree uint8_t *from_image = NULL;
    uint64_t offset;
    if (!bytes && file && function.size <= CODE_BUDGET &&
        elf_file_offset_of(file, address, &offset))
        bytes = from_image = file_read_at(file->fd, offset, function.size);
    if (!bytes)
        return 0;
    RESOLVER_RUN(resolver, "INSERT OR IGNORE INTO raw_code VALUES (?, ?, ?, ?)", sql_int(symbol_id),
                 sql_int(address), sql_int(file && file->header.e_ident[EI_CLASS] == ELFCLASS32),
                 sql_blob(bytes, (uint32_t)function.size));
    return function.size;
}

GArray *store_machine_code(struct resolver *resolver, struct binary *binary)
{
    bool has_file = binary_code_file(resolver->binaries, binary);
    GArray *hot = g_array_new(false, false, sizeof(struct hot_function));
    sqlite3_stmt *row = RESOLVER_QUERY(resolver, FUNCTIONS, sql_int(binary->id));
    for (uint64_t kept = 0; resolver_step(resolver, row);) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct symbol function = {sqlite3_column_int64(row, 1),
                                  .size = sqlite3_column_int64(row, 2)};
        bool is_hot = sqlite3_column_double(row, 3) >= HOT_SHARE;
        uint64_t address;
        if (!has_file || !binary_link_address(resolver->binaries, binary, function.start, &address))
            address = function.start;
        if (is_hot || kept < CODE_BUDGET)
            kept += store_function_code(resolver, binary, id, function, address);
        if (is_hot && !sqlite3_column_int(row, 4))
            g_array_append_vals(hot, &(struct hot_function){id, address, function.size}, 1);
    }
    return hot;
}
