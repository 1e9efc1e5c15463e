#include "record/symbols/dwarf/folded.h"

#include <libiberty/demangle.h>
#include <string.h>

#include "record/symbols/dwarf/line_table.h"
#include "util/order.h"

enum {
    MOST_LISTED_NAMES = 3,
};

/* A sampled function that has several symbols. Most are plain aliases, as malloc has. */
struct aliased_function {
    struct folded_function function;
    GHashTable *signatures; /* Each distinct one, to the name without parameters. */
    bool has_c_name;
    unsigned line_tables; /* How many sequences of lines describe it. */
};

static void clear_aliased(void *item)
{
    g_hash_table_unref(((struct aliased_function *)item)->signatures);
}

static GArray *find_aliased(const GArray *symbols, const GArray *instructions)
{
    GArray *found = g_array_new(false, false, sizeof(struct aliased_function));
    g_array_set_clear_func(found, clear_aliased);
    const struct symbol *last = NULL;
    for (unsigned at = 0; at < instructions->len; at++) {
        const struct located_instruction *instruction =
            &g_array_index(instructions, struct located_instruction, at);
        const struct symbol *symbol = symbols_find(symbols, instruction->address);
        if (!symbol || symbol == last || !symbol->has_aliases)
            continue;
        last = symbol;
        struct aliased_function added = {
            {symbol->start, symbol->size, .instruction_id = instruction->id},
            .signatures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        g_array_append_val(found, added);
    }
    return found;
}

/* The first that starts in a range of addresses, or NULL. */
static struct aliased_function *starting_in(GArray *aliased, uint64_t start, uint64_t end)
{
    struct aliased_function *all = (void *)aliased->data;
    size_t first = COUNT_LEADING(at, aliased->len, all[at].function.start < start);
    return first < aliased->len && all[first].function.start < end ? &all[first] : NULL;
}

/* A constructor's variants have one signature, and so count as one function. */
static void read_signatures(const struct elf_file *file, GArray *aliased)
{
    GElf_Shdr header;
    GElf_Sym entry;
    Elf_Data *data = elf_getdata(elf_file_section(file, ".symtab", &header), NULL);
    for (int at = 1; data && gelf_getsym(data, at, &entry); at++) {
        struct aliased_function *function =
            starting_in(aliased, entry.st_value, entry.st_value + 1);
        const char *name = function && GELF_ST_TYPE(entry.st_info) == STT_FUNC
                               ? elf_strptr(file->elf, header.sh_link, entry.st_name)
                               : NULL;
        if (!name || strstr(name, ".localalias"))
            continue;
        g_autofree char *bare = symbol_without_version(name);
        char *signature = cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS);
        function->has_c_name |= !signature;
        g_hash_table_insert(function->signatures, signature ?: g_strdup(bare),
                            symbol_function_name(bare));
    }
}

/* Linkers keep the lines of each function that they fold, all at the same address. */
static void count_line_tables(const struct debug_info *info, GArray *aliased)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct line_row));
    uint64_t offset = 0;
    do {
        offset = line_table_decode(info, offset, g_array_set_size(rows, 0));
        for (unsigned at = 0; at < rows->len; at++) {
            const struct line_row *row = &g_array_index(rows, struct line_row, at);
            struct aliased_function *function = starting_in(aliased, row->start, row->end);
            if (function)
                function->line_tables++;
        }
    } while (offset);
}

static char *list_names(GHashTable *signatures)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_values(signatures), (GCompareFunc)strcmp);
    GString *text = g_string_new(names->data);
    unsigned count = 1;
    for (GList *name = names->next; name; name = name->next)
        if (strcmp(name->data, name->prev->data) != 0 && ++count <= MOST_LISTED_NAMES)
            g_string_append_printf(text, " or %s", (const char *)name->data);
    if (count > MOST_LISTED_NAMES)
        g_string_append_printf(text, " or %u more", count - MOST_LISTED_NAMES);
    return g_string_free(text, false);
}

static void remove_within(GArray *instructions, const GArray *folded)
{
    struct located_instruction *all = (void *)instructions->data;
    const struct folded_function *functions = (const void *)folded->data;
    unsigned kept = 0;
    for (unsigned at = 0, next = 0; at < instructions->len; at++) {
        while (next < folded->len &&
               functions[next].start + functions[next].size <= all[at].address)
            next++;
        if (next == folded->len || all[at].address < functions[next].start)
            all[kept++] = all[at];
    }
    g_array_set_size(instructions, kept);
}

static void clear_folded(void *item)
{
    g_free(((struct folded_function *)item)->name);
}

GArray *folded_functions_extract(const struct debug_info *info, const GArray *symbols,
                                 GArray *instructions)
{
    GArray *folded = g_array_new(false, false, sizeof(struct folded_function));
    g_array_set_clear_func(folded, clear_folded);
    g_autoptr(GArray) aliased = find_aliased(symbols, instructions);
    if (aliased->len)
        read_signatures(info->file, aliased);
    bool are_counted = false;
    for (unsigned at = 0; at < aliased->len; at++) {
        struct aliased_function *each = &g_array_index(aliased, struct aliased_function, at);
        if (g_hash_table_size(each->signatures) < 2)
            continue;
        /* C code makes aliases on purpose. In C++ and Rust they are the toolchain's merging. */
        if (each->has_c_name && !are_counted) {
            count_line_tables(info, aliased);
            are_counted = true;
        }
        if (each->has_c_name && each->line_tables < 2)
            continue;
        each->function.name = list_names(each->signatures);
        g_array_append_val(folded, each->function);
    }
    remove_within(instructions, folded);
    return folded;
}
