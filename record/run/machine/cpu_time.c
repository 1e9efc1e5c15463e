#include "record/run/machine/cpu_time.h"

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/sample_clock.h"
#include "util/container.h"
#include "util/numbers.h"
#include "util/text.h"

/* Reading an event interrupts the CPU that it runs on, so a long recording does so rarely. */
enum {
    SHORTEST_INTERVAL_US = 200000,
    INTERVALS_IN_THE_PAST = 32,
};

struct cpu_time_meter {
    struct companion companion;
    struct refiner refiner;
    const struct descriptors *descriptors;
    const struct ring_set *rings;
    const struct target *target;
    struct writer *writer;
    uint64_t huge_bytes;
    uint64_t ticks_count_from; /* The time from which no event follows the threads. */
    uint64_t ticked_ns;
    int64_t start_us;
    int64_t next_update_us;
};

/* An event that follows a task or a cgroup runs whenever that does, in the kernel too. */
static bool times_target(const struct cpu_time_meter *meter, const struct descriptor *descriptor)
{
    const struct target *target = meter->target;
    if (target->kind == TARGET_CGROUP)
        return source_abilities[descriptor_event(meter->descriptors, descriptor)
                                    ->spec.traits.source]
            .ticks;
    return target->kind != TARGET_CPUS &&
           descriptor->planned == meter->descriptors->plan->stopwatch &&
           numbers_contain(target->cpus, meter->rings->rings[descriptor->ring].cpu);
}

/* The whole machine's: a process's own count would stop its page faults while it is made. */
static void note_huge_pages(struct cpu_time_meter *meter)
{
    g_autofree char *memory = text_read_file("%s/proc/meminfo", kernel_root());
    const char *transparent = memory ? strstr(memory, "AnonHugePages:") : NULL;
    const char *reserved = memory ? strstr(memory, "Hugetlb:") : NULL;
    if (!transparent)
        return;
    uint64_t kib = g_ascii_strtoull(strchr(transparent, ':') + 1, NULL, 10) +
                   (reserved ? g_ascii_strtoull(strchr(reserved, ':') + 1, NULL, 10) : 0);
    meter->huge_bytes = MAX(meter->huge_bytes, kib << 10);
    writer_set_meta(meter->writer, "huge_bytes_in_use", sql_int(meter->huge_bytes));
}

static void update(struct companion *self)
{
    struct cpu_time_meter *meter = (struct cpu_time_meter *)self;
    note_huge_pages(meter);
    const struct stand_in *stand_in = meter->descriptors->stand_in;
    uint64_t total_ns = stand_in ? stand_in->cpu_ns : meter->ticked_ns;
    bool follows_cpus = meter->descriptors->plan->follows_cpus, is_known = stand_in || follows_cpus;
    for (guint at = 0; !follows_cpus && at < meter->descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(meter->descriptors, at);
        if (times_target(meter, descriptor)) {
            total_ns += descriptor_read(descriptor).running_ns;
            is_known = true;
        }
    }
    writer_set_meta(meter->writer, "cpu_ns", sql_int_if(is_known, total_ns));
}

static bool count_tick(struct refiner *self, const struct event_spec *event,
                       const struct record *record, struct thread *thread G_GNUC_UNUSED)
{
    struct cpu_time_meter *meter = CONTAINER_OF(self, struct cpu_time_meter, refiner);
    if (event->samples_others && record->time >= meter->ticks_count_from)
        meter->ticked_ns += record->sample.period;
    return false;
}

static void hands_over(struct companion *self)
{
    struct cpu_time_meter *meter = (struct cpu_time_meter *)self;
    if (!meter->descriptors->plan->will_follow_cpus)
        return;
    meter->ticks_count_from = sample_clock_ns();
    meter->refiner.consume = count_tick;
}

static void end_file(struct refiner *self)
{
    update(&CONTAINER_OF(self, struct cpu_time_meter, refiner)->companion);
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct cpu_time_meter *meter = (struct cpu_time_meter *)self;
    meter->writer = pipeline_writer(pipeline);
    meter->refiner.file_ends = end_file;
    meter->refiner.consume = meter->descriptors->plan->follows_cpus ? count_tick : NULL;
    pipeline_add_refiner(pipeline, &meter->refiner);
    meter->start_us = g_get_monotonic_time();
    writer_set_meta(meter->writer, "kernel_sampled",
                    sql_int(g_strcmp0(plan_only_mode(meter->descriptors->plan), "user") != 0));
}

/* Keeps the time in the file in case memrec is killed. */
static void before_round(struct companion *self)
{
    struct cpu_time_meter *meter = (struct cpu_time_meter *)self;
    int64_t now_us = g_get_monotonic_time();
    if (now_us < meter->next_update_us)
        return;
    meter->next_update_us =
        now_us + MAX(SHORTEST_INTERVAL_US, (now_us - meter->start_us) / INTERVALS_IN_THE_PAST);
    update(self);
}

static void destroy(struct companion *self)
{
    g_free(self);
}

struct companion *cpu_time_meter_create(const struct descriptors *descriptors,
                                        const struct ring_set *rings, const struct target *target)
{
    struct cpu_time_meter *meter = g_new(struct cpu_time_meter, 1);
    *meter = (struct cpu_time_meter){{.started = started,
                                      .before_round = before_round,
                                      .hands_over = hands_over,
                                      .finished = update,
                                      .destroy = destroy},
                                     .descriptors = descriptors,
                                     .rings = rings,
                                     .target = target};
    return &meter->companion;
}
