#include "record/sources/probe/weights.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "record/base/kernel/kernel.h"
#include "record/sources/probe/calibration.h"
#include "record/sources/probe/executions.h"
#include "record/sources/probe/service.h"
#include "util/clock.h"
#include "util/container.h"
#include "util/text.h"

enum {
    OVERHEAD_NOTED_EVERY_NS = 10000000,
};

struct weights {
    struct companion companion;
    struct refiner refiner;
    struct probe_settings settings;
    struct timer *const *timer;
    struct pipeline *pipeline;
    struct calibration calibration;
    struct probe_program *program;
    struct probe_service
        *service; /* NULL if no loads are wanted: only the kernel's code is read. */
    struct executions *executions;
    GQueue reports;       /* Not yet due, in time order. */
    uint64_t reached_ns;  /* The time of the last record. */
    struct object object; /* For the sample in hand. */
    int attach_errno;
    uint32_t scaled_event;
    uint64_t weighed;
    uint64_t probe_ns;
    uint64_t noted_probe_ns;
};

static struct weights *of_refiner(struct refiner *refiner)
{
    return CONTAINER_OF(refiner, struct weights, refiner);
}

/* Anonymous mappings merge and are announced again, so they count as one. Never 0. */
static uint64_t mapping_at(struct process *process, uint64_t address)
{
    const struct map *map = process ? process_find_map(process, address) : NULL;
    if (!map)
        return 1;
    uint64_t file = map->inode ? (map->inode << 32) + map->start - map->offset : 0;
    return (g_str_hash(map->path) + file) | 2;
}

static void absorb_reports(struct weights *weights, uint64_t until)
{
    for (struct probe_report *report;
         (report = g_queue_peek_head(&weights->reports)) && report->start_ns <= until;) {
        struct process *process =
            process_table_find(pipeline_processes(weights->pipeline), report->pid);
        struct timed_memory memory[G_N_ELEMENTS(report->timings)];
        memset(memory, 0, report->count * sizeof *memory);
        bool in_turn = report->start_ns + report->duration_ns + SAME_TICK_NS >= weights->reached_ns;
        for (unsigned i = 0; in_turn && i < report->count; i++) {
            uint64_t address = report->timings[i].address;
            memory[i] = (struct timed_memory){
                pipeline_find_object(weights->pipeline, report->pid, address, report->start_ns),
                mapping_at(process, address)};
        }
        executions_add(weights->executions, report, memory);
        weights->probe_ns += report->duration_ns;
        g_free(g_queue_pop_head(&weights->reports));
    }
}

/* Each report is taken in its turn, while the allocations are as the probe found them. */
static void reach(struct refiner *self, uint64_t time)
{
    struct weights *weights = of_refiner(self);
    absorb_reports(weights, time + SAME_TICK_NS);
    weights->reached_ns = MAX(weights->reached_ns, time);
}

static void observe(struct refiner *self, const struct record *record,
                    struct process *process G_GNUC_UNUSED)
{
    struct weights *weights = of_refiner(self);
    bool is_map = record->kind == RECORD_MAP;
    if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT)
        service_select(weights->service, record->kind == RECORD_FORK ? record->pid : 0,
                       record->tid);
    /* Allocators map data all the time. Whether an address's mapping changed is asked later. */
    if (is_map && record->mode != MODE_KERNEL && !(record->map.protection & PROT_EXEC))
        return;
    if (record->kind == RECORD_MAPS_LOST || (is_map && record->mode == MODE_KERNEL))
        executions_forget_all(weights->executions, record->time);
    else if (is_map || record->kind == RECORD_FORK ||
             (record->kind == RECORD_COMM && record->comm.is_exec))
        executions_forget(weights->executions, record->pid, record->time);
}

/* Threads that were there from the start are selected by their first tick. */
static bool select_thread(struct refiner *self, const struct event_spec *event,
                          const struct record *record, struct thread *thread G_GNUC_UNUSED)
{
    if (source_abilities[event->traits.source].ticks)
        service_select(of_refiner(self)->service, record->pid, record->tid);
    return false;
}

/* Whether the code can be changed without a record that says so. */
static bool may_be_rewritten(const struct record *record, struct thread *thread)
{
    if (record->mode != MODE_USER)
        return false;
    const struct map *map = process_find_map(thread->process, record->sample.ip);
    return !map || map->shared || map->protection & PROT_WRITE || map->path[0] != '/' ||
           g_str_has_prefix(map->path, "//anon") || g_str_has_prefix(map->path, "/memfd:");
}

