#include "tests/support/single_step.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <elf.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "arch/uop/shadow.h"
#include "arch/x86_64/lift.h"

enum {
    RESET_EVERY = 300, /* Steps, so that the shadow is neither always empty nor full. */
    PAGE = 4096,
    DIRECTION_FLAG = 0x400,
    COMPAT_CS = 0x23,
    SCALARS = X86_K0 + 8,
};

/* The parts of an xsave area. */
enum {
    XMM_OFFSET = 160,
    STATE_YMM = 2,
    STATE_MASKS = 5,
    STATE_HIGH_ZMM = 7,
};

struct processor {
    uint64_t ip, flags, scalars[SCALARS];
    uint8_t vectors[UOP_ARCH_VECTORS][32];
    bool is_32_bit;
};

struct stepper {
    pid_t pid;
    struct step_counts *counts;
    unsigned state_offsets[8];
    struct processor real;
    struct uop_machine machine;
    struct lifted lifted;
    uint8_t code[X86_LONGEST_INSTRUCTION];
    uint64_t first_load; /* The address that the micro-ops read first. */
    bool loaded;
    bool is_real_program;
};

static size_t peek(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    size_t first = MIN(size, PAGE - address % PAGE);
    struct iovec local = {buffer, size};
    struct iovec remote[] = {{(void *)address, first}, {(void *)(address + first), size - first}};
    return MAX(process_vm_readv(pid, &local, 1, remote, 2, 0), 0);
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    struct stepper *stepper = context;
    if (!stepper->loaded)
        stepper->first_load = address;
    stepper->loaded = true;
    return peek(stepper->pid, address, buffer, size) == size;
}

static void read_processor(struct stepper *stepper)
{
    struct user_regs_struct r;
    uint8_t state[16384];
    struct iovec area = {state, sizeof state};
    if (ptrace(PTRACE_GETREGS, stepper->pid, NULL, &r) ||
        ptrace(PTRACE_GETREGSET, stepper->pid, NT_X86_XSTATE, &area))
        g_error("cannot read the registers: %m");
    struct processor *real = &stepper->real;
    *real = (struct processor){
        .ip = r.rip,
        .flags = r.eflags,
        .is_32_bit = r.cs == COMPAT_CS,
        .scalars = {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10,
                    r.r11, r.r12, r.r13, r.r14, r.r15, r.fs_base, r.gs_base},
    };
    const unsigned *offsets = stepper->state_offsets;
    for (unsigned i = 0; i < 16; i++) {
        memcpy(real->vectors[i], state + XMM_OFFSET + 16 * i, 16);
        if (offsets[STATE_YMM])
            memcpy(real->vectors[i] + 16, state + offsets[STATE_YMM] + 16 * i, 16);
        if (offsets[STATE_HIGH_ZMM])
            memcpy(real->vectors[16 + i], state + offsets[STATE_HIGH_ZMM] + 64 * i, 32);
    }
    if (offsets[STATE_MASKS])
        memcpy(&real->scalars[X86_K0], state + offsets[STATE_MASKS], 64);
}

/* Makes every register known, so that the next instruction is tested in full. */
static void copy_processor(struct stepper *stepper)
{
    struct uop_machine *machine = &stepper->machine;
    for (unsigned i = 0; i < SCALARS; i++)
        uop_set(machine, i, stepper->real.scalars[i]);
    x86_set_flags(machine, stepper->real.flags);
    memcpy(machine->vectors, stepper->real.vectors, sizeof stepper->real.vectors);
    memset(machine->known_bytes, 0xff, sizeof machine->known_bytes);
}

static void expect(struct stepper *stepper, const char *what, unsigned number, uint64_t predicted,
                   uint64_t real)
{
    if (predicted == real || stepper->counts->errors++ >= 20)
        return;
    fprintf(stderr, "%s %u: predicted %#" PRIx64 ", really %#" PRIx64 ", after", what, number,
            predicted, real);
    for (unsigned i = 0; i < stepper->lifted.length; i++)
        fprintf(stderr, " %02x", stepper->code[i]);
    fputc('\n', stderr);
}

static void compare_registers(struct stepper *stepper)
{
    const struct uop_machine *machine = &stepper->machine;
    const struct processor *real = &stepper->real;
    uint64_t value;
    for (unsigned i = 0; i < SCALARS; i++) {
        if (uop_get(machine, i, &value))
            expect(stepper, "register", i, value, real->scalars[i]);
    }
    expect(stepper, "flags", machine->known_flags, machine->flags & machine->known_flags,
           x86_uop_flags(real->flags) & machine->known_flags);
    for (unsigned i = 0; i < UOP_ARCH_VECTORS; i++) {
        const uint8_t *bytes = (const uint8_t *)machine->vectors[i];
        for (unsigned byte = 0; memcmp(bytes, real->vectors[i], 32) != 0 && byte < 32; byte++) {
            if (machine->known_bytes[i] >> byte & 1)
                expect(stepper, "a byte of vector", i, bytes[byte], real->vectors[i][byte]);
        }
    }
}

