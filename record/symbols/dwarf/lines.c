/*
 * Source lines and inlined functions. Of most units only the first entry is read, for its address
 * ranges (clang writes no .debug_aranges). A unit with instructions is walked once for them all.
 */
#include <string.h>

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/dwarf/line_table.h"
#include "record/symbols/names/library.h"
#include "util/order.h"

enum {
    DEEPEST_ENTRY = 256,
};

struct unit_walk {
    const struct debug_info *info;
    GStringChunk *strings;
    struct located_instruction *instructions;
    size_t count;
    Dwarf_Die unit;
    const void *function;  /* The entry of the function that is being visited. */
    size_t unplaced;       /* The unit's instructions that are in no function so far. */
    bool looks_everywhere; /* Look for functions inside types and other functions too. */
};

/* Steps through the instructions within an entry's address ranges. */
struct range_cursor {
    Dwarf_Die *die;
    ptrdiff_t range;
    Dwarf_Addr base;
    Dwarf_Addr end;
    size_t index;
};

static size_t first_at_or_above(const struct unit_walk *walk, uint64_t address)
{
    return COUNT_LEADING(at, walk->count, walk->instructions[at].address < address);
}

static struct located_instruction *next_within(const struct unit_walk *walk,
                                               struct range_cursor *cursor)
{
    while (cursor->index >= walk->count ||
           walk->instructions[cursor->index].address >= cursor->end) {
        Dwarf_Addr start;
        cursor->range =
            dwarf_ranges(cursor->die, cursor->range, &cursor->base, &start, &cursor->end);
        if (cursor->range <= 0)
            return NULL;
        cursor->index = debug_info_has_code_at(walk->info, start) ? first_at_or_above(walk, start)
                                                                  : walk->count;
    }
    return &walk->instructions[cursor->index++];
}

static const char *path_of(struct unit_walk *walk, uint64_t file)
{
    g_autofree char *path = line_table_path(&walk->unit, file);
    return path ? g_string_chunk_insert_const(walk->strings, path) : NULL;
}

static const char *function_name(const struct unit_walk *walk, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *mangled =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!mangled)
        mangled = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    const char *plain = dwarf_diename(die);
    /* In C a linkage name is an alias, such as __GI_strlen. */
    g_autofree char *name =
        mangled && (!plain || g_str_has_prefix(mangled, "_Z") || g_str_has_prefix(mangled, "_R"))
            ? symbol_function_name(mangled)
            : g_strdup(plain);
    return name ? g_string_chunk_insert_const(walk->strings, name) : NULL;
}

/* Whether it returns a pointer to void or to its template's parameter: to what it does not know. */
static bool returns_raw_memory(Dwarf_Die *function)
{
    Dwarf_Die declared = entry_declaration(function), result, target, parameter, given;
    if (!entry_follow(function, DW_AT_type, &result) || dwarf_peel_type(&result, &result) ||
        dwarf_tag(&result) != DW_TAG_pointer_type)
        return false;
    if (!entry_follow(&result, DW_AT_type, &target))
        return true;
    FOR_EACH_CHILD (&parameter, &declared)
        if (dwarf_tag(&parameter) == DW_TAG_template_type_parameter &&
            entry_follow(&parameter, DW_AT_type, &given) && given.addr == target.addr)
            return true;
    return false;
}

bool instruction_is_in_library(const struct located_instruction *instruction)
{
    return source_is_library(instruction->file) || instruction->is_in_wrapper;
}

/* Before `instruction->inlined` becomes the function that is called. */
static void note_call_site(struct unit_walk *walk, Dwarf_Die *call, bool is_outermost,
                           struct located_instruction *instruction)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    if (is_outermost)
        instruction->outer_file = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line))
        return;
    const char *path = path_of(walk, file);
    if (is_outermost) {
        instruction->outer_file = path;
        instruction->outer_line = (int)line;
    }
    bool is_own = !source_is_library(path) && !instruction->is_in_wrapper;
    if (is_own && !instruction->first_own)
        instruction->first_own = instruction->inlined;
    if (is_outermost || is_own) {
        instruction->user_inlined = instruction->inlined;
        instruction->user_file = path;
        instruction->user_line = (int)line;
    }
}

