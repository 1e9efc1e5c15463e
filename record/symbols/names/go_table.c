/* The format is that of pcHeader and _func in Go's runtime package. */
#include "record/symbols/names/go_table.h"

#include "record/base/records/cursor.h"
#include "record/symbols/names/symbols.h"
#include "util/order.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    INDEX_ENTRY_BYTES = 8,
    MOST_TEXT_PADDING = 4096,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_STACK_POINTER = 2,
};

/* In the order of the header's offsets. */
enum go_part {
    GO_NAMES,
    GO_UNITS,
    GO_FILES,
    GO_VALUES,
    GO_FUNCTIONS,
    GO_PARTS
};

struct go_table {
    struct cursor parts[GO_PARTS]; /* Each runs to the table's end. */
    uint64_t text_start;
    uint32_t count;
    uint8_t quantum; /* Of instructions' lengths. */
    bool has_start_lines;
};

/* Its members are offsets into the table's parts. */
struct go_function {
    uint32_t start, name, frame_sizes, files, lines, unit;
    uint8_t flags;
};

static struct cursor part_at(const struct go_table *table, enum go_part part, uint64_t offset)
{
    struct cursor cursor = table->parts[part];
    cursor_take(&cursor, offset, 1);
    return cursor;
}

static uint32_t number_at(const struct go_table *table, enum go_part part, uint64_t offset)
{
    struct cursor cursor = part_at(table, part, offset);
    uint32_t number = cursor_u32(&cursor);
    return cursor.overrun ? UINT32_MAX : number;
}

static const char *text_at(const struct go_table *table, enum go_part part, uint32_t offset)
{
    struct cursor cursor = part_at(table, part, offset);
    const char *text = cursor_text(&cursor, cursor_left(&cursor));
    return *text ? text : NULL;
}

/* From the start of the code. The index after the last function's gives the end. */
static uint32_t start_of(const struct go_table *table, uint64_t index)
{
    return number_at(table, GO_FUNCTIONS, index * INDEX_ENTRY_BYTES);
}

/* A header may leave the address to a relocation. Then .text must hold Go's code alone. */
static bool find_text_start(struct go_table *table, const struct elf_file *file)
{
    GElf_Shdr text;
    if (!table->text_start && elf_file_section(file, ".text", &text) &&
        text.sh_size - start_of(table, table->count) < MOST_TEXT_PADDING)
        table->text_start = text.sh_addr;
    return table->text_start;
}

struct go_table *go_table_create(const struct elf_file *file)
{
    Elf_Scn *section = elf_file_section(file, ".gopclntab", NULL)
                           ?: elf_file_section(file, ".data.rel.ro.gopclntab", NULL);
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return NULL;
    bool is_big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    const struct cursor whole =
        cursor_over(data->d_buf, data->d_size, is_big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN));
    struct cursor header = whole;
    uint32_t magic = cursor_u32(&header);
    uint8_t sizes[4];
    cursor_copy(&header, sizes, sizeof(sizes));
    uint64_t words[3 + GO_PARTS]; /* The counts of functions and files, and the code's address. */
    for (size_t at = 0; at < G_N_ELEMENTS(words); at++)
        words[at] = sizes[3] == sizeof(uint64_t) ? cursor_u64(&header) : cursor_u32(&header);

    struct go_table table = {.text_start = words[2],
                             .count = (uint32_t)words[0],
                             .quantum = sizes[2],
                             .has_start_lines = magic == MAGIC_1_20};
    for (int part = 0; part < GO_PARTS; part++) {
        table.parts[part] = whole;
        cursor_take(&table.parts[part], words[3 + part], 1);
    }
    bool is_valid = (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !header.overrun &&
                    words[0] < cursor_left(&table.parts[GO_FUNCTIONS]) / INDEX_ENTRY_BYTES;
    return is_valid && find_text_start(&table, file) ? g_memdup2(&table, sizeof(table)) : NULL;
}

void go_table_destroy(struct go_table *table)
{
    g_free(table);
}

static bool read_function(const struct go_table *table, uint64_t index,
                          struct go_function *function)
{
    uint32_t offset = number_at(table, GO_FUNCTIONS, index * INDEX_ENTRY_BYTES + sizeof(uint32_t));
    struct cursor cursor = part_at(table, GO_FUNCTIONS, offset);
    function->start = cursor_u32(&cursor);
    function->name = cursor_u32(&cursor);
    cursor_take(&cursor, 2, sizeof(uint32_t));
    function->frame_sizes = cursor_u32(&cursor);
    function->files = cursor_u32(&cursor);
    function->lines = cursor_u32(&cursor);
    cursor_u32(&cursor);
    function->unit = cursor_u32(&cursor);
    cursor_take(&cursor, table->has_start_lines * sizeof(uint32_t) + 1, 1);
    cursor_copy(&cursor, &function->flags, 1);
    return !cursor.overrun && function->start == start_of(table, index);
}

void go_table_add_functions(const struct go_table *table, GArray *functions, GStringChunk *names)
{
    for (uint32_t index = 0; index < table->count; index++) {
        struct go_function function;
        uint32_t end = start_of(table, index + 1);
        const char *name = read_function(table, index, &function) && end > function.start
                               ? text_at(table, GO_NAMES, function.name)
                               : NULL;
        if (!name)
            continue;
        struct symbol symbol = {table->text_start + function.start, end - function.start,
                                g_string_chunk_insert_const(names, name), .binding = STB_GLOBAL};
        g_array_append_val(functions, symbol);
    }
}

static bool find_function(const struct go_table *table, uint64_t address,
                          struct go_function *function)
{
    uint64_t offset = address - table->text_start;
    size_t after = COUNT_LEADING(at, table->count + 1, start_of(table, at) <= offset);
    return after && after <= table->count && read_function(table, after - 1, function);
}

static uint32_t take_varint(struct cursor *cursor)
{
    uint32_t value = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; shift < 32 && byte & 0x80; shift += 7) {
        cursor_copy(cursor, &byte, 1);
        value |= (uint32_t)(byte & 0x7f) << shift;
    }
    return value;
}

/* A list of pairs: a change of the value, with its sign in bit 0, and how much code has it. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t list, uint64_t address)
{
    struct cursor cursor = part_at(table, GO_VALUES, list);
    uint64_t start = table->text_start + function->start, end = start;
    for (uint32_t value = UINT32_MAX; list && !cursor.overrun;) {
        uint32_t change = take_varint(&cursor);
        if (!change && end != start)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint64_t)take_varint(&cursor) * table->quantum;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

const char *go_table_find_line(const struct go_table *table, uint64_t address, int *line)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return NULL;
    int32_t file = value_at(table, &function, function.files, address);
    *line = value_at(table, &function, function.lines, address);
    if (file < 0 || *line < 0)
        return NULL;
    uint64_t slot = (uint64_t)function.unit + (uint64_t)file;
    return text_at(table, GO_FILES, number_at(table, GO_UNITS, slot * sizeof(uint32_t)));
}

bool go_table_find_frame_size(const struct go_table *table, uint64_t address, int32_t *size)
{
    struct go_function function;
    if (!find_function(table, address, &function) ||
        function.flags & (FLAG_TOP_FRAME | FLAG_WRITES_STACK_POINTER))
        return false;
    *size = value_at(table, &function, function.frame_sizes, address);
    return *size >= 0;
}
