#include "record/run/rotation/rotation.h"

#include <unistd.h>

#include "schema/carry.h"
#include "schema/create.h"
#include "util/container.h"
#include "util/text.h"

enum {
    US_IN_A_STAMP = 10000,
    STAMPS_IN_A_SECOND = 100,
    RETRY_US = 10000000,
};

struct rotation {
    struct companion companion;
    const struct recorder_settings *settings;
    struct output *output;
    struct pipeline *pipeline;
    int64_t last_stamp; /* Hundredths of a second since 1970. */
    int64_t due_us;     /* No switch comes before this time, nor below this size. */
    uint64_t due_size;
    GThreadPool *finisher; /* Takes struct output. */
    GThreadPool *namer;    /* Takes paths. It is apart so that slow naming delays no deletion. */
    GQueue finished;       /* Paths, oldest first. The finisher's, and only with a limit. */
};

/* As perf names its files, but in UTC, so that the names always sort in time order. */
static struct output *create_next(struct rotation *rotation, GError **error)
{
    int64_t stamp = MAX(g_get_real_time() / US_IN_A_STAMP, rotation->last_stamp + 1);
    rotation->last_stamp = stamp;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(stamp / STAMPS_IN_A_SECOND);
    g_autofree char *seconds = g_date_time_format(time, "%Y%m%d%H%M%S");
    g_autofree char *path = g_strdup_printf("%s.%s%02d", rotation->settings->output, seconds,
                                            (int)(stamp % STAMPS_IN_A_SECOND));
    return output_create(path, error);
}

/* In a process of its own, because naming forks, which is unsafe beside the recorder's threads. */
static void add_late_names(void *item, void *data)
{
    const struct recorder_settings *settings = ((struct rotation *)data)->settings;
    g_autofree char *path = item;
    if (access(path, F_OK))
        return;
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, g_strdup("/proc/self/exe"));
    g_ptr_array_add(words, g_strconcat("--resolve=", path, NULL));
    g_ptr_array_add(words, g_strdup("--quiet"));
    if (settings->names.debuginfod)
        g_ptr_array_add(words, g_strdup("--debuginfod"));
    if (settings->names.keep_source)
        g_ptr_array_add(words, g_strdup("--keep-source"));
    options_spell_texts((struct option_group){NULL, name_options, (void *)&settings->names}, words);
    g_ptr_array_add(words, NULL);

    g_autofree char *messages = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    g_spawn_sync(NULL, (char **)words->pdata, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, &messages,
                 &status, &error);
    if ((error || status) && !access(path, F_OK))
        text_say("warning: %s has no source lines or types; run memrec --resolve on it (%s)", path,
                 error ? error->message : g_strchomp(messages));
}

static void delete_oldest(struct rotation *rotation, uint64_t kept)
{
    while (rotation->finished.length > kept) {
        g_autofree char *path = g_queue_pop_head(&rotation->finished);
        output_delete(path);
    }
}

static void finish_file(void *output, void *data)
{
    struct rotation *rotation = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_strdup(output_name(output));
    if (!recording_execute(output_db(output), "REPLACE INTO meta VALUES ('complete', 1)", &error) ||
        !output_finish(output, &error))
        text_say("warning: %s is left unfinished: %s", path, error->message);
    else if (!rotation->settings->quiet)
        text_say("finished %s", path);
    output_destroy(output);
    if (rotation->settings->switching.most_files) {
        g_queue_push_tail(&rotation->finished, g_strdup(path));
        delete_oldest(rotation, rotation->settings->switching.most_files);
    }
    g_thread_pool_push(rotation->namer, g_steal_pointer(&path), NULL);
}

/* Half of the size is always left for samples, however many names a file starts with. */
static void plan_next_switch(struct rotation *rotation)
{
    const struct switch_request *request = &rotation->settings->switching;
    rotation->due_us = g_get_monotonic_time() + request->interval_us;
    if (request->size)
        rotation->due_size = MAX(request->size, output_size(rotation->output) + request->size / 2);
}

/* After a failure the current file goes on. */
static bool switch_file(struct rotation *rotation, GError **error)
{
    struct output *other = create_next(rotation, error);
    if (!other)
        return false;
    struct writer *writer = pipeline_writer(rotation->pipeline);
    pipeline_end_file(rotation->pipeline);
    writer_pause(writer);
    bool is_ready = !writer_has_failed(writer) &&
                    carry_names(output_db(rotation->output), output_db(other), error) &&
                    output_publish_live(other, error);
    writer_resume(writer, is_ready ? output_db(other) : NULL);
    if (!is_ready) {
        output_destroy(other);
        return writer_has_failed(writer); /* The recorder reports that itself. */
    }
    output_exchange(rotation->output, other);
    pipeline_begin_file(rotation->pipeline);
    g_thread_pool_push(rotation->finisher, other, NULL);
    return true;
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct rotation *rotation = CONTAINER_OF(self, struct rotation, companion);
    rotation->pipeline = pipeline;
    plan_next_switch(rotation);
}

static void after_round(struct companion *self, uint64_t settled_time G_GNUC_UNUSED)
{
    struct rotation *rotation = CONTAINER_OF(self, struct rotation, companion);
    if (g_get_monotonic_time() < rotation->due_us ||
        output_size(rotation->output) < rotation->due_size)
        return;
    g_autoptr(GError) error = NULL;
    if (switch_file(rotation, &error)) {
        plan_next_switch(rotation);
    } else {
        text_say("warning: still writing %s: %s", output_name(rotation->output), error->message);
        rotation->due_us = g_get_monotonic_time() + RETRY_US;
    }
}

static void destroy(struct companion *self)
{
    struct rotation *rotation = CONTAINER_OF(self, struct rotation, companion);
    g_thread_pool_free(rotation->finisher, false, true);
    /* The current file is about to join the finished ones. */
    delete_oldest(rotation, MAX(rotation->settings->switching.most_files, 1) - 1);
    g_thread_pool_free(rotation->namer, false, true);
    g_queue_clear_full(&rotation->finished, g_free);
    g_free(rotation);
}

struct companion *rotation_create(const struct recorder_settings *settings, struct output **output,
                                  GError **error)
{
    struct rotation *rotation = g_new(struct rotation, 1);
    *rotation =
        (struct rotation){{.started = started, .after_round = after_round, .destroy = destroy},
                          settings,
                          .finisher = g_thread_pool_new(finish_file, rotation, 1, false, NULL),
                          .namer = g_thread_pool_new(add_late_names, rotation, 1, false, NULL)};
    *output = rotation->output = create_next(rotation, error);
    if (*output)
        return &rotation->companion;
    destroy(&rotation->companion);
    return NULL;
}
