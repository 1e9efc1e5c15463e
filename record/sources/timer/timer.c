#include "record/sources/timer/timer.h"

#include "record/sources/timer/attribute.h"
#include "record/sources/timer/faulted.h"
#include "record/sources/timer/loop_meter.h"

enum {
    /* Enough for the variables of most unoptimised functions; about as much again as a sample. */
    STACK_COPY_BYTES = 256,
    KERNEL_TEXT_BUDGET = 32 << 20,
};

/* A function that the kernel reader was asked for. */
struct kernel_text {
    uint64_t start; /* First, as the key of a g_int64_hash table. */
    uint64_t size;
    bool readable;
    uint8_t bytes[];
};

struct timer {
    struct refiner refiner;
    struct pipeline *pipeline;
    struct code_cache *code; /* Made at the first tick, when the architecture is settled. */
    kernel_text_reader *read_kernel;
    void *kernel_context;
    GHashTable *kernel_texts; /* A set of struct kernel_text. */
    size_t kernel_text_bytes;
    uint32_t code_era; /* Of the spans that `code` has seen. */
    struct loop_meter *loops;
    struct uop_machine machine;
};

bool timer_configure(const struct arch *arch, struct perf_event_attr *attr)
{
    if (!arch->instructions)
        return false;
    attr->sample_type |= PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_intr |= arch->instructions->sampled_registers;
    attr->sample_stack_user = MAX(attr->sample_stack_user, STACK_COPY_BYTES);
    if (!attr->exclude_kernel) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user |= UINT64_C(1) << arch->instructions->fault_register;
    }
    return true;
}

static void forget_kernel_texts(struct timer *timer)
{
    if (!timer->kernel_text_bytes)
        return;
    code_cache_clear(timer->code);
    g_hash_table_remove_all(timer->kernel_texts);
    timer->kernel_text_bytes = 0;
}

static const uint8_t *read_kernel_text(struct timer *timer, const struct code_span *span)
{
    if (!timer->read_kernel || span->size > CODE_LARGEST_FUNCTION)
        return NULL;
    struct kernel_text *text = g_hash_table_lookup(timer->kernel_texts, &span->start);
    if (!text || text->size != span->size) {
        if (text || timer->kernel_text_bytes > KERNEL_TEXT_BUDGET)
            forget_kernel_texts(timer);
        text = g_malloc(sizeof *text + span->size);
        text->start = span->start;
        text->size = span->size;
        text->readable =
            timer->read_kernel(timer->kernel_context, span->start, text->bytes, span->size);
        g_hash_table_add(timer->kernel_texts, text);
        timer->kernel_text_bytes += sizeof *text + span->size;
    }
    return text->readable ? text->bytes : NULL;
}

/* A module or BPF program may be loaded where another was. */
static void observe(struct refiner *self, const struct record *record,
                    struct process *process G_GNUC_UNUSED)
{
    struct timer *timer = (struct timer *)self;
    if (record->kind != RECORD_MAP || record->mode != MODE_KERNEL)
        return;
    GHashTableIter texts;
    void *key;
    g_hash_table_iter_init(&texts, timer->kernel_texts);
    while (g_hash_table_iter_next(&texts, &key, NULL)) {
        if (((struct kernel_text *)key)->start - record->map.start < record->map.size) {
            forget_kernel_texts(timer);
            return;
        }
    }
}

static bool open_code(struct timer *timer, struct thread *thread, const struct tick *tick,
                      uint64_t time, struct code *code)
{
    const struct instruction_set *set = pipeline_arch(timer->pipeline)->instructions;
    struct code_span span;
    if (!set || !names_find_code(pipeline_names(timer->pipeline), thread->process,
                                 tick->in_kernel ? MODE_KERNEL : MODE_USER, tick->ip, time, &span))
        return false;
    if (!timer->code)
        timer->code = code_cache_create(set);
    uint32_t era = names_code_era(pipeline_names(timer->pipeline));
    if (era != timer->code_era)
        code_cache_clear(timer->code);
    timer->code_era = era;
    if (!span.bytes && tick->in_kernel)
        span.bytes = read_kernel_text(timer, &span);
    return span.bytes && code_open(timer->code, &span, tick->registers.is_32_bit, code);
}

static struct tick describe_tick(const struct record *record)
{
    const struct sample_record *sample = &record->sample;
    struct tick tick = {.ip = sample->ip, .registers = sample->intr_regs};
    if (record->mode == MODE_USER) {
        if (!tick.registers.mask) /* Kernel lockdown allows only the user registers. */
            tick.registers = sample->user_regs;
        tick.stack = sample->stack;
        tick.stack_size = sample->stack_size;
    } else {
        /* The sample's stack and register width are those of the task's user side. */
        tick.in_kernel = true;
        tick.registers.is_32_bit = false;
    }
    return tick;
}

