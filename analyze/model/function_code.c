#include "analyze/model/function_code.h"

#include "arch/disassemble.h"

struct code_reader {
    struct recording *recording;
    struct disassembler *disassembler; /* Made when it is first needed. */
    GStringChunk *texts;
};

struct code_reader *code_reader_create(struct recording *recording)
{
    struct code_reader *reader = g_new(struct code_reader, 1);
    *reader = (struct code_reader){recording, .texts = g_string_chunk_new(1 << 14)};
    return reader;
}

void code_reader_destroy(struct code_reader *reader)
{
    if (!reader)
        return;
    disassembler_destroy(reader->disassembler);
    g_string_chunk_free(reader->texts);
    g_free(reader);
}

GArray *code_reader_read(struct code_reader *reader, uint64_t symbol_id, const GArray *starts,
                         GError **error)
{
    g_autoptr(sqlite3_stmt) code =
        reader_prepare(reader->recording->connection, SQL_ON_TABLES,
                       "SELECT address, is_32_bit, bytes FROM raw_code WHERE symbol_id = ?", error);
    if (!code)
        return NULL;
    sqlite3_bind_int64(code, 1, (int64_t)symbol_id);
    const uint8_t *bytes = sqlite3_step(code) == SQLITE_ROW ? sqlite3_column_blob(code, 2) : NULL;
    uint64_t size = bytes ? (uint64_t)sqlite3_column_bytes(code, 2) : 0;
    if (size && !reader->disassembler &&
        !(reader->disassembler = disassembler_create(reader->recording->arch, error)))
        return NULL;

    GArray *lines = g_array_new(false, false, sizeof(struct code_line));
    g_autoptr(GString) text = g_string_new(NULL);
    guint next = 0;
    for (uint64_t offset = 0; offset < size;) {
        while (next < starts->len && g_array_index(starts, uint64_t, next) <= offset)
            next++;
        uint64_t end = next < starts->len ? MIN(g_array_index(starts, uint64_t, next), size) : size;
        struct code_line line = {offset,
                                 .address = (uint64_t)sqlite3_column_int64(code, 0) + offset};
        offset += disassemble(reader->disassembler, bytes + offset, end - offset, line.address,
                              sqlite3_column_int(code, 1), text);
        line.text = g_string_chunk_insert_const(reader->texts, text->str);
        g_array_append_val(lines, line);
    }
    return lines;
}
