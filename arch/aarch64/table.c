/* Arm's Statistical Profiling Extension. Its packets are decoded in record/sources/spe/. */
#include <glib.h>

#include "arch/instructions.h"
#include "arch/tables.h"

enum {
    SPE_MIN_LATENCY_MASK = 0xfff,
};

static bool is_spe(const char *name)
{
    return name && g_str_has_prefix(name, "arm_spe");
}

static struct event_traits describe_event(const struct event_facts *facts)
{
    if (!is_spe(facts->pmu) && !is_spe(facts->name))
        return (struct event_traits){.source = SOURCE_OTHER, .has = HAS_BASICS};
    /* Each record names its own operation, whatever the filters are. */
    return (struct event_traits){.source = SOURCE_SPE,
                                 .has = HAS_BASICS | HAS_ISSUE_LAT | HAS_TRANSLATION_LAT,
                                 .min_latency = facts->attr->config2 & SPE_MIN_LATENCY_MASK};
}

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .cache_line_size = 64,
    /* clang-format off */
    .register_names = {
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
        "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
        "x27", "x28", "x29", "lr", "sp", "pc", [46] = "vg",
    },
    /* clang-format on */
    .ins_lat = GENERIC_INS_LAT_HEADERS,
    .p_stage_cyc = GENERIC_P_STAGE_CYC_HEADERS,
    .describe_event = describe_event,
    .interpret = interpret_generic,
    .instructions = &aarch64_instructions,
};