/* For a tick in the kernel. */
static bool handles_user_fault(struct timer *timer, const struct record *record,
                               struct thread *thread)
{
    const struct instruction_set *set = pipeline_arch(timer->pipeline)->instructions;
    const struct register_set *user = &record->sample.user_regs;
    if (!set || set->was_interrupted)
        return set && set->was_interrupted(user);
    struct tick entry = {.registers = *user};
    struct code code;
    return register_set_get(user, set->fault_register, &entry.ip) &&
           open_code(timer, thread, &entry, record->time, &code) &&
           may_have_faulted_at(&code, entry.ip);
}

/* Finding it can take system calls, so it is asked for only when an address needs it. */
static bool lacks_thread_pointer(const struct code *code, const struct tick *tick,
                                 const struct attribution *found)
{
    return found->origin == ADDR_UNKNOWN && found->access.segment == code->set->thread_pointer &&
           !tick->in_kernel && !code->is_32_bit;
}

static void measure_loop(struct timer *timer, const struct record *record, struct thread *thread,
                         const struct code *code, const struct tick *tick,
                         const struct attribution *found)
{
    struct loop_measurement loop;
    if (!loop_meter_measure(timer->loops, code, tick, record->tid, found, &timer->machine, &loop))
        return;
    struct code_location access = names_locate_address(pipeline_names(timer->pipeline),
                                                       thread->process, record->mode, found->ip);
    WRITER_RUN(
        pipeline_writer(timer->pipeline),
        "INSERT INTO raw_loop_tick (instruction_id, stride, rounds_left, goes_on, rounds, period) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        sql_int(access.instruction_id), sql_nonzero(loop.stride), sql_nonzero(loop.rounds_left),
        sql_int_if(loop.rounds_left, loop.goes_on), sql_nonzero(loop.rounds),
        sql_int(record->sample.period));
}

static enum skip_reason refine(struct refiner *self, const struct event_spec *event,
                               struct record *record, struct thread *thread)
{
    struct timer *timer = (struct timer *)self;
    if (!source_abilities[event->traits.source].ticks)
        return SKIP_NONE;
    /* Only a fault stops a thread exactly at an instruction that it has begun. */
    if (event->traits.source == SOURCE_PTRACE && record->sample.exact_ip) {
        record->sample.faulted = true;
        return SKIP_PAGE_FAULT;
    }
    if (record->mode != MODE_USER && record->mode != MODE_KERNEL)
        return SKIP_UNREADABLE_CODE;

    struct tick tick = describe_tick(record);
    struct code code;
    if (tick.in_kernel)
        record->sample.faulted = handles_user_fault(timer, record, thread);
    if (!open_code(timer, thread, &tick, record->time, &code))
        return tick.in_kernel ? SKIP_UNREADABLE_KERNEL : SKIP_UNREADABLE_CODE;
    if (!tick.in_kernel)
        record->sample.faulted = restarts_after_fault(&code, &tick);
    struct attribution found;
    enum skip_reason reason =
        attribute_tick(&code, &tick, event->keep_ops, &timer->machine, &found);
    if (reason == SKIP_NONE && lacks_thread_pointer(&code, &tick, &found)) {
        tick.thread_pointer = names_thread_pointer(pipeline_names(timer->pipeline), thread);
        reason = attribute_tick(&code, &tick, event->keep_ops, &timer->machine, &found);
    }
    if (reason == SKIP_NONE)
        measure_loop(timer, record, thread, &code, &tick, &found);
    loop_meter_remember(timer->loops, &tick, record->tid);

    struct measurement *measurement = &record->sample.measurement;
    if (reason == SKIP_NO_ACCESS && attribute_to_prefetch(&code, &tick, &timer->machine,
                                                          &record->sample.ip, &measurement->addr))
        measurement->addr_origin = ADDR_SAMPLED;
    if (reason != SKIP_NONE)
        return reason;

    record->sample.ip = found.ip;
    record->sample.exact_ip = true;
    measurement->op = found.access.op;
    measurement->writes = found.access.writes || found.access.op == OP_STORE;
    measurement->lock = found.access.locked ? LOCK_YES : LOCK_NO;
    measurement->repeated = found.access.repeated;
    measurement->size = found.access.size;
    measurement->addr = found.address;
    measurement->addr_origin = found.origin;
    return SKIP_NONE;
}

struct timer *timer_source_create(struct pipeline *pipeline)
{
    struct timer *timer = g_new0(struct timer, 1);
    timer->refiner = (struct refiner){.observe = observe, .refine = refine};
    timer->pipeline = pipeline;
    timer->loops = loop_meter_create();
    timer->kernel_texts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    pipeline_add_refiner(pipeline, &timer->refiner);
    return timer;
}

void timer_source_destroy(struct timer *timer)
{
    if (!timer)
        return;
    code_cache_destroy(timer->code);
    loop_meter_destroy(timer->loops);
    g_hash_table_destroy(timer->kernel_texts);
    g_free(timer);
}

void timer_set_kernel_reader(struct timer *timer, kernel_text_reader *read, void *context)
{
    forget_kernel_texts(timer);
    timer->read_kernel = read;
    timer->kernel_context = context;
}