/* The timer reads generated code some time after the tick, when it may have been rewritten. */
static bool timer_saw_other_code(struct weights *weights, const struct record *record,
                                 struct thread *thread, uint32_t serial)
{
    const struct probe_block *block = &weights->program->blocks[(serial - 1) % PROBE_BLOCKS];
    struct code_span span;
    if (block->serial != serial ||
        !names_find_code(pipeline_names(weights->pipeline), thread->process, record->mode,
                         record->sample.ip, record->time, &span) ||
        !span.bytes)
        return false;
    uint64_t start = MAX(span.start, block->address);
    uint64_t end = MIN(span.start + span.size, block->address + block->length);
    return start < end &&
           memcmp(span.bytes + (start - span.start),
                  (const uint8_t *)block->bytes + (start - block->address), end - start) != 0;
}

/* A sample that has no address of its own gets that of its execution, if that still holds. */
static void lend_address(struct weights *weights, struct record *record, struct thread *thread,
                         const struct execution *execution)
{
    struct measurement *measurement = &record->sample.measurement;
    uint64_t age_ns = record->time - MIN(execution->timed_ns, record->time);
    if (measurement->addr_origin || execution->is_guess || age_ns >= EXECUTION_FRESH_NS ||
        execution->memory.mapping != mapping_at(thread->process, execution->address))
        return;
    weights->object = execution->memory.object;
    record->sample.object = &weights->object;
    measurement->addr = execution->address;
    measurement->addr_age_us = age_ns / 1000;
    measurement->addr_origin = ADDR_PROBE;
}

static enum weight_note explain_untimed(const struct record *record)
{
    const struct measurement *measurement = &record->sample.measurement;
    if (measurement->repeated)
        return WEIGHT_REPEATED;
    if (record->mode == MODE_KERNEL)
        return measurement->addr_origin && (int64_t)measurement->addr >= 0 ? WEIGHT_USER_MEMORY
                                                                           : WEIGHT_NOT_REACHED;
    return record->sample.intr_regs.is_32_bit ? WEIGHT_32_BIT : WEIGHT_NOT_REACHED;
}

/* Gives the sample its level and weight, or returns why it has no weight. */
static enum weight_note weigh(struct weights *weights, struct record *record, struct thread *thread)
{
    struct measurement *measurement = &record->sample.measurement;
    const struct sampled_access access = {record->pid,       record->tid,
                                          record->sample.ip, record->time,
                                          measurement->addr, measurement->addr_origin};
    measurement->inferred_level = executions_level(weights->executions, &access);
    if (measurement->inferred_level)
        return measurement->inferred_level == INFERRED_CONTENDED    ? WEIGHT_CONTENDED
               : measurement->inferred_level == INFERRED_PREFETCHED ? WEIGHT_PREFETCHED
                                                                    : WEIGHT_STREAM;
    if (measurement->op != OP_LOAD)
        return WEIGHT_STORE;
    struct execution execution;
    if (!executions_choose(weights->executions, &access, &execution))
        return explain_untimed(record);
    bool is_generated = may_be_rewritten(record, thread);
    if (is_generated && execution.code_seen_ns + SAME_TICK_NS < record->time)
        return WEIGHT_CODE_UNCHECKED;
    if (is_generated && timer_saw_other_code(weights, record, thread, execution.serial))
        measurement->addr_origin = ADDR_UNKNOWN;
    lend_address(weights, record, thread, &execution);
    measurement->weight = llround(execution.ns * weights->calibration.cycles_per_ns);
    measurement->has |= HAS_WEIGHT;
    measurement->weight_use = execution.is_reused ? WEIGHT_REUSED : WEIGHT_NEW;
    measurement->inferred_level = calibration_level(&weights->calibration, execution.ns);
    return WEIGHT_NO_NOTE;
}

static enum skip_reason refine(struct refiner *self, const struct event_spec *event,
                               struct record *record, struct thread *thread)
{
    struct weights *weights = of_refiner(self);
    if (!source_abilities[event->traits.source].takes_probe)
        return SKIP_NONE;
    if (weights->scaled_event != record->event)
        pipeline_scale_event(weights->pipeline, record->event, weights->calibration.cycles_per_ns);
    weights->scaled_event = record->event;
    record->sample.measurement.weight_note = weigh(weights, record, thread);
    weights->weighed += record->sample.measurement.inferred_level != INFERRED_NOTHING;
    return SKIP_NONE;
}

