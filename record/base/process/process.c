#include "record/base/process/process.h"

#include "record/base/process/maps.h"
#include "util/numbers.h"

/* A thread still runs in the kernel after its exit record, and those samples need its name. */
static const uint64_t AFTERLIFE_NS = 1000000000;

struct departure {
    uint32_t tid;
    uint64_t time;
};

struct process_table {
    GHashTable *threads;   /* By tid; owns them, and they own their processes. */
    GHashTable *processes; /* The newest of each pid. */
    GHashTable *all;       /* A set, with those that a newer one has replaced. */
    GQueue departures;     /* struct departure, oldest first. */
    struct process kernel;
    struct thread *recent;
    uint32_t last_process_id;
};

void process_table_release(struct process_table *table, struct process *process)
{
    if (!process || --process->references)
        return;
    if (g_hash_table_lookup(table->processes, GUINT_TO_POINTER(process->pid)) == process)
        g_hash_table_remove(table->processes, GUINT_TO_POINTER(process->pid));
    g_hash_table_remove(table->all, process);
    maps_clear(process);
    g_free(process);
}

/* `comm` may be NULL, or the thread's present name. */
static void name_thread(struct thread *thread, const char *comm)
{
    g_autoptr(GRefString) old = thread->comm;
    thread->comm = comm ? g_ref_string_new_intern(comm) : NULL;
    if (thread->comm != old)
        thread->row_id = 0;
}

static void thread_destroy(void *thread)
{
    name_thread(thread, NULL);
    g_free(thread);
}

struct process_table *process_table_create(void)
{
    struct process_table *table = g_new0(struct process_table, 1);
    table->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy);
    table->processes = g_hash_table_new(NULL, NULL);
    table->all = g_hash_table_new(NULL, NULL);
    table->kernel = (struct process){.pid = RECORD_UNKNOWN, .maps = maps_create()};
    return table;
}

void process_table_destroy(struct process_table *table)
{
    if (!table)
        return;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);)
        process_table_release(table, ((struct thread *)thread)->process);
    g_hash_table_unref(table->threads);
    g_hash_table_unref(table->processes);
    g_hash_table_unref(table->all);
    g_queue_clear_full(&table->departures, g_free);
    maps_clear(&table->kernel);
    g_free(table);
}

struct process *process_table_kernel(struct process_table *table)
{
    return &table->kernel;
}

static struct process *new_process(struct process_table *table, uint32_t pid)
{
    struct process *process = g_new0(struct process, 1);
    process->pid = pid;
    process->id = ++table->last_process_id;
    process->maps = maps_create();
    g_hash_table_insert(table->processes, GUINT_TO_POINTER(pid), process);
    g_hash_table_add(table->all, process);
    return process;
}

struct process *process_table_find(struct process_table *table, uint32_t pid)
{
    return g_hash_table_lookup(table->processes, GUINT_TO_POINTER(pid));
}

struct process *process_table_recent(struct process_table *table)
{
    return table->recent ? table->recent->process : &table->kernel;
}

GList *process_table_list(struct process_table *table)
{
    return g_hash_table_get_values(table->processes);
}

void process_table_visit_maps(struct process_table *table,
                              void (*visit)(const void *map, void *context), void *context)
{
    guint count;
    g_autofree void **trees = g_hash_table_get_keys_as_array(table->all, &count);
    for (guint at = 0; at < count; at++)
        trees[at] = &((struct process *)trees[at])->maps;
    range_trees_visit((const struct range_tree *const *)trees, count, visit, context);
}

static struct thread *find_thread(struct process_table *table, uint32_t tid)
{
    return g_hash_table_lookup(table->threads, GUINT_TO_POINTER(tid));
}

bool process_table_follows(struct process_table *table, uint32_t pid, uint32_t tid)
{
    const struct thread *thread = tid ? find_thread(table, tid) : NULL;
    /* A later thread that calls exec takes the first one's id, and its own is freed unreported. */
    return thread && thread->comm && !thread->exit_time && thread->process->pid == pid;
}

GArray *process_table_followed(struct process_table *table)
{
    GArray *pids = numbers_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->threads);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct thread *thread = value;
        if (process_table_follows(table, thread->process->pid, thread->tid))
            g_array_append_val(pids, thread->process->pid);
    }
    return pids;
}

