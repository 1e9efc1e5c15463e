/* Intel's PEBS and AMD's IBS: which events sample accesses, and what their samples mean. */
#include <glib.h>
#include <string.h>

#include "arch/instructions.h"
#include "arch/tables.h"

enum {
    EVENT_AND_UMASK = 0xffff,
    PEBS_LDLAT_MASK = 0xffff,
    IBS_LDLAT_MASK = 0xfff,
    FIRST_ADAPTIVE_MODEL = 0x6a,
};

static bool starts_with(const char *text, const char *prefix)
{
    return text && g_str_has_prefix(text, prefix);
}

/* AMD's core driver hands its precise events to IBS. */
static bool is_forwarded(const struct event_facts *facts)
{
    return facts->forwarded_to_ibs || (starts_with(facts->cpuid, "AuthenticAMD") &&
                                       facts->attr->precise_ip && event_is_on_core_pmu(facts));
}

/* A live forwarded event was asked for as cycles or operations, and keeps those of every kind. */
static bool is_ibs(const struct event_facts *facts)
{
    if (starts_with(facts->pmu, "ibs_op") || starts_with(facts->name, "ibs_op"))
        return true;
    return is_forwarded(facts) && !facts->forwarded_to_ibs &&
           facts->attr->sample_type & PERF_SAMPLE_DATA_SRC;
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

/* 0 unless the processor is of Intel's family 6. */
static uint64_t intel_model(const struct event_facts *facts)
{
    static const char family[] = "GenuineIntel,6,";
    return starts_with(facts->cpuid, family)
               ? g_ascii_strtoull(facts->cpuid + strlen(family), NULL, 10)
               : 0;
}

/*
 * On Ice Lake, Tiger Lake and Rocket Lake the driver leaves the instruction latency uninitialised.
 * It clears the field on earlier cores and fills it on later ones.
 */
static bool is_ice_lake(const struct event_facts *facts)
{
    static const uint8_t models[] = {0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7};

    if (facts->pmu_model)
        return !strcmp(facts->pmu_model, "icelake");
    return memchr(models, (int)intel_model(facts), sizeof(models)) != NULL;
}

/* The records of Ice Lake and Tremont, and of all later cores. */
static bool has_adaptive_pebs(const struct event_facts *facts)
{
    static const char *const older[] = {
        "core2",       "bonnell",         "silvermont", "goldmont",  "goldmont_plus",
        "nehalem",     "westmere",        "haswell",    "broadwell", "ivybridge",
        "sandybridge", "knights-landing", "skylake",    NULL};
    static const uint8_t late_older_models[] = {0x75, 0x7a, 0x85, 0x8e, 0x9e, 0xa5, 0xa6};

    if (facts->pmu_model)
        return !g_strv_contains(older, facts->pmu_model);
    uint64_t model = intel_model(facts);
    return model >= FIRST_ADAPTIVE_MODEL &&
           !memchr(late_older_models, (int)model, sizeof(late_older_models));
}

/* Before adaptive PEBS, the driver takes the record's registers only for REGS_INTR. */
static enum register_moment moment_of(const struct event_facts *facts)
{
    if (is_forwarded(facts))
        return MOMENT_INTERRUPT;
    if (!facts->attr->precise_ip || !event_is_on_core_pmu(facts))
        return MOMENT_SAMPLED;
    return facts->attr->sample_type & PERF_SAMPLE_REGS_INTR || has_adaptive_pebs(facts)
               ? MOMENT_RETIRED
               : MOMENT_INTERRUPT;
}

static struct event_traits describe_event(const struct event_facts *facts)
{
    const struct perf_event_attr *attr = facts->attr;
    struct event_traits traits = {.source = SOURCE_OTHER, .has = HAS_BASICS | HAS_STAGE_LATENCIES};

    if (is_ibs(facts))
        return (struct event_traits){.source = SOURCE_IBS,
                                     .has = HAS_BASICS | HAS_INS_LAT,
                                     .min_latency = attr->config1 & IBS_LDLAT_MASK,
                                     .moment = MOMENT_INTERRUPT};
    traits.moment = moment_of(facts);
    if (is_forwarded(facts))
        traits.has &= ~HAS_P_STAGE_CYC;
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
    /* On E-cores the driver decodes a store's source with the loads' table, and calls it a load. */
    if (traits->source == SOURCE_PEBS && traits->op == OP_STORE)
        measurement->op = OP_STORE;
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