static void opened(struct companion *self, const struct planned_event *event, int fd)
{
    struct weights *weights = (struct weights *)self;
    if (weights->service && source_abilities[event->spec.traits.source].takes_probe &&
        kernel_perf_ioctl(fd, PERF_EVENT_IOC_SET_BPF, weights->program->tick_fd) != 0)
        weights->attach_errno = errno;
}

static void set_meta(struct weights *weights, const char *key, struct sql_value value)
{
    writer_set_meta(pipeline_writer(weights->pipeline), key, value);
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct weights *weights = (struct weights *)self;
    const struct calibration *calibration = &weights->calibration;
    weights->pipeline = pipeline;
    timer_set_kernel_reader(*weights->timer, program_read_kernel_text, weights->program);
    if (!weights->service) {
        set_meta(weights, "weight_note", sql_text("only loads are timed; record with -t load"));
        return;
    }
    pipeline_add_refiner(pipeline, &weights->refiner);
    set_meta(weights, "clock_resolution_ns", sql_int(calibration->resolution_ns));
    set_meta(weights, "window_instructions", sql_int(calibration->window));
    set_meta(weights, "l1_latency_cycles", sql_int(calibration->l1_cycles));
    set_meta(weights, "ram_latency_ns", sql_int(llround(calibration->memory_ns)));
}

static void before_round(struct companion *self)
{
    struct weights *weights = (struct weights *)self;
    if (!weights->service)
        return;
    service_take_reports(weights->service, &weights->reports);
    /* Reports fall due at records, and those may be lost. */
    while (weights->reports.length > SERVICE_MOST_REPORTS)
        absorb_reports(weights, ((struct probe_report *)weights->reports.head->data)->start_ns);
    if (weights->probe_ns - weights->noted_probe_ns >= OVERHEAD_NOTED_EVERY_NS) {
        weights->noted_probe_ns = weights->probe_ns;
        set_meta(weights, "probe_ns", sql_int(weights->probe_ns));
    }
}

static void finished(struct companion *self)
{
    struct weights *weights = (struct weights *)self;
    if (!weights->service)
        return;
    absorb_reports(weights, UINT64_MAX);
    set_meta(weights, "probe_ns", sql_int(weights->probe_ns));
    if (weights->weighed)
        return;

    g_autofree char *refusal = NULL;
    if (weights->attach_errno)
        refusal = g_strdup_printf("the kernel would not attach the latency probe to the timer (%s)",
                                  g_strerror(weights->attach_errno));
    else if (service_was_refused(weights->service))
        refusal = g_strdup("the latency probe may not read the program's code; run memrec as root "
                           "or give it CAP_SYS_PTRACE");
    if (refusal && !weights->settings.quiet)
        text_say(NO_WEIGHTS "%s", refusal);
    set_meta(weights, "weight_note",
             sql_text(refusal ? refusal
                              : "the latency probe timed none of the sampled loads; record for "
                                "longer, and see its limits in docs/reference/timer.md"));
}

static void hands_over(struct companion *self)
{
    service_become_selective(((struct weights *)self)->service);
}

static void destroy(struct companion *self)
{
    struct weights *weights = (struct weights *)self;
    service_destroy(weights->service);
    program_destroy(weights->program);
    executions_destroy(weights->executions);
    g_queue_clear_full(&weights->reports, g_free);
    g_free(weights);
}

static bool start_timing(struct weights *weights, GError **error)
{
    if (!calibration_measure(&weights->calibration, error))
        return false;
    weights->program->globals->real_time_offset_ns =
        clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    weights->program->globals->window = weights->calibration.window;
    if (!weights->settings.user_only)
        program_follow_system_calls(weights->program);
    weights->executions = executions_create(&weights->calibration);
    weights->service = service_start(weights->program, weights->settings.ticks_for_others, error);
    return weights->service;
}

struct companion *weights_create(const struct probe_settings *settings, struct timer *const *timer,
                                 GError **error)
{
    bool times_loads = settings->times_loads;
    struct weights *weights = g_new(struct weights, 1);
    *weights = (struct weights){
        .companion = {.opened = opened,
                      .started = started,
                      .before_round = before_round,
                      .hands_over = hands_over,
                      .finished = finished,
                      .destroy = destroy},
        .refiner = {.reach = reach, .observe = observe, .consume = select_thread, .refine = refine},
        .settings = *settings,
        .timer = timer,
        .program = program_load(times_loads, error),
    };
    if (weights->program && (!times_loads || start_timing(weights, error)))
        return &weights->companion;
    destroy(&weights->companion);
    return NULL;
}
