#include "record/program/observer/programs.h"

#include <signal.h>
#include <sys/mman.h>

#include "record/base/kernel/sample_clock.h"
#include "record/pipeline/samples/rows.h"
#include "record/program/channel/markers.h"
#include "record/program/channel/ticks.h"
#include "record/program/heap/heap.h"
#include "record/program/heap/launch.h"
#include "record/program/heap/protocol.h"
#include "record/program/observer/name_list.h"
#include "record/program/observer/own_samples.h"
#include "record/program/regions/regions.h"
#include "util/container.h"
#include "util/text.h"

enum {
    WRITE_INTERVAL_NS = 200000000,
};

/* An address space that has a channel, or is expected to make one. */
struct program {
    struct programs *programs;
    struct process *process;
    const char *name; /* Interned. */
    /* struct channel_source. The `reader` of each is a GSList of the programs that write to it. */
    GSList *sources;
    struct heap *heap;
    const struct channel_source *heap_source; /* The one that forked children do not share. */
    bool heap_uses_ticks;
    struct region_stacks *regions;
    bool awaits_heap;    /* From an exec until the library reports. */
    bool awaits_markers; /* From the loading of markers until they connect. */
    bool has_markers;
    bool markers_stopped;
    uint64_t gone_time; /* When the pid was found to be free. */
};

struct programs {
    struct companion companion;
    struct refiner refiner;
    struct refiner own_code_filter;
    struct program_settings settings;
    bool expects_heap; /* From every program that is sampled. */
    struct listener *listener;
    struct channel_merger *in_ns, *in_ticks; /* No process has events of one kind in both. */
    struct tick_map tick_map;
    struct pipeline *pipeline;
    struct heaps *heaps;
    struct regions *regions;
    GHashTable *by_pid;     /* struct program */
    GHashTable *unwanted;   /* The sources of processes that are not being recorded. */
    GHashTable *pid_by_tid; /* For the threads that programs were seen to start. */
    struct name_list without_heap, without_new, without_markers;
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
    program->name = g_intern_string(
        process_table_thread(pipeline_processes(programs->pipeline), process->pid, process->pid)
            ->comm);
    process->references++;
    g_hash_table_insert(programs->by_pid, GUINT_TO_POINTER(process->pid), program);
    return program;
}

static void add_source(struct program *program, struct channel_source *source)
{
    source->reader = g_slist_append(source->reader, program);
    program->sources = g_slist_prepend(program->sources, source);
}

static void note_omissions(const struct program *program)
{
    struct programs *programs = program->programs;
    bool lacks_heap = program->awaits_heap || (program->heap && heap_has_stopped(program->heap));
    for (const GSList *link = program->sources; link && program->heap; link = link->next) {
        const struct channel_source *source = link->data;
        lacks_heap |= source->memory->child_gave_up != 0;
        if (source->memory->misses_new)
            name_list_add(&programs->without_new, program->name);
    }
    if (lacks_heap)
        name_list_add(&programs->without_heap, program->name);
    if (program->markers_stopped || (program->awaits_markers && !program->has_markers))
        name_list_add(&programs->without_markers, program->name);
}

static void program_destroy(void *pointer)
{
    struct program *program = pointer;
    struct programs *programs = program->programs;
    note_omissions(program);
    for (const GSList *link = program->sources; link; link = link->next) {
        struct channel_source *source = link->data;
        source->reader = g_slist_remove(source->reader, program);
        if (source->reader)
            merger_end_thread(source, program->process->pid);
        else
            merger_drop(source);
    }
    g_slist_free(program->sources);
    heap_destroy(program->heap);
    region_stacks_destroy(program->regions);
    process_table_release(pipeline_processes(programs->pipeline), program->process);
    g_free(program);
}

/* At its first event, the process table is at the time when the channel's process existed. */
static void adopt(struct programs *programs, struct channel_source *source)
{
    struct program *program = find_program(programs, source->pid);
    struct process *process =
        process_table_find(pipeline_processes(programs->pipeline), source->pid);
    if (g_hash_table_contains(programs->unwanted, source) || !(program || process)) {
        g_hash_table_add(programs->unwanted, source);
        return;
    }
    add_source(program ?: add_program(programs, process), source);
}

/* The program whose thread wrote to the channel. If that is unknown, the oldest that uses it. */
static struct program *find_writer(const struct programs *programs,
                                   const struct channel_source *source, uint32_t tid)
{
    const GSList *writers = source->reader;
    if (!writers || !writers->next)
        return writers ? writers->data : NULL;
    struct program *program = g_hash_table_lookup(
        programs->by_pid, g_hash_table_lookup(programs->pid_by_tid, GUINT_TO_POINTER(tid)));
    return program && g_slist_find(program->sources, source) ? program : writers->data;
}

static bool is_about_markers(const struct channel_event *event)
{
    return event->kind <= MEMREC_END_ || event->kind == MEMREC_MARKERS_ ||
           event->kind == MEMREC_MARKERS_OFF_ ||
           (event->kind == MEMREC_LOSS_ && event->count >= 3 &&
            event->words[0] == MEMREC_LOST_MARKER_);
}

