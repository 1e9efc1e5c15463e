/* POWER's marked events: which of them sample accesses, and what their samples mean. */
#include <glib.h>
#include <string.h>

#include "arch/instructions.h"
#include "arch/ppc64le/sampling.h"
#include "arch/tables.h"

enum {
    EVENT_SELECTION_MASK = 0xfffff,
    MARKED_INSTRUCTION_COMPLETED = 0x401e0,
    ELIGIBILITY_SHIFT = 26,
    ELIGIBILITY_MASK = 7,
    ELIGIBLE_LOADS = 5,
    ELIGIBLE_STORES = 7,
    THRESHOLD_STOP_SHIFT = 32,
    THRESHOLD_STOP_MASK = 0xf,
    POWER9_THRESHOLD_STOP = 4,
    POWER10_PVR_VERSION = 0x80,
    POWER8_MEM_ACCESS = 0x10401e0,
};

static bool is_marked(const struct event_facts *facts)
{
    return facts->attr->type == PERF_TYPE_RAW &&
           (facts->attr->config & EVENT_SELECTION_MASK) == MARKED_INSTRUCTION_COMPLETED;
}

/*
 * Before POWER10 the driver leaves the finish and dispatch cycles uninitialised. The processor's
 * version is asked last, since a partition may run in the mode of an earlier one.
 */
static bool has_stage_cycles(const struct event_facts *facts)
{
    if (facts->pmu_model)
        return !g_ascii_strncasecmp(facts->pmu_model, "power1", strlen("power1"));
    uint64_t config = facts->attr->config;
    if (is_marked(facts) &&
        (config == POWER8_MEM_ACCESS ||
         (config >> THRESHOLD_STOP_SHIFT & THRESHOLD_STOP_MASK) == POWER9_THRESHOLD_STOP))
        return false;
    /* perf writes "version,revision". */
    guint64 version = facts->cpuid ? g_ascii_strtoull(facts->cpuid, NULL, 10) : 0;
    return !version || version >= POWER10_PVR_VERSION;
}

static enum access_op eligible_op(uint64_t config)
{
    unsigned eligible = config >> ELIGIBILITY_SHIFT & ELIGIBILITY_MASK;
    return eligible == ELIGIBLE_LOADS    ? OP_LOAD
           : eligible == ELIGIBLE_STORES ? OP_STORE
                                         : OP_UNKNOWN;
}

static struct event_traits describe_event(const struct event_facts *facts)
{
    struct event_traits traits = {.op = event_op_by_name(facts), .has = HAS_BASICS};

    if (traits.op == OP_UNKNOWN && is_marked(facts))
        traits.op = eligible_op(facts->attr->config);
    if (traits.op != OP_UNKNOWN ||
        (is_marked(facts) && facts->attr->sample_type & PERF_SAMPLE_DATA_SRC))
        traits.source = SOURCE_POWER;
    if (has_stage_cycles(facts))
        traits.has |= HAS_STAGE_LATENCIES;
    return traits;
}

static enum skip_reason interpret(const struct event_traits *traits,
                                  const struct register_set *registers,
                                  struct measurement *measurement)
{
    /* The driver's way of saying that SDAR is not valid. */
    if (measurement->addr == UINT64_MAX)
        measurement->addr = 0;
    /* Either count may be 0, but if both are, the hardware measured nothing. */
    if (!measurement->ins_lat && !measurement->p_stage_cyc)
        measurement->has &= ~HAS_STAGE_LATENCIES;

    /* For a software event this slot holds fault state, not SIER. */
    uint64_t sier = 0;
    if (traits->source == SOURCE_POWER) {
        register_set_get(registers, POWER_REG_SIER, &sier);
        unsigned type = sier >> SIER_TYPE_SHIFT & SIER_TYPE_MASK;
        if (type == SIER_TYPE_LARX_STCX)
            measurement->lock = LOCK_YES;
        else if (type == SIER_TYPE_LOAD || type == SIER_TYPE_STORE)
            measurement->lock = LOCK_NO;
        else
            measurement->lock = LOCK_UNMEASURED;
    }
    return interpret_basics(traits, measurement);
}

/* clang-format off */
#define POWER_TABLE                                                                              \
    .cache_line_size = 128,                                                                      \
    .register_names = {                                                                          \
        "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "r13",  \
        "r14", "r15", "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25",      \
        "r26", "r27", "r28", "r29", "r30", "r31", "nip", "msr", "orig_r3", "ctr", "link", "xer", \
        "ccr", "softe", "trap", "dar", "dsisr", "sier", "mmcra", "mmcr0", "mmcr1", "mmcr2",      \
        "mmcr3", "sier2", "sier3", "pmc1", "pmc2", "pmc3", "pmc4", "pmc5", "pmc6", "sdar",       \
        "siar",                                                                                  \
    },                                                                                           \
    .ins_lat = {"Finish Cyc", "Global Finish_cyc"},                                              \
    .p_stage_cyc = {"Dispatch Cyc", "Global Dispatch_cyc"},                                      \
    .describe_event = describe_event,                                                            \
    .register_view = power_register_view,                                                        \
    .interpret = interpret
/* clang-format on */

const struct arch arch_ppc64le = {
    .name = "ppc64le",
    POWER_TABLE,
    .instructions = &ppc64le_instructions,
};

/* Big-endian, for imports only: its instructions are not decoded. */
const struct arch arch_ppc64 = {.name = "ppc64", POWER_TABLE};
