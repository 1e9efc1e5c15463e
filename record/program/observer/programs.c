#include "record/program/observer/programs.h"

#include <signal.h>
#include <sys/mman.h>

#include "record/pipeline/samples/rows.h"
#include "record/program/channel/invite.h"
#include "record/program/channel/ticks.h"
#include "record/program/heap/heap.h"
#include "record/program/heap/launch.h"
#include "record/program/regions/regions.h"
#include "util/container.h"
#include "util/text.h"

enum {
    WRITE_INTERVAL_NS = 200000000,
    MOST_SILENT_NAMES = 5,
};

/* An address space that has said something, or is expected to. */
struct program {
    struct programs *programs;
    struct process *process;
    GSList *sources; /* struct channel_source */
    struct heap *heap;
    bool heap_uses_ticks;
    struct region_stacks *regions;
    const char *silent_name; /* Set from an exec until the library reports. */
    uint64_t gone_time;      /* When the pid was found to be free. */
};

struct programs {
    struct companion companion;
    struct refiner refiner;
    const char *command;  /* The one that runs with the library preloaded; NULL if none does. */
    bool invites;         /* Processes that memrec did not start are sampled. */
    bool shares_clock;    /* Samples can be compared with the programs' times. */
    bool expects_reports; /* From every program that is sampled. */
    const struct control *control;
    struct listener *listener;
    struct merger *in_ns, *in_ticks; /* No process has events of one kind in both. */
    struct tick_map tick_map;
    struct pipeline *pipeline;
    struct heaps *heaps;
    struct regions *regions;
    GHashTable *by_pid;   /* struct program */
    GHashTable *unwanted; /* The sources of processes that are not being recorded. */
    GPtrArray *silent;    /* The names of some that never loaded the library. */
    uint64_t refresh_time;
    uint64_t write_time;
};

static struct programs *programs_of(struct refiner *refiner)
{
    return CONTAINER_OF(refiner, struct programs, refiner);
}

static struct program *find_program(const struct programs *programs, uint32_t pid)
{
    return g_hash_table_lookup(programs->by_pid, GUINT_TO_POINTER(pid));
}

static struct program *add_program(struct programs *programs, struct process *process)
{
    struct program *program = g_new0(struct program, 1);
    program->programs = programs;
    program->process = process;
    process->references++;
    g_hash_table_insert(programs->by_pid, GUINT_TO_POINTER(process->pid), program);
    return program;
}

static void program_destroy(void *pointer)
{
    struct program *program = pointer;
    struct programs *programs = program->programs;
    if (program->silent_name && programs->silent->len < MOST_SILENT_NAMES &&
        !g_ptr_array_find(programs->silent, program->silent_name, NULL))
        g_ptr_array_add(programs->silent, (char *)program->silent_name);
    for (const GSList *link = program->sources; link; link = link->next)
        merger_drop(link->data);
    g_slist_free(program->sources);
    heap_destroy(program->heap);
    region_stacks_destroy(program->regions);
    process_table_release(pipeline_processes(programs->pipeline), program->process);
    g_free(program);
}

/* At its first event, the process table is at the time when the channel's process existed. */
static struct program *adopt(struct programs *programs, struct channel_source *source)
{
    struct program *program = find_program(programs, source->pid);
    struct process *process =
        process_table_find(pipeline_processes(programs->pipeline), source->pid);
    if (g_hash_table_contains(programs->unwanted, source) || !(program || process)) {
        g_hash_table_add(programs->unwanted, source);
        return NULL;
    }
    source->reader = program = program ?: add_program(programs, process);
    program->sources = g_slist_prepend(program->sources, source);
    return program;
}

static bool is_about_markers(const struct channel_event *event)
{
    return event->kind <= MEMREC_END_ || (event->kind == MEMREC_LOSS_ && event->count >= 3 &&
                                          event->words[0] == MEMREC_LOST_MARKER_);
}

static void apply_marker(struct program *program, const struct channel_event *event)
{
    /* The program runs on while the recorder catches up. */
    if (control_was_over_at(program->programs->control, event->time))
        return;
    if (!program->regions)
        program->regions = region_stacks_create(program->programs->regions);
    region_stacks_apply(program->regions, event);
}

/* A channel has either markers or allocations. */
static bool has_allocations(struct channel_run run)
{
    struct channel_event first;
    return channel_run_take(&run, &first) && !is_about_markers(&first);
}

static void handle_run(void *context, struct channel_source *source, struct channel_run *run)
{
    struct programs *programs = context;
    struct program *program = source->reader ?: adopt(programs, source);
    if (program && programs->heaps && has_allocations(*run)) {
        if (!program->heap)
            program->heap = heap_create(programs->heaps, program->process, NULL);
        program->heap_uses_ticks = source->merger == programs->in_ticks;
        program->silent_name = NULL;
        heap_apply(program->heap, source, run);
        return;
    }
    for (struct channel_event event; channel_run_take(run, &event);)
        if (program && is_about_markers(&event))
            apply_marker(program, &event);
}

