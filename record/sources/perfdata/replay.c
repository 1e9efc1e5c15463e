#include "record/sources/perfdata/replay.h"

#include "record/sources/perfdata/auxtrace.h"
#include "record/sources/perfdata/limits.h"

enum {
    EVENT_UPDATE_NAME = 2
};

/* An event has the same index in the description as its layout has in the stream. */
struct replay {
    struct description *description;
    struct pipeline *pipeline;
    struct stream *stream;
    struct auxtrace *trace;
    bool has_rounds;
    unsigned layouts;  /* How many events the stream knows. */
    unsigned declared; /* How many the pipeline knows. */
};

/* Passes on the events and build ids that the description has gained. */
static void catch_up(struct replay *replay)
{
    struct description *description = replay->description;
    for (; replay->layouts < description->events->len; replay->layouts++) {
        const struct file_event *event = description_event(description, replay->layouts);
        stream_add_layout(replay->stream, &event->attr, 0);
        for (guint index = 0; index < event->ids->len; index++)
            stream_add_id(replay->stream, replay->layouts,
                          g_array_index(event->ids, uint64_t, index));
    }
    for (guint index = 0; index < description->binaries->len; index++) {
        const struct file_binary *binary =
            &g_array_index(description->binaries, struct file_binary, index);
        names_expect_build_id(pipeline_names(replay->pipeline), binary->path, &binary->build_id);
    }
    g_array_set_size(description->binaries, 0);
}

struct replay *replay_create(struct description *description, struct pipeline *pipeline,
                             bool swapped, bool has_rounds)
{
    struct replay *replay = g_new0(struct replay, 1);
    replay->description = description;
    replay->pipeline = pipeline;
    replay->stream = stream_create(pipeline, swapped);
    replay->trace = auxtrace_create(description, replay->stream);
    replay->has_rounds = has_rounds;
    catch_up(replay);
    return replay;
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    auxtrace_destroy(replay->trace);
    stream_destroy(replay->stream);
    g_free(replay);
}

/* Done as late as can be: a pipe gives the architecture, PMUs and names after the events. */
static void declare_events(struct replay *replay)
{
    const struct description *description = replay->description;
    if (!replay->declared && replay->layouts) {
        pipeline_set_arch(replay->pipeline, description->arch);
        names_learn(pipeline_names(replay->pipeline), "hostname", description->hostname);
        names_learn(pipeline_names(replay->pipeline), "kernel", description->kernel);
    }
    for (; replay->declared < replay->layouts; replay->declared++) {
        struct file_event *event = description_event(description, replay->declared);
        description_declare_event(description, event, replay->pipeline);
        stream_set_event(replay->stream, replay->declared, event->id);
    }
}

/* Whether a kernel record is counted under its event. */
static bool needs_event(uint32_t type)
{
    return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_LOST ||
           type == PERF_RECORD_LOST_SAMPLES || type == PERF_RECORD_THROTTLE ||
           type == PERF_RECORD_AUX;
}

static bool take_attr(struct replay *replay, struct cursor *body, GError **error)
{
    struct cursor start = *body;
    cursor_u32(&start);
    uint32_t size = cursor_u32(&start);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    const uint8_t *attr = cursor_take(body, size, 1);
    return !attr || description_add_event(replay->description,
                                          cursor_over(attr, size, body->swapped), *body, error);
}

static void take_event_update(struct replay *replay, struct cursor body)
{
    uint64_t what = cursor_u64(&body);
    uint64_t id = cursor_u64(&body);
    unsigned index = 0;
    if (what != EVENT_UPDATE_NAME ||
        (replay->layouts != 1 && !stream_find_layout(replay->stream, id, &index)))
        return;
    struct file_event *event = description_event(replay->description, index);
    const char *name = cursor_text(&body, cursor_left(&body));
    if (body.overrun) {
        replay->description->damaged_features |= UINT64_C(1) << FEATURE_EVENT_DESC;
        return;
    }
    g_free(event->name);
    event->name = g_strdup(name);
}

