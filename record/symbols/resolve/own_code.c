/* Finds the program's own code where it is inlined in a library's. */
#include "record/symbols/names/library.h"
#include "record/symbols/resolve/steps.h"

void name_closures(const struct dwarf_reader *reader, const GArray *located)
{
    const struct elf_symbols *symbols = binary_symbols(reader->binaries, reader->info->binary);
    const struct symbol *last = NULL;
    for (unsigned at = 0; symbols && at < located->len; at++) {
        const struct located_instruction *instruction =
            &g_array_index(located, struct located_instruction, at);
        const struct symbol *function =
            instruction->first_own ? symbols_find(symbols->functions, instruction->address) : NULL;
        if (!function || function == last)
            continue;
        last = function;
        g_autofree char *name = symbol_function_name(function->name);
        if (function_starts_closure(name))
            WORKER_WRITE(reader->worker,
                         "UPDATE raw_symbol SET name = ? "
                         "WHERE id = (SELECT symbol_id FROM raw_instruction WHERE id = ?)",
                         sql_text(instruction->first_own), sql_int(instruction->id));
    }
}

void resolve_allocation_sites(struct resolver *resolver)
{
    resolver_execute(resolver,
                     "UPDATE raw_object SET instruction_id = site.instruction_id FROM ("
                     "SELECT alloc_stack_id, instruction_id, min(depth) FROM raw_alloc_call c "
                     "JOIN raw_instruction i ON i.id = c.instruction_id "
                     "WHERE may_be_site AND has_own_line GROUP BY 1) site "
                     "WHERE site.alloc_stack_id = raw_object.alloc_stack_id");
}
