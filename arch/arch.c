#include "arch/arch.h"

#include <glib.h>
#include <string.h>

#include "arch/tables.h"
#include "util/text.h"

enum access_op event_op_by_name(const struct event_facts *facts)
{
    if (!facts->name || strstr(facts->name, "mem-loads-aux"))
        return OP_UNKNOWN;
    if (strstr(facts->name, "mem-loads"))
        return OP_LOAD;
    return strstr(facts->name, "mem-stores") ? OP_STORE : OP_UNKNOWN;
}

bool event_is_on_core_pmu(const struct event_facts *facts)
{
    uint32_t type = facts->attr->type;
    return type == PERF_TYPE_RAW || type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE ||
           (facts->pmu && g_str_has_prefix(facts->pmu, "cpu"));
}

static void set_operation(const struct event_traits *traits, struct measurement *measurement)
{
    uint64_t word = measurement->has & HAS_DATA_SRC ? measurement->data_src : 0;
    /* POWER sets these beside the N/A flag when it does not know the level. */
    unsigned ops =
        (word & PERF_MEM_S(OP, LOAD) ? OP_LOAD : 0) | (word & PERF_MEM_S(OP, STORE) ? OP_STORE : 0);
    if (!ops)
        ops = traits->op;
    if (measurement->op == OP_UNKNOWN)
        measurement->op = ops & OP_LOAD ? OP_LOAD : ops & OP_STORE;
    if (measurement->op == OP_STORE || ops == (OP_LOAD | OP_STORE))
        measurement->writes = true;
}

enum skip_reason interpret_basics(const struct event_traits *traits,
                                  struct measurement *measurement)
{
    measurement->has &= traits->has;
    if (!measurement->weight)
        measurement->has &= ~HAS_WEIGHT;
    if (!measurement->phys_addr)
        measurement->has &= ~HAS_PHYS_ADDR;
    if (!measurement->addr)
        measurement->addr_origin = ADDR_UNKNOWN;
    set_operation(traits, measurement);

    bool samples_accesses = source_abilities[traits->source].is_hardware;
    return samples_accesses && measurement->op == OP_UNKNOWN ? SKIP_NO_ACCESS : SKIP_NONE;
}

/* For a PMU that reports a stage latency which it did not measure as 0. */
static void drop_zero_stage_latencies(struct measurement *measurement)
{
    if (!measurement->ins_lat)
        measurement->has &= ~HAS_INS_LAT;
    if (!measurement->p_stage_cyc)
        measurement->has &= ~HAS_P_STAGE_CYC;
}

enum skip_reason interpret_generic(const struct event_traits *traits,
                                   const struct register_set *registers G_GNUC_UNUSED,
                                   struct measurement *measurement)
{
    drop_zero_stage_latencies(measurement);
    return interpret_basics(traits, measurement);
}

static struct event_traits describe_generic_event(const struct event_facts *facts G_GNUC_UNUSED)
{
    return (struct event_traits){.source = SOURCE_OTHER, .has = HAS_BASICS | HAS_STAGE_LATENCIES};
}

static const struct arch arch_generic = {
    .name = "unknown",
    .cache_line_size = 64,
    .ins_lat = GENERIC_INS_LAT_HEADERS,
    .p_stage_cyc = GENERIC_P_STAGE_CYC_HEADERS,
    .describe_event = describe_generic_event,
    .interpret = interpret_generic,
};

const struct arch *arch_find(const char *name)
{
    static const struct {
        const char *pattern;
        const struct arch *arch;
    } spellings[] = {
        {"x86_64", &arch_x86_64},   {"amd64", &arch_x86_64},        {"x86", &arch_x86_64},
        {"i?86", &arch_i686},       {"aarch64", &arch_aarch64},     {"arm64", &arch_aarch64},
        {"ppc64le", &arch_ppc64le}, {"powerpc64le", &arch_ppc64le}, {"ppc64el", &arch_ppc64le},
        {"ppc*", &arch_ppc64},      {"powerpc*", &arch_ppc64},
    };
    for (size_t at = 0; name && at < G_N_ELEMENTS(spellings); at++)
        if (text_matches(spellings[at].pattern, name))
            return spellings[at].arch;
    return &arch_generic;
}

const struct arch *arch_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__) && defined(__AARCH64EL__)
    return &arch_aarch64;
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
    return &arch_ppc64le;
#else
    return &arch_generic;
#endif
}
