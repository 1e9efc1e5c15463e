/*
 * One pass over the samples and ticks. For each address it finds how many of its thread's addresses
 * ago the same line and the same page were seen. Each core has its own near caches, and a program
 * has phases, so only a thread's own recent addresses say whether a line can have been at hand.
 */
#include "analyze/engine/attributes.h"
#include "analyze/model/sharing/sharing.h"
#include "analyze/model/waiting/state.h"
#include "util/huge_pages.h"

enum {
    MOST_OBSERVATIONS = 1 << 17,
    MOST_FOR_ONE_ACCESS = 4096,
    FEWEST_FOR_ONE_ACCESS = 2,
    LONGEST_GAP = 1 << GAP_BUCKETS,
    LARGEST_TABLE_BITS = 21,
    LAST_STEPS = 1 << 12,
    LONGEST_STEP_NS = 20000000,
};

/* A table of these forgets a line or page when another takes its place. */
struct last_seen {
    uint32_t tag;
    uint32_t clock;
};

struct last_step {
    uint64_t key;
    uint64_t address;
    uint64_t time;
};

struct thread_clock {
    uint32_t addresses;
    uint32_t last_access;
};

struct gatherer {
    struct waiting *waiting;
    const struct field *threads;
    const struct field *pools;
    struct thread_clock *clocks; /* By thread + 1. */
    struct last_seen *lines;
    struct last_seen *pages;
    unsigned table_bits;
    unsigned line_shift;
    struct last_step steps[LAST_STEPS];
    uint8_t *evidence; /* Of the table that is being read. */
    uint32_t id_limit;
};

