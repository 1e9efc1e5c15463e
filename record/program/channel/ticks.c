#include "record/program/channel/ticks.h"

#include "record/base/kernel/sample_clock.h"
#include "util/text.h"

enum {
    ATTEMPTS = 4
};

static uint64_t read_ticks(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* The kernel leaves this clock source if the CPUs' counters disagree or change their rate. */
bool ticks_are_usable(void)
{
    g_autofree char *source =
        text_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    return !g_strcmp0(source, "tsc") && read_ticks();
}

/* The quickest attempt was not interrupted. */
void tick_map_extend(struct tick_map *map)
{
    struct tick_reading *reading = &map->readings[map->count++ % TICK_READINGS];
    uint64_t quickest = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t before = read_ticks();
        uint64_t ns = sample_clock_ns();
        uint64_t taken = read_ticks() - before;
        if (taken < quickest)
            *reading = (struct tick_reading){ns, before + taken / 2};
        quickest = MIN(quickest, taken);
    }
}

uint64_t tick_map_convert(const struct tick_map *map, uint64_t time_ns)
{
    const struct tick_reading *from = NULL;
    for (uint64_t back = 1; back <= MIN(map->count, TICK_READINGS); back++) {
        const struct tick_reading *to = from;
        from = &map->readings[(map->count - back) % TICK_READINGS];
        if (from->ns > time_ns)
            continue;
        if (!to)
            return from->ticks;
        double part = (double)(time_ns - from->ns) / (double)(to->ns - from->ns);
        return from->ticks + (uint64_t)(part * (double)(to->ticks - from->ticks));
    }
    return 0;
}
