/*
 * Turns the bytes of one Arm SPE buffer, live or from a perf.data file, into samples: one for each
 * load or store, with its total, issue and translation latency and a data source as perf gives it.
 * Any other operation is counted as SKIP_NO_ACCESS.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/stream/stream.h"

/* From the counter to perf's clock: the time_* fields of the ring's control page. */
struct spe_clock {
    uint64_t shift;
    uint64_t mult; /* 0 if unknown: samples then have no time. */
    uint64_t zero;
    uint64_t cycles;
    uint64_t mask;
    bool is_short; /* cap_user_time_short */
};

struct spe_settings {
    uint32_t event;  /* From pipeline_add_event. */
    uint32_t cpu;    /* RECORD_UNKNOWN for a buffer that follows a thread. */
    uint32_t tid;    /* That thread; RECORD_UNKNOWN for a CPU's buffer. */
    uint64_t period; /* The sampling interval, in operations. */
    uint64_t midr;   /* Of the core, which gives data-source codes their meaning; 0 if unknown. */
    const struct spe_clock *clock; /* Read for each sample, so the caller may keep it current. */
};

/* One for each AUX buffer. The settings are copied. */
struct spe_decoder *spe_decoder_create(const struct spe_settings *settings, struct stream *stream);
void spe_decoder_destroy(struct spe_decoder *decoder);

/* Takes the buffer's next bytes. They may be cut anywhere, as where the buffer wraps. */
void spe_decoder_feed(struct spe_decoder *decoder, const void *bytes, size_t size);

/* Drops an unfinished record: after PERF_AUX_FLAG_PARTIAL, or where bytes are missing. */
void spe_decoder_restart(struct spe_decoder *decoder);
