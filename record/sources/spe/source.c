#include "record/sources/spe/source.h"

#include <glib.h>
#include <linux/perf_event.h>

/* Built by shifts, which hold in either byte order. PEER is newer than some systems' headers. */
#define HIT(legacy, number) \
    (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, legacy) | PERF_MEM_S(LVLNUM, number))
#define NO_LEVEL (PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA))
#define NO_SNOOP PERF_MEM_S(SNOOP, NONE)
#define MODIFIED PERF_MEM_S(SNOOP, HITM)
#define PEER (UINT64_C(2) << PERF_MEM_SNOOPX_SHIFT)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)

enum {
    SOURCE_CODES = 19,
};

/* Each table gives a load's data source by code; 0 for a code that means nothing. */
static const uint64_t arm_sources[SOURCE_CODES] = {
    [0] = HIT(L1, L1) | NO_SNOOP,
    [8] = HIT(L2, L2) | NO_SNOOP,
    [9] = HIT(L2, L2) | PEER,                    /* Another core. */
    [10] = HIT(L3, L3) | PEER,                   /* This cluster. */
    [11] = HIT(L3, L3) | PERF_MEM_S(SNOOP, HIT), /* The system cache. */
    [12] = HIT(L3, L3) | PEER,                   /* Another cluster. */
    [13] = NO_LEVEL | REMOTE | PEER,
    [14] = HIT(LOC_RAM, RAM) | NO_SNOOP,
};

static const uint64_t ampere_sources[SOURCE_CODES] = {
    [0] = HIT(L2, L2) | PEER, /* A cache or device on this chip. */
    [3] = HIT(L3, L3) | PERF_MEM_S(SNOOP, HIT),
    [5] = NO_LEVEL | REMOTE | PEER,
    [7] = HIT(LOC_RAM, RAM) | NO_SNOOP,
    [8] = HIT(L1, L1) | NO_SNOOP,
    [9] = HIT(L2, L2) | NO_SNOOP,
};

static const uint64_t hisilicon_sources[SOURCE_CODES] = {
    [0] = HIT(L2, L2) | PEER, /* Another core. */
    [1] = HIT(L2, L2) | PEER | MODIFIED,
    [2] = HIT(L3, L3) | PERF_MEM_S(SNOOP, HIT),
    [3] = HIT(L3, L3) | MODIFIED,
    [4] = HIT(REM_CCE1, L3) | PEER, /* Another cluster. */
    [5] = HIT(REM_CCE1, L3) | PEER | MODIFIED,
    [6] = HIT(REM_CCE2, ANY_CACHE) | REMOTE | PEER, /* Another socket. */
    [7] = HIT(REM_CCE2, ANY_CACHE) | REMOTE | PEER | MODIFIED,
    [8] = HIT(LOC_RAM, RAM) | NO_SNOOP,
    [9] = HIT(REM_RAM1, RAM) | REMOTE,
    [13] = PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, IO) | UINT64_C(10) << PERF_MEM_LVLNUM_SHIFT |
           NO_SNOOP,
    [16] = HIT(L2, L2) | NO_SNOOP,
    [17] = HIT(L2, L2) | MODIFIED,
    [18] = HIT(L1, L1) | NO_SNOOP,
};

/* NULL for a core whose codes are not known. */
static const uint64_t *sources_of(uint64_t midr)
{
    switch ((midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff)) { /* Implementer and part. */
    case 0x41d0c:                                              /* Neoverse N1 */
    case 0x41d40:                                              /* Neoverse V1 */
    case 0x41d49:                                              /* Neoverse N2 */
    case 0x41d4f:                                              /* Neoverse V2 */
    case 0x41d84:                                              /* Neoverse V3 */
    case 0x41d83:                                              /* Neoverse V3AE */
    case 0x41d44:                                              /* Cortex-X1 */
    case 0x41d4c:                                              /* Cortex-X1C */
    case 0x41d4e:                                              /* Cortex-X3 */
    case 0x41d82:                                              /* Cortex-X4 */
    case 0x41d85:                                              /* Cortex-X925 */
    case 0x41d4b:                                              /* Cortex-A78C */
    case 0x41d4d:                                              /* Cortex-A715 */
    case 0x41d81:                                              /* Cortex-A720 */
    case 0x41d89:                                              /* Cortex-A720AE */
    case 0x41d87:                                              /* Cortex-A725 */
    case 0x4e010:                                              /* NVIDIA Olympus */
        return arm_sources;
    case 0xc0ac4: /* AmpereOne */
        return ampere_sources;
    case 0x48d06: /* HiSilicon HIP12 */
        return hisilicon_sources;
    default:
        return NULL;
    }
}

static uint64_t hit_unless(uint64_t missed)
{
    return missed ? PERF_MEM_S(LVL, MISS) : PERF_MEM_S(LVL, HIT);
}

/* What every core says: the last cache that was asked, and whether it had the line. */
static uint64_t level_from_events(uint64_t events)
{
    uint64_t word = events & SPE_REMOTE ? REMOTE : 0;
    if (events & (SPE_LLC_ACCESS | SPE_LLC_MISS))
        word |= PERF_MEM_S(LVL, L3) | hit_unless(events & SPE_LLC_MISS);
    else if (events & (SPE_L1_ACCESS | SPE_L1_REFILL))
        word |= PERF_MEM_S(LVL, L1) | hit_unless(events & SPE_L1_REFILL);
    return word;
}

uint64_t spe_data_source(enum access_op op, const struct spe_origin *origin, uint64_t midr)
{
    const uint64_t *sources = sources_of(midr);
    uint64_t word = op == OP_STORE ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD);
    if (sources && op == OP_STORE)
        word |= NO_LEVEL | PERF_MEM_S(SNOOP, NA);
    else if (!sources || !origin->has_source) /* perf 6.12 takes a missing code for 0, an L1 hit. */
        word |= level_from_events(origin->events);
    else if (origin->source < SOURCE_CODES)
        word |= sources[origin->source];

    if (origin->events & SPE_TLB_WALK)
        word |= PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, MISS);
    else if (origin->events & SPE_TLB_ACCESS)
        word |= PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, HIT);
    return word;
}
