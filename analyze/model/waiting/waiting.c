/* Runs the steps of state.h, and adds up the time. */
#include <math.h>

#include "analyze/engine/errand.h"
#include "analyze/engine/matcher.h"
#include "analyze/model/waiting/state.h"
#include "analyze/store/interactive.h"
#include "util/workers.h"

enum {
    ACCESSES_AT_ONCE = 256 /* For one thread. */
};

static void add_known(struct time_split *split, enum time_kind kind, double ns)
{
    split->kinds[kind] += ns;
    split->total += ns;
}

static void add_unknown(struct time_split *split, enum time_gap gap, double ns)
{
    add_known(split, TIME_UNKNOWN, ns);
    split->gaps[gap] += ns;
}

static void add_access_time(struct time_split *split, const struct access_state *access,
                            enum address_evidence evidence, double ns)
{
    if (evidence == EVIDENCE_NONE && access->lacks_addresses) {
        add_unknown(split, GAP_ADDRESS, ns);
        return;
    }
    if (evidence != EVIDENCE_CONTENDED && evidence != EVIDENCE_LINE_RECURS &&
        access->lacks_evidence) {
        add_unknown(split, GAP_FEW_TICKS, ns);
        return;
    }
    double contended = evidence == EVIDENCE_CONTENDED ? ns : ns * access->contended_share;
    double memory = 0;
    for (const struct tier *tier = access->tiers + LEVEL_L2; tier < access->tiers + LEVELS;
         tier++) {
        memory += ns * tier->shares[evidence] * tier->waits;
        split->doubts[TIME_MEMORY] += ns * tier->shares[evidence] * tier->doubt;
    }
    split->doubts[TIME_CONTENTION] += contended * access->contention_doubt;
    add_known(split, TIME_MEMORY, memory);
    add_known(split, TIME_CONTENTION, contended * access->contention_waits);
    add_known(split, TIME_OTHER, ns - memory - contended * access->contention_waits);
}

static void add_site_time(struct time_split *split, const struct waiting *waiting,
                          const struct site_time *site, enum address_evidence evidence, double ns)
{
    uint32_t access = waiting->instructions[site->instruction].access;
    if (!site->is_tick || site->is_overhead)
        return;
    if (site->kind == TIME_UNKNOWN)
        add_unknown(split, site->gap, ns);
    else if (site->kind != TIME_MEMORY)
        add_known(split, site->kind, ns);
    else if (access)
        add_access_time(split, &waiting->state->accesses[access - 1], evidence, ns);
}

static void add_split(struct time_split *sum, const struct time_split *more)
{
    sum->total += more->total;
    sum->ticks += more->ticks;
    for (enum time_kind kind = 0; kind < TIME_KINDS; kind++) {
        sum->kinds[kind] += more->kinds[kind];
        sum->doubts[kind] += more->doubts[kind];
    }
    for (enum time_gap gap = 0; gap < GAPS; gap++)
        sum->gaps[gap] += more->gaps[gap];
}

static void add_up_sites(struct waiting *waiting)
{
    struct waiting_state *state = waiting->state;
    for (uint32_t id = 0; id < state->site_limit; id++) {
        struct site_time *site = &state->sites[id];
        const double *ns = state->site_ns[id];
        if (site->is_overhead)
            state->overhead_ns += ns[EVIDENCE_NONE];
        if (!site->is_tick || site->is_overhead)
            continue;
        struct time_split split = {.ticks = site->rows};
        for (enum address_evidence evidence = 0; evidence < EVIDENCES; evidence++) {
            if (!ns[evidence])
                continue;
            double before = time_split_waiting(&split);
            add_site_time(&split, waiting, site, evidence, ns[evidence]);
            site->waits[evidence] = (float)((time_split_waiting(&split) - before) / ns[evidence]);
        }
        struct instruction_time *instruction = &waiting->instructions[site->instruction];
        if (site->kind == TIME_MEMORY && instruction->access)
            add_split(&waiting->accesses[instruction->access - 1].time, &split);
        add_split(&waiting->whole, &split);
    }
}

/* The ticks at an instruction are shared among its hardware samples that missed. */
static void share_out_to_hardware(struct waiting *waiting)
{
    for (uint32_t id = 0; id < waiting->state->site_limit; id++) {
        struct site_time *site = &waiting->state->sites[id];
        const struct access_profile *profile = waiting_access_of_site(waiting, id);
        site->has_sampled_misses = profile && profile->latency_cost;
        if (site->is_tick || !site->has_sampled_misses)
            continue;
        for (enum address_evidence evidence = EVIDENCE_NONE + 1; evidence < EVIDENCES; evidence++)
            site->waits[evidence] =
                (float)(time_split_waiting(&profile->time) / profile->latency_cost);
    }
}

