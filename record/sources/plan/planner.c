#include "record/sources/plan/planner.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/system.h"
#include "util/error.h"

enum {
    /* What one recorder stores with room to spare, over all CPUs. */
    DEFAULT_TOTAL_RATE = 100000,
    /* Below this, a short program with few threads gives too few samples. */
    NOTEWORTHY_FREQUENCY = 1000,
};

static const struct optional_field {
    uint64_t field;
    size_t request_offset;
    const char *what;
} optional_fields[] = {
    {PERF_SAMPLE_PHYS_ADDR, offsetof(struct sampling_request, phys_data), "physical addresses"},
    {PERF_SAMPLE_DATA_PAGE_SIZE, offsetof(struct sampling_request, data_page_size),
     "data page sizes"},
    {PERF_SAMPLE_CODE_PAGE_SIZE, offsetof(struct sampling_request, code_page_size),
     "code page sizes"},
    {PERF_SAMPLE_CGROUP, offsetof(struct sampling_request, cgroups), "cgroups"},
    {0},
};

void planner_note(struct planner *planner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (g_ptr_array_find_with_equal_func(planner->plan->notes, note, g_str_equal, NULL))
        g_free(note);
    else
        g_ptr_array_add(planner->plan->notes, note);
}

void planner_note_missing(struct planner *planner, uint64_t fields, const char *who_lacks_them)
{
    struct plan *plan = planner->plan;
    for (const struct optional_field *entry = optional_fields; entry->field; entry++) {
        if (!(entry->field & fields & planner->optional_fields))
            continue;
        planner_note(planner, "%s cannot record %s", who_lacks_them, entry->what);
        plan->missing_fields |= entry->field;
        plan->missing_because = plan->notes->pdata[plan->notes->len - 1];
    }
    planner->optional_fields &= ~fields;
}

struct planned_event planner_new_event(const struct planner *planner, uint32_t type)
{
    bool user_only = planner->request->user_only || !planner->may_sample_kernel;
    return (struct planned_event){.attr = {
                                      .type = type,
                                      .size = sizeof(struct perf_event_attr),
                                      .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                                     PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
                                      .sample_id_all = true,
                                      .exclude_user = planner->request->kernel_only,
                                      .exclude_kernel = user_only,
                                      .exclude_hv = user_only,
                                      .use_clockid = planner->has_clock_choice,
                                      .clockid = planner->has_clock_choice ? CLOCK_MONOTONIC : 0,
                                  }};
}

struct planned_event planner_new_dummy(const struct planner *planner)
{
    struct planned_event event = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    event.attr.config = PERF_COUNT_SW_DUMMY;
    event.spec.name = "dummy";
    return event;
}

static pid_t trial_pid(const struct planner *planner, const struct planned_event *event)
{
    return planner->scope->cpu_wide || event->cpu_wide || event->system_wide ? -1 : 0;
}

static int open_on_trial(const struct planner *planner, const struct planned_event *event,
                         int leader_fd)
{
    const GArray *cpus = event->cpus ? event->cpus : planner->scope->cpus;
    struct perf_event_attr attr = event->attr;
    attr.disabled = leader_fd < 0;
    return kernel_perf_open(&attr, trial_pid(planner, event), (int)g_array_index(cpus, uint32_t, 0),
                            leader_fd, 0);
}

int planner_try(const struct planner *planner, const struct planned_event *event)
{
    int leader_fd = -1;
    if (event->in_group) {
        const struct planned_event *leader =
            plan_event(planner->plan, planner->plan->events->len - 1);
        while (leader->in_group)
            leader--;
        leader_fd = open_on_trial(planner, leader, -1);
        if (leader_fd < 0)
            return errno;
    }
    int fd = open_on_trial(planner, event, leader_fd);
    int code = fd < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (leader_fd >= 0)
        close(leader_fd);
    return code;
}

int planner_try_and_hold(struct planner *planner, const struct planned_event *event)
{
    int fd = open_on_trial(planner, event, -1);
    if (fd < 0)
        return errno;
    g_array_append_val(planner->plan->held, fd);
    return 0;
}

bool planner_confirm(const struct planner *planner, const struct planned_event *event,
                     GError **error)
{
    int code = planner_try(planner, event);
    return !code || plan_explain_refusal(code, &event->attr, trial_pid(planner, event), error);
}

void planner_add(struct planner *planner, const struct planned_event *event)
{
    if (event->cpus)
        g_array_ref(event->cpus);
    struct planned_event added = *event;
    const struct call_graph_request *call_graph = &planner->request->call_graph;
    if (call_graph->method && event->uses_aux)
        planner_note(planner, "Arm SPE cannot record call chains; for those, try --source timer");
    else if (event->role == ROLE_SAMPLES && !event->spec.tracepoint.is_one)
        call_graph_configure(call_graph, planner->arch, &added.attr);
    /* Only the user chain tells which instruction the interrupt's registers belong to. */
    if (added.attr.exclude_callchain_user && added.spec.traits.moment == MOMENT_INTERRUPT) {
        added.attr.exclude_callchain_user = false;
        added.spec.unwinds_fully = true;
    }
    g_array_append_val(planner->plan->events, added);
}

