/* --check. Each answer comes from making the plan that a recording would, so it cannot differ. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/system.h"
#include "record/run/inspect/inspect.h"
#include "record/sources/plan/registers.h"
#include "record/sources/probe/probe.h"
#include "record/sources/selection/selection.h"
#include "util/error.h"
#include "util/text.h"

struct check {
    FILE *out;
    struct sampling_request request;
    struct sampling_scope scope;
    bool has_probe;
};

static void print_row(const struct check *check, const char *label, const char *answer,
                      const char *detail)
{
    fprintf(check->out, "%-24s %s%s%s\n", label, answer, detail ? ": " : "", detail ? detail : "");
}

/* Of the source itself. */
static const struct planned_event *last_event(const struct plan *plan)
{
    guint last = plan->events->len - 1;
    while (is_side_event(&plan_event(plan, last)->spec))
        last--;
    return plan_event(plan, last);
}

static void check_source(struct check check, const char *label, enum source_choice source)
{
    g_autoptr(GError) error = NULL;
    check.request.source = source;
    g_autoptr(plan_t) plan = plan_create(&check.request, &check.scope, &error);
    if (!plan) {
        print_row(&check, label, "no", plan_failure_cause(error));
        return;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        if (event->role == ROLE_SAMPLES && !is_successor(event))
            g_string_append_printf(names, "%s%s", names->len ? " " : "", event->spec.name);
    }
    print_row(&check, label, "yes", names->str);
}

/* Whether the request can be met, with the sample_type `field` if one is given. */
static void check_request(const struct check *check, const char *label, uint64_t field)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(plan_t) plan = plan_create(&check->request, &check->scope, &error);

    /* No permission would help, so none is asked for. */
    if (field == PERF_SAMPLE_PHYS_ADDR && check->request.source == CHOOSE_TIMER)
        print_row(check, label, "no", "the timer cannot record physical addresses");
    else if (!plan)
        print_row(check, label, "no", plan_failure_cause(error));
    else if (plan->missing_fields & field)
        print_row(check, label, "no", plan->missing_because);
    else
        print_row(check, label, "yes", NULL);
}

static bool can_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

/* The timer makes a sample of a tick only if it can read the code there. */
static void check_kernel_code(struct check check)
{
    check.request.kernel_only = true;
    g_autoptr(GError) error = NULL;
    g_autoptr(plan_t) plan = plan_create(&check.request, &check.scope, &error);
    if (!plan)
        print_row(&check, "Kernel code", "no", plan_failure_cause(error));
    else if (plan->source == SOURCE_TIMER && !check.has_probe && !can_open("/proc/kcore"))
        print_row(&check, "Kernel code", "no",
                  "the timer needs /proc/kcore or the latency probe to read it");
    else
        print_row(&check, "Kernel code", "yes", NULL);
}

static void check_options(const struct check *check)
{
    static const struct {
        const char *label;
        size_t flag;
        uint64_t field;
    } options[] = {
        {"All processes (-a, -G)", offsetof(struct check, scope.cpu_wide), 0},
        {"Physical addresses (-p)", offsetof(struct check, request.phys_data),
         PERF_SAMPLE_PHYS_ADDR},
        {"Data page sizes", offsetof(struct check, request.data_page_size),
         PERF_SAMPLE_DATA_PAGE_SIZE},
        {"Code page sizes", offsetof(struct check, request.code_page_size),
         PERF_SAMPLE_CODE_PAGE_SIZE},
        {"Cgroups", offsetof(struct check, request.cgroups), PERF_SAMPLE_CGROUP},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(options); at++) {
        struct check with_option = *check;
        G_STRUCT_MEMBER(bool, &with_option, options[at].flag) = true;
        check_request(&with_option, options[at].label, options[at].field);
    }
}

static void check_registers(struct check check)
{
    g_autoptr(GError) error = NULL;
    check.request.intr_regs = "";
    g_autoptr(plan_t) plan = plan_create(&check.request, &check.scope, &error);
    print_row(&check, "Registers (-I)", plan ? "yes" : "no",
              plan ? "memrec -I? lists them" : plan_failure_cause(error));
}

