/*
 * Reads .eh_frame inside the profiled program, to learn how to step from a frame to its caller's.
 * libgcc's unwinder reads it again for each step, which is too slow to do for every `new`, and
 * does not give out what it found. The format is that of the LSB and of DWARF's section 6.4.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LARGEST_FRAME = 1 << 20, /* More means that the tables do not describe the code. */
    SMALLEST_PAGE = 4096,
};

/* The frame's address (DWARF's CFA) is the caller's stack pointer. Slots are words from there. */
struct frame_rule {
    uint32_t offset : 31; /* Of the frame's address from its base; 0 if there is no way to step. */
    uint32_t base_is_frame_pointer : 1; /* Otherwise it is the stack pointer. */
    int16_t return_slot;
    int16_t frame_pointer_slot; /* 0 if the register still has the caller's value. */
};

/* For the frame that `return_address` returns to. */
struct frame_rule frame_rule_at(uintptr_t return_address);

struct frame {
    uintptr_t code;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t last_read; /* So its page is known to be readable. */
};

/* The registers' DWARF numbers, and how to read them into a struct frame's members. */
#if defined(__x86_64__)
#define STACK_POINTER 7
#define FRAME_POINTER 6
#define READ_FRAME "mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
#define READ_FRAME_CLOBBERS "cc"
#elif defined(__aarch64__)
#define STACK_POINTER 31
#define FRAME_POINTER 29
#define READ_FRAME "mov %2, x29; mov %1, sp; adr %0, ."
#define READ_FRAME_CLOBBERS "x30"
#else
#define STACK_POINTER 1
#define FRAME_POINTER 31
#define READ_FRAME "mr %2, 31; mr %1, 1; bcl 20, 31, $+4; mflr %0"
#define READ_FRAME_CLOBBERS "lr"
#endif

static inline __attribute__((always_inline)) struct frame frame_here(void)
{
    struct frame frame;
    __asm__ volatile(READ_FRAME
                     : "=r"(frame.code), "=r"(frame.stack_pointer), "=r"(frame.frame_pointer)
                     :
                     : READ_FRAME_CLOBBERS);
    frame.last_read = frame.stack_pointer;
    return frame;
}

/* Arm may keep a signature in a saved return address. */
static inline uintptr_t frame_code_address(uintptr_t saved)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, or nothing where there are no signatures. */
    return link;
#else
    return saved;
#endif
}

/* No system call is needed for the thread's own stack. */
bool stack_is_readable(uintptr_t address);

/* Checks some more of the stack now. From then on, what is unchecked counts as unreadable. */
void stack_prepare_for_filter(void);

/*
 * The tables are wrong for code that has moved the stack pointer to a fiber's stack behind the
 * compiler's back. They then lead past that stack's top, where a guard page may be.
 */
static inline bool frame_read(struct frame *frame, const uintptr_t *slot, uintptr_t *value)
{
    uintptr_t address = (uintptr_t)slot;
    if (address % sizeof(*slot) ||
        ((address ^ frame->last_read) >= SMALLEST_PAGE && !stack_is_readable(address)))
        return false;
    frame->last_read = address;
    *value = *slot;
    return true;
}

/* Makes `frame` its caller's. False at the stack's end, and where the rule does not help. */
static inline bool frame_step(struct frame *frame, struct frame_rule rule)
{
    uintptr_t top =
        (rule.base_is_frame_pointer ? frame->frame_pointer : frame->stack_pointer) + rule.offset;
    if (!rule.offset || top - frame->stack_pointer > LARGEST_FRAME)
        return false;
    const uintptr_t *slots = (const uintptr_t *)top;
    if ((rule.frame_pointer_slot &&
         !frame_read(frame, slots + rule.frame_pointer_slot, &frame->frame_pointer)) ||
        !frame_read(frame, slots + rule.return_slot, &frame->code))
        return false;
    frame->code = frame_code_address(frame->code);
    frame->stack_pointer = top;
    return frame->code;
}
