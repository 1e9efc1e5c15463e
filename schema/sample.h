/* What a source says about one access. The enums' values are stored in recordings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sample_source {
    SOURCE_OTHER, /* An event that does not sample memory accesses: cycles, page faults... */
    SOURCE_TIMER,
    SOURCE_PEBS,
    SOURCE_IBS,
    SOURCE_SPE,
    SOURCE_POWER,
    SOURCE_PTRACE,
};

/* What a source can measure. Ask this, not which source it is. */
struct source_abilities {
    const char *name;  /* As recordings store it. */
    const char *title; /* As reports show it. */
    /* Its samples are clock ticks: the period is nanoseconds, and is the sample's cost. */
    bool ticks;
    /* A PMU picks accesses, and reports their latency and where they were served. */
    bool is_hardware;
    /* The latency probe can run in its interrupt. */
    bool takes_probe;
};

extern const struct source_abilities source_abilities[];
extern const unsigned source_count;

/* Also used as a mask of the operations that -t keeps. */
enum access_op {
    OP_UNKNOWN = 0,
    OP_LOAD = 1,
    OP_STORE = 2,
};

/* As PERF_RECORD_MISC_CPUMODE_MASK. */
enum cpu_mode {
    MODE_UNKNOWN = 0,
    MODE_KERNEL = 1,
    MODE_USER = 2,
    MODE_HYPERVISOR = 3,
    MODE_GUEST_KERNEL = 4,
    MODE_GUEST_USER = 5,
};

enum addr_origin {
    ADDR_UNKNOWN = 0,
    ADDR_SAMPLED = 1,        /* The address of the very access that was sampled. */
    ADDR_NEXT_EXECUTION = 2, /* Where the same instruction goes next. */
    ADDR_PROBE = 3,          /* A nearby execution of the same instruction, which was timed. */
};

enum lock_state {
    LOCK_UNKNOWN, /* Whatever data_src says. */
    LOCK_NO,
    LOCK_YES,
    LOCK_UNMEASURED, /* The driver never sets data_src's lock bits, which would read as no. */
};

/* Where a load was served, as the latency probe judges it. */
enum inferred_level {
    INFERRED_NOTHING,
    INFERRED_CACHE,
    INFERRED_SLOW_CACHE, /* Too slow for a nearby cache, too fast for memory. */
    INFERRED_MEMORY,
    /* These have no latency. A stream's level is where its data lies before it is prefetched. */
    INFERRED_CACHE_STREAM,
    INFERRED_SLOW_CACHE_STREAM,
    INFERRED_MEMORY_STREAM,
    INFERRED_PREFETCHED, /* By the program. */
    INFERRED_CONTENDED,  /* Another thread writes to the line. */
};

/* Why the latency probe gave a sample no weight. */
enum weight_note {
    WEIGHT_NO_NOTE,
    WEIGHT_NOT_REACHED,
    WEIGHT_STREAM,
    WEIGHT_PREFETCHED,
    WEIGHT_CONTENDED,
    WEIGHT_STORE,
    WEIGHT_REPEATED,
    WEIGHT_USER_MEMORY,
    WEIGHT_32_BIT,
    WEIGHT_CODE_UNCHECKED,
};

/* One timing by the latency probe can be the weight of several samples. */
enum weight_use {
    WEIGHT_NOT_PROBED,
    WEIGHT_NEW,
    WEIGHT_REUSED,
};

/* Which fields of a measurement hold a value. The rest are stored as NULL. */
enum measured_field {
    HAS_PHYS_ADDR = 1 << 0,
    HAS_DATA_SRC = 1 << 1,
    HAS_WEIGHT = 1 << 2,
    HAS_INS_LAT = 1 << 3,
    HAS_P_STAGE_CYC = 1 << 4,
    HAS_ISSUE_LAT = 1 << 5,
    HAS_TRANSLATION_LAT = 1 << 6,
};

/* Arm SPE's account of a vector operation. */
enum simd_flag {
    SIMD_SVE = 1 << 0,
    SIMD_PARTIAL_PREDICATE = 1 << 1,
    SIMD_EMPTY_PREDICATE = 1 << 2,
};

struct measurement {
    uint64_t addr; /* Valid unless addr_origin is ADDR_UNKNOWN. */
    uint64_t phys_addr;
    uint64_t data_src;
    uint64_t weight;         /* Cycles; never 0 when present. */
    uint64_t data_page_size; /* 0 if unknown. */
    uint64_t code_page_size; /* 0 if unknown. */
    uint32_t addr_age_us;    /* How long before the sample the access at `addr` happened. */
    uint16_t size;           /* In bytes; 0 if the source does not say. */
    uint16_t ins_lat;
    uint16_t p_stage_cyc;
    uint16_t issue_lat;
    uint16_t translation_lat;
    uint8_t has;            /* enum measured_field */
    uint8_t op;             /* enum access_op; a read-modify-write is a load that writes. */
    uint8_t addr_origin;    /* enum addr_origin */
    uint8_t lock;           /* enum lock_state */
    uint8_t inferred_level; /* enum inferred_level */
    uint8_t weight_note;    /* enum weight_note */
    uint8_t weight_use;     /* enum weight_use */
    uint8_t simd;           /* enum simd_flag */
    bool writes;            /* Implied by OP_STORE. */
    bool repeated;          /* By a rep prefix. */
    bool may_write;         /* A load whose source cannot tell it from a read-modify-write. */
};

/* Why a sample or tick is counted and not stored. */
enum skip_reason {
    SKIP_NONE,
    SKIP_NO_ACCESS,       /* The tick or tagged operation was not at a memory access. */
    SKIP_UNKNOWN_ACCESS,  /* The instruction before the tick could not be determined. */
    SKIP_UNREADABLE_CODE, /* The user code's bytes could not be read. */
    SKIP_UNREADABLE_KERNEL,
    SKIP_FILTERED, /* Left out by -t, -U, -K or --ldlat. */
    SKIP_OWN,      /* In what memrec put into the program: its library, the markers or a channel. */
    SKIP_LOST,     /* A buffer was full, or the PMU dropped it. */
    SKIP_LATE,     /* A tick fell due while the one before it was still being served. */
    SKIP_THROTTLED,  /* Counts the times that the kernel paused the event, not samples. */
    SKIP_PAGE_FAULT, /* A ptrace stop found the thread in a page fault, which is kernel time. */
    SKIP_REASONS,
};

/* The names under which recordings store these. */
const char *sample_source_name(enum sample_source source);
enum sample_source sample_source_find(const char *name); /* SOURCE_OTHER for an unknown name. */
const char *weight_note_text(enum weight_note note);     /* NULL for WEIGHT_NO_NOTE. */
const char *skip_reason_name(enum skip_reason reason);