static void choose_level(struct access_profile *profile, const struct access_state *access)
{
    double all = 0, most = 0;
    for (enum memory_level level = LEVEL_L2; level < LEVELS; level++) {
        const struct tier *tier = &access->tiers[level];
        double share = tier->shares[EVIDENCE_NONE] * tier->waits;
        all += share;
        profile->tlb_misses += share * tier->tlb_misses;
        if (share > most) {
            most = share;
            profile->level = level;
            profile->latency = tier->cost.latency;
        }
    }
    profile->tlb_misses = all ? profile->tlb_misses / all : 0;
}

static void take_number(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    *(double *)sqlite3_user_data(context) = MAX(sqlite3_value_double(row[0]), 0);
}

/*
 * The time that no kept tick stands for: in a kernel that may not be sampled, or lost. Format 1
 * kept only the number of the ticks that were no samples.
 */
static bool add_unseen_time(struct waiting *waiting, GError **error)
{
    struct recording *recording = waiting->state->recording;
    struct time_split *whole = &waiting->whole;
    for (uint32_t at = 0; waiting->state->tick_limit <= 1 && at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        add_known(whole, TIME_OTHER, (double)event->skipped[SKIP_NO_ACCESS].cost);
        add_unknown(whole, GAP_INSTRUCTION, (double)event->skipped[SKIP_UNKNOWN_ACCESS].cost);
        add_unknown(whole, GAP_UNREADABLE,
                    (double)event->skipped[SKIP_UNREADABLE_CODE].cost +
                        (double)event->skipped[SKIP_UNREADABLE_KERNEL].cost);
        add_unknown(whole, GAP_LOST, (double)event->skipped[SKIP_FILTERED].cost);
    }
    bool sampled_kernel = recording_meta_number(recording, "kernel_sampled");
    for (uint32_t id = 0; id < waiting->instruction_limit; id++)
        sampled_kernel |= waiting->instructions[id].in_kernel && waiting->instructions[id].ns;
    double cpu_ns = recording_meta_number(recording, "cpu_ns");
    double unseen = MAX(cpu_ns - waiting->state->overhead_ns - whole->total, 0), faults = 0;
    waiting->state->sampled_kernel = sampled_kernel;
    whole->is_user_only = !sampled_kernel && !cpu_ns;
    if (!sampled_kernel && cpu_ns &&
        !reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(ns) FROM (SELECT total(period) * avg(duration_ns) FILTER "
                      "(WHERE duration_ns < 1e6) AS ns FROM raw_fault)",
                      take_number, &faults, error))
        return false;
    /* A fault that took a millisecond was preempted, and is left out of the mean. */
    faults = MIN(faults, unseen);
    add_known(whole, TIME_FAULTS, faults);
    whole->doubts[TIME_FAULTS] += faults / 5;
    add_unknown(whole, sampled_kernel ? GAP_LOST : GAP_KERNEL, unseen - faults);
    return true;
}

struct access_worker {
    const struct waiting *waiting;
    void (*step)(void *context, uint32_t index);
    void *context;
    size_t size;
    atomic_uint next;
};

static void take_steps(void *data)
{
    struct access_worker *shared = data;
    const struct waiting *waiting = shared->waiting;
    g_autofree void *copy = g_memdup2(shared->context, shared->size);
    for (uint32_t first;
         !waiting->state->recording->reader->cancelled &&
         (first = atomic_fetch_add(&shared->next, ACCESSES_AT_ONCE)) < waiting->access_count;)
        for (uint32_t at = first; at < MIN(first + ACCESSES_AT_ONCE, waiting->access_count); at++)
            shared->step(copy ?: shared->context, at);
}

void waiting_for_each_access(const struct waiting *waiting,
                             void (*step)(void *context, uint32_t index), void *context,
                             size_t size)
{
    workers_run(take_steps, &(struct access_worker){waiting, step, context, size, 0}, 0,
                CLAMP(waiting->access_count / ACCESSES_AT_ONCE, 1,
                      waiting->state->recording->reader->connection_count));
}

static void free_loop(void *data)
{
    struct studied_loop *loop = data;
    g_array_unref(loop->accesses);
    g_array_unref(loop->speeds);
    g_free(loop);
}

static void free_function(void *function)
{
    function_loops_destroy(function);
}

