/* A function's source lines and instructions, with each access's share, latency and data. */
#include <inttypes.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/data_names.h"
#include "analyze/views/subject.h"
#include "analyze/views/views.h"
#include "arch/disassemble.h"
#include "util/order.h"
#include "util/text.h"

enum {
    INSTRUCTION_WIDTH = 36,
};

/* The attributes that samples are grouped by. Those of data are the costliest combination's. */
enum {
    SYMBOL,
    OFFSET,
    FIRST_DATA_NAME,
};

static const struct attribute symbol_id = {&table_instruction, .sql = "symbol_id"};
static const struct attribute offset_in_symbol = {
    &table_instruction, .sql = "offset - (SELECT offset FROM raw_symbol WHERE id = t.symbol_id)"};

struct row {
    const char *symbol;
    const char *binary;
    uint64_t offset;
    uint64_t address;
    const char *instruction; /* NULL if the code is not stored. */
    const char *srcline;
    const char *source;
    struct cost cost;
    const char *data[DATA_NAMES];
};

struct listing {
    struct summary summary;
    struct costs by_symbol; /* Then its name and its binary's. */
    struct costs by_offset; /* Then its source line. */
    struct costs by_data;
    struct disassembler *disassembler;
    GStringChunk *texts;
    GArray *rows;
};

