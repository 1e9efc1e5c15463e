/* A decoded perf record: what every source is turned into. Pointers are good for one call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/arch.h"
#include "schema/sample.h"

enum record_kind {
    RECORD_SAMPLE,
    RECORD_MAP,
    RECORD_COMM,
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_CGROUP,
    RECORD_SKIPPED,   /* Samples were lost or throttled. */
    RECORD_MAPS_LOST, /* Map records may have been lost: what is known of mappings is in doubt. */
    RECORD_SWITCH,    /* This thread now runs on this CPU. The stream keeps these to itself. */
};

/* For the pid, tid and cpu of a record that has none. The kernel's own maps have no pid. */
#define RECORD_UNKNOWN UINT32_MAX

enum {
    BUILD_ID_MAX = 20,
    RECORD_CPU_LIMIT = 8192, /* The kernel's largest NR_CPUS. */
    MOST_PIDS = 1 << 22,     /* Its PID_MAX_LIMIT. */
};

struct build_id {
    uint8_t bytes[BUILD_ID_MAX];
    uint8_t size; /* 0 if unknown. */
};

/* An allocation. */
struct object {
    uint64_t start;
    uint64_t size;
    uint32_t site; /* The calls that made it, in raw_alloc_stack; 0 if this is no object. */
};

struct sample_record {
    uint64_t ip;
    uint64_t period;
    uint64_t cgroup; /* The id that a RECORD_CGROUP names; 0 if not sampled. */
    bool has_ip;
    bool exact_ip;
    bool faulted; /* A tick that was spent on a page fault of user code. */
    /* From the decoder: every word that the sample holds, 0 or not, and no op. */
    struct measurement measurement;
    struct register_set intr_regs;
    struct register_set user_regs;
    const uint64_t *callchain; /* With perf's context markers, in the host's byte order. */
    uint32_t callchain_length;
    uint32_t stack_size;
    const uint8_t *stack; /* User memory from the stack pointer in user_regs upwards. */
    const struct object
        *object; /* If the address was seen at another time, the object there then. */
    const uint8_t *raw;
    uint32_t raw_size;
};

struct map_record {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint64_t device; /* As makedev; 0 if unknown. */
    uint64_t inode;
    uint32_t protection; /* PROT_* */
    bool shared;
    struct build_id build_id;
    const char *path;
};

struct record {
    enum record_kind kind;
    enum cpu_mode mode;
    uint32_t event; /* From pipeline_add_event; 0 for none. */
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu;
    uint64_t time; /* Nanoseconds; 0 if unknown. */
    union {
        struct sample_record sample;
        struct map_record map;
        struct {
            const char *name;
            bool is_exec;
        } comm;
        struct {
            uint32_t parent_pid;
            uint32_t parent_tid;
            bool already_running; /* Made up for a task that was found running: copies no maps. */
        } fork;
        struct {
            uint64_t id;
            const char *path;
        } cgroup;
        struct {
            enum skip_reason reason;
            uint64_t count;
        } skipped;
    };
};
