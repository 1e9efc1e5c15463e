#include "record/pipeline/samples/pipeline.h"

#include "record/pipeline/samples/access_facts.h"
#include "record/pipeline/samples/faults.h"
#include "record/pipeline/samples/registers.h"
#include "record/pipeline/samples/rows.h"

struct pipeline_event {
    struct event_spec spec;
    struct pipeline_counts counts;
    uint64_t skipped_ns[SKIP_REASONS]; /* The time of skipped ticks. */
    bool skips_changed;
};

struct adopted_refiner {
    struct refiner *refiner;
    void (*destroy)(struct refiner *self);
};

struct pipeline {
    struct writer *writer;
    const struct arch *arch;
    struct process_table *processes;
    struct names *names;
    struct row_builder *rows;
    struct register_table *registers;
    struct access_facts *access_facts;
    struct fault_table *faults;
    GArray *events; /* struct pipeline_event, by id. Event 0 counts the losses of no known event. */
    GStringChunk *event_names;
    GPtrArray *refiners;
    GArray *adopted; /* struct adopted_refiner */
    bool live;
    enum sample_detail detail;
    enum sample_source source;
    uint64_t samples;
    uint32_t threads;
    uint64_t first_time;
    uint64_t last_time;
};

#define TELL_REFINERS(pipeline, hook, ...)                           \
    for (guint at_ = 0; at_ < (pipeline)->refiners->len; at_++) {    \
        struct refiner *refiner_ = (pipeline)->refiners->pdata[at_]; \
        if (refiner_->hook)                                          \
            refiner_->hook(refiner_, ##__VA_ARGS__);                 \
    }

struct pipeline *pipeline_create(struct writer *writer, const struct pipeline_settings *settings)
{
    struct pipeline *pipeline = g_new0(struct pipeline, 1);
    pipeline->writer = writer;
    pipeline->live = settings->live;
    pipeline->detail = settings->detail;
    pipeline->processes = process_table_create();
    pipeline->names = names_create(settings->names, settings->live, pipeline->processes, writer);
    pipeline->rows = rows_create(writer, settings->live, settings->detail);
    pipeline->registers = register_table_create(writer);
    pipeline->access_facts = access_facts_create(writer, pipeline->names);
    pipeline->faults = fault_table_create(writer);
    pipeline->events = g_array_set_size(g_array_new(false, true, sizeof(struct pipeline_event)), 1);
    pipeline->event_names = g_string_chunk_new(256);
    pipeline->refiners = g_ptr_array_new();
    pipeline->adopted = g_array_new(false, false, sizeof(struct adopted_refiner));
    pipeline->arch = arch_host();
    writer_set_meta(writer, "source", sql_text(sample_source_name(SOURCE_OTHER)));
    return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    for (guint at = 0; at < pipeline->adopted->len; at++) {
        struct adopted_refiner adopted =
            g_array_index(pipeline->adopted, struct adopted_refiner, at);
        adopted.destroy(adopted.refiner);
    }
    g_array_unref(pipeline->adopted);
    g_ptr_array_unref(pipeline->refiners);
    g_array_unref(pipeline->events);
    g_string_chunk_free(pipeline->event_names);
    fault_table_destroy(pipeline->faults);
    access_facts_destroy(pipeline->access_facts);
    register_table_destroy(pipeline->registers);
    rows_destroy(pipeline->rows);
    names_destroy(pipeline->names);
    process_table_destroy(pipeline->processes);
    g_free(pipeline);
}

void pipeline_set_arch(struct pipeline *pipeline, const char *name)
{
    pipeline->arch = arch_find(name);
    writer_set_meta(pipeline->writer, "arch", sql_text(name));
    names_learn(pipeline->names, "arch", name);
}

const struct arch *pipeline_arch(const struct pipeline *pipeline)
{
    return pipeline->arch;
}

struct writer *pipeline_writer(const struct pipeline *pipeline)
{
    return pipeline->writer;
}

struct names *pipeline_names(const struct pipeline *pipeline)
{
    return pipeline->names;
}

struct process_table *pipeline_processes(const struct pipeline *pipeline)
{
    return pipeline->processes;
}

static struct pipeline_event *event_by_id(const struct pipeline *pipeline, uint32_t id)
{
    return &g_array_index(pipeline->events, struct pipeline_event, id);
}

static const char *keep_name(struct pipeline *pipeline, const char *name)
{
    return name ? g_string_chunk_insert_const(pipeline->event_names, name) : NULL;
}

uint32_t pipeline_add_event(struct pipeline *pipeline, const struct event_spec *spec)
{
    uint32_t id = pipeline->events->len;
    g_assert(id <= MOST_EVENTS);
    struct pipeline_event event = {.spec = *spec};
    event.spec.name = keep_name(pipeline, spec->name);
    event.spec.pmu = keep_name(pipeline, spec->pmu);
    g_array_append_val(pipeline->events, event);
    register_table_add_event(pipeline->registers, spec);
    if (is_side_event(spec))
        return id;

    const char *source = sample_source_name(spec->traits.source);
    WRITER_RUN(pipeline->writer, "INSERT INTO raw_event VALUES (?, ?, ?, ?, ?, 1)", sql_int(id),
               sql_text(spec->name), sql_text(source), sql_text(spec->pmu),
               sql_nonzero(MAX(spec->traits.min_latency, spec->keep_weights_from)));
    if (spec->multiplier)
        pipeline_scale_event(pipeline, id, 1);
    TELL_REFINERS(pipeline, event_added, id, spec)
    if (pipeline->source == SOURCE_OTHER) {
        pipeline->source = spec->traits.source;
        writer_set_meta(pipeline->writer, "source", sql_text(source));
    }
    return id;
}

uint32_t pipeline_find_event(const struct pipeline *pipeline, const char *name)
{
    for (uint32_t id = 1; id < pipeline->events->len; id++)
        if (!g_strcmp0(event_by_id(pipeline, id)->spec.name, name))
            return id;
    return 0;
}

void pipeline_scale_event(struct pipeline *pipeline, uint32_t event, double scale)
{
    WRITER_RUN(pipeline->writer, "UPDATE raw_event SET scale = ? WHERE id = ?",
               sql_real(scale * (event_by_id(pipeline, event)->spec.multiplier ?: 1)),
               sql_int(event));
}

void pipeline_expect_others(struct pipeline *pipeline, uint32_t event)
{
    event_by_id(pipeline, event)->spec.samples_others = true;
}

void pipeline_add_refiner(struct pipeline *pipeline, struct refiner *refiner)
{
    g_ptr_array_add(pipeline->refiners, refiner);
}

void pipeline_prepend_refiner(struct pipeline *pipeline, struct refiner *refiner)
{
    g_ptr_array_insert(pipeline->refiners, 0, refiner);
}

void pipeline_adopt_refiner(struct pipeline *pipeline, struct refiner *refiner,
                            void (*destroy)(struct refiner *self))
{
    struct adopted_refiner adopted = {refiner, destroy};
    g_array_append_val(pipeline->adopted, adopted);
    pipeline_add_refiner(pipeline, refiner);
}

struct object pipeline_find_object(struct pipeline *pipeline, uint32_t pid, uint64_t address,
                                   uint64_t time)
{
    for (guint at = 0; at < pipeline->refiners->len; at++) {
        struct refiner *refiner = pipeline->refiners->pdata[at];
        if (refiner->find_object)
            return refiner->find_object(refiner, pid, address, time);
    }
    return (struct object){0};
}

static bool passes_filters(const struct event_spec *spec, const struct record *record)
{
    const struct measurement *measured = &record->sample.measurement;
    unsigned ops = measured->op | (measured->writes ? OP_STORE : 0);
    uint64_t weight = measured->has & HAS_WEIGHT ? measured->weight : 0;

    if (spec->keep_ops && spec->keep_ops != (OP_LOAD | OP_STORE) && !(ops & spec->keep_ops))
        return false;
    /* A latency threshold is about loads. */
    return measured->op == OP_STORE || weight >= spec->keep_weights_from;
}

static enum skip_reason complete_sample(struct pipeline *pipeline, const struct event_spec *spec,
                                        struct record *record, struct thread *thread)
{
    if (source_abilities[spec->traits.source].ticks) {
        record->sample.measurement = (struct measurement){0};
    } else {
        enum skip_reason reason = pipeline->arch->interpret(
            &spec->traits, &record->sample.intr_regs, &record->sample.measurement);
        /* An import keeps all that perf would count. */
        if (reason && pipeline->live)
            return reason;
    }
    for (guint at = 0; at < pipeline->refiners->len; at++) {
        struct refiner *refiner = pipeline->refiners->pdata[at];
        enum skip_reason reason =
            refiner->refine ? refiner->refine(refiner, spec, record, thread) : SKIP_NONE;
        if (reason)
            return reason;
    }
    if (spec->is_side_ticks)
        return SKIP_FILTERED;
    return passes_filters(spec, record) ? SKIP_NONE : SKIP_FILTERED;
}

uint32_t pipeline_thread_id(struct pipeline *pipeline, struct thread *thread)
{
    if (!thread->row_id) {
        const struct process *process = thread->process;
        thread->row_id = ++pipeline->threads;
        WRITER_RUN(
            pipeline->writer,
            "INSERT INTO raw_thread (id, address_space, pid, tid, comm) VALUES (?, ?, ?, ?, ?)",
            sql_int(thread->row_id), sql_int(process->id),
            sql_int_if(process->pid != RECORD_UNKNOWN, process->pid),
            sql_int_if(thread->tid != RECORD_UNKNOWN, thread->tid), sql_text(thread->comm));
    }
    return thread->row_id;
}

static void count_skipped(struct pipeline_event *event, enum skip_reason reason, uint64_t count,
                          uint64_t ns)
{
    event->counts.skipped[reason] += count;
    event->skipped_ns[reason] += ns;
    event->skips_changed = true;
}

static bool is_consumed(const struct pipeline *pipeline, const struct event_spec *spec,
                        const struct record *record, struct thread *thread)
{
    for (guint at = 0; at < pipeline->refiners->len; at++) {
        struct refiner *refiner = pipeline->refiners->pdata[at];
        if (refiner->consume && refiner->consume(refiner, spec, record, thread))
            return true;
    }
    return false;
}

static bool is_admitted(const struct pipeline *pipeline, const struct event_spec *spec,
                        const struct record *record, const struct thread *thread)
{
    for (guint at = 0; at < pipeline->refiners->len; at++) {
        struct refiner *refiner = pipeline->refiners->pdata[at];
        if (refiner->admits && !refiner->admits(refiner, record, thread))
            return false;
    }
    return !spec->keep_modes || spec->keep_modes >> record->mode & 1;
}

static inline void name_sample(struct pipeline *pipeline, const struct event_spec *spec,
                               const struct record *record, struct thread *thread,
                               struct named_sample *sample)
{
    *sample = (struct named_sample){.record = record,
                                    .process = thread->process,
                                    .is_tick = source_abilities[spec->traits.source].ticks};
    /* POWER's driver takes the ip of the marked instruction, and does not say so. */
    sample->is_exact = record->sample.exact_ip || spec->traits.source == SOURCE_POWER;
    sample->thread_id = pipeline_thread_id(pipeline, thread);
    sample->code = pipeline->detail & DETAIL_NO_CODE
                       ? names_locate_no_code(pipeline->names, record->mode)
                       : names_locate_code(pipeline->names, thread, record);
    if (record->sample.measurement.addr_origin && pipeline->detail == DETAIL_ALL)
        sample->mapping_id = names_locate_data(pipeline->names, thread, record);
    TELL_REFINERS(pipeline, annotate, sample)
}

static void push_fault(struct pipeline *pipeline, const struct event_spec *spec,
                       struct record *record)
{
    struct thread *thread = process_table_thread(pipeline->processes, record->pid, record->tid);
    if (spec->fault_edge == FAULT_ENDS) {
        fault_table_end(pipeline->faults, record);
    } else if (is_admitted(pipeline, spec, record, thread)) {
        record->sample.measurement.addr_origin = ADDR_SAMPLED;
        struct named_sample start;
        name_sample(pipeline, spec, record, thread, &start);
        fault_table_begin(pipeline->faults, &start);
    }
}

static void push_sample(struct pipeline *pipeline, struct record *record)
{
    struct pipeline_event *event = event_by_id(pipeline, record->event);
    const struct event_spec *spec = &event->spec;
    struct thread *thread = process_table_thread(pipeline->processes, record->pid, record->tid);
    bool is_tick = source_abilities[spec->traits.source].ticks;

    if (!spec->is_side_ticks) {
        pipeline->first_time = pipeline->first_time ?: record->time;
        pipeline->last_time = MAX(pipeline->last_time, record->time);
    }

    event->counts.ticked_ns += is_tick ? record->sample.period : 0;
    if (is_consumed(pipeline, spec, record, thread)) {
        event->counts.samples++;
        return;
    }
    bool admitted = is_admitted(pipeline, spec, record, thread);
    enum skip_reason reason =
        admitted ? complete_sample(pipeline, spec, record, thread) : SKIP_FILTERED;
    if (reason)
        count_skipped(event, reason, 1, is_tick ? record->sample.period : 0);
    if (reason && !(is_tick && admitted))
        return;
    struct named_sample sample;
    name_sample(pipeline, spec, record, thread, &sample);
    if (reason) {
        record->event = spec->is_side_ticks ? 0 : record->event;
        if (reason == SKIP_FILTERED)
            access_facts_store(pipeline->access_facts, pipeline->arch, thread->process, &sample, 0);
        sample.skipped = reason;
        rows_add(pipeline->rows, &sample);
        return;
    }
    rows_add(pipeline->rows, &sample);
    event->counts.samples++;
    pipeline->samples++;
    if (pipeline->detail == DETAIL_ALL)
        access_facts_store(pipeline->access_facts, pipeline->arch, thread->process, &sample,
                           pipeline->samples);
    if ((spec->stored_intr_regs || spec->stored_user_regs) && pipeline->detail == DETAIL_ALL)
        register_table_store(pipeline->registers, pipeline->arch, record, pipeline->samples);
}

static void push_other(struct pipeline *pipeline, const struct record *record)
{
    for (guint at = 0; at < pipeline->refiners->len; at++) {
        struct refiner *refiner = pipeline->refiners->pdata[at];
        if (refiner->ignores && refiner->ignores(refiner, record))
            return;
    }
    if (record->kind == RECORD_SKIPPED)
        count_skipped(event_by_id(pipeline, record->event), record->skipped.reason,
                      record->skipped.count, 0);
    else if (record->kind == RECORD_CGROUP)
        rows_name_cgroup(pipeline->rows, record->cgroup.id, record->cgroup.path);

    struct process *process = process_table_apply(pipeline->processes, record);
    names_observe(pipeline->names, record, process);
    TELL_REFINERS(pipeline, observe, record, process)
}

void pipeline_expect(struct pipeline *pipeline, enum cpu_mode mode, uint64_t ip)
{
    if (!(pipeline->detail & DETAIL_NO_CODE))
        names_expect_code(pipeline->names, process_table_recent(pipeline->processes), mode, ip);
}

void pipeline_push(struct pipeline *pipeline, struct record *record)
{
    TELL_REFINERS(pipeline, reach, record->time)
    if (record->kind != RECORD_SAMPLE) {
        push_other(pipeline, record);
        return;
    }
    const struct event_spec *spec = &event_by_id(pipeline, record->event)->spec;
    if (spec->samples_others &&
        !process_table_follows(pipeline->processes, record->pid, record->tid))
        return;
    if (spec->fault_edge)
        push_fault(pipeline, spec, record);
    else if (record->event)
        push_sample(pipeline, record);
}

bool pipeline_lacks_fault_ends(const struct pipeline *pipeline)
{
    return fault_table_lacks_ends(pipeline->faults);
}

static void write_skipped(struct pipeline *pipeline, uint32_t id)
{
    struct pipeline_event *event = event_by_id(pipeline, id);
    if (event->spec.is_side_ticks)
        writer_set_meta(pipeline->writer, "lost_ticks", sql_int(event->counts.skipped[SKIP_LOST]));
    if (is_side_event(&event->spec))
        return;
    for (int reason = 0; event->skips_changed && reason < SKIP_REASONS; reason++)
        if (event->counts.skipped[reason])
            WRITER_RUN(pipeline->writer, "REPLACE INTO raw_skipped VALUES (?, ?, ?, ?)",
                       sql_int(id), sql_text(skip_reason_name(reason)),
                       sql_int(event->counts.skipped[reason]),
                       sql_nonzero(event->skipped_ns[reason]));
    event->skips_changed = false;
}

void pipeline_commit(struct pipeline *pipeline)
{
    struct writer *writer = pipeline->writer;
    struct pipeline_counts counts = pipeline_counts(pipeline, 0);

    TELL_REFINERS(pipeline, before_commit)
    for (uint32_t id = 0; id < pipeline->events->len; id++)
        write_skipped(pipeline, id);
    writer_set_meta(writer, "lost_samples", sql_int(counts.skipped[SKIP_LOST]));
    writer_set_meta(writer, "throttled", sql_int(counts.skipped[SKIP_THROTTLED]));
    writer_set_meta(writer, "duration_ns",
                    sql_int_if(pipeline->first_time, pipeline->last_time - pipeline->first_time));
    writer_commit(writer);
}

void pipeline_end_file(struct pipeline *pipeline)
{
    TELL_REFINERS(pipeline, file_ends)
    pipeline_commit(pipeline);
}

void pipeline_begin_file(struct pipeline *pipeline)
{
    rows_begin_file(pipeline->rows);
    fault_table_destroy(pipeline->faults);
    pipeline->faults = fault_table_create(pipeline->writer);
    for (uint32_t id = 0; id < pipeline->events->len; id++) {
        struct pipeline_event *event = event_by_id(pipeline, id);
        *event = (struct pipeline_event){.spec = event->spec};
    }
    pipeline->samples = pipeline->first_time = 0;
    TELL_REFINERS(pipeline, file_begins)
    pipeline_commit(pipeline);
}

struct pipeline_counts pipeline_counts(const struct pipeline *pipeline, uint32_t event)
{
    if (event)
        return event_by_id(pipeline, event)->counts;
    struct pipeline_counts all = {.samples = pipeline->samples};
    for (uint32_t id = 0; id < pipeline->events->len; id++) {
        const struct pipeline_event *one = event_by_id(pipeline, id);
        for (int reason = 0; !is_side_event(&one->spec) && reason < SKIP_REASONS; reason++)
            all.skipped[reason] += one->counts.skipped[reason];
    }
    return all;
}
