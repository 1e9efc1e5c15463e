/* memrep --pprof: the samples, grouped by stack and labels, as a pprof profile. */
#include <math.h>
#include <unistd.h>

#include "analyze/engine/errand.h"
#include "analyze/model/calls/paths.h"
#include "analyze/model/summary.h"
#include "analyze/model/waiting/columns.h"
#include "analyze/output/pprof/locations.h"
#include "analyze/output/saved_file.h"
#include "analyze/views/view.h"
#include "util/error.h"

/* Each is a label of that name. The event is one too. */
#define LABEL_KEYS \
    "data_type,data_field,data_range,data_sym,alloc_site,data_map,mem,op,comm,tgid,tid,region"

enum {
    MOST_LABELS = 16,
    /* No number takes more than 11 bytes with its tag. A label is three, and ten are to spare. */
    LONGEST_PIECE = 11 * (PATH_MOST_DEPTH + 3 * MOST_LABELS + 10),
    /* In the paths' groups, after their own. */
    FIRST_LABEL_KEY = 1,
};

enum profile_value {
    VALUE_SAMPLES,
    VALUE_COST,
    VALUE_WAITING,
    VALUES,
};

struct profile_writer {
    struct profile_encoder encoder;
    struct recording *recording;
    struct paths paths;
    bool has_waiting;
    bool *used; /* By instruction. */
    double waiting_ns;
    GArray *stack; /* uint32_t */
    GString *scratch;
};

static void add_label(struct profile_writer *writer, Pprof__Sample *sample, const char *key,
                      struct datum value)
{
    Pprof__Label *label = sample->label[sample->n_label++];
    pprof__label__init(label);
    label->key = profile_encoder_lasting_string(&writer->encoder, key);
    if (!value.text)
        g_string_printf(writer->scratch, "%" G_GINT64_FORMAT, (gint64)value.number);
    label->str = value.text ? profile_encoder_lasting_string(&writer->encoder, value.text)
                            : profile_encoder_string(&writer->encoder, writer->scratch->str);
}

static void add_labels(struct profile_writer *writer, Pprof__Sample *sample, const uint64_t *row)
{
    const struct groups *groups = writer->paths.groups;
    for (uint32_t at = FIRST_LABEL_KEY; at < groups->query.keys->len; at++) {
        const struct key *key = groups->query.keys->pdata[at];
        struct datum value = groups_part(groups, row, at, key->main_part);
        if (value.known)
            add_label(writer, sample, key->name, value);
    }
}

static void add_sample(struct profile_writer *writer, const uint64_t *row, const char *event)
{
    const struct groups *groups = writer->paths.groups;
    struct sums sums = groups_sums(groups, row);
    /* Rounding the running total keeps the sum right. */
    double before = round(writer->waiting_ns);
    writer->waiting_ns += writer->has_waiting ? groups_spread(groups, row, PATH_SECOND_MEASURE) : 0;

    uint64_t locations[PATH_MOST_DEPTH];
    Pprof__Label labels[MOST_LABELS], *label_list[MOST_LABELS];
    for (size_t at = 0; at < MOST_LABELS; at++)
        label_list[at] = &labels[at];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.location_id = locations;
    sample.label = label_list;
    sample.value = (int64_t[]){[VALUE_SAMPLES] = (int64_t)sums.samples,
                               [VALUE_COST] = (int64_t)sums.cost,
                               [VALUE_WAITING] = llround(writer->waiting_ns - before)};
    sample.n_value = writer->has_waiting ? VALUES : VALUE_WAITING;

    paths_instructions(&writer->paths, row, g_array_set_size(writer->stack, 0));
    for (guint at = 0; at < writer->stack->len; at++) {
        uint32_t instruction = g_array_index(writer->stack, uint32_t, at);
        if (instruction) {
            writer->used[instruction] = true;
            locations[sample.n_location_id++] = instruction;
        }
    }
    add_label(writer, &sample, "event", (struct datum){event, 0, true});
    add_labels(writer, &sample, row);
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.sample = (Pprof__Sample *[]){&sample};
    piece.n_sample = 1;
    profile_encoder_add_within(&writer->encoder, &piece, LONGEST_PIECE);
}

/* A cost is time for the timer, a latency where there is one, and otherwise a count. */
static const char *find_cost_unit(const struct profile_writer *writer)
{
    const char *unit = NULL;
    for (uint32_t at = 0; at < writer->recording->event_count; at++) {
        const struct event *event = &writer->recording->events[at];
        const char *own = source_abilities[event->source].ticks ? "nanoseconds"
                          : event->weighted_samples             ? "cycles"
                                                                : "count";
        if (writer->paths.groups->tables[at].count)
            unit = !unit || g_str_equal(unit, own) ? own : "count";
    }
    return unit ?: "count";
}

