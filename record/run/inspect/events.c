/* What a recording with these options would open. */
#include <inttypes.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/run/inspect/inspect.h"
#include "record/run/recorder/sampler.h"
#include "record/sources/plan/registers.h"
#include "util/numbers.h"
#include "util/text.h"

/* memrec itself stands in for the command, which is not run. */
static bool make_plan(struct sampler *sampler, const struct recorder_settings *settings,
                      GError **error)
{
    bool has_command = settings->command || !target_request_is_given(&settings->target);
    if (!sampler_plan(sampler, settings, has_command ? getpid() : 0, error))
        return false;
    for (guint at = 0; at < sampler->plan->notes->len && !settings->quiet; at++)
        text_say("%s", (const char *)sampler->plan->notes->pdata[at]);
    return true;
}

static void print_field(FILE *out, const char *label, const char *format, ...) G_GNUC_PRINTF(3, 4);

static void print_field(FILE *out, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (*g_strstrip(value))
        fprintf(out, "  %-14s %s\n", label, value);
}

static void print_cpus(FILE *out, const GArray *cpus)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint first = 0, last = 0; first < cpus->len; first = ++last) {
        while (last + 1 < cpus->len && numbers_at(cpus, last + 1) == numbers_at(cpus, last) + 1)
            last++;
        g_string_append_printf(list, "%s%u", first ? "," : "", numbers_at(cpus, first));
        if (last > first)
            g_string_append_printf(list, "-%u", numbers_at(cpus, last));
    }
    print_field(out, "cpus", "%s", list->str);
}

static void print_sample_type(FILE *out, uint64_t type)
{
    static const char *const names[] = {
        "IP",
        "TID",
        "TIME",
        "ADDR",
        "READ",
        "CALLCHAIN",
        "ID",
        "CPU",
        "PERIOD",
        "STREAM_ID",
        "RAW",
        "BRANCH_STACK",
        "REGS_USER",
        "STACK_USER",
        "WEIGHT",
        "DATA_SRC",
        "IDENTIFIER",
        "TRANSACTION",
        "REGS_INTR",
        "PHYS_ADDR",
        "AUX",
        "CGROUP",
        "DATA_PAGE_SIZE",
        "CODE_PAGE_SIZE",
        "WEIGHT_STRUCT",
    };
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t bit = 0; bit < G_N_ELEMENTS(names); bit++)
        if (type >> bit & 1)
            g_string_append_printf(list, "%s%s", list->len ? "|" : "", names[bit]);
    print_field(out, "sample_type", "%s", list->str);
}

static void print_flags(FILE *out, const struct perf_event_attr *attr)
{
#define FLAG(name)        \
    {                     \
        attr->name, #name \
    }
    const struct {
        bool is_set;
        const char *name;
    } flags[] = {
        FLAG(exclude_user),  FLAG(exclude_kernel), FLAG(exclude_hv),     FLAG(exclude_idle),
        FLAG(exclude_guest), FLAG(mmap2),          FLAG(mmap_data),      FLAG(comm),
        FLAG(task),          FLAG(cgroup),         FLAG(context_switch), FLAG(use_clockid),
        FLAG(exclude_host),  FLAG(pinned),         FLAG(exclusive),
    };
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t at = 0; at < G_N_ELEMENTS(flags); at++)
        if (flags[at].is_set)
            g_string_append_printf(list, " %s", flags[at].name);
    print_field(out, "flags", "%s", list->str);
}

static void print_registers(FILE *out, const char *label, uint64_t mask)
{
    g_autofree char *names = registers_names(kernel_arch(), mask);
    print_field(out, label, "%s", names);
}

/* What the recorder leaves out itself. */
static void print_filters(FILE *out, const struct planned_event *event)
{
    const struct event_spec *spec = &event->spec;
    g_autofree char *threshold =
        g_strdup_printf("loads of weight %" PRIu64 " or more", spec->keep_weights_from);
    const char *filters[5] = {0}, **next = filters;

    if (spec->keep_ops == OP_LOAD || spec->keep_ops == OP_STORE)
        *next++ = spec->keep_ops == OP_LOAD ? "loads" : "stores";
    if (spec->keep_modes)
        *next++ = spec->keep_modes >> MODE_USER & 1 ? "user code" : "kernel code";
    if (spec->keep_weights_from)
        *next++ = threshold;
    if (event->cpu_wide)
        *next = "the target's threads";
    g_autofree char *list = g_strjoinv("; ", (char **)filters);
    print_field(out, "memrec keeps", "%s", list);
}