static uint64_t hash_of(uint64_t key, uint64_t thread)
{
    uint64_t hash = (key + thread * UINT64_C(0xd6e8feb86659fd93)) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static uint64_t thread_of(const struct gatherer *gatherer, const struct sample *sample)
{
    struct maybe thread = field_read(gatherer->threads, sample);
    return thread.value + thread.known;
}

static uint8_t find_gap(const struct gatherer *gatherer, struct last_seen *table, uint64_t key,
                        uint64_t thread, uint32_t clock)
{
    uint64_t hash = hash_of(key, thread);
    struct last_seen *entry = &table[hash >> (64 - gatherer->table_bits)];
    uint32_t gap = entry->tag == (uint32_t)hash && entry->clock ? clock - entry->clock : 0;
    *entry = (struct last_seen){(uint32_t)hash, clock};
    if (gap && gap < LONGEST_GAP)
        return g_bit_storage(gap) - 1;
    return GAP_BUCKETS + g_bit_storage(MIN(clock, LONGEST_GAP)) - 1;
}

static void measure_step(struct gatherer *gatherer, uint64_t key, uint64_t time,
                         struct observation *seen)
{
    struct last_step *last = &gatherer->steps[key * UINT64_C(0x9e3779b97f4a7c15) >> 52];
    if (last->key == key && time > last->time && time - last->time < LONGEST_STEP_NS) {
        seen->step = (int64_t)(seen->address - last->address);
        seen->speed = (double)seen->step / (double)(time - last->time);
    }
    *last = (struct last_step){key, seen->address, time};
}

static enum address_evidence observe(struct gatherer *gatherer, const struct sample *sample,
                                     uint32_t access_number, bool is_tick)
{
    struct access_state *access = &gatherer->waiting->state->accesses[access_number - 1];
    uint64_t thread = thread_of(gatherer, sample);
    struct observation seen = {.address = sample->inputs[INPUT_ADDR].value, .is_tick = is_tick};
    bool is_kept = ++access->seen >= access->kept_one_in;
    if (is_kept || access->seen + 1 == access->kept_one_in)
        measure_step(gatherer, thread << 32 | access_number, sample->inputs[INPUT_TIME].value,
                     &seen);
    if (is_tick) {
        struct thread_clock *clock = &gatherer->clocks[thread];
        uint32_t now = ++clock->addresses;
        seen.line_gap =
            find_gap(gatherer, gatherer->lines, seen.address >> gatherer->line_shift, thread, now);
        seen.page_gap = find_gap(gatherer, gatherer->pages, seen.address / SMALL_PAGE, thread, now);
        seen.previous = clock->last_access;
        clock->last_access = access_number;
    }
    if (is_kept && access->observation_count < access->room) {
        struct maybe pool = field_read(gatherer->pools, sample);
        seen.pool = pool.value + pool.known;
        access->observations[access->observation_count++] = seen;
    }
    access->seen = is_kept ? 0 : access->seen;
    return evidence_of_gaps(seen.line_gap, seen.page_gap);
}

/* Hardware picks accesses evenly, so a sample stands for as much time as it took. Returns whether
 * it missed. */
static bool add_timing(struct waiting *waiting, const struct site_time *site, uint32_t index,
                       const struct sample *sample, bool is_contended)
{
    const struct recording *recording = waiting->state->recording;
    const struct cache_model *caches = &waiting->caches;
    struct access_state *access = &waiting->state->accesses[index];
    uint64_t id = sample->inputs[INPUT_LATENCY].value;
    double cycles =
        id < recording->latencies.id_limit ? (double)recording->brief_latencies[id].weight : 0;
    if (!cycles && !site->level)
        return false;
    enum memory_level level =
        site->level ? (enum memory_level)site->level - 1 : cache_level_of_latency(caches, cycles);
    if (!site->is_tick && (level || is_contended))
        access->latency_cost += MAX(cycles, 1);
    cycles = cycles ? cycles : caches->costs[level].latency;
    double weight = site->is_tick ? (double)MAX(sample->inputs[INPUT_PERIOD].value, 1) : cycles;
    *(is_contended ? &access->timed_contended : &access->timed[level]) += weight;
    access->timed_cycles[level] += is_contended ? 0 : weight * cycles;
    access->timed_count++;
    access->is_timed_by_hardware |= !site->is_tick;
    return level || is_contended;
}

static void visit(void *data, const struct sample *sample)
{
    struct gatherer *gatherer = data;
    struct waiting *waiting = gatherer->waiting;
    struct waiting_state *state = waiting->state;
    uint64_t id = sample->inputs[INPUT_ID].value, site_id = sample->inputs[INPUT_SITE].value;
    if (site_id >= state->site_limit || id >= gatherer->id_limit)
        return;
    struct site_time *site = &state->sites[site_id];
    uint32_t number = state->access_of_site[site_id];
    bool is_contended = gatherer->evidence[id] == EVIDENCE_CONTENDED;
    bool has_address = site->has_own_address && sample->inputs[INPUT_ADDR].known;
    enum address_evidence evidence =
        number && has_address ? observe(gatherer, sample, number, site->is_tick) : EVIDENCE_NONE;
    gatherer->evidence[id] = evidence = is_contended ? EVIDENCE_CONTENDED : evidence;
    double ns = (double)sample->inputs[INPUT_PERIOD].value;
    if (site->is_tick) {
        state->site_ns[site_id][evidence] += ns;
        waiting->whole.tick_ns += ns;
        waiting->whole.tick_squares += ns * ns;
    }
    if (!number)
        return;
    struct access_state *access = &state->accesses[number - 1];
    if (site->is_tick)
        access->ns[evidence] += ns;
    access->writes |= site->writes;
    if (site->instruction == access->instruction && (has_address || !access->address))
        access->address = sample->inputs[INPUT_ADDR].value;
    if (gatherer->evidence != state->sample_evidence)
        return;
    bool missed = add_timing(waiting, site, number - 1, sample, is_contended);
    if (!site->is_tick && !is_contended)
        gatherer->evidence[id] = missed ? EVIDENCE_NEW : EVIDENCE_NONE;
}

static void foresee(void *data, const struct sample *samples, size_t count)
{
    const struct gatherer *gatherer = data;
    const struct waiting_state *state = gatherer->waiting->state;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        uint64_t site = sample->inputs[INPUT_SITE].value;
        if (site >= state->site_limit)
            continue;
        __builtin_prefetch(&state->sites[site]);
        if (state->recording->has_timer)
            __builtin_prefetch(state->site_ns[site]);
        if (!state->access_of_site[site])
            continue;
        const struct access_state *access = &state->accesses[state->access_of_site[site] - 1];
        __builtin_prefetch(access);
        __builtin_prefetch(access->timed_cycles);
        if (!state->recording->has_timer)
            continue;
        __builtin_prefetch(access->ns);
        uint64_t address = sample->inputs[INPUT_ADDR].value, thread = thread_of(gatherer, sample);
        unsigned shift = 64 - gatherer->table_bits;
        __builtin_prefetch(
            &gatherer->lines[hash_of(address >> gatherer->line_shift, thread) >> shift]);
        __builtin_prefetch(&gatherer->pages[hash_of(address / SMALL_PAGE, thread) >> shift]);
    }
}

/* Keeps as many of each access's samples as the whole allows. */
static void share_out_observations(struct waiting *waiting)
{
    struct access_state *accesses = waiting->state->accesses;
    uint32_t most = 2 * MOST_FOR_ONE_ACCESS;
    size_t total = SIZE_MAX;
    while (total > MOST_OBSERVATIONS && most > FEWEST_FOR_ONE_ACCESS) {
        most /= 2;
        total = 0;
        for (uint32_t at = 0; at < waiting->access_count; at++)
            total += MIN(accesses[at].rows, most);
    }
    struct observation *next = waiting->state->observations = g_new(struct observation, total);
    huge_pages_request(next, total * sizeof(*next));
    for (uint32_t at = 0; at < waiting->access_count; at++) {
        accesses[at].instruction = waiting->accesses[at].instruction;
        accesses[at].observations = next;
        accesses[at].room = MIN(accesses[at].rows, most);
        accesses[at].kept_one_in = (accesses[at].rows + (uint64_t)most - 1) / most;
        next += accesses[at].room;
    }
}