/* A user who may not see the kernel's addresses reads them as 0. */
static bool can_name_kernel_code(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    bool can = false;
    for (char line[1024]; symbols && fgets(line, sizeof(line), symbols);) {
        char *type = NULL;
        can = g_ascii_strtoull(line, &type, 16) != 0;
        if (g_str_has_prefix(type, " T "))
            break;
    }
    if (symbols)
        fclose(symbols);
    return can;
}

static void print_measurements(struct check *check, const struct plan *plan)
{
    const struct planned_event *event = last_event(plan);
    unsigned has = event->spec.traits.has;

    if (source_abilities[plan->source].ticks) {
        print_row(check, "Measures",
                  "time at each access, and its address where the registers give it", NULL);
        if (!source_abilities[plan->source].takes_probe) {
            print_row(check, "Weights (latency probe)", "no", "it needs the timer source");
            return;
        }
        g_autoptr(GError) error = NULL;
        check->has_probe = probe_check(&error);
        print_row(check, "Weights (latency probe)", check->has_probe ? "yes" : "no",
                  check->has_probe ? NULL : error->message);
        return;
    }
    if (!(event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
        has &= ~(HAS_INS_LAT | HAS_P_STAGE_CYC);
    g_autofree char *fields =
        g_strconcat("address, data source, weight", has & HAS_INS_LAT ? ", ins_lat" : "",
                    has & HAS_P_STAGE_CYC ? ", p_stage_cyc" : "",
                    has & HAS_ISSUE_LAT ? ", issue and translation latency" : "",
                    plan->source == SOURCE_PEBS && has & HAS_P_STAGE_CYC
                        ? " (stage latencies only on cores that report them)"
                        : "",
                    NULL);
    print_row(check, "Measures", fields, NULL);
}

static bool report(struct check *check, enum source_choice source, GError **error)
{
    g_autofree char *release = text_read_file("%s/proc/sys/kernel/osrelease", kernel_root());
    g_autofree char *machine = g_strdup_printf(
        "%s, %u CPU%s, Linux %s", kernel_arch()->name, check->scope.cpus->len,
        check->scope.cpus->len == 1 ? "" : "s", release ? release : "of unknown version");
    print_row(check, "Machine", machine, NULL);
    check_source(*check, "Hardware sampling", CHOOSE_HARDWARE);
    check_source(*check, "Timer sampling", CHOOSE_TIMER);
    check_source(*check, "Ptrace sampling", CHOOSE_PTRACE);

    check->request.source = source;
    g_autoptr(plan_t) plan = plan_create(&check->request, &check->scope, NULL);
    print_row(check, "Source to be used", plan ? sample_source_name(plan->source) : "none", NULL);
    if (!plan)
        return set_error(error, "nothing can be recorded until that is put right");
    print_measurements(check, plan);
    if (plan->source == SOURCE_PTRACE) {
        print_row(check, "Kernel code, -a, -G, -e", "no", "they need the timer source");
        return true;
    }

    /* Pin the source, so that a fall-back to another cannot make a feature look available. */
    check->request.source = plan->source == SOURCE_TIMER ? CHOOSE_TIMER : CHOOSE_HARDWARE;
    check_kernel_code(*check);
    check_options(check);
    check_registers(*check);
    bool has_names = can_name_kernel_code();
    print_row(check, "Kernel symbols", has_names ? "yes" : "no",
              has_names ? NULL
                        : "their addresses are hidden; sudo sysctl kernel.kptr_restrict=0 "
                          "kernel.perf_event_paranoid=1");
    g_autofree char *rate = g_strdup_printf("%d Hz (sysctl kernel.perf_event_max_sample_rate)",
                                            (int)perf_sysctl("max_sample_rate", 0));
    print_row(check, "Highest rate", rate, NULL);
    return true;
}

bool inspect_machine(const struct recorder_settings *settings, FILE *out, GError **error)
{
    struct target target;
    bool usable = target_init(&target, &(struct target_request){0}, getpid(), error);
    if (usable) {
        struct check check = {
            .out = out, .request.ops = settings->sampling.ops, .scope = target_scope(&target)};
        usable = report(&check, settings->sampling.source, error);
        fflush(out);
    }
    target_deinit(&target);
    return usable;
}