/* Returns whether the function, or the inlined call, holds any of the unit's instructions. */
static bool visit_code(struct unit_walk *walk, Dwarf_Die *die, bool is_inlined, bool is_outermost)
{
    struct range_cursor cursor = {.die = die};
    const char *name = NULL;
    bool hit = false;
    for (struct located_instruction *instruction; (instruction = next_within(walk, &cursor));) {
        if (instruction->unit.addr != walk->unit.addr)
            continue;
        /* A call in a discarded function may have any small address. */
        if (is_inlined && instruction->function.addr != walk->function)
            continue;
        if (is_inlined) {
            note_call_site(walk, die, is_outermost, instruction);
            instruction->inlined = name = hit ? name : function_name(walk, die);
            instruction->is_in_wrapper =
                function_is_allocator(name) || (instruction->allocates && returns_raw_memory(die));
        } else if (!instruction->function.addr) {
            instruction->function = *die;
            walk->unplaced--;
        }
        hit = true;
    }
    return hit;
}

static void visit_children(struct unit_walk *walk, Dwarf_Die *parent, unsigned depth,
                           bool in_inlined)
{
    Dwarf_Die die;
    if (depth > DEEPEST_ENTRY || dwarf_child(parent, &die))
        return;
    do {
        switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram: {
            const void *outer = walk->function;
            walk->function = die.addr;
            if (visit_code(walk, &die, false, false) || walk->looks_everywhere)
                visit_children(walk, &die, depth + 1, false);
            walk->function = outer;
            break;
        }
        case DW_TAG_inlined_subroutine:
            if (visit_code(walk, &die, true, !in_inlined))
                visit_children(walk, &die, depth + 1, true);
            break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            visit_children(walk, &die, depth + 1, in_inlined);
            break;
        default:
            if (walk->looks_everywhere)
                visit_children(walk, &die, depth + 1, in_inlined);
        }
    } while ((depth || walk->unplaced) && !dwarf_siblingof(&die, &die));
}

/* Returns how many instructions the unit holds that no earlier one did. */
static size_t visit_unit(struct unit_walk *walk)
{
    /* `perf inject --jit` gives its one unit lines, and no addresses. */
    bool is_unbounded = !dwarf_hasattr(&walk->unit, DW_AT_low_pc) &&
                        !dwarf_hasattr(&walk->unit, DW_AT_ranges) &&
                        !dwarf_hasattr(&walk->unit, DW_AT_name);
    struct range_cursor cursor = {.die = &walk->unit, .end = is_unbounded ? UINT64_MAX : 0};
    size_t found = 0;
    for (struct located_instruction *instruction; (instruction = next_within(walk, &cursor));) {
        if (instruction->unit.addr)
            continue;
        found++;
        instruction->unit = walk->unit;
        const struct line_row *row = line_table_find(walk->info, &walk->unit, instruction->address);
        if (!row)
            continue;
        instruction->line = row->line;
        instruction->file = path_of(walk, row->file);
        instruction->outer_file = instruction->file;
        instruction->outer_line = instruction->line;
    }

    Dwarf_Die root;
    walk->unplaced = found && debug_info_unit_root(walk->info, &walk->unit, &root) ? found : 0;
    for (int pass = 0; pass < 2 && walk->unplaced; pass++) {
        walk->looks_everywhere = pass;
        visit_children(walk, &root, 0, false);
    }
    return found;
}

void debug_info_locate(const struct debug_info *info, GArray *instructions, GStringChunk *strings)
{
    struct unit_walk walk = {info, strings, (void *)instructions->data, .count = instructions->len};
    size_t left = walk.count;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         left && !dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &walk.unit, NULL);)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            left -= visit_unit(&walk);
    for (size_t at = 0; at < walk.count; at++)
        if (!walk.instructions[at].first_own && !instruction_is_in_library(&walk.instructions[at]))
            walk.instructions[at].first_own = walk.instructions[at].inlined;
}
