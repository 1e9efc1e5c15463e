#include "record/program/preload/frames.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

#include "record/program/preload/next.h"

enum {
    MOST_REMEMBERED = 8,
    ELSEWHERE = 1, /* An offset that is no slot's: the register is lost, or not on the stack. */
    NO_REGISTER = -1,
    OPERAND_MASK = 0x3f,
};

/* A row of DWARF's table, with the two registers that matter. */
struct unwind_row {
    int64_t base, offset;
    int64_t return_offset, frame_pointer_offset; /* 0 while they are not saved. */
};

struct machine {
    const uint8_t *at;
    uintptr_t location;
    uint64_t code_factor, return_register;
    int64_t data_factor;
    struct unwind_row row, initial, remembered[MOST_REMEMBERED];
    unsigned depth;
};

static uint64_t take_fixed(struct machine *machine, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, machine->at, size); /* All three targets are little-endian. */
    machine->at += size;
    return value;
}

static int64_t take_leb128(struct machine *machine, bool is_signed)
{
    uint64_t value = 0, scale = 1;
    uint8_t byte;
    do {
        byte = *machine->at++;
        value += (byte & 0x7f) * scale;
        scale <<= 7;
    } while (byte & 0x80);
    return (int64_t)(is_signed && byte & 0x40 ? value - scale : value);
}

static uint64_t take_unsigned(struct machine *machine)
{
    return (uint64_t)take_leb128(machine, false);
}

static void skip_block(struct machine *machine)
{
    uint64_t size = take_unsigned(machine);
    machine->at += size;
}

static size_t pointer_size(uint64_t encoding)
{
    return encoding % 8 == DW_EH_PE_udata4 ? 4 : 8;
}

static void save(struct machine *machine, uint64_t number, int64_t offset)
{
    if (number == machine->return_register)
        machine->row.return_offset = offset;
    else if (number == FRAME_POINTER)
        machine->row.frame_pointer_offset = offset;
}

static void restore(struct machine *machine, uint64_t number)
{
    save(machine, number,
         number == FRAME_POINTER ? machine->initial.frame_pointer_offset
                                 : machine->initial.return_offset);
}

/* An instruction whose first operand is a register. False if it is not one. */
static bool run_on_register(struct machine *machine, uint8_t code, uint64_t number)
{
    switch (code) {
    case DW_CFA_def_cfa:
        machine->row.offset = take_leb128(machine, false);
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_register:
        machine->row.base = (int64_t)number;
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        save(machine, number,
             take_leb128(machine, code == DW_CFA_offset_extended_sf) * machine->data_factor);
        return true;
    case DW_CFA_restore_extended:
        restore(machine, number);
        return true;
    case DW_CFA_same_value:
        save(machine, number, 0);
        return true;
    case DW_CFA_register:
        take_unsigned(machine);
        break;
    case DW_CFA_expression:
        skip_block(machine);
        break;
    case DW_CFA_undefined:
        break;
    default:
        return false;
    }
    save(machine, number, ELSEWHERE);
    return true;
}

/* False for an instruction that compilers do not use. */
static bool run_one(struct machine *machine)
{
    uint8_t code = *machine->at++, operand = code & OPERAND_MASK;
    switch (code & ~OPERAND_MASK ?: code) {
    case DW_CFA_advance_loc:
        machine->location += operand * machine->code_factor;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            take_fixed(machine, 1U << (code - DW_CFA_advance_loc1)) * machine->code_factor;
        return true;
    case DW_CFA_offset:
        return run_on_register(machine, DW_CFA_offset_extended, operand);
    case DW_CFA_restore:
        return run_on_register(machine, DW_CFA_restore_extended, operand);
    case DW_CFA_def_cfa_offset:
        machine->row.offset = take_leb128(machine, false);
        return true;
    case DW_CFA_def_cfa_expression:
        machine->row.base = NO_REGISTER;
        skip_block(machine);
        return true;
    case DW_CFA_remember_state:
        machine->remembered[machine->depth % MOST_REMEMBERED] = machine->row;
        return machine->depth++ < MOST_REMEMBERED;
    case DW_CFA_restore_state:
        machine->row = machine->remembered[--machine->depth % MOST_REMEMBERED];
        return machine->depth < MOST_REMEMBERED;
    case DW_CFA_GNU_args_size:
        take_unsigned(machine);
        return true;
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* On Arm: the return address is signed. */
        return true;
    default:
        return run_on_register(machine, code, take_unsigned(machine));
    }
}

static bool run(struct machine *machine, const uint8_t *end, uintptr_t address)
{
    while (machine->at < end && machine->location <= address)
        if (!run_one(machine))
            return false;
    return true;
}

/* Starts to read a CIE or an FDE, and returns its end. */
static const uint8_t *enter(struct machine *machine, const uint8_t *entry)
{
    machine->at = entry;
    uint64_t length = take_fixed(machine, 4);
    return machine->at + length;
}

static const uint8_t *cie_of(const uint8_t *fde)
{
    uint32_t distance;
    memcpy(&distance, fde + 4, sizeof(distance));
    return fde + 4 - distance;
}

