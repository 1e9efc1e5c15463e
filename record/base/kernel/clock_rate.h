/* The core's clock rate, measured without a PMU by timing instructions of known latency. */
#pragma once

/* Of the CPU that the caller runs on, now. Takes about 100 us, and shrugs off interruptions. */
double clock_rate_mhz(void);
