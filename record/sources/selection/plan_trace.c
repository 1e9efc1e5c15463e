#include "record/sources/selection/plan_trace.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/tracefs.h"
#include "record/pipeline/tracepoints/format.h"
#include "record/sources/selection/attributes.h"
#include "util/error.h"
#include "util/text.h"

#define FREQUENCY_CHANGES "power:cpu_frequency"
#define PAGE_FAULTS "exceptions:page_fault_user"
#define MIGRATIONS "sched:sched_migrate_task"

struct traced_software {
    const char *name;
    uint64_t config;
    const char *format;
};

/* The tracepoint exists on x86 alone, and this needs no privilege. */
static const struct traced_software software_faults = {
    SOFTWARE_SYSTEM ":page_faults", PERF_COUNT_SW_PAGE_FAULTS,
    "name: page_faults\n"
    "\tfield:unsigned long address;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield:unsigned long ip;\toffset:8;\tsize:8;\tsigned:0;\n"};

/* The tracepoint is hit by whoever moves a thread, which is seldom the thread itself. */
static const struct traced_software software_migrations = {
    SOFTWARE_SYSTEM ":cpu_migrations", PERF_COUNT_SW_CPU_MIGRATIONS, "name: cpu_migrations\n"};

static const struct {
    const char *what;
    const char *tracepoints;
} context[] = {
    {"context switches", "sched:sched_switch"},
    {"migrations", MIGRATIONS},
    {"page faults", PAGE_FAULTS},
    {"NUMA activity", "sched:sched_move_numa,sched:sched_swap_numa,migrate:mm_migrate_pages"},
    {"huge-page activity", "huge_memory:mm_collapse_huge_page,compaction:mm_compaction_begin"},
    {"frequency changes", FREQUENCY_CHANGES},
};

/* These fire in another task than the one they concern, so a per-task event would miss them. */
static bool concerns_the_machine(const char *name)
{
    return !strcmp(name, FREQUENCY_CHANGES) || !strcmp(name, "power:cpu_frequency_limits") ||
           !strcmp(name, "power:cpu_idle") || !strcmp(name, "huge_memory:mm_collapse_huge_page");
}

static bool explain(const struct planned_event *event, int code, GError **error)
{
    if (code == EPERM || code == EACCES)
        return set_error_code(error, code,
                              "tracepoints need root, CAP_PERFMON, or: sudo sysctl "
                              "kernel.perf_event_paranoid=-1");
    return plan_explain_refusal(code, &event->attr, event->system_wide ? -1 : 0, error);
}

/* `typed` is NULL for one that the user did not name. */
static bool add_tracepoint(struct planner *planner, const struct tracefs *tracefs, const char *name,
                           const struct typed_event *typed, GError **error)
{
    const char *label = g_intern_string(typed && typed->label ? typed->label : name);
    if (plan_has_event(planner->plan, label))
        return true;
    g_autofree char *format = tracefs_format(tracefs, name);
    g_autofree char *system = g_strndup(name, strcspn(name, ":"));
    if (!format)
        return set_error(error, "not in this kernel");

    struct planned_event event = planner_new_event(planner, PERF_TYPE_TRACEPOINT);
    struct perf_event_attr *attr = &event.attr;
    attr->config = trace_format_id(format);
    attr->sample_type |= PERF_SAMPLE_RAW;
    attr->sample_period = typed && typed->period ? typed->period : 1;
    /* A tracepoint is in the kernel, so -U, which is about the samples, would silence it. */
    attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = false;
    if (typed)
        attributes_apply_modifiers(attr, &typed->modifiers);
    event.system_wide = concerns_the_machine(name);
    event.spec = (struct event_spec){
        .name = label,
        .pmu = "tracepoint",
        .tracepoint = {true, false, g_intern_string(system), g_intern_string(format)},
    };
    int code = planner_try_and_hold(planner, &event);
    if (code)
        return explain(&event, code, error);
    planner_add(planner, &event);
    return true;
}