static const char *keep(struct listing *listing, const void *text)
{
    return text ? g_string_chunk_insert_const(listing->texts, text) : NULL;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

/* The function's sampled instructions, by offset. */
static GArray *collect_sampled(const struct listing *listing, uint64_t symbol, struct row blank)
{
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    for (size_t at = 0; at < listing->by_offset.count; at++) {
        if (costs_value(&listing->by_offset, at, SYMBOL).number != symbol)
            continue;
        blank.address = blank.offset = costs_value(&listing->by_offset, at, OFFSET).number;
        blank.srcline = costs_value(&listing->by_offset, at, OFFSET + 1).text;
        blank.cost = costs_of(&listing->by_offset, at);
        g_array_append_val(rows, blank);
    }
    g_array_sort(rows, compare_offsets);
    /* From the cheapest to the costliest. Samples without an address name less. */
    for (size_t at = listing->by_data.count; rows->len && at--;) {
        blank.offset = costs_value(&listing->by_data, at, OFFSET).number;
        struct row *row =
            costs_value(&listing->by_data, at, SYMBOL).number == symbol
                ? bsearch(&blank, rows->data, rows->len, sizeof(blank), compare_offsets)
                : NULL;
        if (!row || (row->data[DATA_REGION] &&
                     !costs_value(&listing->by_data, at, FIRST_DATA_NAME + DATA_REGION).known))
            continue;
        for (uint32_t part = 0; part < DATA_NAMES; part++)
            row->data[part] = costs_value(&listing->by_data, at, FIRST_DATA_NAME + part).text;
    }
    return rows;
}

static sqlite3_stmt *select_for(struct listing *listing, const char *sql, uint64_t symbol,
                                GError **error)
{
    sqlite3_stmt *statement =
        reader_prepare(listing->summary.recording->connection, SQL_ON_TABLES, sql, error);
    if (statement)
        sqlite3_bind_int64(statement, 1, (int64_t)symbol);
    return statement;
}

static bool add_instructions(struct listing *listing, uint64_t symbol, struct row blank,
                             GError **error)
{
    g_autoptr(GArray) sampled = collect_sampled(listing, symbol, blank);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(sqlite3_stmt) code =
        select_for(listing, "SELECT address, is_32_bit, bytes FROM raw_code WHERE symbol_id = ?",
                   symbol, error);
    if (!code)
        return false;
    bool is_stored = sqlite3_step(code) == SQLITE_ROW;
    const uint8_t *bytes = is_stored ? sqlite3_column_blob(code, 2) : NULL;
    uint64_t size = bytes ? (uint64_t)sqlite3_column_bytes(code, 2) : 0;
    if (size && !listing->disassembler &&
        !(listing->disassembler = disassembler_create(listing->summary.recording->arch, error)))
        return false;

    const struct row *all = (const struct row *)sampled->data;
    guint next = 0;
    for (uint64_t offset = 0; offset < size;) {
        struct row row = next < sampled->len && all[next].offset == offset ? all[next++] : blank;
        /* A sample marks the start of an instruction, also after data or patched code. */
        uint64_t end = next < sampled->len ? CLAMP(all[next].offset, offset + 1, size) : size;
        row.offset = offset;
        row.address = (uint64_t)sqlite3_column_int64(code, 0) + offset;
        offset += disassemble(listing->disassembler, bytes + offset, end - offset, row.address,
                              sqlite3_column_int(code, 1), text);
        row.instruction = keep(listing, text->str);
        g_array_append_val(listing->rows, row);
    }
    if (next < sampled->len)
        g_array_append_vals(listing->rows, all + next, sampled->len - next);
    return true;
}

static bool add_source(struct listing *listing, uint64_t symbol, guint first, GError **error)
{
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    g_autoptr(sqlite3_stmt) line = select_for(
        listing, "SELECT offset, srcline, text FROM raw_code_line WHERE symbol_id = ? ORDER BY 1",
        symbol, error);
    if (!line)
        return false;
    const char *srcline = NULL;
    bool more = sqlite3_step(line) == SQLITE_ROW;
    for (guint at = first; at < listing->rows->len; at++) {
        struct row *row = &g_array_index(listing->rows, struct row, at);
        for (; more && (uint64_t)sqlite3_column_int64(line, 0) <= row->offset;
             more = sqlite3_step(line) == SQLITE_ROW) {
            srcline = keep(listing, sqlite3_column_text(line, 1));
            if (sqlite3_column_text(line, 2))
                g_hash_table_insert(sources, (char *)srcline,
                                    (char *)keep(listing, sqlite3_column_text(line, 2)));
        }
        row->srcline = keep(listing, row->srcline) ?: srcline;
        row->source = g_hash_table_lookup(sources, row->srcline);
    }
    return true;
}

static void append_data(GString *line, const char *const *data)
{
    const char *owner = data[DATA_RANGE] ?: data[DATA_VARIABLE];
    if (data[DATA_TYPE])
        g_string_append_printf(line, "%s%s%s", data[DATA_TYPE], data[DATA_FIELD] ? "." : "",
                               data[DATA_FIELD] ?: "");
    if (owner)
        g_string_append_printf(line, "%s%s", data[DATA_TYPE] ? " in " : "", owner);
    else if (data[DATA_ALLOCATION])
        g_string_append_printf(line, "%sallocated in %s", data[DATA_TYPE] ? ", " : "",
                               data[DATA_ALLOCATION]);
    else if (data[DATA_REGION] && !data[DATA_TYPE])
        g_string_append_printf(line, "(%s)", data[DATA_REGION]);
}

static void write_text(const struct listing *listing, guint first, struct cost cost,
                       struct output *output)
{
    const struct row *rows = &g_array_index(listing->rows, struct row, first);
    const struct row *end = rows + (listing->rows->len - first);
    int width = snprintf(NULL, 0, "%" PRIx64, end[-1].address);
    width = MAX(width, (int)strlen("Address"));
    output_line(output, "%s", "");
    output_line(output, "%s (%s): %.2f%% of the cost", rows->symbol, rows->binary ?: "N/A",
                cost.overhead);
    output_line(output, "%s  %*s  %-*s  Data", cost_headers(&listing->summary), width,
                rows->instruction ? "Address" : "Offset", INSTRUCTION_WIDTH, "Instruction");
    for (const struct row *row = rows; row < end; row++) {
        g_autoptr(GString) line = g_string_new(NULL);
        if (row->srcline && (row == rows || row->srcline != row[-1].srcline)) {
            g_string_append(output->buffer, output->colour ? COLOUR_BOLD : "");
            output_line(output, "%32s%s%s%s", "", row->srcline, row->source ? "  " : "",
                        row->source ?: "");
            g_string_append(output->buffer, output->colour ? COLOUR_OFF : "");
        }
        cost_append(line, row->cost);
        g_string_append_printf(line, "  %*" PRIx64 "  %-*s  ", width, row->address,
                               INSTRUCTION_WIDTH, row->instruction ?: "N/A");
        append_data(line, row->data);
        output_line(output, "%s", g_strchomp(line->str));
    }
}

static bool fill(struct sheet *sheet, void *data, GError **error G_GNUC_UNUSED)
{
    const GArray *rows = data;
    for (guint at = 0; at < rows->len; at++) {
        const struct row *row = &g_array_index(rows, struct row, at);
        char address[sizeof("0x") + 16];
        g_snprintf(address, sizeof(address), "0x%" PRIx64, row->address);
        const struct cell cells[] = {
            cell_text(row->symbol),          cell_text(row->binary),
            cell_integer(row->offset),       cell_text(row->instruction ? address : NULL),
            cell_text(row->instruction),     cell_text(row->srcline),
            cell_text(row->source),          cell_real(CELL_PERCENT, 2, row->cost.overhead),
            cell_integer(row->cost.samples), row->cost.mean,
        };
        for (size_t column = 0; column < G_N_ELEMENTS(cells); column++)
            sheet_put(sheet, cells[column]);
        for (size_t part = 0; part < DATA_NAMES; part++)
            sheet_put(sheet, cell_text(row->data[part]));
    }
    return true;
}

static bool note_skid(const struct listing *listing, struct output *output, GError **error)
{
    struct costs costs;
    bool ranked = costs_init(&costs, &listing->summary,
                             (const struct attribute *[]){LOOK_UP(site, "exact"), NULL}, error);
    if (costs.count && !costs_value(&costs, 0, 0).number)
        output_note(output, "These samples are not exact: each may be some instructions late");
    costs_deinit(&costs);
    return ranked;
}

static bool write_functions(struct listing *listing, GHashTable *wanted, struct output *output,
                            GError **error)
{
    g_auto(GStrv) columns = text_split_list("sym,dso,offset,address,instruction,srcline,source,"
                                            "overhead,samples,weight_mean," DATA_NAME_KEYS);
    bool as_text = output->settings.format == FORMAT_TABLE && !output->settings.separator;
    for (size_t at = 0; at < listing->by_symbol.count; at++) {
        uint64_t symbol = costs_value(&listing->by_symbol, at, SYMBOL).number;
        struct row blank = {costs_value(&listing->by_symbol, at, SYMBOL + 1).text,
                            .binary = costs_value(&listing->by_symbol, at, SYMBOL + 2).text};
        guint first = listing->rows->len;
        if (!blank.symbol || !g_hash_table_contains(wanted, blank.symbol))
            continue;
        if (!add_instructions(listing, symbol, blank, error) ||
            !add_source(listing, symbol, first, error))
            return false;
        if (first == listing->rows->len)
            continue;
        if (as_text)
            write_text(listing, first, costs_of(&listing->by_symbol, at), output);
        if (!g_array_index(listing->rows, struct row, first).instruction)
            output_note(output,
                        "The recording lacks the code of %s; memrec --resolve adds that of hot "
                        "functions, given their binary",
                        blank.symbol);
    }
    return as_text ||
           subject_write_sheet(output, (const char *const *)columns, fill, listing->rows, error);
}

#define BY(...) ((const struct attribute *[]){&symbol_id, __VA_ARGS__, NULL})

static bool rank_by_data(struct listing *listing, GError **error)
{
    const struct attribute *attributes[FIRST_DATA_NAME + DATA_NAMES + 1] = {&symbol_id,
                                                                            &offset_in_symbol};
    g_autoptr(GPtrArray) keys = keys_named(DATA_NAME_KEYS);
    for (size_t at = 0; at < DATA_NAMES; at++)
        attributes[FIRST_DATA_NAME + at] = key_subject(keys->pdata[at]);
    return costs_init(&listing->by_data, &listing->summary, attributes, error);
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 14);
    g_autoptr(GHashTable) wanted = NULL;
    struct listing listing = {.texts = texts, .rows = rows};
    struct summary *summary = &listing.summary;
    bool shown =
        summary_init(summary, recording, request, error) &&
        (wanted = subject_choose(summary, &attribute_symbol, request->settings->annotate,
                                 "function", output, error)) &&
        note_skid(&listing, output, error) &&
        costs_init(&listing.by_symbol, summary, BY(&attribute_symbol, &attribute_binary), error) &&
        costs_init(&listing.by_offset, summary,
                   BY(&offset_in_symbol, LOOK_UP(instruction, "srcline")), error) &&
        rank_by_data(&listing, error) && write_functions(&listing, wanted, output, error);
    disassembler_destroy(listing.disassembler);
    costs_deinit(&listing.by_data);
    costs_deinit(&listing.by_offset);
    costs_deinit(&listing.by_symbol);
    summary_deinit(summary);
    return shown;
}

static struct needs needs(const struct request *request G_GNUC_UNUSED)
{
    return (struct needs){DETAIL_ALL, LATE_CODE};
}

const struct view view_annotate = {show, needs};
