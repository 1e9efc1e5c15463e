/* Comparing numbers, and searching what is sorted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* -1, 0 or 1, for a comparison function. Subtraction would overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int compare_doubles(const void *left, const void *right);

/* Sorts `values`, of which there is at least one. Of two middle ones it gives the upper. */
double median_of(double *values, size_t count);

/*
 * How many of `count` sorted items meet `condition`, by bisection. The condition is an expression
 * in `index`, and holds for some first items and for none after them:
 *
 *     size_t after = COUNT_LEADING(at, count, ranges[at].start <= address);
 *
 * Unlike bsearch and GLib's, it also places a value that lies between two items. It does not
 * branch on the condition, which no processor could predict.
 */
#define COUNT_LEADING(index, count, condition)                        \
    ({                                                                \
        size_t low_ = 0;                                              \
        for (size_t left_ = (count); left_; left_ /= 2) {             \
            const size_t index = low_ + left_ / 2;                    \
            low_ += (left_ - left_ / 2) & -(size_t)(bool)(condition); \
        }                                                             \
        low_;                                                         \
    })
