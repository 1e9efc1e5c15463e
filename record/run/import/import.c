#include "record/run/import/import.h"

#include "record/pipeline/callers/callers.h"
#include "record/pipeline/tracepoints/tracer.h"
#include "record/symbols/resolve/resolve.h"
#include "schema/create.h"

static const char SET_TYPES[] =
    "REPLACE INTO meta SELECT 'types', group_concat(CASE op WHEN 1 THEN 'load' ELSE 'store' END)"
    " FROM (SELECT DISTINCT op FROM raw_site WHERE op IS NOT NULL ORDER BY op)";

/* KVM lets a guest open a PEBS event, and leaves out what the records say of the access. */
struct pebs_check {
    struct refiner refiner;
    uint64_t empty;
    uint64_t filled;
};

static bool count_empty(struct refiner *self, const struct event_spec *event,
                        const struct record *record, struct thread *thread G_GNUC_UNUSED)
{
    struct pebs_check *check = (struct pebs_check *)self;
    const struct measurement *access = &record->sample.measurement;
    if (event->traits.source == SOURCE_PEBS && access->addr_origin)
        ++*(access->addr || access->weight ? &check->filled : &check->empty);
    return false;
}

bool import_perfdata(struct perfdata *file, sqlite3 *db, const struct import_settings *settings,
                     GError **error)
{
    /* A report that wants no late names is a table or a listing, and runs no SQL of the user's. */
    if (!settings->late_names && !recording_create_tables(db, error))
        return false;
    struct writer *writer = writer_create(db, error);
    if (!writer)
        return false;
    struct pipeline *pipeline = pipeline_create(
        writer, &(struct pipeline_settings){.names = settings->names, .detail = settings->detail});
    struct pebs_check pebs = {.refiner = {.consume = count_empty}};
    pipeline_add_refiner(pipeline, &pebs.refiner);
    tracer_attach(pipeline, true);
    if (settings->detail == DETAIL_ALL)
        callers_attach(pipeline);
    else
        names_allow_postponing(pipeline_names(pipeline));

    g_autofree char *incomplete = NULL;
    bool read = perfdata_read(file, pipeline, &incomplete, error);
    if (read) {
        names_write_postponed(pipeline_names(pipeline));
        pipeline_commit(pipeline);
        writer_queue(writer, SET_TYPES, NULL, 0);
        writer_set_meta(writer, "complete", sql_int(!incomplete));
        if (pebs.empty && !pebs.filled)
            writer_set_meta(writer, "empty_pebs_samples", sql_int(pebs.empty));
        if (incomplete)
            writer_set_meta(writer, "incomplete", sql_text(incomplete));
    }
    struct binaries *binaries = names_take_binaries(pipeline_names(pipeline));
    pipeline_destroy(pipeline);
    bool imported =
        writer_finish(writer, read ? error : NULL) && read &&
        (!settings->late_names || names_finish(db, binaries, settings->late_names, error));
    binaries_destroy(binaries);
    return imported;
}
