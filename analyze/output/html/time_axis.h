/* The columns that every chart over time shares. They span the selected samples. */
#pragma once

#include "analyze/output/html/values.h"

struct time_axis {
    uint64_t start;
    uint64_t step;    /* A round number of nanoseconds. */
    uint32_t columns; /* 0 if nothing has a time. */
    uint64_t origin;  /* The recording's first sample, from which --time +N counts too. */
    uint64_t samples; /* How many are selected. */
    uint64_t
        longest_tick_ns; /* The longest period among those of the timer; 0 if there are none. */
};

bool time_axis_find(struct time_axis *axis, struct recording *recording,
                    const struct selection *selection, GError **error);

/* Gives `columns` for a time that is unknown or outside the axis. */
static inline uint32_t time_axis_column(const struct time_axis *axis, struct maybe time)
{
    return time.known && time.value >= axis->start
               ? (uint32_t)MIN((time.value - axis->start) / axis->step, axis->columns)
               : axis->columns;
}

json_t *time_axis_describe(const struct time_axis *axis);
