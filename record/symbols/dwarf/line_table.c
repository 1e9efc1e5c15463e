#include "record/symbols/dwarf/line_table.h"

#include <dwarf.h>

#include "record/base/records/cursor.h"
#include "util/order.h"

/* The header's parameters and the registers of DWARF 5, section 6.2. */
struct line_program {
    const struct debug_info *info;
    struct cursor bytes;
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts;

    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t column;
    bool in_sequence;
    bool is_discarded;    /* The sequence's code is not in the binary. */
    struct line_row open; /* The row being built, which ends at the next row's address. */
    GArray *rows;
};

static uint8_t take_byte(struct cursor *bytes)
{
    const uint8_t *byte = cursor_take(bytes, 1, 1);
    return byte ? *byte : 0;
}

static uint64_t take_leb128(struct cursor *bytes, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = take_byte(bytes);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static struct cursor take_part(struct cursor *bytes, uint64_t size)
{
    const uint8_t *start = cursor_take(bytes, size, 1);
    return cursor_over(start ?: bytes->end, start ? size : 0, bytes->swapped);
}

static void add_row(struct line_program *program)
{
    program->open.end = program->address;
    if (!program->in_sequence)
        program->is_discarded = !debug_info_has_code_at(program->info, program->address);
    else if (!program->is_discarded && program->open.start < program->open.end)
        g_array_append_val(program->rows, program->open);
    program->in_sequence = true;
    program->open = (struct line_row){program->address, 0, program->file, (int)program->line,
                                      (int)program->column};
}

static void begin_sequence(struct line_program *program)
{
    program->in_sequence = false;
    program->address = program->column = 0;
    program->file = program->line = 1;
}

static void run_extended(struct line_program *program)
{
    struct cursor body = take_part(&program->bytes, take_leb128(&program->bytes, false));
    uint8_t opcode = take_byte(&body);
    if (opcode == DW_LNE_set_address) {
        program->address = cursor_left(&body) == 4 ? cursor_u32(&body) : cursor_u64(&body);
    } else if (opcode == DW_LNE_end_sequence) {
        add_row(program);
        begin_sequence(program);
    }
}

static void advance(struct line_program *program, uint64_t instructions)
{
    program->address += instructions * program->instruction_size;
}

static void run_opcode(struct line_program *program, uint8_t opcode)
{
    struct cursor *bytes = &program->bytes;
    if (opcode >= program->opcode_base) {
        int special = opcode - program->opcode_base;
        advance(program, special / program->line_range);
        program->line += program->line_base + special % program->line_range;
        add_row(program);
        return;
    }
    switch (opcode) {
    case 0:
        run_extended(program);
        break;
    case DW_LNS_copy:
        add_row(program);
        break;
    case DW_LNS_advance_pc:
        advance(program, take_leb128(bytes, false));
        break;
    case DW_LNS_advance_line:
        program->line += take_leb128(bytes, true);
        break;
    case DW_LNS_set_file:
        program->file = take_leb128(bytes, false);
        break;
    case DW_LNS_set_column:
        program->column = take_leb128(bytes, false);
        break;
    case DW_LNS_const_add_pc:
        advance(program, (UINT8_MAX - program->opcode_base) / program->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        program->address += cursor_u16(bytes);
        break;
    default:
        for (unsigned left = program->operand_counts[opcode - 1]; left; left--)
            take_leb128(bytes, false);
    }
}

/* The lists of directories and files, which end the header, are left to libdw. */
static bool take_header(struct line_program *program, bool is_64_bit)
{
    struct cursor *bytes = &program->bytes;
    uint16_t version = cursor_u16(bytes);
    cursor_take(bytes, version >= 5 ? 2 : 0, 1); /* The sizes of an address and of a segment. */
    struct cursor header = take_part(bytes, is_64_bit ? cursor_u64(bytes) : cursor_u32(bytes));
    program->instruction_size = take_byte(&header);
    cursor_take(&header, version >= 4 ? 2 : 1, 1); /* Operations per instruction, and is_stmt. */
    program->line_base = (int8_t)take_byte(&header);
    program->line_range = take_byte(&header);
    program->opcode_base = take_byte(&header);
    program->operand_counts = cursor_take(&header, (uint64_t)program->opcode_base - 1, 1);
    return version >= 2 && version <= 5 && program->line_range && !header.overrun;
}

uint64_t line_table_decode(const struct debug_info *info, uint64_t offset, GArray *rows)
{
    const Elf_Data *data = info->line_section;
    if (!data || !data->d_buf)
        return 0;
    bool is_big_endian = info->file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    struct cursor section =
        cursor_over(data->d_buf, data->d_size, is_big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN));
    cursor_take(&section, offset, 1);
    uint64_t size = cursor_u32(&section);
    bool is_64_bit = size == UINT32_MAX;
    struct line_program program = {
        info, take_part(&section, is_64_bit ? cursor_u64(&section) : size), .rows = rows};
    begin_sequence(&program);
    if (take_header(&program, is_64_bit))
        while (cursor_left(&program.bytes))
            run_opcode(&program, take_byte(&program.bytes));
    return cursor_left(&section) ? data->d_size - cursor_left(&section) : 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct line_row *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

const GArray *line_table_of(const struct debug_info *info, Dwarf_Die *unit)
{
    GArray *rows = g_hash_table_lookup(info->line_tables, unit->addr);
    if (rows)
        return rows;
    rows = g_array_new(false, false, sizeof(struct line_row));
    g_hash_table_insert(info->line_tables, unit->addr, rows);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
        line_table_decode(info, offset, rows);
    g_array_sort(rows, compare_rows);
    return rows;
}

size_t line_table_seek(const GArray *rows, uint64_t address)
{
    return COUNT_LEADING(at, rows->len, g_array_index(rows, struct line_row, at).end <= address);
}

const struct line_row *line_table_find(const struct debug_info *info, Dwarf_Die *unit,
                                       uint64_t address)
{
    const GArray *rows = line_table_of(info, unit);
    size_t at = line_table_seek(rows, address);
    const struct line_row *row = at < rows->len ? &g_array_index(rows, struct line_row, at) : NULL;
    return row && row->start <= address ? row : NULL;
}

char *line_table_path(Dwarf_Die *unit, uint64_t file)
{
    Dwarf_Attribute attribute;
    const char *name = unit_file_name(unit, file);
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return name && name[0] != '/' && directory && directory[0] == '/'
               ? g_build_filename(directory, name, NULL)
               : g_strdup(name);
}
