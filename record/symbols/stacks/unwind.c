#include "record/symbols/stacks/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "record/symbols/names/go_table.h"
#include "util/intern.h"

enum {
    RULE_WORDS = 2,
    MOST_RULES = 1 << 19,
    MOST_OPEN_TABLES = 128,
};

enum place_kind {
    PLACE_UNKNOWN,
    PLACE_UNCHANGED,
    PLACE_ABOVE_CFA, /* Saved at the canonical frame address plus the offset. */
};

struct saved_register {
    enum place_kind kind;
    int32_t offset;
};

/* How to find the caller's registers at one instruction. */
struct unwind_rule {
    bool exists;
    bool cfa_from_fp; /* Otherwise from the stack pointer. */
    int32_t cfa_offset;
    struct saved_register fp, return_address;
};

struct unwinder {
    struct names *names;
    struct interner instructions; /* A binary's serial and an offset. */
    GArray *rules;
    GHashTable *tables; /* A binary's serial to its struct frame_tables. */
};

/*
 * A binary's call-frame tables, on their own descriptor: names.h may close the binary's at any
 * time.
 */
struct frame_tables {
    struct elf_file *file;
    Dwarf_CFI *cfi;
    struct go_table *go;
};

static void frame_tables_destroy(void *pointer)
{
    struct frame_tables *tables = pointer;
    dwarf_cfi_end(tables->cfi);
    go_table_destroy(tables->go);
    elf_file_destroy(tables->file);
    g_free(tables);
}

struct unwinder *unwinder_create(struct names *names)
{
    struct unwinder *unwinder = g_new0(struct unwinder, 1);
    unwinder->names = names;
    interner_init(&unwinder->instructions, RULE_WORDS);
    unwinder->rules = g_array_new(false, false, sizeof(struct unwind_rule));
    unwinder->tables = g_hash_table_new_full(NULL, NULL, NULL, frame_tables_destroy);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    interner_deinit(&unwinder->instructions);
    g_array_unref(unwinder->rules);
    g_hash_table_unref(unwinder->tables);
    g_free(unwinder);
}

static const struct frame_tables *tables_of(const struct unwinding *unwinding, uint64_t serial)
{
    struct unwinder *unwinder = unwinding->unwinder;
    struct frame_tables *tables = g_hash_table_lookup(unwinder->tables, GSIZE_TO_POINTER(serial));
    if (tables)
        return tables;
    if (g_hash_table_size(unwinder->tables) >= MOST_OPEN_TABLES)
        g_hash_table_remove_all(unwinder->tables);
    struct map *map = process_find_map(unwinding->process, unwinding->frame.ip);
    const struct elf_file *file = names_map_file(unwinder->names, unwinding->process, map);
    tables = g_new0(struct frame_tables, 1);
    tables->file = file ? elf_file_create(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path) : NULL;
    tables->cfi = tables->file ? dwarf_getcfi_elf(tables->file->elf) : NULL;
    tables->go = tables->file ? go_table_create(tables->file) : NULL;
    g_hash_table_insert(unwinder->tables, GSIZE_TO_POINTER(serial), tables);
    return tables;
}

static struct saved_register place_of(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return (struct saved_register){PLACE_UNKNOWN, 0};
    if (!count)
        return (struct saved_register){ops ? PLACE_UNKNOWN : PLACE_UNCHANGED, 0};
    if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 ||
        (count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return (struct saved_register){PLACE_UNKNOWN, 0};
    return (struct saved_register){PLACE_ABOVE_CFA, count == 2 ? (int32_t)ops[1].number : 0};
}

/*
 * Go writes no .eh_frame. A function that has a frame keeps the frame pointer just below the return
 * address, which is at the frame's top or, where calls use a link register, at its bottom.
 */
static struct unwind_rule go_rule(const struct frame_registers *registers, int32_t frame_size)
{
    const int32_t word = sizeof(uint64_t);
    int32_t return_offset = registers->has_link ? -frame_size : -word;
    struct unwind_rule rule = {.exists = frame_size <= INT32_MAX - word,
                               .fp = {PLACE_UNCHANGED, 0},
                               .return_address = {PLACE_ABOVE_CFA, return_offset}};
    if (rule.exists)
        rule.cfa_offset = frame_size + (registers->has_link ? 0 : word);
    if (frame_size && registers->chains_frame_pointers)
        rule.fp = (struct saved_register){PLACE_ABOVE_CFA, return_offset - word};
    if (!frame_size && registers->has_link)
        rule.return_address.kind = PLACE_UNCHANGED;
    return rule;
}

static struct unwind_rule read_rule(const struct unwinding *unwinding, struct code_file code)
{
    const struct frame_registers *registers = unwinding->registers;
    const struct frame_tables *tables = tables_of(unwinding, code.serial);
    struct unwind_rule rule = {0};
    uint64_t address;
    Dwarf_Frame *frame;
    int32_t frame_size;
    if (!tables->file || !elf_file_address_of(tables->file, code.offset, &address))
        return rule;
    if (tables->go && go_table_find_frame_size(tables->go, address, &frame_size))
        return go_rule(registers, frame_size);
    if (!tables->cfi || dwarf_cfi_addrframe(tables->cfi, address, &frame) != 0)
        return rule;

    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_frame_cfa(frame, &cfa, &count) == 0 && count == 1 && cfa->atom == DW_OP_bregx) {
        rule.cfa_from_fp = cfa->number == registers->frame.dwarf_number;
        rule.exists = rule.cfa_from_fp || cfa->number == registers->stack.dwarf_number;
        rule.cfa_offset = (int32_t)cfa->number2;
        rule.return_address = place_of(frame, dwarf_frame_info(frame, NULL, NULL, NULL));
        rule.fp = place_of(frame, registers->frame.dwarf_number);
    }
    free(frame);
    return rule;
}

