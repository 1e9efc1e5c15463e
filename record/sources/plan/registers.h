/* Which registers an event can sample, learnt from the kernel, and which were asked for. */
#pragma once

#include "record/sources/plan/planner.h"

enum register_kind {
    REGISTERS_AT_INTERRUPT, /* -I */
    REGISTERS_OF_USER,      /* --user-regs */
};

/*
 * Makes the event, which opens as it is, sample and store the registers that were asked for, and
 * those of `unasked` that it can.
 */
bool registers_add(struct planner *planner, struct planned_event *event, uint64_t unasked,
                   GError **error);

/* The names of the registers in `mask`, joined by spaces. */
char *registers_names(const struct arch *arch, uint64_t mask);

/* registers_add, for a source that asks no kernel and has the registers in the mask `available`. */
bool registers_add_from(const struct planner *planner, struct planned_event *event,
                        uint64_t available, GError **error);
