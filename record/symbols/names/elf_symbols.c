#include "record/symbols/names/elf_symbols.h"

#include <lzma.h>
#include <string.h>

#include "record/symbols/names/go_table.h"
#include "util/files.h"

enum {
    LARGEST_MINI_DEBUG_INFO = 256 << 20,
};

/* Assemblers' marks, such as Arm's $x and .L12, are no names. */
static bool is_a_name(const char *name, unsigned type)
{
    return name && *name && (type != STT_NOTYPE || (*name != '$' && *name != '.'));
}

/*
 * An assembler gives a variable no size unless told to. It is taken to reach the next symbol. The
 * marks of linkers and start files, such as __bss_start, are no variables.
 */
static bool is_unsized_variable(const GElf_Sym *entry, const char *name)
{
    static const char *const marks[] = {"data_start", "edata", "end", "etext", NULL};
    unsigned type = GELF_ST_TYPE(entry->st_info);
    return (type == STT_OBJECT || type == STT_NOTYPE) &&
           GELF_ST_BIND(entry->st_info) != STB_LOCAL && *name != '_' &&
           !g_strv_contains(marks, name);
}

static void add_symbol(struct elf_symbols *symbols, const struct elf_file *file,
                       const GElf_Sym *entry, const char *name, bool is_whole_table)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    GElf_Shdr section;
    if (!is_a_name(name, type) || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), &section) ||
        !(section.sh_flags & SHF_ALLOC))
        return;

    struct symbol symbol = {entry->st_value, entry->st_size,
                            .binding = GELF_ST_BIND(entry->st_info)};
    GArray *table = symbols->variables;
    if (type == STT_FUNC || type == STT_GNU_IFUNC ||
        (type == STT_NOTYPE && section.sh_flags & SHF_EXECINSTR)) {
        table = symbols->functions;
        if (file->header.e_machine == EM_ARM)
            symbol.start &= ~UINT64_C(1); /* The Thumb bit. */
        uint64_t position = symbol.start - section.sh_addr;
        if (position >= section.sh_size)
            return;
        symbol.reach = MIN(section.sh_size - position, UINT32_MAX);
    } else if (!symbol.size && is_whole_table && is_unsized_variable(entry, name)) {
        uint64_t position = symbol.start - section.sh_addr;
        if (position >= section.sh_size)
            return;
        symbol.reach = MIN(section.sh_size - position, UINT32_MAX);
    } else if (!symbol.size || (type != STT_OBJECT && type != STT_TLS && type != STT_NOTYPE)) {
        return;
    } else if (type == STT_TLS) {
        symbol.start += THREAD_LOCAL_BASE;
    }
    symbol.is_data = table == symbols->variables;
    symbol.name = g_string_chunk_insert(symbols->names, name);
    g_array_append_val(table, symbol);
}

/* Returns whether the file has such a table. */
static bool add_table(struct elf_symbols *symbols, const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = file ? elf_getdata(elf_file_section(file, name, &header), NULL) : NULL;
    if (!data)
        return false;
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(data, i, &entry); i++)
        add_symbol(symbols, file, &entry, elf_strptr(file->elf, header.sh_link, entry.st_name),
                   header.sh_type == SHT_SYMTAB);
    return true;
}

/* Fedora and RHEL keep the symbols that .dynsym lacks in an xz-compressed ELF file. */
static struct elf_file *open_mini_debug_info(const struct elf_file *file)
{
    Elf_Data *packed = elf_getdata(elf_file_section(file, ".gnu_debugdata", NULL), NULL);
    for (size_t room = 1 << 22; packed && room <= LARGEST_MINI_DEBUG_INFO; room *= 4) {
        g_autofree uint8_t *unpacked = g_malloc(room);
        uint64_t memory_limit = LARGEST_MINI_DEBUG_INFO;
        size_t used = 0, size = 0;
        lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &used,
                                                    packed->d_size, unpacked, &size, room);
        if (result == LZMA_OK)
            return elf_file_create(file_from_memory(unpacked, size), file->path);
        if (result != LZMA_BUF_ERROR)
            break;
    }
    return NULL;
}

struct elf_symbols *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug)
{
    struct elf_symbols *symbols = g_new0(struct elf_symbols, 1);
    symbols->functions = symbols_create();
    symbols->variables = symbols_create();
    symbols->names = g_string_chunk_new(1 << 16);

    if (!add_table(symbols, file, ".symtab") && !add_table(symbols, debug, ".symtab")) {
        g_autoptr(elf_file) mini = open_mini_debug_info(file);
        add_table(symbols, mini, ".symtab");
        g_autoptr(go_table) go = go_table_create(file);
        if (go)
            go_table_add_functions(go, symbols->functions, symbols->names);
        symbols->stripped = true;
    }
    add_table(symbols, file, ".dynsym");
    symbols_finish(symbols->variables);
    symbols_finish(symbols->functions);
    plt_add_symbols(file, symbols->functions, symbols->names);
    symbols_finish(symbols->functions);
    return symbols;
}

void elf_symbols_destroy(struct elf_symbols *symbols)
{
    if (!symbols)
        return;
    g_array_unref(symbols->functions);
    g_array_unref(symbols->variables);
    g_string_chunk_free(symbols->names);
    g_free(symbols);
}
