/* A stopped thread's registers. All that differs between architectures in reading them is here. */
#pragma once /* Private to this folder. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct cpu_state {
    uint64_t registers[64]; /* By perf's bit. */
    bool is_32_bit;
    bool in_system_call;
    bool may_be_in_fault; /* The instruction at the ip may have just had a page fault. */
};

/* Those of perf's register bits that cpu_state_read fills; 0 on an unknown architecture. */
extern const uint64_t cpu_state_mask;

bool cpu_state_read(pid_t tid, struct cpu_state *state);

/* Returns how many bytes could be read. */
size_t tracee_memory_read(pid_t tid, uint64_t address, void *out, size_t size);
