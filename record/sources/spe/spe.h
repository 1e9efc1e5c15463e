/*
 * Turns the bytes of one Arm SPE buffer, live or from a perf.data file, into samples: one for each
 * load or store, with its total, issue and translation latency and a data source as perf gives it.
 * Any other operation is counted as SKIP_NO_ACCESS.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/pipeline/stream/stream.h"

/* From the counter to perf's clock, as a perf.data file gives it. */
struct spe_clock {
    uint64_t shift;
    uint64_t mult; /* 0 if unknown: samples then have no time. */
    uint64_t zero;
    uint64_t cycles;
    uint64_t mask;
    bool is_short; /* cap_user_time_short */
};

/* A packet's time in the clock of the other records; 0 if it is not known. */
typedef uint64_t spe_time_converter(void *clock, uint64_t ticks);

/* Its clock is a struct spe_clock, read for each sample, so the caller may keep it current. */
spe_time_converter spe_perf_time;

struct spe_settings {
    uint32_t event;  /* From pipeline_add_event. */
    uint32_t cpu;    /* RECORD_UNKNOWN for a buffer that follows a thread. */
    uint32_t tid;    /* That thread; RECORD_UNKNOWN for a CPU's buffer. */
    uint64_t period; /* The sampling interval, in operations. */
    uint64_t midr;   /* Of the core, which gives data-source codes their meaning; 0 if unknown. */
    bool ignores_thread_ids; /* Threads are found from context switches alone. */
    spe_time_converter *time_of;
    void *clock;
};

/* One for each AUX buffer. The settings are copied. */
struct spe_decoder *spe_decoder_create(const struct spe_settings *settings, struct stream *stream);
void spe_decoder_destroy(struct spe_decoder *decoder);

/* Takes the buffer's next bytes. They may be cut anywhere, as where the buffer wraps. */
void spe_decoder_feed(struct spe_decoder *decoder, const void *bytes, size_t size);

/* Drops an unfinished record: after PERF_AUX_FLAG_PARTIAL, or where bytes are missing. */
void spe_decoder_restart(struct spe_decoder *decoder);