static void reach(struct refiner *self, uint64_t time)
{
    struct programs *programs = programs_of(self);
    if (time >= programs->refresh_time) {
        programs->refresh_time = (uint64_t)g_get_monotonic_time() * 1000;
        if (programs->command)
            tick_map_extend(&programs->tick_map);
        for (struct offer offer; listener_take(programs->listener, &offer);)
            merger_add(programs->command && offer.memory->uses_ticks ? programs->in_ticks
                                                                     : programs->in_ns,
                       &offer);
        merger_refresh(programs->in_ns);
        merger_refresh(programs->in_ticks);
    }
    merger_until(programs->in_ns, time);
    if (programs->command)
        merger_until(programs->in_ticks, tick_map_convert(&programs->tick_map, time));
}

static void observe_fork(struct programs *programs, const struct record *record,
                         struct process *process)
{
    const struct program *parent = find_program(programs, record->fork.parent_pid);
    if (record->fork.already_running || record->pid == record->fork.parent_pid)
        return;
    g_hash_table_remove(programs->by_pid, GUINT_TO_POINTER(record->pid));
    if (!parent)
        return;
    struct program *child = add_program(programs, process);
    if (parent->heap)
        child->heap = heap_create(programs->heaps, process, parent->heap);
    if (parent->regions)
        child->regions = region_stacks_fork(parent->regions, record->fork.parent_tid, record->tid);
}

static void observe_exec(struct programs *programs, const struct record *record,
                         struct process *process)
{
    g_hash_table_remove(programs->by_pid, GUINT_TO_POINTER(record->pid));
    if (programs->expects_reports)
        add_program(programs, process)->silent_name = g_intern_string(record->comm.name);
}

static void invite_if_wanted(const struct programs *programs, struct process *process,
                             struct map *map)
{
    int code = programs->invites && map && map->protection & PROT_EXEC
                   ? invite(pipeline_names(programs->pipeline), process, map)
                   : 0;
    if (code)
        writer_set_meta(pipeline_writer(programs->pipeline), "region_refusal",
                        sql_text(g_strerror(code)));
}

static void observe_code(struct programs *programs, const struct record *record,
                         struct process *process)
{
    const struct program *program = find_program(programs, record->pid);
    if (program && program->heap)
        heap_code_changed(program->heap);
    invite_if_wanted(programs, process, process_find_map(process, record->map.start));
}

static void observe(struct refiner *self, const struct record *record, struct process *process)
{
    struct programs *programs = programs_of(self);
    if (!process || record->pid == RECORD_UNKNOWN)
        return;
    if (record->kind == RECORD_FORK) {
        observe_fork(programs, record, process);
    } else if (record->kind == RECORD_COMM && record->comm.is_exec) {
        observe_exec(programs, record, process);
    } else if (record->kind == RECORD_MAP && record->map.protection & PROT_EXEC) {
        observe_code(programs, record, process);
    } else if (record->kind == RECORD_EXIT) {
        const struct program *program = find_program(programs, record->pid);
        if (program && program->regions)
            region_stacks_end_thread(program->regions, record->tid);
        merger_end_thread(programs->in_ns, record->pid, record->tid);
        merger_end_thread(programs->in_ticks, record->pid, record->tid);
    }
}

static struct object object_at(const struct program *program, uint64_t address, uint64_t time)
{
    if (!program || !program->heap)
        return (struct object){0};
    if (program->heap_uses_ticks)
        time = tick_map_convert(&program->programs->tick_map, time);
    return heap_find(program->heap, address, time);
}

/* A sample can come after later events: its interrupt may be held up before it writes the ring. */
static void annotate(struct refiner *self, struct named_sample *sample)
{
    const struct programs *programs = programs_of(self);
    const struct record *record = sample->record;
    const struct program *program = find_program(programs, record->pid);
    if (!program || !programs->shares_clock)
        return;
    const struct sample_record *access = &record->sample;
    if (program->heap && access->measurement.addr_origin)
        sample->object_id = heaps_store(
            programs->heaps, access->object
                                 ? *access->object
                                 : object_at(program, access->measurement.addr, record->time));
    if (program->regions)
        sample->region_id = region_stacks_at(program->regions, record->tid, record->time);
}