static const char *purpose(const struct planned_event *event)
{
    static const char *const BY_IDLE_PHASES[1 << PHASES] = {
        [1 << PHASE_LATE | 1 << PHASE_STEADY] = "samples for the first second",
        [1 << PHASE_STEADY] = "samples for the first five seconds",
        [1 << PHASE_EARLY] = "samples after the first second",
        [1 << PHASE_EARLY | 1 << PHASE_STEADY] = "samples after the first second, up to the fifth",
        [1 << PHASE_EARLY | 1 << PHASE_LATE] = "samples after the fifth second",
    };
    return event->role == ROLE_TRACKING       ? "follows processes and their maps"
           : event->role == ROLE_STOPWATCH    ? "times the sampling"
           : event->role == ROLE_SIDE_TICKS   ? "show where the CPU time goes"
           : event->role == ROLE_FAULTS       ? "time some of the page faults"
           : event->spec.tracepoint.is_one    ? "is traced"
           : event->role == ROLE_GROUP_LEADER ? "leads a group"
           : event->idle_phases               ? BY_IDLE_PHASES[event->idle_phases]
           : event->in_group                  ? "samples, in that group"
           : event->uses_aux                  ? "samples into the AUX area"
                                              : "samples";
}

static void print_event(FILE *out, const struct planned_event *event, const struct target *target)
{
    const struct perf_event_attr *attr = &event->attr;

    fprintf(out, "%s: %s%s\n", event->spec.name, purpose(event),
            event->handover == HANDOVER_TAKES ? ", if the CPUs' clocks take over" : "");
    print_field(out, "type", "%u", attr->type);
    print_field(out, "config", "0x%" PRIx64, (uint64_t)attr->config);
    if (attr->config1)
        print_field(out, "config1", "0x%" PRIx64, (uint64_t)attr->config1);
    if (attr->config2)
        print_field(out, "config2", "0x%" PRIx64, (uint64_t)attr->config2);
    if (attr->sample_period)
        print_field(out, attr->freq ? "sample_freq" : "sample_period", "%" PRIu64,
                    (uint64_t)attr->sample_period);
    if (attr->precise_ip)
        print_field(out, "precise_ip", "%u", (unsigned)attr->precise_ip);
    print_sample_type(out, attr->sample_type);
    print_flags(out, attr);
    print_registers(out, "intr_regs", attr->sample_regs_intr);
    print_registers(out, "user_regs", attr->sample_regs_user);
    print_cpus(out, event->role == ROLE_TRACKING || event->system_wide ? target->online_cpus
                    : event->cpus                                      ? event->cpus
                                                                       : target->cpus);
    print_filters(out, event);
}

static bool list_events(const struct recorder_settings *settings, FILE *out, GError **error)
{
    struct sampler sampler;
    bool planned = make_plan(&sampler, settings, error);
    if (planned) {
        fprintf(out, "source: %s\n", sample_source_name(sampler.plan->source));
        for (guint at = 0; at < sampler.plan->events->len; at++)
            print_event(out, plan_event(sampler.plan, at), &sampler.target);
    }
    sampler_deinit(&sampler);
    return planned;
}

static bool list_registers(const struct recorder_settings *settings, bool at_interrupt, FILE *out,
                           GError **error)
{
    struct recorder_settings for_all = *settings;
    for_all.sampling.intr_regs = at_interrupt ? "" : NULL;
    for_all.sampling.user_regs = at_interrupt ? NULL : "";

    struct sampler sampler;
    bool planned = make_plan(&sampler, &for_all, error);
    if (planned) {
        uint64_t mask = UINT64_MAX;
        for (guint at = 0; at < sampler.plan->events->len; at++) {
            const struct planned_event *event = plan_event(sampler.plan, at);
            if (event->role == ROLE_SAMPLES)
                mask &= at_interrupt ? event->spec.stored_intr_regs : event->spec.stored_user_regs;
        }
        g_autofree char *names = registers_names(kernel_arch(), mask);
        fprintf(out, "available registers: %s\n", names);
    }
    sampler_deinit(&sampler);
    return planned;
}

bool inspect(const struct recorder_settings *settings, FILE *out, GError **error)
{
    bool at_interrupt = !g_strcmp0(settings->sampling.intr_regs, "?");
    if (at_interrupt || !g_strcmp0(settings->sampling.user_regs, "?"))
        return list_registers(settings, at_interrupt, out, error);
    return settings->check ? inspect_machine(settings, out, error)
                           : list_events(settings, out, error);
}