struct planned_event planner_successor(struct planned_event event)
{
    event.handover = HANDOVER_TAKES;
    event.idle_phases = 1U << PHASE_EARLY;
    event.cpu_wide = true;
    return event;
}

uint64_t planner_frequency(struct planner *planner, uint64_t usual, unsigned events)
{
    uint64_t asked = planner->request->frequency;
    unsigned busy_cpus = planner->scope->cpu_limit ?: planner->scope->cpus->len;
    uint64_t share = MAX(DEFAULT_TOTAL_RATE / (busy_cpus * events), 1);
    uint64_t rate = asked ? asked : MIN(usual, share);
    uint64_t limit = MAX(perf_sysctl("max_sample_rate", DEFAULT_TOTAL_RATE), 1);

    if (!asked && share < NOTEWORTHY_FREQUENCY)
        planner_note(planner,
                     "sampling at %" PRIu64
                     " Hz, to allow for %u busy CPUs; for fewer threads, raise it with -F",
                     rate, busy_cpus);
    if (rate > limit && asked != FREQUENCY_MAX)
        planner_note(planner,
                     "sampling at %" PRIu64 " Hz, the kernel's limit; to raise it: sudo sysctl "
                     "kernel.perf_event_max_sample_rate=%" PRIu64,
                     limit, rate);
    return MIN(rate, limit);
}

static bool check_request(const struct sampling_request *request, GError **error)
{
    if (request->frequency && request->period)
        return set_error(error, "-F and -c both set the sampling rate; give one of them");
    if (request->user_only && request->kernel_only)
        return set_error(error, "-U and -K exclude each other; give neither to sample both");
    return true;
}

/* Asks for all that needs a permission at once, so that one remedy is enough. */
static bool check_permissions(struct planner *planner, GError **error)
{
    planner->may_sample_kernel = planner->request->kernel_only;
    struct planned_event event = planner_new_dummy(planner);
    struct planned_event physical = event;
    physical.attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;

    /* A kernel without physical addresses says EINVAL, and loses only them. */
    bool needs_physical = planner->request->phys_data && planner_try(planner, &physical) != EINVAL;
    if (!planner_confirm(planner, needs_physical ? &physical : &event, error))
        return false;
    event.attr.exclude_kernel = false;
    planner->may_sample_kernel = !planner_try(planner, &event);
    return true;
}

static bool kernel_has_field(const struct planner *planner, uint64_t field)
{
    struct planned_event event = planner_new_dummy(planner);
    event.attr.sample_type |= field;
    return !planner_try(planner, &event);
}

static void probe_features(struct planner *planner)
{
    planner->has_clock_choice = true;
    planner->has_clock_choice = kernel_has_field(planner, 0);
    planner->weight_field = kernel_has_field(planner, PERF_SAMPLE_WEIGHT_STRUCT)
                                ? PERF_SAMPLE_WEIGHT_STRUCT
                                : PERF_SAMPLE_WEIGHT;
    for (const struct optional_field *entry = optional_fields; entry->field; entry++)
        if (planner->optional_fields & entry->field && !kernel_has_field(planner, entry->field))
            planner_note_missing(planner, entry->field, "this kernel");
}

static void clear_event(void *element)
{
    struct planned_event *event = element;
    g_clear_pointer(&event->cpus, g_array_unref);
}

bool planner_init_without_perf(struct planner *planner, const struct sampling_request *request,
                               const struct sampling_scope *scope, GError **error)
{
    struct plan *plan = g_new0(struct plan, 1);
    plan->events = g_array_new(false, false, sizeof(struct planned_event));
    plan->held = g_array_new(false, false, sizeof(int));
    plan->waits = request->waits;
    plan->notes = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(plan->events, clear_event);
    *planner = (struct planner){request, scope, kernel_arch(), .plan = plan};
    for (const struct optional_field *entry = optional_fields; entry->field; entry++)
        if (G_STRUCT_MEMBER(bool, request, entry->request_offset))
            planner->optional_fields |= entry->field;
    return check_request(request, error);
}

bool planner_init(struct planner *planner, const struct sampling_request *request,
                  const struct sampling_scope *scope, GError **error)
{
    if (!planner_init_without_perf(planner, request, scope, error) ||
        !check_permissions(planner, error))
        return false;
    probe_features(planner);
    return true;
}

void planner_deinit(struct planner *planner)
{
    g_clear_pointer(&planner->plan, plan_destroy);
}