static void mark_contended(void *data, uint32_t sample)
{
    struct waiting_state *state = data;
    if (sample < state->sample_limit)
        state->sample_evidence[sample] = EVIDENCE_CONTENDED;
}

static const struct attribute attribute_thread = {&table_context, .sql = "thread_id"};

/* With no `state` to mark, it only has the recording keep the result. */
static bool find_contention(struct recording *recording, struct waiting_state *state,
                            GError **error)
{
    const struct field *threads = field_get(recording, &attribute_thread, error);
    if (!threads || threads->dictionary_size <= 1)
        return threads;
    g_autoptr(GPtrArray) no_filters = g_ptr_array_new();
    const struct selection everything = {.filters = no_filters};
    g_autoptr(sharing_t) sharing = sharing_create(recording, &everything, error);
    if (sharing && state)
        sharing_visit_contended(sharing, mark_contended, state);
    return sharing;
}

bool waiting_find_contention_first(struct recording *recording, GError **error)
{
    return find_contention(recording, NULL, error);
}

bool waiting_load_ahead(struct recording *recording, void *unused G_GNUC_UNUSED, GError **error)
{
    const struct field *threads = field_get(recording, &attribute_thread, error);
    return threads && field_get(recording, &attribute_data_map, error) &&
           (threads->dictionary_size <= 1 || sharing_load_ahead(recording, error));
}

bool waiting_gather_evidence(struct waiting *waiting, GError **error)
{
    struct waiting_state *state = waiting->state;
    struct recording *recording = state->recording;
    g_autofree struct gatherer *gatherer = g_new0(struct gatherer, 1);
    gatherer->waiting = waiting;
    if (!(gatherer->threads = field_get(recording, &attribute_thread, error)) ||
        !(gatherer->pools = field_get(recording, &attribute_data_map, error)) ||
        !reader_id_limit(recording->reader, "raw_sample", "id", &state->sample_limit, error) ||
        !reader_id_limit(recording->reader, "raw_tick", "id", &state->tick_limit, error))
        return false;
    state->sample_evidence = g_new0(uint8_t, state->sample_limit);
    state->tick_evidence = g_new0(uint8_t, state->tick_limit);
    state->pool_count = gatherer->pools->dictionary_size + 1;
    uint64_t threads = gatherer->threads->dictionary_size;
    if (!find_contention(recording, state, error))
        return false;
    share_out_observations(waiting);

    uint64_t remembered =
        MIN((uint64_t)state->sample_limit + state->tick_limit, threads * LONGEST_GAP);
    gatherer->table_bits = MIN(g_bit_storage(8 * remembered + 1), LARGEST_TABLE_BITS);
    gatherer->line_shift = g_bit_storage(recording->cache_line_size) - 1;
    g_autofree struct thread_clock *clocks G_GNUC_UNUSED = gatherer->clocks =
        g_new0(struct thread_clock, threads + 1);
    g_autofree struct last_seen *tables = gatherer->lines =
        g_new0(struct last_seen, 2 << gatherer->table_bits);
    huge_pages_request(tables, 2 * sizeof(*tables) << gatherer->table_bits);
    gatherer->pages = tables + (1 << gatherer->table_bits);

    gatherer->evidence = state->sample_evidence;
    gatherer->id_limit = state->sample_limit;
    const struct scan scan = {
        .inputs = INPUT_BIT(INPUT_ID) | INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY) |
                  INPUT_BIT(INPUT_CONTEXT) | INPUT_BIT(INPUT_ADDR) | INPUT_BIT(INPUT_PERIOD) |
                  INPUT_BIT(INPUT_TIME),
        .foresee = foresee,
        .visit = visit,
        .workers = gatherer,
        .worker_count = 1,
    };
    if (!scan_samples(recording, &scan, error))
        return false;
    gatherer->evidence = state->tick_evidence;
    gatherer->id_limit = state->tick_limit;
    if (!scan_ticks(recording, &scan, error))
        return false;
    for (uint32_t at = 0; at < waiting->access_count; at++) {
        waiting->accesses[at].writes = state->accesses[at].writes;
        waiting->accesses[at].address = state->accesses[at].address;
        waiting->accesses[at].latency_cost = state->accesses[at].latency_cost;
    }
    return true;
}
