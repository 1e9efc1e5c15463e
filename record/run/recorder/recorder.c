#include "record/run/recorder/recorder.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "record/base/command/signals.h"
#include "record/base/kernel/system.h"
#include "record/pipeline/callers/callers.h"
#include "record/pipeline/tracepoints/tracer.h"
#include "record/program/observer/programs.h"
#include "record/run/control/handover.h"
#include "record/run/frequency/meter.h"
#include "record/run/machine/cache_meter.h"
#include "record/run/machine/cpu_time.h"
#include "record/run/overhead/overhead.h"
#include "record/run/recorder/family_filter.h"
#include "record/run/recorder/invocation.h"
#include "record/run/recorder/machine.h"
#include "record/run/recorder/sampler.h"
#include "record/run/recorder/task_filter.h"
#include "record/sources/plan/companion.h"
#include "record/sources/probe/probe.h"
#include "record/sources/rings/feed.h"
#include "record/sources/rings/hotplug.h"
#include "record/sources/timer/timer.h"
#include "record/symbols/names/kernel_symbols.h"
#include "util/error.h"
#include "util/numbers.h"
#include "util/progress.h"
#include "util/text.h"

enum {
    COMMIT_INTERVAL_US = 250000,
    MOST_ROUNDS_BETWEEN_CPU_CHECKS = 6,
};

struct recorder {
    const struct recorder_settings *settings;
    struct child *child;
    struct signals *signals;
    struct output *output;
    struct sampler sampler;
    GPtrArray *companions;
    struct companion *family; /* If the plan follows CPUs, or will. */
    struct drain *drain;
    struct writer *writer;
    struct pipeline *pipeline;
    struct timer *timer;
    struct stream *stream;
    struct feed *feed;
    struct control *control;
    struct handover handover;
    GThread *kernel_list; /* Until the pipeline takes it. */
    int64_t next_commit_us;
    uint64_t rounds;
    uint64_t next_cpu_check;
    uint64_t last_round_ns;
};

