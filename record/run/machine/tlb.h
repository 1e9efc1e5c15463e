/* How many base pages the last level of the data TLB holds. Each function gives 0 for unknown. */
#pragma once /* Private to this folder. */

#include <stdint.h>

struct cpuid_leaf {
    uint32_t eax, ebx, ecx, edx;
};

/* Gives zeros for a leaf that the processor lacks. */
typedef struct cpuid_leaf cpuid_reader(uint32_t leaf, uint32_t subleaf);

uint32_t tlb_entries_from_cpuid(cpuid_reader *cpuid);

/* On a hybrid machine, call it from that CPU. */
uint32_t tlb_entries(uint32_t cpu);