/* Whatever the shadow claims around an access must be what the processor left in memory. */
static void compare_memory(struct stepper *stepper, uint64_t address, const uint8_t *before,
                           const uint8_t *after, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        struct shadow_bytes byte = {before[i], 0};
        shadow_overlay(&stepper->machine.shadow, address + i, 1, &byte);
        if (!(uint8_t)byte.unknown)
            expect(stepper, "stored byte", i, (uint8_t)byte.value, after[i]);
    }
    stepper->counts->addresses += size > 0;
}

static bool step_processor(struct stepper *stepper, bool repeats)
{
    uint64_t ip = stepper->real.ip;
    do {
        int status;
        if (ptrace(PTRACE_SINGLESTEP, stepper->pid, NULL, NULL) ||
            waitpid(stepper->pid, &status, 0) < 0 || !WIFSTOPPED(status) ||
            WSTOPSIG(status) != SIGTRAP)
            return false;
        read_processor(stepper);
    } while (repeats && stepper->real.ip == ip);
    return true;
}

static bool step_both(struct stepper *stepper)
{
    const struct lifted *lifted = &stepper->lifted;
    struct uop_machine *machine = &stepper->machine;
    size_t size = peek(stepper->pid, stepper->real.ip, stepper->code, sizeof stepper->code);
    if (!x86_lift(stepper->code, size, stepper->real.ip, stepper->real.is_32_bit, &stepper->lifted))
        return false;

    uint64_t addresses[LIFTED_MAX_ACCESSES] = {0};
    uint8_t before[LIFTED_MAX_ACCESSES][UOP_WIDEST_ACCESS], after[UOP_WIDEST_ACCESS];
    size_t sizes[LIFTED_MAX_ACCESSES] = {0};
    for (unsigned i = 0; i < lifted->access_count; i++) {
        if (lifted_access_address(&lifted->accesses[i], machine, &addresses[i]))
            sizes[i] = peek(stepper->pid, addresses[i], before[i], sizeof after);
    }
    stepper->loaded = false;
    bool backwards = stepper->real.flags & DIRECTION_FLAG;
    bool followed = lifted_run(lifted, machine, &(struct uop_memory){read_memory, stepper});
    if (!step_processor(stepper, lifted->access_count && lifted->accesses[0].repeated))
        return false;

    stepper->counts->steps++;
    stepper->counts->blind_steps += !followed || (uint16_t)~machine->known;
    /* The kernel updates the clock that the vDSO reads, even between two steps. */
    size = MIN(sizes[0], lifted->accesses[0].size);
    bool raced = stepper->is_real_program && lifted->access_count == 1 &&
                 !lifted->accesses[0].writes &&
                 peek(stepper->pid, addresses[0], after, size) == size &&
                 memcmp(before[0], after, size) != 0;
    if (!followed || backwards || raced) {
        uop_reset(machine, 0);
        return true;
    }
    expect(stepper, "next instruction", 0, machine->ip, stepper->real.ip);
    compare_registers(stepper);
    if (sizes[0] && stepper->loaded)
        expect(stepper, "access", 0, addresses[0], stepper->first_load);
    for (unsigned i = 0; i < lifted->access_count; i++) {
        /* The kernel may write next to an operand: into the thread's rseq area. */
        size = peek(stepper->pid, addresses[i], after, MIN(sizes[i], lifted->accesses[i].size));
        compare_memory(stepper, addresses[i], before[i], after, size);
    }
    return true;
}

void single_step(pid_t pid, uint64_t limit, struct step_counts *counts)
{
    g_autofree struct stepper *stepper = g_new0(struct stepper, 1);
    stepper->pid = pid;
    stepper->counts = counts;
    stepper->is_real_program = limit > 1;
    unsigned enabled = 0, size, ignored;
    __get_cpuid_count(0xd, 0, &enabled, &ignored, &ignored, &ignored);
    for (unsigned part = STATE_YMM; part < G_N_ELEMENTS(stepper->state_offsets); part++) {
        if (enabled >> part & 1)
            __get_cpuid_count(0xd, part, &size, &stepper->state_offsets[part], &ignored, &ignored);
    }
    read_processor(stepper);
    for (uint64_t step = 0; step < limit; step++) {
        if (step % RESET_EVERY == 0)
            uop_reset(&stepper->machine, 0);
        copy_processor(stepper);
        if (!step_both(stepper))
            break;
    }
}
#endif
