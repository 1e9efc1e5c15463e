/*
 * All that depends on a processor. Every architecture is compiled on every host, and chosen by the
 * recording's architecture.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/sample.h"

/* Registers as a sample holds them: one value for each set bit of `mask`, in bit order. */
struct register_set {
    uint64_t mask;          /* 0 if the sample has none. */
    const uint64_t *values; /* In the host's byte order. */
    bool is_32_bit;
};

static inline bool register_set_get(const struct register_set *set, unsigned bit, uint64_t *value)
{
    if (!(set->mask >> bit & 1))
        return false;
    *value = set->values[__builtin_popcountll(set->mask & ((UINT64_C(1) << bit) - 1))];
    return true;
}

/* What is known of an event, live or in a perf.data file. Any string may be NULL. */
struct event_facts {
    const struct perf_event_attr *attr;
    const char *name;
    const char *pmu;       /* The sysfs name: cpu, cpu_atom, ibs_op... */
    const char *pmu_model; /* Its caps/pmu_name. */
    const char *cpuid;     /* As perf's CPUID feature. */
    bool forwarded_to_ibs; /* Known of a live event: AMD's core driver hands it to IBS. */
};

/*
 * The moment that a sample's user registers show. Hardware that samples an instruction precisely
 * interrupts the program some time later, and the kernel's call chain is always of that time.
 */
enum register_moment {
    MOMENT_SAMPLED,   /* The sample is taken at the interrupt, so there is one moment. */
    MOMENT_INTERRUPT, /* But the instruction pointer among them is the sampled instruction's. */
    MOMENT_RETIRED,   /* Just after the sampled instruction, and again with its pointer. */
};

/* What an event's samples mean. */
struct event_traits {
    enum sample_source source;
    enum access_op op;    /* Of every sample, if the event selects one operation. */
    unsigned has;         /* enum measured_field: the fields that this hardware fills. */
    uint64_t min_latency; /* The hardware's threshold; 0 for none. */
    enum register_moment moment;
};

/* The report headers of a latency: per sample, and summed. */
struct latency_headers {
    const char *local;
    const char *global;
};

struct arch {
    const char *name; /* As uname -m. */
    unsigned cache_line_size;
    const char *register_names[64]; /* By perf's register bit, in lower case; NULL if unused. */
    struct latency_headers ins_lat;
    struct latency_headers p_stage_cyc;

    struct event_traits (*describe_event)(const struct event_facts *facts);

    /*
     * Turns the words of a sample into their meaning: sets op, writes and lock, and withdraws the
     * fields that hold no measurement. Returns why the sample is no access, if it is none.
     */
    enum skip_reason (*interpret)(const struct event_traits *traits,
                                  const struct register_set *registers,
                                  struct measurement *measurement);

    /*
     * Optional. The SQL that creates a view of the fields in an event's `stored` registers; NULL if
     * they have none. It is never freed.
     */
    const char *(*register_view)(const struct arch *arch, const struct event_traits *traits,
                                 uint64_t stored);

    const struct instruction_set *instructions; /* arch/instructions.h; NULL if not decoded. */
};

/* Takes any spelling that uname or perf gives. An unknown one gets a generic table, never NULL. */
const struct arch *arch_find(const char *name);

const struct arch *arch_host(void);