static bool take_tracing_data(struct replay *replay, struct cursor *body,
                              struct perfdata_reader *reader, GError **error)
{
    uint64_t left = cursor_u32(body);
    if (!within_limit(left, LIMIT_FEATURE_SIZE, "bytes of tracepoint formats", error))
        return false;
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (struct cursor piece; reader_payload(reader, &left, &piece, error);)
        g_string_append_len(bytes, (const char *)piece.at, (gssize)cursor_left(&piece));
    feature_parse(replay->description, FEATURE_TRACING_DATA,
                  cursor_over(bytes->str, bytes->len, body->swapped));
    return !*error;
}

/* An overrun of `body` is for the caller to report. Unknown types are passed over. */
static bool handle_tool_record(struct replay *replay, uint32_t type, struct cursor record,
                               struct cursor *body, struct perfdata_reader *reader, GError **error)
{
    switch (type) {
    case TOOL_ATTR:
        return take_attr(replay, body, error);
    case TOOL_FEATURE: {
        struct cursor section = *body;
        uint64_t feature = cursor_u64(&section);
        feature_parse(replay->description, feature, section);
        break;
    }
    case TOOL_BUILD_ID:
        feature_parse(replay->description, FEATURE_BUILD_ID, record);
        break;
    case TOOL_TRACING_DATA:
        return take_tracing_data(replay, body, reader, error);
    case TOOL_AUXTRACE:
        declare_events(replay);
        return auxtrace_take_data(replay->trace, body, reader, error);
    case TOOL_AUXTRACE_INFO:
        auxtrace_take_info(replay->trace, body);
        break;
    case TOOL_TIME_CONV:
        auxtrace_take_time_conv(replay->trace, body);
        break;
    case TOOL_ID_INDEX:
        auxtrace_take_id_index(replay->trace, body);
        break;
    case TOOL_EVENT_UPDATE:
        take_event_update(replay, *body);
        break;
    case TOOL_FINISHED_ROUND:
        if (replay->has_rounds && !auxtrace_gives_samples(replay->trace))
            stream_end_round(replay->stream);
        break;
    default:
        break;
    }
    return true;
}

static bool take_tool_record(struct replay *replay, const struct cursor *record,
                             struct perfdata_reader *reader, GError **error)
{
    struct cursor body = *record;
    uint32_t type = decode_header(&body).type;
    if (!handle_tool_record(replay, type, *record, &body, reader, error))
        return false;
    catch_up(replay);
    return !body.overrun ||
           set_error(error, "a record of type %u is too short for its fields", type);
}

bool replay_record(struct replay *replay, const struct cursor *record,
                   struct perfdata_reader *reader, GError **error)
{
    struct cursor header = cursor_over(record->at, RECORD_HEADER_SIZE, record->swapped);
    uint32_t type = cursor_u32(&header);
    if (type >= TOOL_FIRST)
        return take_tool_record(replay, record, reader, error);
    if (replay->declared < replay->layouts && needs_event(type))
        declare_events(replay);
    return stream_push(replay->stream, record->at, cursor_left(record), error);
}

uint64_t replay_time(const struct replay *replay)
{
    return stream_last_time(replay->stream);
}

void replay_finish(struct replay *replay)
{
    const struct description *description = replay->description;
    struct writer *writer = pipeline_writer(replay->pipeline);
    declare_events(replay);
    auxtrace_finish(replay->trace);
    stream_flush(replay->stream);
    description_write_machine(description, writer);
    /* A pipe may name an event after its first sample. */
    for (guint index = 0; index < description->events->len; index++) {
        const struct file_event *event = description_event(description, index);
        if (event->name)
            WRITER_RUN(writer, "UPDATE raw_event SET name = ? WHERE id = ?", sql_text(event->name),
                       sql_int(event->id));
    }
}
