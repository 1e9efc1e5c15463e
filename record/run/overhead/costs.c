#include "record/run/overhead/costs.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "util/clock.h"
#include "util/order.h"

enum {
    PERIOD_NS = 200000,
    PERIODS = 9,
    MOST_PERIODS = 40,
    FAULTS = 101,
    SWITCHES = 21,
    RING_PAGES = 1 + 32, /* Room for a sample with the largest stack. */
};

#define USUAL_FIELDS \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_ADDR)

struct own_event {
    int fd;
    struct perf_event_mmap_page
        *ring; /* NULL past the limit of locked memory: then only the copy goes unmeasured. */
};

static bool open_own(struct own_event *event, struct perf_event_attr attr, uint64_t config,
                     uint64_t period)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.size = sizeof(attr);
    attr.config = config;
    attr.sample_period = period;
    attr.exclude_user = false;
    attr.exclude_kernel = attr.exclude_hv = true;
    event->fd = kernel_perf_open(&attr, 0, -1, -1, 0);
    event->ring =
        event->fd < 0 ? NULL : kernel_perf_map(event->fd, RING_PAGES * (size_t)getpagesize(), 0);
    return event->fd >= 0;
}

static void close_own(const struct own_event *event)
{
    if (event->ring)
        munmap(event->ring, RING_PAGES * (size_t)getpagesize());
    close(event->fd);
}

/* Whether it took a sample since the last call. Assumed true if there is no ring. */
static bool has_sampled(const struct own_event *event)
{
    if (!event->ring)
        return true;
    uint64_t head = __atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE);
    return __atomic_exchange_n(&event->ring->data_tail, head, __ATOMIC_RELEASE) != head;
}

/* A loop that only reads the clock sees each interrupt as a gap: the longest in each period. */
double measure_interrupt_cost(const struct perf_event_attr *like)
{
    struct perf_event_attr usual = {.sample_type = USUAL_FIELDS};
    struct own_event event;
    if (!open_own(&event, like ? *like : usual, PERF_COUNT_SW_CPU_CLOCK, PERIOD_NS))
        return NAN;

    double gaps[PERIODS];
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    size_t count = 0;
    for (int period = 0; period < MOST_PERIODS && count < PERIODS; period++) {
        uint64_t longest = 0;
        for (uint64_t end = now + PERIOD_NS, before = now; now < end; before = now) {
            now = clock_ns(CLOCK_MONOTONIC);
            longest = MAX(longest, now - before);
        }
        if (has_sampled(&event))
            gaps[count++] = (double)longest;
    }
    close_own(&event);
    return count ? median_of(gaps, count) : NAN;
}

/* The kernel does the same work when it takes a thread off a CPU and puts it on again. */
double measure_switch_cost(bool has_clock)
{
    struct own_event event;
    if (!open_own(&event, (struct perf_event_attr){.sample_type = USUAL_FIELDS},
                  has_clock ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY, PERIOD_NS))
        return NAN;
    double times[SWITCHES];
    for (int at = 0; at < SWITCHES; at++) {
        uint64_t start = clock_ns(CLOCK_MONOTONIC);
        kernel_perf_ioctl(event.fd, PERF_EVENT_IOC_DISABLE, 0);
        kernel_perf_ioctl(event.fd, PERF_EVENT_IOC_ENABLE, 0);
        times[at] = (double)(clock_ns(CLOCK_MONOTONIC) - start);
    }
    close_own(&event);
    return median_of(times, SWITCHES);
}

static double time_faults(volatile char *page)
{
    double times[FAULTS];
    for (int fault = 0; fault < FAULTS; fault++) {
        volatile char *fresh = page + fault * (size_t)getpagesize();
        uint64_t start = clock_ns(CLOCK_MONOTONIC);
        (void)*fresh;
        times[fault] = (double)(clock_ns(CLOCK_MONOTONIC) - start);
    }
    madvise((void *)page, FAULTS * (size_t)getpagesize(), MADV_DONTNEED);
    return median_of(times, FAULTS);
}

double measure_record_cost(void)
{
    size_t size = FAULTS * (size_t)getpagesize();
    char *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NAN;
    madvise(pages, size, MADV_NOHUGEPAGE);

    struct own_event event;
    double plain = time_faults(pages), cost = NAN;
    if (open_own(&event, (struct perf_event_attr){.sample_type = USUAL_FIELDS},
                 PERF_COUNT_SW_PAGE_FAULTS, 1)) {
        cost = fmax(time_faults(pages) - plain, 0);
        close_own(&event);
    }
    munmap(pages, size);
    return cost;
}
