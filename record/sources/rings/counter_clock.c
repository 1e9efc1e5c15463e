#include "record/sources/rings/counter_clock.h"

#include <glib.h>
#include <math.h>

#include "record/base/kernel/kernel.h"

enum {
    READINGS_KEPT = 8192, /* At least. */
};

struct counter_clock {
    GArray *readings; /* struct counter_reading, ascending; never empty. */
};

static const struct counter_reading *reading_at(const struct counter_clock *clock, guint index)
{
    return &g_array_index(clock->readings, struct counter_reading, index);
}

static const struct counter_reading *last_reading(const struct counter_clock *clock)
{
    return reading_at(clock, clock->readings->len - 1);
}

struct counter_clock *counter_clock_create(void)
{
    struct counter_clock *clock = g_new(struct counter_clock, 1);
    struct counter_reading first = kernel_read_counter();
    clock->readings = g_array_append_val(g_array_new(false, false, sizeof(first)), first);
    return clock;
}

void counter_clock_destroy(struct counter_clock *clock)
{
    g_array_unref(clock->readings);
    g_free(clock);
}

void counter_clock_compare(struct counter_clock *clock)
{
    struct counter_reading now = kernel_read_counter();
    if (clock->readings->len == 2 * READINGS_KEPT)
        g_array_remove_range(clock->readings, 0, READINGS_KEPT);
    if (now.ticks > last_reading(clock)->ticks)
        g_array_append_val(clock->readings, now);
}

uint64_t counter_clock_time(struct counter_clock *clock, uint64_t ticks)
{
    if (ticks > last_reading(clock)->ticks || clock->readings->len == 1)
        counter_clock_compare(clock);
    if (!ticks || ticks > last_reading(clock)->ticks || clock->readings->len == 1)
        return 0;

    /* A time before the first reading is taken from the longest span. */
    guint low = 0, high = clock->readings->len - 1;
    while (high - low > 1 && ticks >= reading_at(clock, 0)->ticks) {
        guint middle = low + (high - low) / 2;
        *(reading_at(clock, middle)->ticks <= ticks ? &low : &high) = middle;
    }
    const struct counter_reading *from = reading_at(clock, low), *to = reading_at(clock, high);
    double ns_per_tick = (double)(to->ns - from->ns) / (double)(to->ticks - from->ticks);
    return from->ns + (uint64_t)llround((double)(int64_t)(ticks - from->ticks) * ns_per_tick);
}
