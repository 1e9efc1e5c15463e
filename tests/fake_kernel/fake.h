/*
 * A second implementation of record/base/kernel/kernel.h, which plays hardware that the machine
 * lacks. The folder in $FAKE_KERNEL holds its sys/ and proc/ trees, and under fake/:
 *
 *   one file for each setting   what sysfs does not show; tests/e2e/machines.py lists them
 *   script                      the records to write; player.c lists its commands
 *   gate                        a FIFO. The profiled command reads it: the script starts when that
 *                               command opens it, and the command ends when the script does
 *   online                      the kernel's own list of CPUs, so that only the recorder reads
 * sysfs's boot_time                   written here: in CLOCK_MONOTONIC nanoseconds opened written
 * here: a line of JSON for each event that was opened
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "record/base/kernel/kernel.h"

struct fake_ring {
    struct perf_event_mmap_page *page;
    void *recorders_page; /* The same memory, as the recorder sees it. */
    uint8_t *aux;
    int wake_fd;
    uint64_t unreported_losses;
};

struct fake_event {
    struct perf_event_attr attr;
    uint64_t id;
    pid_t pid;
    int cpu;
    struct fake_event *leader;
    struct fake_ring *ring;
    bool enabled;
    bool has_ended; /* It was closed, or it follows no task and its CPU went offline. */
    bool has_mapped_ring;
    unsigned stops;      /* How often it was disabled. */
    uint64_t running_ns; /* Once this is set, it grows with each read. */
    uint64_t lost;
};

struct fake_kernel {
    GMutex lock;
    GPtrArray *events;              /* Every struct fake_event ever opened. */
    GPtrArray *old_rings;           /* Unmapped, and never freed: the player may still hold one. */
    GHashTable *by_fd;              /* The latest event under each descriptor. */
    uint64_t boot_time;             /* What the script's times and the SPE counter count from. */
    _Atomic int64_t clock_limit_us; /* The recorder's clock stands still there; 0 for nowhere. */
    pid_t target;
    GThread *player;
};

uint64_t fake_setting(const char *name, uint64_t fallback);

/* Writes a number to a file under fake/. */
void fake_tell(const char *name, uint64_t value);

bool fake_is_online(int cpu);

/* Returns the errno value with which the core or the PMU's driver refuses the event, or 0. */
int fake_validate(const struct fake_event *event);

/* A thread's body. Takes the struct fake_kernel. */
void *fake_play(void *kernel);

/* What a record says, of which each event takes what its attribute asks for. */
struct fake_sample {
    uint64_t mode, pid, time, ip, addr, weight, data_src, sier;
};

GByteArray *fake_encode_sample(const struct fake_event *event, const struct fake_sample *sample);

/* Any other record: `body`, and then the identity of `sample`. */
GByteArray *fake_encode_other(const struct fake_event *event, const struct fake_sample *sample,
                              struct perf_event_header header, const void *body, size_t size);

/* Frees the record. If the ring is full it waits, or if not `patient` loses the record. */
void fake_ring_write(struct fake_event *event, GByteArray *record, bool patient);

/* Waits for room, and returns the bytes' offset. */
uint64_t fake_aux_write(struct fake_event *event, const uint8_t *bytes, size_t size);
