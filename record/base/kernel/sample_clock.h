/* The clock that stamps the kernel's records: CLOCK_MONOTONIC outside any time namespace. */
#pragma once

#include <stdint.h>

uint64_t sample_clock_ns(void);