static struct unwind_rule rule_here(const struct unwinding *unwinding)
{
    struct unwinder *unwinder = unwinding->unwinder;
    struct code_file code;
    if (!names_find_code_file(unwinder->names, unwinding->process, unwinding->frame.ip, &code))
        return (struct unwind_rule){0};
    if (unwinder->rules->len >= MOST_RULES) {
        interner_clear(&unwinder->instructions);
        g_array_set_size(unwinder->rules, 0);
    }
    const uint64_t key[RULE_WORDS] = {code.serial, code.offset};
    bool added;
    uint32_t index = interner_add(&unwinder->instructions, key, RULE_WORDS, &added);
    if (added) {
        struct unwind_rule rule = read_rule(unwinding, code);
        g_array_append_val(unwinder->rules, rule);
    }
    return g_array_index(unwinder->rules, struct unwind_rule, index);
}

bool unwinding_begin(struct unwinding *unwinding, struct unwinder *unwinder,
                     const struct frame_registers *registers, struct process *process,
                     const struct sample_record *sample)
{
    const struct register_set *values = &sample->user_regs;
    struct stack_frame frame = {0};
    if (!registers || values->is_32_bit ||
        !register_set_get(values, registers->ip_bit, &frame.ip) ||
        !register_set_get(values, registers->stack.perf_bit, &frame.sp))
        return false;
    frame.has_fp = register_set_get(values, registers->frame.perf_bit, &frame.fp);
    frame.has_link =
        registers->has_link && register_set_get(values, registers->link.perf_bit, &frame.link);
    *unwinding = (struct unwinding){unwinder,           registers, process, sample->stack,
                                    sample->stack_size, frame,     frame};
    return true;
}

static bool find_cfa(const struct stack_frame *frame, const struct unwind_rule *rule, uint64_t *cfa)
{
    *cfa = (rule->cfa_from_fp ? frame->fp : frame->sp) + (uint64_t)rule->cfa_offset;
    return rule->exists && (!rule->cfa_from_fp || frame->has_fp);
}

/* Changes `value` to the caller's. Returns whether that is known. */
static bool restore(const struct unwinding *unwinding, struct saved_register place, uint64_t cfa,
                    uint64_t *value, bool is_known)
{
    uint64_t address = cfa + (uint64_t)place.offset, at = address - unwinding->first.sp;
    /* In an epilogue, the rule for a register outlasts the pop that restores it. */
    if (place.kind == PLACE_UNCHANGED || (place.kind && address < unwinding->first.sp))
        return is_known;
    if (!place.kind || at >= unwinding->stack_size || unwinding->stack_size - at < sizeof(*value))
        return false;
    memcpy(value, unwinding->stack + at, sizeof(*value));
    *value = GUINT64_FROM_LE(*value);
    return true;
}

bool unwinding_meets_chain(struct unwinding *unwinding)
{
    struct unwind_rule rule = rule_here(unwinding);
    uint64_t cfa;
    return find_cfa(&unwinding->frame, &rule, &cfa) && rule.fp.kind == PLACE_ABOVE_CFA &&
           cfa + (uint64_t)rule.fp.offset == unwinding->first.fp;
}

bool unwinding_step(struct unwinding *unwinding)
{
    struct unwind_rule rule = rule_here(unwinding);
    struct stack_frame *frame = &unwinding->frame;
    uint64_t cfa, return_address = frame->link;
    if (!find_cfa(frame, &rule, &cfa) || cfa < frame->sp ||
        !restore(unwinding, rule.return_address, cfa, &return_address, frame->has_link))
        return false;
    frame->has_fp = restore(unwinding, rule.fp, cfa, &frame->fp, frame->has_fp);
    frame->has_link = false;
    frame->sp = cfa;
    frame->ip = (return_address & unwinding->registers->address_mask) - 1;
    return return_address != 0;
}