static void add_header(struct profile_writer *writer)
{
    struct profile_encoder *encoder = &writer->encoder;
    const char *const names[VALUES][2] = {[VALUE_SAMPLES] = {"samples", "count"},
                                          [VALUE_COST] = {"cost", find_cost_unit(writer)},
                                          [VALUE_WAITING] = {"waiting", "nanoseconds"}};
    Pprof__ValueType types[VALUES];
    for (enum profile_value value = 0; value < VALUES; value++) {
        pprof__value_type__init(&types[value]);
        types[value].type = profile_encoder_string(encoder, names[value][0]);
        types[value].unit = profile_encoder_string(encoder, names[value][1]);
    }
    int64_t subject = profile_encoder_string(encoder, summary_subject(writer->recording));
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.sample_type = (Pprof__ValueType *[]){&types[0], &types[1], &types[2]};
    piece.n_sample_type = writer->has_waiting ? VALUES : VALUE_WAITING;
    piece.default_sample_type = types[writer->waiting_ns >= 1 ? VALUE_WAITING : VALUE_COST].type;
    piece.duration_nanos = llround(recording_meta_number(writer->recording, "duration_ns"));
    piece.comment = &subject;
    piece.n_comment = subject != 0;
    profile_encoder_add(encoder, &piece);
}

/* pprof refuses a whole profile for one location that it lacks. */
static void add_missing_locations(struct profile_writer *writer)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.location = (Pprof__Location *[]){&location};
    piece.n_location = 1;
    for (location.id = 1; location.id < writer->paths.instruction_limit; location.id++)
        if (writer->used[location.id])
            profile_encoder_add(&writer->encoder, &piece);
}

static bool encode_paths(struct profile_writer *writer, GString *out, GError **error)
{
    const struct groups *groups = writer->paths.groups;
    g_autofree bool *used = writer->used = g_new0(bool, writer->paths.instruction_limit + 1UL);
    g_autoptr(GArray) stack G_GNUC_UNUSED = writer->stack =
        g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) scratch G_GNUC_UNUSED = writer->scratch = g_string_new(NULL);
    profile_encoder_init(&writer->encoder, out);
    for (size_t event = 0; event < groups->table_count; event++)
        for (size_t at = 0; at < groups->tables[event].count; at++)
            add_sample(writer, groups_row(groups, groups->tables[event].first + at),
                       writer->recording->events[event].name);
    add_header(writer);
    bool encoded = locations_encode(&writer->encoder, writer->recording, used,
                                    writer->paths.instruction_limit, error);
    add_missing_locations(writer);
    profile_encoder_deinit(&writer->encoder);
    return encoded;
}

static bool load_ahead(struct recording *recording, void *unused G_GNUC_UNUSED, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named(LABEL_KEYS);
    return waiting_load_ahead(recording, NULL, error) && keys_load(recording, keys, error);
}

static bool encode(struct recording *recording, const struct selection *selection, GString *out,
                   GError **error)
{
    g_auto(errand_t) errand;
    errand_start(&errand, recording, load_ahead, NULL);
    const struct waiting *waiting = waiting_of(recording, error);
    if (!waiting)
        return false;
    g_autoptr(GPtrArray) keys = keys_named(LABEL_KEYS);
    g_ptr_array_add(keys, (void *)&key_pattern);
    g_assert(keys->len < MOST_LABELS);
    struct profile_writer writer = {.recording = recording, .has_waiting = waiting->has_time};
    bool encoded = paths_init_with(&writer.paths, recording, selection, keys,
                                   waiting->has_time ? &measure_wait : NULL, error) &&
                   encode_paths(&writer, out, error);
    paths_deinit(&writer.paths);
    return encoded;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    static const struct file_kind kind = {"--pprof", "profile", profile_is_own};
    const char *path = request->settings->view_argument;
    if (g_str_equal(path, "-") && isatty(STDOUT_FILENO))
        return set_error(error, "a pprof profile is not text; name a file, or redirect the output");
    GString *profile = report_new_string(report);
    if (!saved_file_check(&kind, path, error) ||
        !encode(recording, &request->selection, profile, error))
        return false;
    report_unmatched_filters(report, recording, request);
    return saved_file_write(path, profile, request->settings->quiet ? NULL : "open it with pprof",
                            report, error);
}

const struct view view_pprof = {
    .option = "pprof",
    .value = "FILE",
    .help = "write a gzipped profile for pprof",
    .takes = OPTION_FILTER,
    .build = build,
};
