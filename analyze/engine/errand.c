#include "analyze/engine/errand.h"

#include "analyze/store/interactive.h"
#include "analyze/store/pages.h"

static void *run_job(void *data)
{
    struct errand *errand = data;
    errand->succeeded = errand->job(&errand->twin, errand->data, &errand->error);
    for (size_t at = 0; at < G_N_ELEMENTS(errand->twin.pages); at++)
        pages_destroy(errand->twin.pages[at]);
    g_free(errand->twin.sites.by_id);
    return NULL;
}

void errand_start(struct errand *errand, struct recording *recording, errand_job *job, void *data)
{
    fields_init(recording);
    *errand = (struct errand){recording, job, data, .twin = *recording};
    struct recording *twin = &errand->twin;
    if (!recording->reader->spare || recording->has_errand)
        return;
    twin->reader = recording->reader->spare;
    twin->connection = twin->reader->connections;
    twin->sites = (struct totals){0};
    twin->shared_scan = NULL;
    memset(twin->pages, 0, sizeof(twin->pages));
    errand->thread = g_thread_try_new("errand", run_job, errand, NULL);
    recording->has_errand = errand->thread;
}

static bool join(struct errand *errand)
{
    if (!errand->thread)
        return false;
    g_thread_join(g_steal_pointer(&errand->thread));
    errand->recording->has_errand = false;
    return true;
}

bool errand_finish(struct errand *errand, GError **error)
{
    if (!join(errand))
        return errand->job(errand->recording, errand->data, error);
    if (errand->error)
        g_propagate_error(error, g_steal_pointer(&errand->error));
    return errand->succeeded;
}

void errand_deinit(struct errand *errand)
{
    if (!errand->thread)
        return;
    recording_cancel(&errand->twin);
    join(errand);
    recording_resume(&errand->twin);
    g_clear_error(&errand->error);
}
