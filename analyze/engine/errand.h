/* Runs one job on a recording beside the caller's own work, on the reader's spare connections. */
#pragma once

#include "analyze/engine/field.h"

/*
 * `recording` may be a twin, which lasts only as long as the errand. It shares the fields, so a
 * job must ask for none that keeps its recording, as the waiting and sharing analyses do.
 */
typedef bool errand_job(struct recording *recording, void *data, GError **error);

struct errand {
    struct recording *recording;
    errand_job *job;
    void *data;
    struct recording twin;
    GThread *thread;
    bool succeeded;
    GError *error;
};

/* Starts nothing if there are no spare connections, or another errand has them. */
void errand_start(struct errand *errand, struct recording *recording, errand_job *job, void *data);

/* Waits for the job, or runs it now if it was not started. */
bool errand_finish(struct errand *errand, GError **error);

/* Cancels an unfinished job. So one that only loads fields ahead needs no errand_finish. */
void errand_deinit(struct errand *errand);
typedef struct errand errand_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(errand_t, errand_deinit)
