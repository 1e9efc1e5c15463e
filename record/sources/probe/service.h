/*
 * The thread that serves the probe's kernel side: it answers requests for code and for approval
 * to read an address space, and collects the reports. It never waits for the pipeline.
 */
#pragma once

#include "record/sources/probe/program.h"

/* More than this many waiting reports are dropped: their samples go without a weight. */
enum {
    SERVICE_MOST_REPORTS = 1 << 15
};

struct probe_service *service_start(struct probe_program *program, bool is_selective,
                                    GError **error);
void service_destroy(struct probe_service *service);

/* A selective service serves only the threads given to service_select, before or since. */
void service_become_selective(struct probe_service *service);
/* A `pid` of 0 ends the selection. */
void service_select(struct probe_service *service, uint32_t pid, uint32_t tid);

/* Merges the reports of all finished ticks into `reports`, by time. Free each with g_free. */
void service_take_reports(struct probe_service *service, GQueue *reports);

/* Whether permission to read a process was refused. */
bool service_was_refused(const struct probe_service *service);