#define TELL_COMPANIONS(recorder, hook, ...)                               \
    for (guint at_ = 0; at_ < (recorder)->companions->len; at_++) {        \
        struct companion *companion_ = (recorder)->companions->pdata[at_]; \
        if (companion_->hook)                                              \
            companion_->hook(companion_, ##__VA_ARGS__);                   \
    }

/* NULL stands for one that this recording has no use for. */
static void add_companion(struct recorder *recorder, struct companion *companion)
{
    if (companion)
        g_ptr_array_add(recorder->companions, companion);
}

static struct companion *create_probe(struct recorder *recorder)
{
    const struct recorder_settings *settings = recorder->settings;
    struct probe_settings probe = {.disabled = settings->no_probe,
                                   .times_loads = settings->sampling.ops & OP_LOAD,
                                   .user_only = settings->sampling.user_only,
                                   .ticks_for_others =
                                       plan_ticks_for_others(recorder->sampler.plan),
                                   .quiet = settings->quiet};
    return probe_create(&probe, &recorder->timer);
}

static bool was_over_at(const void *control, uint64_t time_ns)
{
    return control_was_over_at(control, time_ns);
}

static struct companion *create_program_observer(const struct recorder *recorder)
{
    const struct recorder_settings *settings = recorder->settings;
    return programs_create(&(struct program_settings){
        .wants_heap = settings->heap,
        .heap_command = recorder_heap_command(settings),
        .samples_others = target_request_is_given(&settings->target),
        .shares_clock = plan_event(recorder->sampler.plan, 0)->attr.use_clockid,
        .quiet = settings->quiet,
        .was_over_at = was_over_at,
        .context = recorder->control});
}

static void announce_descriptors(const struct recorder *recorder, guint first)
{
    const struct descriptors *descriptors = &recorder->sampler.descriptors;
    for (guint at = first; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        const struct planned_event *event = descriptor_event(descriptors, descriptor);
        if (event->role == ROLE_SAMPLES)
            TELL_COMPANIONS(recorder, opened, event, descriptor->fd)
    }
}

/* Their refiners see each sample in this order, after the timer's. */
static void add_companions(struct recorder *recorder)
{
    const struct descriptors *descriptors = &recorder->sampler.descriptors;
    add_companion(recorder, task_filter_create(descriptors->plan));
    if (recorder->sampler.only_family)
        add_companion(recorder, family_filter_of_command(recorder->sampler.only_family));
    if (descriptors->plan->follows_cpus || descriptors->plan->will_follow_cpus)
        recorder->family =
            family_filter_of_target(&recorder->sampler.target, descriptors->plan->will_follow_cpus);
    add_companion(recorder, recorder->family);
    if (source_abilities[descriptors->plan->source].takes_probe)
        add_companion(recorder, create_probe(recorder));
    add_companion(recorder, frequency_meter_create(&recorder->sampler.target,
                                                   descriptors->plan->follows_cpus));
    /* Its estimate is of a whole run. */
    if (!recorder->sampler.ptracer && !switch_request_is_given(&recorder->settings->switching))
        add_companion(recorder, overhead_meter_create(descriptors, &recorder->sampler.target));
    add_companion(recorder, cache_meter_create(recorder->sampler.target.online_cpus));
    add_companion(recorder, cpu_time_meter_create(descriptors, &recorder->sampler.rings,
                                                  &recorder->sampler.target));
    add_companion(recorder, create_program_observer(recorder));
    announce_descriptors(recorder, 0);
}

/* A wrong guess is harmless: kallsyms is then read when the first sample needs it. */
static bool expects_kernel_list(const struct recorder_settings *settings)
{
    return !settings->names.kallsyms && !settings->sampling.user_only &&
           settings->sampling.source != CHOOSE_PTRACE &&
           (!geteuid() || perf_sysctl("paranoid", 2) < 2);
}

static bool check_top(const struct recorder *recorder, GError **error)
{
    const struct plan *plan = recorder->sampler.plan;
    for (guint at = 0; recorder->settings->top && at < plan->events->len; at++)
        if (plan_event(plan, at)->attr.type == PERF_TYPE_TRACEPOINT)
            return set_error(error,
                             "--top shows no tracepoints; leave them out, and --context too");
    return true;
}

static bool open_sampler(struct recorder *recorder, GError **error)
{
    if (recorder->sampler.plan->source != SOURCE_PTRACE)
        return sampler_open(&recorder->sampler, error);
    kernel_list_abandon(g_steal_pointer(&recorder->kernel_list));
    return sampler_trace(&recorder->sampler, recorder->child, recorder->settings->quiet, error);
}

static bool start_sampling(struct recorder *recorder, GError **error)
{
    struct sampler *sampler = &recorder->sampler;
    /* It takes longer than all the rest of the start. */
    if (expects_kernel_list(recorder->settings))
        recorder->kernel_list = kernel_list_read_early();
    recorder->control = control_create(&recorder->settings->control, error);
    if (!recorder->control ||
        !sampler_plan(sampler, recorder->settings, recorder->child->pid, error) ||
        !check_top(recorder, error) || !open_sampler(recorder, error))
        return false;
    for (guint at = 0; at < sampler->plan->notes->len && !recorder->settings->quiet; at++)
        text_say("%s", (const char *)sampler->plan->notes->pdata[at]);
    add_companions(recorder);
    recorder->drain = drain_start(&sampler->rings, error);
    if (!recorder->drain)
        return false;

    if (sampler->target.kind != TARGET_COMMAND)
        control_enable(recorder->control, &sampler->descriptors);
    if (recorder->child->pid && !child_release(recorder->child, error))
        return false;
    control_start(recorder->control, &sampler->descriptors);
    return true;
}

static bool start_writing(struct recorder *recorder, GError **error)
{
    struct sampler *sampler = &recorder->sampler;
    if (!output_publish_live(recorder->output, error))
        return false;
    recorder->writer = writer_create(output_db(recorder->output), error);
    if (!recorder->writer)
        return false;

    recorder->pipeline = pipeline_create(
        recorder->writer,
        &(struct pipeline_settings){.names = &recorder->settings->names, .live = true});
    tracer_attach(recorder->pipeline, false);
    callers_attach(recorder->pipeline);
    names_adopt_kernel_list(pipeline_names(recorder->pipeline),
                            g_steal_pointer(&recorder->kernel_list));
    machine_describe(recorder->pipeline, sampler->target.online_cpus);
    if (!source_abilities[sampler->plan->source].ticks)
        machine_describe_memory(recorder->pipeline);
    invocation_describe(recorder->writer, recorder->settings, sampler);
    if (plan_event(sampler->plan, 0)->attr.use_clockid)
        names_trust_times(pipeline_names(recorder->pipeline));
    if (source_abilities[sampler->plan->source].ticks || plan_has_side_ticks(sampler->plan))
        recorder->timer = timer_source_create(recorder->pipeline);
    recorder->stream = stream_create(recorder->pipeline, false);
    recorder->feed = feed_create(&sampler->descriptors, &sampler->rings, &sampler->target,
                                 recorder->pipeline, recorder->stream);
    TELL_COMPANIONS(recorder, started, recorder->pipeline, recorder->stream)
    /* Before a reader can hold it back in the log: see recording_check_without_log. */
    pipeline_commit(recorder->pipeline);
    return true;
}

static bool commit_if_due(struct recorder *recorder, int64_t now_us, GError **error)
{
    if (now_us < recorder->next_commit_us)
        return true;
    recorder->next_commit_us = now_us + COMMIT_INTERVAL_US;
    pipeline_commit(recorder->pipeline);
    if (output_has_vanished(recorder->output))
        return set_error(error, "%s was deleted while it was being written; record again",
                         recorder->settings->output);
    return true;
}

static bool end_round(struct recorder *recorder, uint64_t began_ns, GError **error)
{
    uint64_t lag_ns = feed_end_round(recorder->feed);
    uint64_t settled_ns = lag_ns ? began_ns - lag_ns : recorder->last_round_ns;
    TELL_COMPANIONS(recorder, before_round)
    if (lag_ns)
        stream_release_until(recorder->stream, settled_ns);
    else
        stream_end_round(recorder->stream);
    TELL_COMPANIONS(recorder, after_round, settled_ns)
    recorder->last_round_ns = began_ns;
    return commit_if_due(recorder, g_get_monotonic_time(), error);
}

/* Handles chunks up to the end of a round. `*idle` says whether the queue ran empty instead. */
static bool handle_round(struct recorder *recorder, bool *idle, GError **error)
{
    for (;;) {
        g_autofree struct chunk *chunk = drain_take(recorder->drain);
        *idle = !chunk;
        if (!chunk)
            return true;
        if (!chunk->size)
            return end_round(recorder, chunk->began_ns, error);
        if (!feed_chunk(recorder->feed, chunk, error))
            return false;
    }
}

/* Reading the list of CPUs costs more than the rest of a quiet round, so it becomes rarer. */
static bool is_cpu_check_due(struct recorder *recorder)
{
    if (++recorder->rounds < recorder->next_cpu_check)
        return false;
    recorder->next_cpu_check =
        recorder->rounds + MIN(recorder->rounds / 20, MOST_ROUNDS_BETWEEN_CPU_CHECKS);
    return true;
}

static void follow_new_cpus(struct recorder *recorder)
{
    struct sampler *sampler = &recorder->sampler;
    g_autoptr(GArray) cpus = target_refresh_cpus(&sampler->target);
    guint first = sampler->descriptors.all->len;
    for (guint at = 0; at < cpus->len; at++) {
        uint32_t cpu = numbers_at(cpus, at);
        g_autoptr(GError) problem = NULL;
        if (hotplug_add_cpu(cpu, &sampler->target, &sampler->rings, &sampler->descriptors,
                            &problem))
            machine_describe_cpu(recorder->pipeline, cpu);
        else
            text_say("warning: CPU %u came online, and is not sampled: %s", cpu, problem->message);
    }
    if (!cpus->len)
        return;
    feed_adopt_cpus(recorder->feed);
    announce_descriptors(recorder, first);
    descriptors_catch_up(&sampler->descriptors, first);
}

/* All that handles ticks must know before the first one falls in another program. */
static void hand_over_if_due(struct recorder *recorder)
{
    struct sampler *sampler = &recorder->sampler;
    if (!recorder->handover.is_complete && control_has_handed_over(recorder->control)) {
        descriptors_retire(&sampler->descriptors);
        recorder->handover.is_complete = true;
    }
    if (!handover_is_due(&recorder->handover, control_phase(recorder->control),
                         &sampler->descriptors, &sampler->target))
        return;
    for (guint at = 0; at < sampler->plan->events->len; at++) {
        const struct planned_event *event = plan_event(sampler->plan, at);
        if (event->handover == HANDOVER_TAKES && event->role != ROLE_TRACKING)
            pipeline_expect_others(recorder->pipeline,
                                   pipeline_find_event(recorder->pipeline, event->spec.name));
    }
    TELL_COMPANIONS(recorder, hands_over)
    writer_set_meta(recorder->writer, "ticks_per_cpu", sql_int(1));
    control_hand_over(recorder->control);
}

/* `stop` ends the command, as with perf. The end of --duration leaves it running. */
static bool control_has_ended(const struct recorder *recorder)
{
    enum control_verdict verdict = control_verdict(recorder->control);
    if (!verdict || !recorder->child->pid)
        return verdict;
    if (verdict == CONTROL_TOLD_TO_STOP)
        kill(recorder->child->pid, SIGTERM);
    else if (!recorder->settings->quiet)
        text_say("sampling is over; %s runs on, and memrec waits for it", recorder->child->name);
    return true;
}

static bool should_stop(struct recorder *recorder)
{
    bool asked = signals_relay(recorder->signals, recorder->child);
    if (writer_has_failed(recorder->writer) || control_has_ended(recorder))
        return true;
    if (recorder->settings->command)
        return child_has_ended(recorder->child);
    if (recorder->family && (recorder->sampler.plan->follows_cpus || recorder->handover.is_made))
        return asked || family_has_ended(recorder->family);
    return asked || (recorder->sampler.target.kind == TARGET_PROCESSES &&
                     descriptors_have_ended(&recorder->sampler.descriptors));
}

/* A command has the terminal to itself, so progress shows only without one. */
static bool run(struct recorder *recorder, GError **error)
{
    struct pollfd watched[] = {{recorder->signals->fd, POLLIN, 0},
                               {drain_fd(recorder->drain), POLLIN, 0}};
    bool handled = true, idle = false;
    struct progress progress;

    progress_begin(&progress, "recording until Ctrl-C; samples");
    while (handled && !should_stop(recorder)) {
        if (idle)
            poll(watched, G_N_ELEMENTS(watched), -1);
        handled = handle_round(recorder, &idle, error);
        if (!idle && !recorder->sampler.ptracer && is_cpu_check_due(recorder))
            follow_new_cpus(recorder);
        hand_over_if_due(recorder);
        if (!recorder->settings->command)
            progress_update(&progress, pipeline_counts(recorder->pipeline, 0).samples, 0);
    }
    progress_end(&progress);
    return handled;
}

static bool finish_sampling(struct recorder *recorder, GError **error)
{
    struct progress progress;
    bool handled = true;

    uint64_t sampled_ns = control_stop(recorder->control);
    if (!switch_request_is_given(&recorder->settings->switching))
        writer_set_meta(recorder->writer, "sampled_ns", sql_int(sampled_ns));
    descriptors_disable(&recorder->sampler.descriptors);
    drain_stop(recorder->drain);
    progress_begin(&progress, "writing samples");
    for (bool idle = false; handled && !idle;) {
        handled = handle_round(recorder, &idle, error);
        progress_update(&progress, pipeline_counts(recorder->pipeline, 0).samples, 0);
    }
    progress_end(&progress);
    if (!handled)
        return false;

    feed_finish(recorder->feed);
    stream_flush(recorder->stream);
    TELL_COMPANIONS(recorder, finished)
    pipeline_commit(recorder->pipeline);
    return true;
}

const char *recorder_heap_command(const struct recorder_settings *settings)
{
    return settings->heap && settings->command && !settings->target.pids ? *settings->command
                                                                         : NULL;
}

bool record_live(const struct recorder_settings *settings, struct child *child,
                 struct signals *signals, struct output *output, struct companion *viewer,
                 struct binaries **binaries, GError **error)
{
    g_autoptr(GPtrArray) companions = g_ptr_array_new();
    struct recorder recorder = {.settings = settings,
                                .child = child,
                                .signals = signals,
                                .output = output,
                                .companions = companions};
    add_companion(&recorder, viewer);
    bool recorded = start_sampling(&recorder, error) && start_writing(&recorder, error) &&
                    run(&recorder, error) && finish_sampling(&recorder, error);

    if (recorder.pipeline && !recorded)
        pipeline_commit(recorder.pipeline);
    kernel_list_abandon(recorder.kernel_list);
    control_destroy(recorder.control);
    drain_destroy(recorder.drain);
    feed_destroy(recorder.feed);
    g_clear_pointer(&recorder.stream, stream_destroy);
    sampler_deinit(&recorder.sampler);
    TELL_COMPANIONS(&recorder, destroy)
    g_clear_pointer(&recorder.timer, timer_source_destroy);
    *binaries = recorder.pipeline ? names_take_binaries(pipeline_names(recorder.pipeline)) : NULL;
    pipeline_destroy(recorder.pipeline);
    return (!recorder.writer || writer_finish(recorder.writer, recorded ? error : NULL)) &&
           recorded;
}
