#include "analyze/engine/attributes.h"
#include "analyze/model/sharing/access.h"
#include "analyze/store/interactive.h"

static bool is_shown(const struct line_access *first, const struct line_access *end)
{
    while (first < end && !first->shown)
        first++;
    return first < end;
}

static void judge_part(struct sharing *sharing, struct rows *part)
{
    if (!part->count)
        return;
    rows_sort(part);
    guint lines_before = sharing->lines->len;
    struct line_access *limit = (struct line_access *)rows_at(part, part->count);
    for (struct line_access *first = (struct line_access *)part->words, *end = first; first < limit;
         first = end) {
        uint64_t transfers = 0;
        for (; end < limit && end->line == first->line && end->owner == first->owner; end++)
            transfers += access_is_transfer(end);
        struct contended_line line = {.counts.samples = end - first, .accesses = first};
        if (!is_shown(first, end))
            continue;
        if (end - first > 1 && judge_line(sharing->state, &line)) {
            g_array_append_val(sharing->lines, line);
        } else {
            sharing->lone_transfers += transfers;
            sharing->sliced_lines += is_time_sliced(first, end);
        }
    }
    if (sharing->lines->len == lines_before)
        rows_clear(part);
}

static int compare_lines(const void *left, const void *right)
{
    const struct contended_line *a = left, *b = right;
    if (a->counts.cost != b->counts.cost)
        return a->counts.cost > b->counts.cost ? -1 : 1;
    return compare_words((const uint64_t *)a->accesses, (const uint64_t *)b->accesses,
                         ACCESS_KEY_WORDS);
}

static void clear_line(void *line)
{
    g_clear_pointer(&((struct contended_line *)line)->uses, g_array_unref);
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
        !accesses_collect(sharing, error))
        return NULL;
    for (size_t at = 0; at < ACCESS_PARTS; at++) {
        if (!recording_check_cancelled(recording, error))
            return NULL;
        judge_part(sharing, &state->parts[at]);
    }
    g_array_sort(sharing->lines, compare_lines);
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
    for (size_t at = 0; at < ACCESS_PARTS; at++)
        rows_clear(&sharing->state->parts[at]);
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

void sharing_visit_contended(const struct sharing *sharing,
                             void (*visit)(void *data, uint32_t sample), void *data)
{
    for (guint at = 0; at < sharing->lines->len; at++) {
        const struct contended_line *line =
            &g_array_index(sharing->lines, struct contended_line, at);
        for (uint64_t access = 0; access < line->counts.samples; access++)
            if (line->accesses[access].contended)
                visit(data, line->accesses[access].id);
    }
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
