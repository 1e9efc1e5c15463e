/* The options that say what to sample, spelled as in perf mem record. */
#include "record/sources/events/generic.h"
#include "record/sources/events/syntax.h"
#include "record/sources/plan/plan.h"
#include "util/error.h"
#include "util/text.h"

static bool set_ops(void *field, const char *value, GError **error)
{
    static const char *const names[] = {"load", "store", NULL};
    static const enum access_op ops[] = {OP_LOAD, OP_STORE};
    g_auto(GStrv) items = text_split_list(value);

    if (!items[0])
        return set_error(error, "the list is empty; give load, store or load,store");
    for (GStrv item = items; *item; item++) {
        int choice = option_choose(*item, names, error);
        if (choice < 0)
            return false;
        *(unsigned *)field |= ops[choice];
    }
    return true;
}

static bool set_source(void *field, const char *value, GError **error)
{
    static const char *const names[] = {[CHOOSE_AUTO] = "auto",
                                        [CHOOSE_HARDWARE] = "hardware",
                                        [CHOOSE_TIMER] = "timer",
                                        [CHOOSE_PTRACE] = "ptrace",
                                        NULL};
    int choice = option_choose(value, names, error);
    if (choice >= 0)
        *(enum source_choice *)field = choice;
    return choice >= 0;
}

static bool set_clock(void *field, const char *value, GError **error)
{
    static const char *const names[] = {
        [CLOCK_PER_AUTO] = "auto", [CLOCK_PER_THREAD] = "thread", [CLOCK_PER_CPU] = "cpu", NULL};
    int choice = option_choose(value, names, error);
    if (choice >= 0)
        *(enum clock_choice *)field = choice;
    return choice >= 0;
}

/* A positive number, or the one word that stands for `meaning`. */
static bool set_number_or(const char *word, uint64_t meaning, void *field, const char *value,
                          GError **error)
{
    if (option_choose(value, (const char *const[]){word, NULL}, NULL) < 0)
        return option_set_positive(field, value, error);
    *(uint64_t *)field = meaning;
    return true;
}

static bool set_frequency(void *field, const char *value, GError **error)
{
    return set_number_or("max", FREQUENCY_MAX, field, value, error);
}

static bool set_latency(void *field, const char *value, GError **error)
{
    /* No access takes less than a cycle, so 1 keeps them all. */
    return set_number_or("0", 1, field, value, error);
}

static bool set_registers(void *field, const char *value, GError **error G_GNUC_UNUSED)
{
    /* getopt leaves the sign in -I=ax. */
    *(const char **)field = value ? value + (value[0] == '=') : "";
    return true;
}

#define FIELD(name) offsetof(struct sampling_request, name)

const struct option_spec sampling_options[] = {
    {"type", 't', REPEATABLE("LIST"), set_ops, FIELD(ops),
     "load, store, or load,store (the default)"},
    {"source", 0, "NAME", set_source, FIELD(source),
     "hardware, timer, ptrace, or auto (the default):\nthe first of them that can be had"},
    {"ticks-per", 0, "WHAT", set_clock, FIELD(clock),
     "thread, cpu, or auto (the default): cpu slows a\nserver less, and needs root"},
    {"freq", 'F', "HZ", set_frequency, FIELD(frequency), "samples a second on each CPU, or max"},
    {"count", 'c', "N", option_set_positive, FIELD(period),
     "sample every Nth event (timer: nanosecond)"},
    {"ldlat", 0, "CYCLES", set_latency, FIELD(ldlat), "leave out faster loads (Intel and Arm: 30)"},
    {"all-user", 'U', NULL, option_set_flag, FIELD(user_only), "sample user code only"},
    {"all-kernel", 'K', NULL, option_set_flag, FIELD(kernel_only), "sample kernel code only"},
    {"phys-data", 'p', NULL, option_set_flag, FIELD(phys_data), "record physical addresses"},
    {"data-page-size", 0, NULL, option_set_flag, FIELD(data_page_size),
     "record the size of the data's page"},
    {"code-page-size", 0, NULL, option_set_flag, FIELD(code_page_size),
     "record the size of the code's page"},
    {"all-cgroups", 0, NULL, option_set_flag, FIELD(cgroups), "record each sample's cgroup"},
    {"intr-regs", 'I', "[REGS]", set_registers, FIELD(intr_regs),
     "record these registers, or all; -I? lists them"},
    {"user-regs", 0, "[REGS]", set_registers, FIELD(user_regs),
     "the same, as user code last had them"},
    {"call-chains", 'g', NULL, call_graph_set_default, FIELD(call_graph),
     "record each sample's callers, by frame pointers"},
    {"call-graph", 0, "METHOD", call_graph_set, FIELD(call_graph),
     "the same by fp, or by dwarf[,BYTES], which needs no frame\npointers and copies BYTES of "
     "stack (8192)"},
    {0},
};

static bool take_alias(struct sampling_request *sampling, const struct typed_event *typed,
                       unsigned ops, GError **error)
{
    if (typed->terms)
        return set_error(error, "-e %s takes no terms; use --ldlat, -F and -c", typed->name);
    sampling->ops |= ops;
    sampling->user_only |= typed->modifiers.user && !typed->modifiers.kernel;
    sampling->kernel_only |= typed->modifiers.kernel && !typed->modifiers.user;
    return true;
}

bool sampling_request_settle(struct sampling_request *sampling, GError **error)
{
    struct event_request *request = &sampling->events;
    bool names_samples = false;

    if (request->arch && !request->list)
        return set_error(error, "--arch goes with --list; recording is of this machine");
    for (guint at = request->named ? request->named->len : 0; at--;) {
        const struct typed_event *typed = &g_array_index(request->named, struct typed_event, at);
        unsigned ops = typed->kind == TYPED_NAME ? memory_alias_ops(typed->name) : 0;
        if (ops && !take_alias(sampling, typed, ops, error))
            return false;
        names_samples |= !ops && typed->kind != TYPED_TRACEPOINT;
    }
    sampling->only_named = names_samples && !sampling->ops && sampling->source == CHOOSE_AUTO;
    return true;
}