/* Starts a new incarnation of `tid`, in place of any earlier one. */
static struct thread *start_thread(struct process_table *table, uint32_t tid,
                                   struct process *process, const char *comm)
{
    struct thread *thread = find_thread(table, tid);
    if (!thread) {
        thread = g_new0(struct thread, 1);
        g_hash_table_insert(table->threads, GUINT_TO_POINTER(tid), thread);
    }
    process->references++;
    process_table_release(table, thread->process);
    *thread = (struct thread){.tid = tid, .comm = thread->comm, .process = process};
    name_thread(thread, comm);
    return thread;
}

struct thread *process_table_thread(struct process_table *table, uint32_t pid, uint32_t tid)
{
    struct thread *thread = table->recent;
    if (!thread || thread->tid != tid)
        thread = find_thread(table, tid);
    if (!thread || (thread->process->pid != pid && pid != RECORD_UNKNOWN)) {
        struct process *process = process_table_find(table, pid);
        thread = start_thread(table, tid, process ? process : new_process(table, pid),
                              pid == 0 ? "swapper" : NULL);
    }
    return table->recent = thread;
}

static struct process *apply_map(struct process_table *table, const struct record *record)
{
    const struct map_record *mapped = &record->map;
    struct process *process = &table->kernel;
    if (record->pid != RECORD_UNKNOWN) {
        struct thread *thread = process_table_thread(table, record->pid, record->tid);
        /* The kernel reports an exit in the midst of a setuid program's exec. */
        thread->exit_time = 0;
        process = thread->process;
    }
    g_autoptr(GRefString) path = g_ref_string_new_intern(mapped->path);
    struct map map = {
        .start = mapped->start,
        .end = mapped->start + MIN(mapped->size, UINT64_MAX - mapped->start),
        .offset = mapped->offset,
        .device = mapped->device,
        .inode = mapped->inode,
        .path = path,
        .protection = mapped->protection,
        .shared = mapped->shared,
        .build_id = mapped->build_id,
    };
    if (map.start < map.end)
        maps_insert(process, &map);
    return process;
}

static struct process *apply_comm(struct process_table *table, const struct record *record)
{
    const char *comm = record->comm.name;
    if (record->comm.is_exec)
        return start_thread(table, record->tid, new_process(table, record->pid), comm)->process;

    struct thread *thread = process_table_thread(table, record->pid, record->tid);
    name_thread(thread, comm);
    return thread->process;
}

static struct process *apply_fork(struct process_table *table, const struct record *record)
{
    if (record->fork.already_running)
        return process_table_thread(table, record->pid, record->tid)->process;

    const struct thread *parent =
        process_table_thread(table, record->fork.parent_pid, record->fork.parent_tid);
    struct process *process = process_table_find(table, record->pid);
    if (!process || record->pid != record->fork.parent_pid) {
        process = new_process(table, record->pid);
        maps_copy(process, parent->process);
    }
    return start_thread(table, record->tid, process, parent->comm)->process;
}

static void forget_departed(struct process_table *table, uint64_t now)
{
    for (struct departure *oldest; (oldest = g_queue_peek_head(&table->departures));) {
        if (now < oldest->time || now - oldest->time < AFTERLIFE_NS)
            break;
        struct thread *thread = find_thread(table, oldest->tid);
        if (thread && thread->exit_time == oldest->time) {
            process_table_release(table, thread->process);
            g_hash_table_remove(table->threads, GUINT_TO_POINTER(oldest->tid));
            table->recent = NULL;
        }
        g_free(g_queue_pop_head(&table->departures));
    }
}

static struct process *apply_exit(struct process_table *table, const struct record *record)
{
    forget_departed(table, record->time);
    struct thread *thread = find_thread(table, record->tid);
    if (!thread)
        return NULL;
    struct departure departure = {record->tid, MAX(record->time, 1)};
    thread->exit_time = departure.time;
    g_queue_push_tail(&table->departures, g_memdup2(&departure, sizeof(departure)));
    return thread->process;
}

static void forget_maps(struct process_table *table)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->processes);
    for (void *process; g_hash_table_iter_next(&iterator, NULL, &process);)
        maps_clear(process);
}

struct process *process_table_apply(struct process_table *table, const struct record *record)
{
    switch (record->kind) {
    case RECORD_MAP:
        return apply_map(table, record);
    case RECORD_COMM:
        return apply_comm(table, record);
    case RECORD_FORK:
        return apply_fork(table, record);
    case RECORD_EXIT:
        return apply_exit(table, record);
    case RECORD_MAPS_LOST:
        forget_maps(table);
        return NULL;
    default:
        return NULL;
    }
}