static bool refuse_unknown(const struct tracefs *tracefs, const struct typed_event *typed,
                           GError **error)
{
    g_autoptr(GPtrArray) all = tracefs_find(tracefs, "*", "*");
    g_autofree char *name = g_strconcat(typed->system, ":", typed->name, NULL);
    g_ptr_array_add(all, NULL);
    g_autofree char *near = text_near_matches(name, (const char *const *)all->pdata);
    if (near)
        return set_error(error, "this kernel has no such tracepoint; did you mean %s?", near);
    return set_error(error, "this kernel has no such tracepoint; memrec --list shows them");
}

bool plan_tracepoints(struct planner *planner, const struct typed_event *typed, GError **error)
{
    if ((typed->terms && *typed->terms) || typed->frequency)
        return set_error(error, "a tracepoint takes only the terms period and name");
    g_autoptr(tracefs_t) tracefs = tracefs_open(error);
    if (!tracefs)
        return false;
    g_autoptr(GPtrArray) names = tracefs_find(tracefs, typed->system, typed->name);
    if (!names->len)
        return refuse_unknown(tracefs, typed, error);
    if (names->len > 1 && typed->label)
        return set_error(error, "%u tracepoints match, and cannot share one name", names->len);
    for (guint at = 0; at < names->len; at++)
        if (!add_tracepoint(planner, tracefs, names->pdata[at], typed, error))
            return names->len > 1 &&
                   failed_after(g_prefix_error(error, "%s: ", (char *)names->pdata[at]));
    return true;
}

static bool add_software(struct planner *planner, const struct traced_software *software)
{
    struct planned_event event = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    event.attr.config = software->config;
    event.attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
    event.attr.sample_period = 1;
    event.attr.exclude_user = false;
    event.attr.exclude_kernel = software == &software_faults;
    event.spec = (struct event_spec){
        .name = g_intern_static_string(software->name),
        .pmu = "software",
        .tracepoint = {true, false, SOFTWARE_SYSTEM, software->format},
    };
    if (planner_try(planner, &event))
        return false;
    planner_add(planner, &event);
    return true;
}

/* `tracefs` may be NULL. Returns whether the tracepoint, or a software event like it, was added. */
static bool add_context(struct planner *planner, const struct tracefs *tracefs, const char *name,
                        GError **problem)
{
    bool added = tracefs && add_tracepoint(planner, tracefs, name, NULL, problem);
    if (!strcmp(name, MIGRATIONS) && !(added && planner->scope->cpu_wide))
        added |= add_software(planner, &software_migrations);
    return added || (!strcmp(name, PAGE_FAULTS) && add_software(planner, &software_faults));
}

/* What is left out is gathered by reason, so that one missing privilege makes one line. */
static void leave_out(GHashTable *by_reason, const char *what, const char *reason)
{
    const char *before = g_hash_table_lookup(by_reason, reason);
    g_hash_table_insert(by_reason, g_strdup(reason),
                        g_strjoin(", ", before ?: what, before ? what : NULL, NULL));
}

void plan_context(struct planner *planner)
{
    g_autoptr(GError) no_tracefs = NULL;
    g_autoptr(tracefs_t) tracefs = tracefs_open(&no_tracefs);
    g_autoptr(GHashTable) left_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    for (size_t at = 0; at < G_N_ELEMENTS(context); at++) {
        g_auto(GStrv) names = text_split_list(context[at].tracepoints);
        for (GStrv name = names; *name; name++) {
            g_autoptr(GError) problem = NULL;
            if (add_context(planner, tracefs, *name, &problem))
                continue;
            leave_out(left_out, problem ? *name : context[at].what,
                      (problem ?: no_tracefs)->message);
            if (!tracefs)
                break;
        }
    }
    GHashTableIter next;
    g_hash_table_iter_init(&next, left_out);
    for (void *reason, *what; g_hash_table_iter_next(&next, &reason, &what);)
        planner_note(planner, "--context leaves out %s: %s", (char *)what, (char *)reason);
}

/* Without a cpufreq driver it never fires, and closing a tracepoint takes tens of milliseconds. */
void plan_frequency_changes(struct planner *planner)
{
    g_autofree char *policy =
        g_strconcat(kernel_root(), "/sys/devices/system/cpu/cpufreq/policy0", NULL);
    g_autoptr(tracefs_t) tracefs = access(policy, F_OK) == 0 ? tracefs_open(NULL) : NULL;
    if (tracefs)
        add_tracepoint(planner, tracefs, FREQUENCY_CHANGES, NULL, NULL);
}
