/* Intel's PEBS and AMD's IBS: which events sample accesses, and what their samples mean. */
#include <glib.h>
#include <string.h>

#include "arch/instructions.h"
#include "arch/tables.h"

enum {
    EVENT_AND_UMASK = 0xffff,
    PEBS_LDLAT_MASK = 0xffff,
    IBS_LDLAT_MASK = 0xfff,
};

static bool starts_with(const char *text, const char *prefix)
{
    return text && g_str_has_prefix(text, prefix);
}

static bool is_ibs(const struct event_facts *facts)
{
    if (starts_with(facts->pmu, "ibs_op") || starts_with(facts->name, "ibs_op"))
        return true;
    /* AMD's core driver hands its precise events to IBS. */
    return starts_with(facts->cpuid, "AuthenticAMD") && facts->attr->precise_ip &&
           facts->attr->sample_type & PERF_SAMPLE_DATA_SRC && event_is_on_core_pmu(facts);
}

/* Files name these events in many ways, and their codes have been stable since Nehalem. */
static enum access_op pebs_op_by_code(const struct perf_event_attr *attr)
{
    if (!attr->precise_ip || attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
        return OP_UNKNOWN;
    switch (attr->config & EVENT_AND_UMASK) {
    case 0x100b:
    case 0x01cd:
    case 0x05d0:
    case 0x81d0:
        return OP_LOAD;
    case 0x02cd:
    case 0x06d0:
    case 0x82d0:
        return OP_STORE;
    default:
        return OP_UNKNOWN;
    }
}

/*
 * On Ice Lake, Tiger Lake and Rocket Lake the driver leaves the instruction latency uninitialised.
 * It clears the field on earlier cores and fills it on later ones.
 */
static bool is_ice_lake(const struct event_facts *facts)
{
    static const unsigned models[] = {0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7};
    static const char family[] = "GenuineIntel,6,";

    if (facts->pmu_model)
        return !strcmp(facts->pmu_model, "icelake");
    if (!starts_with(facts->cpuid, family))
        return false;
    guint64 model = g_ascii_strtoull(facts->cpuid + strlen(family), NULL, 10);
    for (size_t at = 0; at < G_N_ELEMENTS(models); at++)
        if (models[at] == model)
            return true;
    return false;
}

static struct event_traits describe_event(const struct event_facts *facts)
{
    const struct perf_event_attr *attr = facts->attr;
    struct event_traits traits = {.source = SOURCE_OTHER, .has = HAS_BASICS | HAS_STAGE_LATENCIES};

    if (is_ibs(facts))
        return (struct event_traits){.source = SOURCE_IBS,
                                     .has = HAS_BASICS | HAS_INS_LAT,
                                     .min_latency = attr->config1 & IBS_LDLAT_MASK};
    if (is_ice_lake(facts))
        traits.has &= ~HAS_INS_LAT;
    traits.op = event_op_by_name(facts);
    if (traits.op == OP_UNKNOWN && event_is_on_core_pmu(facts))
        traits.op = pebs_op_by_code(attr);
    if (traits.op != OP_UNKNOWN)
        traits.source = SOURCE_PEBS;
    if (traits.op == OP_LOAD)
        traits.min_latency = attr->config1 & PEBS_LDLAT_MASK;
    return traits;
}

static enum skip_reason interpret(const struct event_traits *traits,
                                  const struct register_set *registers,
                                  struct measurement *measurement)
{
    enum skip_reason reason = interpret_generic(traits, registers, measurement);
    /* Only a read-modify-write can be locked. */
    if (measurement->op == OP_LOAD && measurement->has & HAS_DATA_SRC &&
        measurement->data_src & PERF_MEM_S(LOCK, LOCKED))
        measurement->writes = true;
    /* PEBS and IBS report an unlocked one as a plain load. */
    measurement->may_write = measurement->op == OP_LOAD && !measurement->writes;
    return reason;
}

#define XMM(n) "xmm" #n, "xmm" #n "_hi"

/* clang-format off */
#define X86_TABLE                                                                                \
    .cache_line_size = 64,                                                                       \
    .register_names = {                                                                          \
        "ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags", "cs", "ss",               \
        "ds", "es", "fs", "gs", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",            \
        [32] = XMM(0), XMM(1), XMM(2), XMM(3), XMM(4), XMM(5), XMM(6), XMM(7),                   \
        XMM(8), XMM(9), XMM(10), XMM(11), XMM(12), XMM(13), XMM(14), XMM(15),                    \
    },                                                                                           \
    .ins_lat = GENERIC_INS_LAT_HEADERS,                                                          \
    .p_stage_cyc = {"Local Retire Latency", "Retire Latency"},                                   \
    .describe_event = describe_event,                                                            \
    .interpret = interpret
/* clang-format on */

const struct arch arch_x86_64 = {
    .name = "x86_64",
    X86_TABLE,
    .instructions = &x86_64_instructions,
};

/* For imports only: its instructions are not decoded. */
const struct arch arch_i686 = {.name = "i686", X86_TABLE};