static void apply_marker(struct program *program, const struct channel_event *event)
{
    const struct program_settings *settings = &program->programs->settings;
    program->has_markers = true;
    /* The program runs on while the recorder catches up. */
    if (event->kind == MEMREC_MARKERS_ || program->markers_stopped ||
        settings->was_over_at(settings->context, event->time))
        return;
    if (event->kind == MEMREC_MARKERS_OFF_) {
        program->markers_stopped = true;
        g_clear_pointer(&program->regions, region_stacks_destroy);
        return;
    }
    if (!program->regions)
        program->regions = region_stacks_create(program->programs->regions);
    region_stacks_apply(program->regions, event);
}

/* Any of the channel's writers may have lost markers. They are counted once. */
static void apply_marker_loss(const struct channel_source *source, struct channel_event event)
{
    uint64_t words[] = {event.words[0], event.words[1], event.words[2]};
    event.words = words;
    for (const GSList *link = source->reader; link; link = link->next, words[2] = 0)
        apply_marker(link->data, &event);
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
    if (!source->reader)
        adopt(programs, source);
    struct program *program = find_writer(programs, source, run->tid);
    if (program && programs->heaps && has_allocations(*run)) {
        if (!program->heap)
            program->heap = heap_create(programs->heaps, program->process, NULL);
        program->heap_uses_ticks = source->merger == programs->in_ticks;
        program->awaits_heap = false;
        program->heap_source = source;
        heap_apply(program->heap, source, run);
        return;
    }
    for (struct channel_event event; channel_run_take(run, &event);) {
        if (!program || !is_about_markers(&event))
            continue;
        if (event.kind == MEMREC_LOSS_)
            apply_marker_loss(source, event);
        else
            apply_marker(program, &event);
    }
}

static void reach(struct refiner *self, uint64_t time)
{
    struct programs *programs = programs_of(self);
    if (time >= programs->refresh_time) {
        programs->refresh_time = sample_clock_ns();
        if (programs->settings.heap_command)
            tick_map_extend(&programs->tick_map);
        for (struct offer offer; listener_take(programs->listener, &offer);)
            merger_add(programs->settings.heap_command && offer.memory->uses_ticks
                           ? programs->in_ticks
                           : programs->in_ns,
                       &offer);
        merger_refresh(programs->in_ns);
        merger_refresh(programs->in_ticks);
    }
    merger_until(programs->in_ns, time);
    if (programs->settings.heap_command)
        merger_until(programs->in_ticks, tick_map_convert(&programs->tick_map, time));
}

static void observe_fork(struct programs *programs, const struct record *record,
                         struct process *process)
{
    const struct program *parent = find_program(programs, record->fork.parent_pid);
    if (record->fork.already_running)
        return;
    if (record->pid != record->fork.parent_pid)
        g_hash_table_remove(programs->by_pid, GUINT_TO_POINTER(record->pid));
    if (parent)
        g_hash_table_insert(programs->pid_by_tid, GUINT_TO_POINTER(record->tid),
                            GUINT_TO_POINTER(record->pid));
    if (!parent || record->pid == record->fork.parent_pid)
        return;
    struct program *child = add_program(programs, process);
    for (const GSList *link = parent->sources; link; link = link->next)
        if (link->data != parent->heap_source)
            add_source(child, link->data);
    child->has_markers = parent->has_markers;
    if (parent->heap)
        child->heap = heap_create(programs->heaps, process, parent->heap);
    if (parent->regions)
        child->regions = region_stacks_fork(parent->regions, record->fork.parent_tid, record->tid);
}

static void observe_exec(struct programs *programs, const struct record *record,
                         struct process *process)
{
    g_hash_table_remove(programs->by_pid, GUINT_TO_POINTER(record->pid));
    if (programs->expects_heap)
        add_program(programs, process)->awaits_heap = true;
}

/* The preloaded library includes memrec.h too, and has its recorder from the environment. */
static void look_for_markers(struct programs *programs, struct process *process, struct map *map)
{
    struct names *names = pipeline_names(programs->pipeline);
    if (!map || !(map->protection & PROT_EXEC) || strstr(map->path, "/" HEAP_LIBRARY))
        return;
    if (programs->settings.samples_others) {
        g_autofree char *obstacle = markers_enable(names, process, map);
        if (obstacle)
            writer_set_meta(pipeline_writer(programs->pipeline), "region_obstacle",
                            sql_text(obstacle));
    } else if (markers_connect_at_load(names, process, map)) {
        (find_program(programs, process->pid) ?: add_program(programs, process))->awaits_markers =
            true;
    }
}

static void observe_code(struct programs *programs, const struct record *record,
                         struct process *process)
{
    const struct program *program = find_program(programs, record->pid);
    if (program && program->heap)
        heap_code_changed(program->heap);
    look_for_markers(programs, process, process_find_map(process, record->map.start));
}

