/* What the copied rows cannot say by themselves: the scales, places and meta of the whole. */
#include "analyze/store/merge.h"

#include "analyze/store/copier.h"
#include "schema/create.h"
#include "schema/totals.h"
#include "schema/writer.h"

/* Of one event, over all the recordings. */
struct access_totals {
    double scaled, unscaled;
};

/* Keys of meta that say what was left out, which holds for the whole only if it does for every
 * part. */
static const char *const FILTER_KEYS[] = {"only_mode", "types"};

struct merger {
    struct writer *writer;
    struct copier *copier;
    GHashTable *accesses;    /* struct access_totals, by the event's name. */
    const struct arch *arch; /* These three are the first recording's. */
    enum sample_source source;
    char *filters[G_N_ELEMENTS(FILTER_KEYS)]; /* NULL once another differs. */
    bool has_events;
    bool has_stage_cycles;
    bool lacks_cpu_time;
};

/* An event has one scale: the one that keeps the total of its accesses. */
static void count_accesses(struct merger *merger, const struct recording *recording)
{
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        if (!(event->sums.accesses > 0))
            continue;
        struct access_totals *totals = g_hash_table_lookup(merger->accesses, event->name);
        if (!totals)
            g_hash_table_insert(merger->accesses, g_strdup(event->name),
                                totals = g_new0(struct access_totals, 1));
        totals->scaled += event->sums.accesses;
        totals->unscaled += event->sums.accesses / event->scale;
    }
}

static void write_scale(void *name, void *accesses, void *writer)
{
    const struct access_totals *totals = accesses;
    if (totals->unscaled > 0)
        WRITER_RUN(writer, "UPDATE raw_event SET scale = ? WHERE name = ?",
                   sql_real(totals->scaled / totals->unscaled), sql_text(name));
}

static void set_flag(sqlite3_context *context, int count G_GNUC_UNUSED,
                     sqlite3_value **values G_GNUC_UNUSED)
{
    *(bool *)sqlite3_user_data(context) = true;
}

static bool learn_from_first(struct merger *merger, struct recording *first, GError **error)
{
    merger->arch = first->arch;
    merger->has_events = first->event_count;
    merger->source = first->event_count ? first->events[0].source : SOURCE_OTHER;
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        merger->filters[at] = g_strdup(recording_meta(first, FILTER_KEYS[at]));
    return reader_visit(first->connection, SQL_ON_TABLES,
                        "SELECT visit(id) FROM raw_latency WHERE p_stage_cyc NOT NULL LIMIT 1",
                        set_flag, &merger->has_stage_cycles, error);
}

/* The result's meta cannot say where each thread ran. An empty host stands for an unknown one. */
static void place_threads(struct merger *merger, const struct recording *recording)
{
    WRITER_RUN(
        merger->writer,
        "UPDATE raw_thread SET host = coalesce(host, ?, ''), rank = coalesce(rank, ?) WHERE id > ?",
        sql_text(recording_meta(recording, "hostname")),
        sql_text(recording_meta(recording, "rank")),
        sql_int(copier_earlier_ids(merger->copier, "raw_thread")));
}

bool merge_add(struct merger *merger, struct recording *recording, GError **error)
{
    if ((!merger->arch && !learn_from_first(merger, recording, error)) ||
        !copier_add(merger->copier, merger->writer, recording, error))
        return false;
    place_threads(merger, recording);
    count_accesses(merger, recording);
    merger->lacks_cpu_time |= !recording_meta(recording, "cpu_ns");
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        if (g_strcmp0(merger->filters[at], recording_meta(recording, FILTER_KEYS[at])) != 0)
            g_clear_pointer(&merger->filters[at], g_free);
    return true;
}

static void add_register_view(struct merger *merger)
{
    const struct arch *arch = merger->arch;
    if (!merger->has_events || !arch->register_view)
        return;
    uint64_t stored = 0;
    for (size_t bit = 0; bit < G_N_ELEMENTS(arch->register_names); bit++)
        if (copier_has_column(merger->copier, "raw_registers", arch->register_names[bit] ?: ""))
            stored |= 1ULL << bit;
    struct event_traits traits = {merger->source,
                                  .has = merger->has_stage_cycles ? HAS_P_STAGE_CYC : 0};
    const char *view = arch->register_view(arch, &traits, stored);
    if (view)
        writer_queue(merger->writer, view, NULL, 0);
}

static void settle_meta(const struct merger *merger)
{
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        if (!merger->filters[at])
            WRITER_RUN(merger->writer, "DELETE FROM meta WHERE key = ?", sql_text(FILTER_KEYS[at]));
    /* A sum over only some of the runs would pass for the whole. */
    if (merger->lacks_cpu_time)
        writer_set_meta(merger->writer, "cpu_ns", sql_text(NULL));
    /* These are known only for each run. */
    writer_queue(merger->writer,
                 "DELETE FROM meta WHERE key GLOB 'overhead_*' OR key IN ('probe_ns', "
                 "'recorder_cpu_ns', 'rank', '" META_EDITED "')",
                 NULL, 0);
}

static void merge_destroy(struct merger *merger)
{
    copier_destroy(merger->copier);
    g_hash_table_unref(merger->accesses);
    for (size_t at = 0; at < G_N_ELEMENTS(FILTER_KEYS); at++)
        g_free(merger->filters[at]);
    g_free(merger);
}

struct merger *merge_create(sqlite3 *db, bool with_samples, GError **error)
{
    if (!recording_create(db, error) || !recording_execute(db, "DELETE FROM meta", error))
        return NULL;
    struct merger *merger = g_new(struct merger, 1);
    *merger = (struct merger){
        .copier = copier_create(db, with_samples),
        .accesses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    merger->writer = writer_create(db, error);
    if (!merger->writer)
        g_clear_pointer(&merger, merge_destroy);
    return merger;
}

bool merge_finish(struct merger *merger, GError **error)
{
    add_register_view(merger);
    g_hash_table_foreach(merger->accesses, write_scale, merger->writer);
    settle_meta(merger);
    bool written = writer_finish(merger->writer, error);
    merge_destroy(merger);
    return written;
}
