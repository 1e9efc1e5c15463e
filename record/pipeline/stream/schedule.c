#include "record/pipeline/stream/schedule.h"

#include <glib.h>

#include "util/order.h"

enum {
    SWITCHES_KEPT = 8192, /* For each CPU, at least. */
};

/* From `time` on, this thread ran. */
struct turn {
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
};

struct schedule {
    GHashTable *turns; /* CPU -> GArray of struct turn, in time order. */
    GHashTable *pids;  /* tid -> pid, for the threads that lead no process. */
};

struct schedule *schedule_create(void)
{
    struct schedule *schedule = g_new(struct schedule, 1);
    schedule->turns = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    schedule->pids = g_hash_table_new(NULL, NULL);
    return schedule;
}

void schedule_destroy(struct schedule *schedule)
{
    if (!schedule)
        return;
    g_hash_table_unref(schedule->turns);
    g_hash_table_unref(schedule->pids);
    g_free(schedule);
}

static void add_turn(struct schedule *schedule, const struct record *record)
{
    GArray *turns = g_hash_table_lookup(schedule->turns, GUINT_TO_POINTER(record->cpu));
    if (!turns) {
        turns = g_array_new(false, false, sizeof(struct turn));
        g_hash_table_insert(schedule->turns, GUINT_TO_POINTER(record->cpu), turns);
    }
    if (turns->len == 2 * SWITCHES_KEPT)
        g_array_remove_range(turns, 0, SWITCHES_KEPT);
    struct turn turn = {record->time, record->pid, record->tid};
    g_array_append_val(turns, turn);
}

void schedule_observe(struct schedule *schedule, const struct record *record)
{
    /*
     * A task's events stop when it is switched out, so a sample stamped just after that is still
     * its own. Only a switch-in changes the running thread.
     */
    if (record->tid == RECORD_UNKNOWN)
        return;
    if (record->kind == RECORD_SWITCH && record->cpu < RECORD_CPU_LIMIT)
        add_turn(schedule, record);
    if (record->pid == record->tid)
        g_hash_table_remove(schedule->pids, GUINT_TO_POINTER(record->tid));
    else
        g_hash_table_insert(schedule->pids, GUINT_TO_POINTER(record->tid),
                            GUINT_TO_POINTER(record->pid));
}

static const struct turn *find_turn(const GArray *turns, uint64_t time)
{
    size_t after = COUNT_LEADING(at, turns ? turns->len : 0,
                                 g_array_index(turns, struct turn, at).time <= time);
    return after ? &g_array_index(turns, struct turn, after - 1) : NULL;
}

void schedule_complete(const struct schedule *schedule, struct record *sample)
{
    if (sample->tid != RECORD_UNKNOWN) {
        gpointer pid = g_hash_table_lookup(schedule->pids, GUINT_TO_POINTER(sample->tid));
        sample->pid = pid ? GPOINTER_TO_UINT(pid) : sample->tid;
        return;
    }
    const struct turn *turn = find_turn(
        g_hash_table_lookup(schedule->turns, GUINT_TO_POINTER(sample->cpu)), sample->time);
    if (turn) {
        sample->pid = turn->pid;
        sample->tid = turn->tid;
    }
}
