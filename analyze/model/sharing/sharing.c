#include "analyze/engine/attributes.h"
#include "analyze/model/sharing/access.h"
#include "analyze/store/interactive.h"
#include "util/workers.h"

enum {
    /* Its accesses, and room to sort them, take 480 MB at worst. */
    LONGEST_STRETCH = 5000000,
    IDS_WORTH_A_THREAD = 1 << 15,
    IDS_IN_A_WORD = 32,
};

static bool is_shown(const struct line_access *first, const struct line_access *end)
{
    while (first < end && !first->shown)
        first++;
    return first < end;
}

struct part_judge {
    _Alignas(128) const struct sharing_state *state; /* Each worker has its own cache lines. */
    const struct sample_stretch *stretch;
    atomic_uint *next_part;
    struct grouper grouper;
    GArray *lines;
    uint64_t lone_transfers;
    uint64_t sliced_lines;
};

static void keep_line(struct part_judge *judge, const struct line_access *first,
                      const struct line_access *end, enum distance distance)
{
    struct contended_line line = {.distance = distance};
    for (const struct line_access *access = first; access < end; access++) {
        grouper_add(&judge->grouper, &(struct access_group){*access, 1, access->cost});
        if (access->contended)
            atomic_fetch_or(&judge->state->contended[access->id / IDS_IN_A_WORD],
                            1U << access->id % IDS_IN_A_WORD);
    }
    grouper_finish(&judge->grouper, &line);
    g_array_append_val(judge->lines, line);
}

static void judge_part(struct part_judge *judge, struct rows *part)
{
    rows_sort(part);
    struct line_access *limit = (struct line_access *)rows_at(part, part->count);
    for (struct line_access *first = (struct line_access *)part->words, *end = first; first < limit;
         first = end) {
        uint64_t transfers = 0;
        for (; end < limit && end->line == first->line && end->owner == first->owner; end++)
            transfers += access_is_transfer(end);
        if (!is_shown(first, end))
            continue;
        enum distance distance;
        if (end - first > 1 && judge_line(judge->state, first, end, &distance)) {
            keep_line(judge, first, end, distance);
        } else {
            judge->lone_transfers += transfers;
            judge->sliced_lines += is_time_sliced(first, end);
        }
    }
}

static void judge_parts(void *worker)
{
    struct part_judge *judge = worker;
    const struct reader *reader = judge->state->recording->reader;
    for (unsigned at; (at = atomic_fetch_add(judge->next_part, 1)) < ACCESS_PARTS;) {
        struct rows *part = &judge->stretch->parts[0][at];
        for (unsigned other = 1; other < reader->connection_count; other++)
            rows_take(part, &judge->stretch->parts[other][at]);
        if (part->count && !reader->cancelled)
            judge_part(judge, part);
        rows_clear(part);
    }
}

static bool judge_stretch(struct sharing *sharing, uint32_t first_id, uint32_t end_id,
                          GError **error)
{
    struct recording *recording = sharing->state->recording;
    unsigned count = recording->reader->connection_count;
    g_autofree struct rows(*parts)[ACCESS_PARTS] = g_malloc_n(count, sizeof(*parts));
    struct sample_stretch stretch = {first_id, end_id, parts};
    struct part_judge judges[READER_MOST_CONNECTIONS];
    atomic_uint next_part = 0;
    for (unsigned at = 0; at < count; at++) {
        judges[at] =
            (struct part_judge){sharing->state, &stretch, &next_part,
                                .lines = g_array_new(false, false, sizeof(struct contended_line))};
        grouper_init(&judges[at].grouper);
        for (size_t part = 0; part < ACCESS_PARTS; part++)
            parts[at][part] = (struct rows){.stride = sizeof(struct line_access) / sizeof(uint64_t),
                                            .key_words = ACCESS_KEY_WORDS};
    }
    bool collected = accesses_collect(sharing, &stretch, error);
    workers_run(judge_parts, judges, sizeof(*judges),
                CLAMP((end_id - first_id) / IDS_WORTH_A_THREAD, 1, count));

    uint64_t sliced_lines = 0;
    for (struct part_judge *judge = judges; judge < judges + count; judge++) {
        g_array_append_vals(sharing->lines, judge->lines->data, judge->lines->len);
        sharing->lone_transfers += judge->lone_transfers;
        sliced_lines += judge->sliced_lines;
        g_array_unref(judge->lines);
        grouper_deinit(&judge->grouper);
    }
    sharing->sliced_lines = MAX(sharing->sliced_lines, sliced_lines);
    lines_join(sharing->lines);
    return collected && recording_check_cancelled(recording, error);
}

