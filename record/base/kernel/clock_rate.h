/* The core's clock rate, measured without a PMU by timing instructions of known latency. */
#pragma once

/* The current rate of the caller's CPU. Takes about 100 us; interrupts do not distort it. */
double clock_rate_mhz(void);
