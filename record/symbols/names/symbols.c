#include "record/symbols/names/symbols.h"

#include <elf.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "util/order.h"

GArray *symbols_create(void)
{
    return g_array_new(false, false, sizeof(struct symbol));
}

/* A radix sort, which is stable. Sorting by comparison was most of the time to read a table. */
static void sort_by_start(struct symbol *symbols, size_t count)
{
    uint64_t varying = 0;
    for (size_t at = 0; at < count; at++)
        varying |= symbols[at].start ^ symbols[0].start;
    g_autofree struct symbol *spare = g_new(struct symbol, count);
    struct symbol *from = symbols, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(varying >> shift))
            continue;
        size_t places[UINT8_MAX + 2] = {0};
        for (size_t at = 0; at < count; at++)
            places[(uint8_t)(from[at].start >> shift) + 1]++;
        for (size_t digit = 0; digit < UINT8_MAX; digit++)
            places[digit + 1] += places[digit];
        for (size_t at = 0; at < count; at++)
            to[places[(uint8_t)(from[at].start >> shift)]++] = from[at];
        from = to;
        to = to == spare ? symbols : spare;
    }
    if (from == spare)
        memcpy(symbols, spare, count * sizeof(*symbols));
}

static int binding_rank(const struct symbol *symbol)
{
    return symbol->binding == STB_GLOBAL ? 2 : symbol->binding != STB_WEAK;
}

/* Prefers what perf prefers, so that both tools give a function the same name. */
static bool is_better_alias(const struct symbol *challenger, const struct symbol *holder)
{
    if (!challenger->size != !holder->size)
        return challenger->size;
    if (!challenger->name || !holder->name)
        return challenger->name;
    if (binding_rank(challenger) != binding_rank(holder))
        return binding_rank(challenger) > binding_rank(holder);
    size_t underscores = strspn(challenger->name, "_"), to_beat = strspn(holder->name, "_");
    if (underscores != to_beat)
        return underscores < to_beat;
    /* Of a variable's names, the longer is as a rule an internal one: __GI___x for __x. */
    size_t length = strlen(challenger->name), other = strlen(holder->name);
    return challenger->is_data ? length < other : length > other;
}

/* Drops aliases, and labels and parts that lie inside another symbol. */
static void keep_outermost(GArray *symbols)
{
    struct symbol *all = (struct symbol *)symbols->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < symbols->len; i++) {
        struct symbol *last = kept ? &all[kept - 1] : NULL;
        if (last && last->start == all[i].start) {
            bool has_aliases = last->has_aliases || g_strcmp0(last->name, all[i].name);
            if (is_better_alias(&all[i], last))
                *last = all[i];
            last->has_aliases = has_aliases;
            continue;
        }
        uint64_t distance = last ? all[i].start - last->start : 0;
        if (!last || distance >= last->size || all[i].size > last->size - distance)
            all[kept++] = all[i];
    }
    g_array_set_size(symbols, kept);
}

/* The kernel's list is long, and in order but for the modules at its end. */
static void sort_unsorted_end(GArray *symbols)
{
    struct symbol *all = (struct symbol *)symbols->data;
    unsigned ordered = 1;
    while (ordered < symbols->len && all[ordered - 1].start <= all[ordered].start)
        ordered++;
    uint64_t lowest = UINT64_MAX;
    for (unsigned i = ordered; i < symbols->len; i++)
        lowest = MIN(lowest, all[i].start);
    size_t placed = COUNT_LEADING(at, MIN(ordered, symbols->len), all[at].start <= lowest);
    if (placed < symbols->len)
        sort_by_start(all + placed, symbols->len - placed);
}

void symbols_finish(GArray *symbols)
{
    sort_unsorted_end(symbols);
    keep_outermost(symbols);
    struct symbol *all = (struct symbol *)symbols->data;
    for (unsigned i = 0; i < symbols->len; i++) {
        uint64_t room = (i + 1 < symbols->len ? all[i + 1].start : UINT64_MAX) - all[i].start;
        all[i].unsized |= !all[i].size;
        all[i].size = MIN(all[i].size ? all[i].size : all[i].reach, MIN(room, INT64_MAX));
    }
}

struct symbol *symbols_find(const GArray *symbols, uint64_t address)
{
    struct symbol *all = (struct symbol *)symbols->data;
    size_t after = COUNT_LEADING(at, symbols->len, all[at].start <= address);
    return after && address - all[after - 1].start < all[after - 1].size ? &all[after - 1] : NULL;
}

char *symbol_without_version(const char *name)
{
    return g_strndup(name, strcspn(name, "@"));
}

/* gfortran's __grid_MOD_relax is grid::relax, as debuggers write it. NULL for any other name. */
static char *demangle_fortran(const char *name)
{
    const char *mark = g_str_has_prefix(name, "__") ? strstr(name, "_MOD_") : NULL;
    if (!mark || !g_ascii_islower(name[2]))
        return NULL;
    return g_strdup_printf("%.*s::%s", (int)(mark - name - 2), name + 2, mark + strlen("_MOD_"));
}

char *symbol_function_name(const char *name)
{
    const char *suffix = strchrnul(name, '@');
    g_autofree char *mangled = symbol_without_version(name);
    g_autofree char *plain = cplus_demangle(mangled, DMGL_AUTO) ?: demangle_fortran(mangled);
    if (!plain)
        return g_strdup(name);
    return g_strconcat(plain, strcmp(suffix, "@plt") ? "" : suffix, NULL);
}

char *symbol_variable_name(const char *name)
{
    g_autofree char *bare = symbol_without_version(name);
    char *plain = cplus_demangle(bare, DMGL_AUTO);
    if (plain)
        return plain;
    char *dot = strrchr(bare, '.');
    if (dot && dot > bare && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    for (const char *const *mark = (const char *const[]){".lto_priv", ".llvm", NULL}; *mark; mark++)
        if (g_str_has_suffix(bare, *mark))
            bare[strlen(bare) - strlen(*mark)] = '\0';
    return symbol_function_name(bare);
}
