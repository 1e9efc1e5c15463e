#include "record/run/control/handover.h"

#include "record/sources/timer/plan_timer.h"

/* Reading an event interrupts the CPU that it runs on, so a long recording does so rarely. */
enum {
    SHORTEST_INTERVAL_US = 500000,
    INTERVALS_IN_THE_PAST = 32,
    LONGEST_INTERVAL_US = 10000000,
};

/* Fewer a second cost a few percent of one CPU at most, and any thread on a busy machine has some.
 */
static const double LEAST_SWITCH_RATE = 2500;

/* With so little to spare, memrec's own work comes out of the target's time. */
static const double CROWDED_SHARE = 0.75;

static struct descriptor_counts read_tracking(const struct descriptors *descriptors)
{
    struct descriptor_counts total = {0};
    for (guint at = 0; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        if (descriptor->planned)
            continue;
        struct descriptor_counts counts = descriptor_read(descriptor);
        total.count += counts.count;
        total.running_ns += counts.running_ns;
    }
    return total;
}

/* Of the clock that would tick in `phase`, before the handover or after it. */
static double frequency_of(const struct plan *plan, enum handover_part part,
                           enum sampling_phase phase)
{
    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        if (event->role == ROLE_SAMPLES && event->handover == part &&
            !(event->idle_phases >> phase & 1))
            return 1e9 / (double)event->attr.sample_period;
    }
    return 0;
}

bool handover_is_due(struct handover *handover, enum sampling_phase phase,
                     const struct descriptors *descriptors, const struct target *target)
{
    int64_t now_us = g_get_monotonic_time(), since_us = now_us - handover->looked_us;
    handover->began_us = handover->began_us ?: now_us;
    int64_t interval_us = CLAMP((now_us - handover->began_us) / INTERVALS_IN_THE_PAST,
                                SHORTEST_INTERVAL_US, LONGEST_INTERVAL_US);
    if (handover->is_made || since_us < interval_us || !plan_may_hand_over(descriptors->plan))
        return false;

    struct descriptor_counts before = handover->seen, now = read_tracking(descriptors);
    double switch_rate = (double)(now.count - before.count) * 1e6 / (double)since_us;
    double busy_cpus = (double)(now.running_ns - before.running_ns) / 1e3 / (double)since_us;
    handover->seen = now;
    handover->looked_us = now_us;
    double present = frequency_of(descriptors->plan, HANDOVER_GIVES, phase);
    double next = frequency_of(descriptors->plan, HANDOVER_TAKES, phase);
    bool is_crowded = busy_cpus >= CROWDED_SHARE * target->online_cpus->len;
    bool switches_often = switch_rate >= LEAST_SWITCH_RATE &&
                          timer_switches_too_often(switch_rate, present, target->cpus->len);
    handover->is_made = next > 0 && (switches_often || (is_crowded && next < present));
    return handover->is_made;
}