static void observe_exit(struct programs *programs, const struct record *record)
{
    const struct program *program = find_program(programs, record->pid);
    g_hash_table_remove(programs->pid_by_tid, GUINT_TO_POINTER(record->tid));
    if (!program)
        return;
    if (program->regions)
        region_stacks_end_thread(program->regions, record->tid);
    for (const GSList *link = program->sources; link; link = link->next)
        merger_end_thread(link->data, record->tid);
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
        observe_exit(programs, record);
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
    if (!program || !programs->settings.shares_clock)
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

static enum skip_reason skip_own_code(struct refiner *self,
                                      const struct event_spec *event G_GNUC_UNUSED,
                                      struct record *record, struct thread *thread)
{
    const struct programs *programs = CONTAINER_OF(self, struct programs, own_code_filter);
    const struct program *program = find_program(programs, record->pid);
    return program && record->mode == MODE_USER &&
                   is_own_code(pipeline_names(programs->pipeline), thread->process,
                               record->sample.ip, program->has_markers)
               ? SKIP_OWN
               : SKIP_NONE;
}

/* Other code touches a channel for us: memcpy, and the kernel at a page fault. */
static enum skip_reason skip_own_data(struct refiner *self,
                                      const struct event_spec *event G_GNUC_UNUSED,
                                      struct record *record, struct thread *thread)
{
    const struct measurement *access = &record->sample.measurement;
    return access->addr_origin && find_program(programs_of(self), record->pid) &&
                   is_own_data(thread->process, access->addr)
               ? SKIP_OWN
               : SKIP_NONE;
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
    if (programs->settings.heap_command && programs->settings.shares_clock) {
        programs->heaps = heaps_create(pipeline);
        programs->refiner.find_object = find_object;
    }
    pipeline_add_refiner(pipeline, &programs->refiner);
    pipeline_prepend_refiner(pipeline, &programs->own_code_filter);
    /* The processes that were running have been described by now. */
    g_autoptr(GList) running = process_table_list(pipeline_processes(pipeline));
    for (const GList *link = running; link; link = link->next) {
        struct process *process = link->data;
        FOR_EACH_CODE_MAP (map, process)
            look_for_markers(programs, process, map);
    }
}

static void write_totals(struct programs *programs)
{
    regions_write(programs->regions);
    if (programs->heaps)
        heaps_write_counts(programs->heaps);
}

static void end_file(struct refiner *self)
{
    write_totals(CONTAINER_OF(self, struct programs, refiner));
}

static void begin_file(struct refiner *self)
{
    regions_reset_totals(CONTAINER_OF(self, struct programs, refiner)->regions);
}

static gboolean is_over(void *pid, void *value, void *settled_time)
{
    struct program *program = value;
    if (!program->gone_time && kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH)
        program->gone_time = sample_clock_ns();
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
    reach(&programs->refiner, sample_clock_ns());
    write_totals(programs);
    g_hash_table_remove_all(programs->by_pid);
    struct writer *writer = pipeline_writer(programs->pipeline);
    name_list_write(&programs->without_heap, writer, "heap_unreported");
    name_list_write(&programs->without_new, writer, "heap_unreported_new");
    name_list_write(&programs->without_markers, writer, "region_unreported");
}

static void destroy(struct companion *self)
{
    struct programs *programs = (struct programs *)self;
    g_hash_table_unref(programs->by_pid);
    g_hash_table_unref(programs->unwanted);
    g_hash_table_unref(programs->pid_by_tid);
    merger_destroy(programs->in_ns);
    merger_destroy(programs->in_ticks);
    listener_destroy(programs->listener);
    heaps_destroy(programs->heaps);
    regions_destroy(programs->regions);
    g_free(programs);
}

static char *why_no_sites(const struct programs *programs)
{
    if (!programs->settings.heap_command)
        return g_strdup("--heap cannot load its library into a running process; start the program "
                        "with memrec");
    if (!programs->settings.shares_clock)
        return g_strdup("this kernel stamps samples with a clock that programs cannot read; "
                        "it takes Linux 4.1");
    return heap_obstacle(programs->settings.heap_command);
}

struct companion *programs_create(const struct program_settings *settings)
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
        .refiner = {.reach = reach,
                    .observe = observe,
                    .refine = skip_own_data,
                    .annotate = annotate,
                    .file_ends = end_file,
                    .file_begins = begin_file},
        .own_code_filter = {.refine = skip_own_code},
        .settings = *settings,
        .listener = listener,
        .in_ns = merger_create(handle_run, programs),
        .in_ticks = merger_create(handle_run, programs),
        .by_pid = g_hash_table_new_full(NULL, NULL, NULL, program_destroy),
        .unwanted = g_hash_table_new(NULL, NULL),
        .pid_by_tid = g_hash_table_new(NULL, NULL),
    };
    if (!programs->settings.shares_clock)
        programs->refiner.reach = NULL;
    tick_map_extend(&programs->tick_map);
    g_autofree char *reason = settings->wants_heap ? why_no_sites(programs) : NULL;
    if (reason && !settings->quiet)
        text_say("no allocation sites: %s", reason);
    programs->expects_heap = settings->wants_heap && !reason && !settings->samples_others;
    return &programs->companion;
}
