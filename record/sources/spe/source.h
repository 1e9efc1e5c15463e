/* Where an access was served, from the events and data-source packets of its SPE record. */
#pragma once /* Private to this folder. */

#include <stdbool.h>
#include <stdint.h>

#include "schema/sample.h"

/* The bits of an events packet. */
enum spe_event {
    SPE_L1_ACCESS = 1 << 2,
    SPE_L1_REFILL = 1 << 3,
    SPE_TLB_ACCESS = 1 << 4,
    SPE_TLB_WALK = 1 << 5,
    SPE_LLC_ACCESS = 1 << 8,
    SPE_LLC_MISS = 1 << 9,
    SPE_REMOTE = 1 << 10,
    SPE_PARTIAL_PREDICATE = 1 << 17,
    SPE_EMPTY_PREDICATE = 1 << 18,
};

struct spe_origin {
    uint64_t events; /* enum spe_event */
    uint64_t source; /* A code whose meaning depends on the core. */
    bool has_source;
};

/* The perf_mem_data_src word of a load or store on the core with this MIDR. */
uint64_t spe_data_source(enum access_op op, const struct spe_origin *origin, uint64_t midr);
