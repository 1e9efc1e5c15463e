/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The fields of the kernel's structures that the probe reads. libbpf finds their places by name. */
#pragma once

#include "record/sources/probe/kernel/state.h"

#include <bpf/bpf_core_read.h>

#define RELOCATED __attribute__((preserve_access_index))

struct thread_struct {
    unsigned long fsbase;
} RELOCATED;

struct task_struct {
    void *stack;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    uint64_t self_exec_id;
    struct thread_struct thread;
} RELOCATED;

struct rw_semaphore {
    struct {
        long counter;
    } count;
} RELOCATED;

struct mm_struct {
    struct rw_semaphore mmap_lock;
    unsigned long start_code;
    unsigned long end_code;
    unsigned long mmap_base;
} RELOCATED;

/* A task's id in one pid namespace. */
struct upid {
    uint32_t id;
    uint64_t namespace;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
} RELOCATED;

struct bpf_array {
    void *pptrs[1];
} RELOCATED;

/* The eight bytes at an address; 0 if they cannot be read. */
UOP_INLINE uint64_t read_kernel_word(uint64_t address)
{
    uint64_t value;
    bpf_probe_read_kernel(&value, sizeof value, (const void *)address);
    return value;
}

#define FIELD_ADDRESS(object, type, field) \
    ((object) + __builtin_preserve_field_info(((struct type *)0)->field, BPF_FIELD_BYTE_OFFSET))
#define READ_FIELD(object, type, field) read_kernel_word(FIELD_ADDRESS(object, type, field))
