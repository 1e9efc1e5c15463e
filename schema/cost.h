/*
 * What samples cost. A tick costs the nanoseconds that it stands for, and any other sample its
 * weight, or 1 without one. The view raw_rate says the same in SQL.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample_costs {
    uint64_t cost;
    double
        period_cost; /* Times cost_scale, it estimates the cost of all accesses, sampled or not. */
};

/* Of `samples` samples with one weight, which is 0 for none, and periods that total `period`. */
static inline struct sample_costs cost_of(bool ticks, uint64_t weight, uint64_t samples,
                                          uint64_t period)
{
    uint64_t each = weight ?: 1;
    return ticks ? (struct sample_costs){period, (double)period}
                 : (struct sample_costs){samples * each, (double)period * (double)each};
}

/* Here and below, `scale` is the event's. */
static inline double cost_scale(bool ticks, double scale)
{
    return ticks ? 1 : scale;
}

/* How many accesses the samples stand for; 0 for ticks without a weight. */
static inline double accesses_of(bool ticks, double scale, uint64_t weight, uint64_t period)
{
    double scaled = (double)period * scale;
    return !ticks ? scaled : weight ? scaled / (double)weight : 0;
}
