/*
 * What the architectures' tables share. To add an architecture: define its table in a folder of its
 * own, declare it here, and list its spellings in arch/arch.c.
 */
#pragma once

#include "arch/arch.h"

extern const struct arch arch_x86_64;
extern const struct arch arch_i686;
extern const struct arch arch_aarch64;
extern const struct arch arch_ppc64le;
extern const struct arch arch_ppc64;

#define GENERIC_INS_LAT_HEADERS                \
    {                                          \
        "Local INSTR Latency", "INSTR Latency" \
    }
#define GENERIC_P_STAGE_CYC_HEADERS                          \
    {                                                        \
        "Local Pipeline Stage Cycle", "Pipeline Stage Cycle" \
    }

enum {
    /* What any PMU that samples accesses can fill. */
    HAS_BASICS = HAS_PHYS_ADDR | HAS_DATA_SRC | HAS_WEIGHT,
    /* The upper half of the weight word, which some drivers leave uninitialised. */
    HAS_STAGE_LATENCIES = HAS_INS_LAT | HAS_P_STAGE_CYC,
};

/* The operation that an event's name selects, by the kernel's aliases; else OP_UNKNOWN. */
enum access_op event_op_by_name(const struct event_facts *facts);

/* Whether the event belongs to a processor's core PMU, and not to software or another device. */
bool event_is_on_core_pmu(const struct event_facts *facts);

/* The rules of `interpret` that hold on every processor. It keeps stage latencies of 0. */
enum skip_reason interpret_basics(const struct event_traits *traits,
                                  struct measurement *measurement);

/* An `interpret` for processors that need no rules of their own. */
enum skip_reason interpret_generic(const struct event_traits *traits,
                                   const struct register_set *registers,
                                   struct measurement *measurement);