static struct object find_object(struct refiner *self, uint32_t pid, uint64_t address,
                                 uint64_t time)
{
    reach(self, time);
    return object_at(find_program(programs_of(self), pid), address, time);
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct programs *programs = (struct programs *)self;
    programs->pipeline = pipeline;
    programs->regions = regions_create(pipeline_writer(pipeline));
    if (programs->command && programs->shares_clock) {
        programs->heaps = heaps_create(pipeline);
        programs->refiner.find_object = find_object;
    }
    pipeline_add_refiner(pipeline, &programs->refiner);
    /* The processes that were running have been described by now. */
    g_autoptr(GList) running = process_table_list(pipeline_processes(pipeline));
    for (const GList *link = running; link; link = link->next) {
        struct process *process = link->data;
        for (GTreeNode *node = g_tree_node_first(process->maps); node;
             node = g_tree_node_next(node))
            invite_if_wanted(programs, process, g_tree_node_key(node));
    }
}

static void write_totals(struct programs *programs)
{
    regions_write(programs->regions);
    if (programs->heaps)
        heaps_write_counts(programs->heaps);
}

static gboolean is_over(void *pid, void *value, void *settled_time)
{
    struct program *program = value;
    if (!program->gone_time && kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH)
        program->gone_time = (uint64_t)g_get_monotonic_time() * 1000;
    return program->gone_time && program->gone_time < *(const uint64_t *)settled_time;
}

static gboolean drop_source(void *source, void *value G_GNUC_UNUSED, void *unused G_GNUC_UNUSED)
{
    merger_drop(source);
    return true;
}

/* Without this, a program that gives no samples would fill its channel. */
static void after_round(struct companion *self, uint64_t settled_time)
{
    struct programs *programs = (struct programs *)self;
    reach(&programs->refiner, settled_time);
    g_hash_table_foreach_remove(programs->by_pid, is_over, &settled_time);
    g_hash_table_foreach_remove(programs->unwanted, drop_source, NULL);
    if (settled_time >= programs->write_time) {
        programs->write_time = settled_time + WRITE_INTERVAL_NS;
        write_totals(programs);
    }
}

static void finished(struct companion *self)
{
    struct programs *programs = (struct programs *)self;
    programs->refresh_time = 0;
    reach(&programs->refiner, (uint64_t)g_get_monotonic_time() * 1000);
    write_totals(programs);
    g_hash_table_remove_all(programs->by_pid);
    if (programs->silent->len) {
        g_ptr_array_add(programs->silent, NULL);
        g_autofree char *names = g_strjoinv(", ", (GStrv)programs->silent->pdata);
        writer_set_meta(pipeline_writer(programs->pipeline), "heap_unreported", sql_text(names));
    }
}

static void destroy(struct companion *self)
{
    struct programs *programs = (struct programs *)self;
    g_hash_table_unref(programs->by_pid);
    g_hash_table_unref(programs->unwanted);
    g_ptr_array_unref(programs->silent);
    merger_destroy(programs->in_ns);
    merger_destroy(programs->in_ticks);
    listener_destroy(programs->listener);
    heaps_destroy(programs->heaps);
    regions_destroy(programs->regions);
    g_free(programs);
}

static char *why_no_sites(const struct programs *programs)
{
    if (!programs->command)
        return g_strdup("--heap cannot load its library into a running process; start the program "
                        "with memrec");
    if (!programs->shares_clock)
        return g_strdup("this kernel stamps samples with a clock that programs cannot read; "
                        "it takes Linux 4.1");
    return heap_obstacle(programs->command);
}

struct companion *programs_create(const struct settings *settings, const struct plan *plan,
                                  const struct control *control)
{
    g_autoptr(GError) error = NULL;
    struct listener *listener = listener_create(&error);
    if (!listener) {
        if (!settings->quiet)
            text_say("%s", error->message);
        return NULL;
    }
    struct programs *programs = g_new(struct programs, 1);
    *programs = (struct programs){
        .companion = {.started = started,
                      .after_round = after_round,
                      .finished = finished,
                      .destroy = destroy},
        .refiner = {.reach = reach, .observe = observe, .annotate = annotate},
        .command = heap_command(settings),
        .invites = target_request_is_given(&settings->target),
        .shares_clock = plan_event(plan, 0)->attr.use_clockid,
        .control = control,
        .listener = listener,
        .in_ns = merger_create(handle_run, programs),
        .in_ticks = merger_create(handle_run, programs),
        .by_pid = g_hash_table_new_full(NULL, NULL, NULL, program_destroy),
        .unwanted = g_hash_table_new(NULL, NULL),
        .silent = g_ptr_array_new(),
    };
    if (!programs->shares_clock)
        programs->refiner.reach = NULL;
    tick_map_extend(&programs->tick_map);
    g_autofree char *reason = settings->heap ? why_no_sites(programs) : NULL;
    if (reason && !settings->quiet)
        text_say("no allocation sites: %s", reason);
    programs->expects_reports = settings->heap && !reason && !programs->invites;
    return &programs->companion;
}
