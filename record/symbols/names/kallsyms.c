/* Lines of "ADDRESS TYPE NAME [MODULE]", as in /proc/kallsyms and System.map. They give no sizes.
 */
#include <string.h>

#include "record/symbols/names/kernel_symbols.h"

enum {
    PAGE = 4096,
    LARGEST_IN_MODULE = 1 << 20,
    LARGEST_IN_KERNEL = 1 << 28,
};

/* The linker's marks around sections end the symbol before them, and name nothing. */
static bool is_boundary(const char *name, bool is_data)
{
    if (name[0] != '_')
        return false;
    if (!is_data)
        return !strcmp(name, "_etext") || !strcmp(name, "_einittext");
    return name[1] == '_'
               ? g_str_has_prefix(name, "__start") || g_str_has_prefix(name, "__stop") ||
                     g_str_has_prefix(name, "__end") || g_str_has_suffix(name, "_start") ||
                     g_str_has_suffix(name, "_begin") || g_str_has_suffix(name, "_end") ||
                     g_str_has_suffix(name, "_stop")
               : !strcmp(name, "_end") || !strcmp(name, "_edata") || !strcmp(name, "_sdata");
}

static uint16_t module_number(struct kallsyms *kallsyms, char *name)
{
    GPtrArray *modules = kallsyms->modules;
    if (!name)
        return 0;
    if (g_strcmp0(modules->pdata[modules->len - 1], name) && modules->len <= UINT16_MAX)
        g_ptr_array_add(modules, name);
    return modules->len - 1;
}

/* The list has some 200,000 lines, on which strtok_r and strtoull take several times as long. */
static char *take_word(char **rest)
{
    char *word = *rest;
    while (g_ascii_isspace(*word))
        word++;
    char *end = word;
    while ((unsigned char)*end > ' ')
        end++;
    *rest = end + (*end != '\0');
    *end = '\0';
    return end > word ? word : NULL;
}

/* 0 if the word is no address. */
static uint64_t parse_address(const char *word)
{
    uint64_t address = 0;
    for (word += word[0] == '0' && word[1] == 'x' ? 2 : 0; g_ascii_isxdigit(*word); word++)
        address = address << 4 | (uint64_t)((*word & 0xf) + 9 * (*word >> 6));
    return *word ? 0 : address;
}

static void parse_line(struct kallsyms *kallsyms, char *rest)
{
    uint64_t address = parse_address(take_word(&rest) ?: "");
    const char *type = take_word(&rest);
    const char *name = take_word(&rest);
    if (!address || !type || !name || type[1] || !strchr("TtWwDdBbRrVv", *type) || *name == '$')
        return;
    if (!kallsyms->anchor_address && !strcmp(name, kallsyms->anchor))
        kallsyms->anchor_address = address;
    struct symbol symbol = {
        .start = address,
        .module = module_number(kallsyms, take_word(&rest)),
        .binding = g_ascii_tolower(*type) == 'w' ? STB_WEAK
                   : g_ascii_isupper(*type)      ? STB_GLOBAL
                                                 : STB_LOCAL,
        .is_data = !strchr("TtWw", *type),
        .reach = UINT32_MAX,
    };
    symbol.name = is_boundary(name, symbol.is_data) ? NULL : name;
    g_array_append_val(kallsyms->symbols, symbol);
}

/* The last symbol of a module, or before a gap, is taken to end with the following page. */
static void limit_sizes(struct kallsyms *kallsyms)
{
    struct symbol *all = (struct symbol *)kallsyms->symbols->data;
    unsigned count = kallsyms->symbols->len;
    bool lists_variables = false;
    for (unsigned i = 0; i < count; i++) {
        bool continues = i + 1 < count && all[i + 1].module == all[i].module &&
                         all[i].size <= (all[i].module ? LARGEST_IN_MODULE : LARGEST_IN_KERNEL);
        if (!continues)
            all[i].size = MIN(all[i].size, (all[i].is_data ? 1 : 2) * PAGE - all[i].start % PAGE);
        lists_variables |= all[i].is_data && all[i].binding == STB_LOCAL;
    }
    /* Without CONFIG_KALLSYMS_ALL, the few data symbols would each claim their neighbours. */
    for (unsigned i = 0; i < count && !lists_variables; i++)
        if (all[i].is_data)
            all[i].name = NULL;
}

struct kallsyms *kallsyms_parse(char *text, const char *anchor)
{
    struct kallsyms *kallsyms = g_new(struct kallsyms, 1);
    *kallsyms = (struct kallsyms){text, symbols_create(), g_ptr_array_new(), .anchor = anchor};
    g_ptr_array_add(kallsyms->modules, NULL);
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
        parse_line(kallsyms, line);
    symbols_finish(kallsyms->symbols);
    limit_sizes(kallsyms);
    return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    g_free(kallsyms->text);
    g_array_unref(kallsyms->symbols);
    g_ptr_array_unref(kallsyms->modules);
    g_free(kallsyms);
}
