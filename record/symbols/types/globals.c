/* What lies at an address: a global variable, an entry in a table of addresses, an allocator. */
#include <string.h>

#include "record/symbols/types/function.h"

struct type *program_global(struct typed_binary *program, uint64_t address, bool in_all_units,
                            uint64_t *start)
{
    const struct symbol *symbol =
        binary_find_variable(program->binaries, program->binary, address + program->shift, start);
    if (!symbol)
        return NULL;
    *start -= program->shift;
    struct type *type = g_hash_table_lookup(program->globals, GSIZE_TO_POINTER(*start));
    Dwarf_Die variable;
    /* A unit that uses a Fortran module does not declare its variables. */
    in_all_units |= strstr(symbol->name, "_MOD_") != NULL;
    if (type || !catalog_find_variable(program->types->catalog, *start, symbol->name, in_all_units,
                                       &variable))
        return type;
    type = types_read_of(program->types, &variable);
    /* kallsyms gives no sizes, and a sanitizer pads them. */
    if (!type || type->size > symbol->size)
        return NULL;
    g_hash_table_insert(program->globals, GSIZE_TO_POINTER(*start), type);
    return type;
}

static void read_relocations(struct typed_binary *program, Elf_Scn *section,
                             const GElf_Shdr *header, const GElf_Shdr *table)
{
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(program->file->elf, header->sh_link), NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int at = 0; relocations && gelf_getrela(relocations, at, &relocation); at++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        if (relocation.r_offset - table->sh_addr >= table->sh_size ||
            (index && !(symbols && gelf_getsym(symbols, index, &symbol) &&
                        GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_value)))
            continue;
        uint64_t address = (index ? symbol.st_value : 0) + (uint64_t)relocation.r_addend;
        g_hash_table_insert(program->relocations, GSIZE_TO_POINTER(relocation.r_offset),
                            GSIZE_TO_POINTER(address));
    }
}

uint64_t program_table_entry(struct typed_binary *program, uint64_t address)
{
    GElf_Shdr table, header;
    if (!elf_file_section(program->file, ".got", &table) ||
        address - table.sh_addr >= table.sh_size)
        return 0;
    if (!program->relocations) {
        program->relocations = g_hash_table_new(NULL, NULL);
        Elf_Scn *section = elf_file_section(program->file, ".rela.dyn", &header);
        if (section)
            read_relocations(program, section, &header, &table);
    }
    return GPOINTER_TO_SIZE(g_hash_table_lookup(program->relocations, GSIZE_TO_POINTER(address)));
}

/* Its name, or "". */
static const char *function_at(struct typed_binary *program, uint64_t address)
{
    struct symbol function;
    uint64_t offset;
    return program->binary->kind == BINARY_FILE &&
                   elf_file_offset_of(program->file, address, &offset) &&
                   binary_find_function(program->binaries, program->binary, offset, &function)
               ? function.name
               : "";
}

bool program_searches_map_at(struct typed_binary *program, uint64_t address)
{
    const char *name = function_at(program, address);
    return g_str_has_prefix(name, "runtime.mapaccess1") ||
           g_str_has_prefix(name, "runtime.mapaccess2") ||
           g_str_has_prefix(name, "runtime.mapassign");
}

bool program_keeps_registers_at(struct typed_binary *program, uint64_t address)
{
    const char *name = function_at(program, address);
    return g_str_has_prefix(name, "runtime.duff") || strstr(name, "gcWriteBarrier");
}

bool program_allocates_at(struct typed_binary *program, uint64_t address)
{
    static const char *const allocators[] = {"malloc",        "calloc",   "realloc", "reallocarray",
                                             "aligned_alloc", "memalign", "valloc",  "mmap",
                                             "mmap64",        NULL};
    g_autofree char *name = symbol_without_version(function_at(program, address));
    bool is_new = g_str_has_prefix(name, "_Znw") || g_str_has_prefix(name, "_Zna") ||
                  g_str_has_prefix(name, "operator new");
    return is_new || g_strv_contains(allocators, name);
}