static bool judge_stretches(struct sharing *sharing, GError **error)
{
    struct sharing_state *state = sharing->state;
    if (!reader_id_limit(state->recording->reader, "raw_sample", "id", &state->id_limit, error))
        return false;
    state->contended = g_new0(atomic_uint, state->id_limit / IDS_IN_A_WORD + 1);
    uint64_t ids = state->id_limit;
    /* Ids start at 1. */
    uint64_t count = sharing->stretches = (MAX(ids, 2) - 2) / LONGEST_STRETCH + 1;
    for (uint64_t at = 0; at < count; at++) {
        if (at)
            lines_drop_cheapest(sharing);
        if (!judge_stretch(sharing, ids * at / count, ids * (at + 1) / count, error))
            return false;
    }
    const struct contended_line *lines = (const struct contended_line *)sharing->lines->data;
    for (guint at = 0; at < sharing->lines->len; at++)
        sharing->costs[lines[at].verdict] += lines[at].counts.cost;
    return true;
}

static void clear_line(void *line)
{
    g_clear_pointer(&((struct contended_line *)line)->uses, g_array_unref);
    g_free(((struct contended_line *)line)->groups);
}

static struct sharing *judge(struct recording *recording, const struct selection *selection,
                             GError **error)
{
    g_autoptr(sharing_t) sharing = g_rc_box_new0(struct sharing);
    struct sharing_state *state = sharing->state = g_new0(struct sharing_state, 1);
    sharing->lines = g_array_new(false, false, sizeof(struct contended_line));
    g_array_set_clear_func(sharing->lines, clear_line);
    state->recording = recording;
    state->condition = selection->condition;
    state->texts = g_string_chunk_new(1 << 12);

    if (!matcher_init(&state->matcher, recording, selection, error) ||
        !(state->cores = field_get(recording, LOOK_UP(cpu, "core"), error)) ||
        !(state->sockets = field_get(recording, LOOK_UP(cpu, "socket"), error)) ||
        !judge_stretches(sharing, error))
        return NULL;
    return g_steal_pointer(&sharing);
}

static void release(void *sharing)
{
    sharing_destroy(sharing);
}

static bool judge_everything(struct field *field, struct recording *recording, GError **error)
{
    g_autoptr(GPtrArray) no_filters = g_ptr_array_new();
    field->free_state = release;
    field->state = judge(recording, &(struct selection){.filters = no_filters}, error);
    return field->state;
}

struct sharing *sharing_create(struct recording *recording, const struct selection *selection,
                               GError **error)
{
    /* The verdict, the advice and the reports all ask for this one. As a field it is made once. */
    static const struct attribute of_everything = {.prepare = judge_everything};
    if (!selection_is_everything(selection))
        return judge(recording, selection, error);
    const struct field *field = field_get(recording, &of_everything, error);
    return field ? g_rc_box_acquire((struct sharing *)field->state) : NULL;
}

static void clear_sharing(void *data)
{
    struct sharing *sharing = data;
    g_free(sharing->state->contended);
    matcher_deinit(&sharing->state->matcher);
    g_string_chunk_free(sharing->state->texts);
    g_array_unref(sharing->lines);
    g_free(sharing->state);
}

void sharing_destroy(struct sharing *sharing)
{
    if (sharing)
        g_rc_box_release_full(sharing, clear_sharing);
}

bool sharing_is_possible(const struct recording *recording)
{
    uint32_t id_limit;
    return !reader_id_limit(recording->reader, "raw_thread", "id", &id_limit, NULL) || id_limit > 2;
}

void sharing_visit_contended(const struct sharing *sharing,
                             void (*visit)(void *data, uint32_t sample), void *data)
{
    const struct sharing_state *state = sharing->state;
    for (uint32_t word = 0; word <= state->id_limit / IDS_IN_A_WORD; word++)
        for (unsigned bits = state->contended[word]; bits; bits &= bits - 1)
            visit(data, word * IDS_IN_A_WORD + __builtin_ctz(bits));
}

const char *sharing_verdict_name(enum sharing_verdict verdict)
{
    return verdict == SHARING_FALSE ? "false sharing" : "true sharing";
}

const char *distance_name(enum distance distance)
{
    static const char *const names[DISTANCES] = {[DISTANCE_CORE] = "same core",
                                                 [DISTANCE_SOCKET] = "same socket",
                                                 [DISTANCE_ACROSS_SOCKETS] = "across sockets"};
    return names[distance];
}

double sharing_overhead(const struct sharing *sharing, const struct access_counts *counts)
{
    return 100 * (double)counts->cost / (double)MAX(sharing->total_cost, 1);
}
