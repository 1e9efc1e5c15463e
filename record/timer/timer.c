#include "record/timer/timer.h"

struct timer {
    struct refiner refiner;
    kernel_text_reader *read_kernel;
    void *kernel_context;
};

bool timer_configure(const struct arch *arch, struct perf_event_attr *attr)
{
    (void)arch;
    attr->sample_type |= PERF_SAMPLE_REGS_INTR;
    attr->sample_regs_intr |= 0xff03ff;
    return true;
}

static enum skip_reason refine(struct refiner *self, const struct event_spec *event,
                               struct record *record, struct thread *thread)
{
    (void)self, (void)record, (void)thread;
    return event->traits.source == SOURCE_TIMER ? SKIP_UNKNOWN_ACCESS : SKIP_NONE;
}

struct timer *timer_source_create(struct pipeline *pipeline)
{
    struct timer *timer = g_new0(struct timer, 1);
    timer->refiner.refine = refine;
    pipeline_add_refiner(pipeline, &timer->refiner);
    return timer;
}

void timer_source_destroy(struct timer *timer)
{
    g_free(timer);
}

void timer_set_kernel_reader(struct timer *timer, kernel_text_reader *read, void *context)
{
    timer->read_kernel = read;
    timer->kernel_context = context;
}
