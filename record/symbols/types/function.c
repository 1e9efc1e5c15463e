/* Lifts all the pieces of a function, its cold part too, and finds its blocks. */
#include "record/symbols/types/function.h"

#include "util/files.h"
#include "util/order.h"

enum {
    LARGEST_CODE = 1 << 18, /* Bytes. A larger function's accesses are named by address alone. */
};

struct code_piece {
    uint64_t start;
    uint64_t end;
};

static int compare_pieces(const void *left, const void *right)
{
    const struct code_piece *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static void lift_piece(const struct typed_binary *program, struct code_piece piece,
                       GArray *instructions)
{
    const struct conventions *conventions = program->conventions;
    uint64_t offset, size = piece.end - piece.start;
    g_autofree uint8_t *bytes = elf_file_offset_of(program->file, piece.start, &offset)
                                    ? file_read_at(program->file->fd, offset, size)
                                    : NULL;
    struct instruction *last = NULL;
    for (uint64_t at = 0; bytes && at < size;) {
        struct instruction next = {.starts_block = !last || !last->falls_through};
        const struct lifted *lifted = &next.lifted;
        if (!conventions->instructions->lift(bytes + at, size - at, piece.start + at, false,
                                             &next.lifted)) {
            if (last)
                last->falls_through = false;
            at += conventions->instructions->alignment;
            continue;
        }
        at += lifted->length;
        next.starts_block |= last && last->lifted.flow == FLOW_BRANCH;
        next.falls_through = at < size && lifted->flow != FLOW_JUMP &&
                             lifted->flow != FLOW_RETURN && lifted->flow != FLOW_TRAP;
        next.written = lifted_written_registers(lifted);
        if (lifted->flow == FLOW_CALL)
            next.written |= UOP_BIT(conventions->result) | UOP_BIT(conventions->second_result);
        g_array_append_val(instructions, next);
        last = &g_array_index(instructions, struct instruction, instructions->len - 1);
    }
}

uint32_t function_index_of(const struct lifted_function *function, uint64_t address)
{
    return COUNT_LEADING(at, function->count, function->instructions[at].lifted.address < address);
}

static void link_jumps(struct lifted_function *function)
{
    for (uint32_t at = 0; at < function->count; at++) {
        struct instruction *jump = &function->instructions[at];
        if (jump->lifted.flow != FLOW_JUMP && jump->lifted.flow != FLOW_BRANCH)
            continue;
        uint32_t target = function_index_of(function, jump->lifted.target);
        if (target < function->count &&
            function->instructions[target].lifted.address == jump->lifted.target) {
            jump->target = target + 1;
            function->instructions[target].starts_block = true;
        }
    }
}

bool function_init(struct lifted_function *function, struct typed_binary *program, Dwarf_Die unit,
                   Dwarf_Die *entry)
{
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct code_piece));
    struct code_piece piece;
    uint64_t base, size = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &piece.start, &piece.end)) > 0;) {
        if (piece.end - piece.start > LARGEST_CODE - size)
            return false;
        size += piece.end - piece.start;
        g_array_append_val(pieces, piece);
    }
    if (!pieces->len)
        return false;
    uint64_t start = g_array_index(pieces, struct code_piece, 0).start;
    g_array_sort(pieces, compare_pieces);
    GArray *instructions = g_array_sized_new(false, false, sizeof(struct instruction), size / 4);
    for (unsigned at = 0; at < pieces->len; at++)
        lift_piece(program, g_array_index(pieces, struct code_piece, at), instructions);

    *function = (struct lifted_function){program, unit, *entry, .count = instructions->len};
    function->instructions = (struct instruction *)g_array_free(instructions, false);
    function->entry = function_index_of(function, start);
    if (function->entry == function->count) {
        g_free(function->instructions);
        return false;
    }
    function->instructions[function->entry].starts_block = true;
    link_jumps(function);
    function->declarations =
        g_array_set_size(g_array_new(false, true, sizeof(struct declaration)), 1);
    function->locals = g_array_new(false, false, sizeof(struct local));
    function->lost_pointers = g_array_new(false, false, sizeof(struct lost_pointer));
    function->indexed_types = g_ptr_array_new();
    function_read_interfaces(function);
    function_read_variables(function);
    return true;
}

void function_deinit(struct lifted_function *function)
{
    g_free(function->instructions);
    g_array_unref(function->declarations);
    g_array_unref(function->locals);
    g_array_unref(function->lost_pointers);
    g_ptr_array_unref(function->indexed_types);
}