static void free_waiting(void *data)
{
    struct waiting *waiting = data;
    struct waiting_state *state = waiting->state;
    for (uint32_t at = 0; at < waiting->access_count; at++) {
        g_clear_pointer(&state->accesses[at].strides, g_array_unref);
        g_clear_pointer(&state->accesses[at].rounds_left, g_array_unref);
    }
    g_ptr_array_unref(state->loops);
    g_ptr_array_unref(state->codes);
    g_ptr_array_unref(state->functions);
    g_free(state->sites);
    g_free(state->site_ns);
    g_free(state->access_of_site);
    g_free(state->accesses);
    g_free(state->observations);
    g_free(state->by_place);
    g_free(state->sample_evidence);
    g_free(state->tick_evidence);
    g_free(state);
    g_free(waiting->accesses);
    g_free(waiting->instructions);
    g_free(waiting);
}

static bool analyse(struct field *field, struct recording *recording, GError **error)
{
    struct waiting *waiting = field->state = g_new0(struct waiting, 1);
    struct waiting_state *state = waiting->state = g_new0(struct waiting_state, 1);
    field->free_state = free_waiting;
    state->recording = recording;
    state->functions = g_ptr_array_new_with_free_func(free_function);
    state->codes = g_ptr_array_new_with_free_func(g_free);
    state->loops = g_ptr_array_new_with_free_func(free_loop);
    g_auto(errand_t) errand;
    errand_start(&errand, recording, waiting_load_ahead, NULL);
    cache_model_init(&waiting->caches, recording);
    if (!waiting_load_sites(waiting, error) || !waiting_study_code(waiting, error) ||
        !waiting_gather_evidence(waiting, error))
        return false;
    waiting_find_patterns(waiting);
    waiting_find_tiers(waiting);
    if (!recording_check_cancelled(recording, error))
        return false;
    waiting_find_stalls(waiting);
    if (!recording_check_cancelled(recording, error))
        return false;
    add_up_sites(waiting);
    share_out_to_hardware(waiting);
    for (uint32_t at = 0; at < waiting->access_count; at++)
        choose_level(&waiting->accesses[at], &state->accesses[at]);
    return !waiting->has_time || add_unseen_time(waiting, error);
}

const struct waiting *waiting_of(struct recording *recording, GError **error)
{
    /* As a field it is made once, and made again when the recording is refreshed. */
    static const struct attribute analysis = {.prepare = analyse};
    const struct field *field = field_get(recording, &analysis, error);
    return field ? field->state : NULL;
}

bool waiting_has_ticks(struct recording *recording, bool *has_ticks, GError **error)
{
    uint32_t tick_limit = 0;
    bool is_known = reader_id_limit(recording->reader, "raw_tick", "id", &tick_limit, error);
    *has_ticks = recording->has_timer || tick_limit > 1;
    return is_known;
}

const struct waiting *waiting_times_of(struct recording *recording, GError **error)
{
    static struct waiting_state no_state;
    static const struct waiting timeless = {.state = &no_state};
    bool has_ticks;
    if (!waiting_has_ticks(recording, &has_ticks, error))
        return NULL;
    return has_ticks ? waiting_of(recording, error) : &timeless;
}

struct split_scan {
    _Alignas(128) const struct waiting *waiting; /* Each worker has its own cache lines. */
    const struct matcher *matcher;
    const uint8_t *evidence;
    uint32_t id_limit;
    struct selected_site {
        uint64_t ns[EVIDENCES];
        uint64_t ticks;
    } * sites;
    double tick_ns, tick_squares;
};

static void add_if_selected(void *data, const struct sample *sample)
{
    struct split_scan *scan = data;
    const struct waiting_state *state = scan->waiting->state;
    uint64_t id = sample->inputs[INPUT_ID].value, site = sample->inputs[INPUT_SITE].value;
    if (id >= scan->id_limit || site >= state->site_limit ||
        matcher_judge(scan->matcher, sample) != VERDICT_SHOWN)
        return;
    scan->sites[site].ns[scan->evidence[id]] += sample->inputs[INPUT_PERIOD].value;
    scan->sites[site].ticks++;
    double ns = state->sites[site].is_tick ? (double)sample->inputs[INPUT_PERIOD].value : 0;
    scan->tick_ns += ns;
    scan->tick_squares += ns * ns;
}

