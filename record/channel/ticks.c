#include "record/channel/ticks.h"

#include <time.h>

#include "util/text.h"

enum {
    ATTEMPTS = 4
};

struct reading {
    uint64_t ns;
    uint64_t ticks;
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

void tick_map_deinit(struct tick_map *map)
{
    g_queue_clear_full(&map->readings, g_free);
}

/* The quickest attempt was not interrupted. */
void tick_map_extend(struct tick_map *map)
{
    struct reading *reading = g_new0(struct reading, 1);
    uint64_t quickest = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct timespec now;
        uint64_t before = read_ticks();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t taken = read_ticks() - before;
        if (taken < quickest)
            *reading = (struct reading){(uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
                                        before + taken / 2};
        quickest = MIN(quickest, taken);
    }
    g_queue_push_tail(&map->readings, reading);
}

uint64_t tick_map_convert(struct tick_map *map, uint64_t time_ns)
{
    GQueue *readings = &map->readings;
    while (readings->length > 2 && ((struct reading *)readings->head->next->data)->ns <= time_ns)
        g_free(g_queue_pop_head(readings));
    if (readings->length < 2)
        return 0;
    const struct reading *from = readings->head->data, *to = readings->head->next->data;
    if (time_ns <= from->ns || time_ns >= to->ns)
        return time_ns >= to->ns ? to->ticks : time_ns == from->ns ? from->ticks : 0;
    double part = (double)(time_ns - from->ns) / (double)(to->ns - from->ns);
    return from->ticks + (uint64_t)(part * (double)(to->ticks - from->ticks));
}