/* They say what else the CIE holds, and follow its length, id and version. */
static const char *letters_of(const uint8_t *cie)
{
    return (const char *)cie + 9;
}

static void read_factors(struct machine *machine, const uint8_t *cie)
{
    const char *letters = letters_of(cie);
    machine->at = (const uint8_t *)letters + strlen(letters) + 1;
    machine->code_factor = take_unsigned(machine);
    machine->data_factor = take_leb128(machine, true);
    machine->return_register = take_unsigned(machine);
}

/* Runs the part that functions share. Returns the size of their addresses, or 0 on failure. */
static size_t run_cie(struct machine *machine, const uint8_t *cie)
{
    const uint8_t *end = enter(machine, cie);
    const char *letters = letters_of(cie);
    read_factors(machine, cie);
    if (*letters != 'z' || strchr(letters, 'S'))
        return 0;

    uint64_t data_size = take_unsigned(machine);
    const uint8_t *instructions = machine->at + data_size;
    size_t address_size = sizeof(void *);
    for (; *letters; letters++) {
        size_t size = strchr("PLR", *letters) ? pointer_size(take_fixed(machine, 1)) : 0;
        if (*letters == 'P')
            machine->at += size;
        else if (*letters == 'R')
            address_size = size;
    }
    machine->at = instructions;
    return run(machine, end, UINTPTR_MAX) ? address_size : 0;
}

static bool find_row(const uint8_t *fde, uintptr_t start, uintptr_t address, struct unwind_row *row)
{
    struct machine machine = {.location = start, .row.base = NO_REGISTER};
    const uint8_t *end = enter(&machine, fde);
    size_t address_size = run_cie(&machine, cie_of(fde));
    machine.initial = machine.row;
    machine.at = fde + 8 + address_size;
    if (address - start >= take_fixed(&machine, address_size))
        return false;
    skip_block(&machine);
    bool found = run(&machine, end, address);
    *row = machine.row;
    return found;
}

/* .eh_frame_hdr, as every linker writes it. Offsets are from its start. */
struct index {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t start, fde;
    } table[];
};

struct frame_search {
    uintptr_t address;
    const struct index *index;
};

static int search_binary(struct dl_phdr_info *binary, size_t size __attribute__((unused)),
                         void *argument)
{
    struct frame_search *search = argument;
    bool holds_address = false;
    const struct index *index = NULL;
    for (ElfW(Half) at = 0; at < binary->dlpi_phnum; at++) {
        const ElfW(Phdr) *segment = &binary->dlpi_phdr[at];
        uintptr_t start = binary->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            holds_address |= search->address - start < segment->p_memsz;
        else if (segment->p_type == PT_GNU_EH_FRAME)
            index = (const struct index *)start;
    }
    search->index = holds_address ? index : NULL;
    return holds_address;
}

/*
 * A child that was forked while another thread was in dl_iterate_phdr would wait there for ever.
 * _dl_find_object takes no lock, but RHEL 9 has it only from 9.7.
 */
static const struct index *find_index(uintptr_t address)
{
#if __GLIBC_PREREQ(2, 35)
    __typeof__(&_dl_find_object) find_object = NEXT_OF(_dl_find_object);
    struct dl_find_object found;
    if (find_object)
        return find_object((void *)address, &found) == 0 ? found.dlfo_eh_frame : NULL;
#endif
    struct frame_search search = {address, NULL};
    dl_iterate_phdr(search_binary, &search);
    return search.index;
}

static bool is_slot(int64_t offset)
{
    return offset % (int)sizeof(void *) == 0 && offset / (int)sizeof(void *) >= INT16_MIN &&
           offset / (int)sizeof(void *) <= INT16_MAX;
}

static bool is_usable(const struct index *index)
{
    return index && index->version == 1 && pointer_size(index->frames_encoding) == 4 &&
           index->count_encoding == DW_EH_PE_udata4 &&
           index->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && index->count;
}

struct frame_rule frame_rule_at(uintptr_t return_address)
{
    uintptr_t call = return_address - 1;
    const struct index *index = find_index(call);
    if (!is_usable(index))
        return (struct frame_rule){0};

    uint32_t low = 0;
    for (uint32_t high = index->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *((uintptr_t)index + index->table[middle].start <= call ? &low : &high) = middle;
    }
    struct unwind_row row;
    if (!find_row((const uint8_t *)index + index->table[low].fde,
                  (uintptr_t)index + index->table[low].start, call, &row) ||
        (row.base != STACK_POINTER && row.base != FRAME_POINTER) || row.offset >> 31 ||
        !row.return_offset || !is_slot(row.return_offset) || !is_slot(row.frame_pointer_offset))
        return (struct frame_rule){0};
    return (struct frame_rule){(uint32_t)row.offset, row.base == FRAME_POINTER,
                               (int16_t)(row.return_offset / (int)sizeof(void *)),
                               (int16_t)(row.frame_pointer_offset / (int)sizeof(void *))};
}
