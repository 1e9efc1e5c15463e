/* Loads the probe's kernel side and gives memrec its maps. */
#pragma once

#include <glib.h>

#include "record/sources/probe/protocol.h"

struct probe_program {
    struct bpf_object *object;
    struct bpf_link *withdrawal;
    int tick_fd;
    int requests_fd;
    int reports_fd;
    struct probe_globals *globals;
    struct probe_block *blocks;
    struct probe_bucket *buckets;
    struct probe_space *spaces;
    GMutex text_lock;
};

/* Without `runs_ahead`, it can only read the kernel's code. */
struct probe_program *program_load(bool runs_ahead, GError **error);
void program_destroy(struct probe_program *program);

/* Lets a run-ahead go on into the kernel at a system call, if the way in is the usual one. */
void program_follow_system_calls(struct probe_program *program);

/* A kernel_text_reader, for any thread. Refuses addresses outside the kernel and its modules. */
bool program_read_kernel_text(void *context, uint64_t address, void *buffer, size_t size);