static void add_selected_sites(struct time_split *split, const struct split_scan *scans,
                               unsigned count)
{
    const struct waiting *waiting = scans->waiting;
    for (const struct split_scan *scan = scans; scan < scans + count; scan++) {
        split->tick_ns += scan->tick_ns;
        split->tick_squares += scan->tick_squares;
    }
    for (uint32_t id = 0; id < waiting->state->site_limit; id++) {
        const struct site_time *site = &waiting->state->sites[id];
        for (const struct split_scan *scan = scans; site->is_tick && scan < scans + count; scan++)
            split->ticks += (double)scan->sites[id].ticks;
        for (enum address_evidence evidence = 0; site->is_tick && evidence < EVIDENCES;
             evidence++) {
            uint64_t ns = 0;
            for (const struct split_scan *scan = scans; scan < scans + count; scan++)
                ns += scan->sites[id].ns[evidence];
            if (ns)
                add_site_time(split, waiting, site, evidence, (double)ns);
        }
    }
}

static bool split_selected(const struct waiting *waiting, const struct matcher *matcher,
                           const char *condition, struct time_split *split, GError **error)
{
    enum {
        MOST_WORKERS = 4 /* Each has its own copy of every site's sums. */
    };
    const struct waiting_state *state = waiting->state;
    struct split_scan scans[MOST_WORKERS];
    unsigned count = CLAMP(state->recording->reader->connection_count, 1, MOST_WORKERS);
    for (unsigned at = 0; at < count; at++)
        scans[at] =
            (struct split_scan){waiting, matcher, state->sample_evidence, state->sample_limit,
                                .sites = g_new0(struct selected_site, state->site_limit)};
    unsigned inputs = INPUT_BIT(INPUT_ID) | INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_PERIOD);
    bool is_done = scan_samples(state->recording,
                                &(struct scan){matcher->inputs | inputs, condition, add_if_selected,
                                               .workers = scans, sizeof(*scans), count},
                                error);
    scans->evidence = state->tick_evidence;
    scans->id_limit = state->tick_limit;
    /* A condition in SQL is on the `samples` view, which holds none of these. */
    is_done =
        is_done && (condition ||
                    scan_ticks(state->recording,
                               &(struct scan){.visit = add_if_selected, .workers = scans}, error));
    add_selected_sites(split, scans, count);
    for (unsigned at = 0; at < count; at++)
        g_free(scans[at].sites);
    return is_done;
}

bool waiting_split(struct recording *recording, const struct selection *selection,
                   struct time_split *split, GError **error)
{
    const struct waiting *waiting = waiting_times_of(recording, error);
    if (!waiting)
        return false;
    struct matcher matcher;
    bool is_done = matcher_init(&matcher, recording, selection, error);
    *split = waiting->whole;
    if (is_done && (matcher.count || selection->condition)) {
        *split = (struct time_split){.is_user_only = !waiting->state->sampled_kernel};
        if (waiting->has_time)
            is_done = split_selected(waiting, &matcher, selection->condition, split, error);
    }
    matcher_deinit(&matcher);
    return is_done;
}

const struct access_profile *waiting_access_of_site(const struct waiting *waiting, uint64_t site)
{
    const struct waiting_state *state = waiting->state;
    uint32_t access = site < state->site_limit ? state->access_of_site[site] : 0;
    return access ? &waiting->accesses[access - 1] : NULL;
}

uint32_t waiting_instruction_of_site(const struct waiting *waiting, uint64_t site)
{
    return waiting->state->sites[site].instruction;
}

double time_split_percent(const struct time_split *split, enum time_kind kind)
{
    return 100 * split->kinds[kind] / split->total;
}

double time_split_margin(const struct time_split *split, enum time_kind kind)
{
    double doubt = kind == TIME_OTHER ? split->doubts[TIME_MEMORY] + split->doubts[TIME_CONTENTION]
                                      : split->doubts[kind];
    /* Ticks of unequal periods tell as much as this many equal ones (Kish). */
    double worth =
        split->tick_squares ? split->tick_ns * split->tick_ns / split->tick_squares : split->ticks;
    /* Two standard errors, by Agresti and Coull's interval, which also holds near 0 and 1. */
    double ticks = worth + 4, share = (worth * split->kinds[kind] / split->total + 2) / ticks;
    return 100 * hypot(doubt / split->total, 2 * sqrt(share * (1 - share) / ticks));
}

const char *time_kind_name(enum time_kind kind)
{
    static const char *const names[TIME_KINDS] = {"memory", "contention", "page faults", "other",
                                                  "unknown"};
    return names[kind];
}

const char *access_pattern_name(enum access_pattern pattern)
{
    static const char *const names[PATTERNS] = {
        NULL, "fixed address", "sequential", "strided", "indirect", "computed", "pointer chase"};
    return names[pattern];
}
