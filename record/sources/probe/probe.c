#include "record/sources/probe/probe.h"

#include "record/sources/probe/weights.h"
#include "util/error.h"
#include "util/text.h"

/* Stands in for a probe that does not run. */
struct absent_probe {
    struct companion companion;
    char *reason;
};

static void store_reason(struct companion *self, struct pipeline *pipeline,
                         struct stream *stream G_GNUC_UNUSED)
{
    writer_set_meta(pipeline_writer(pipeline), "weight_note",
                    sql_text(((struct absent_probe *)self)->reason));
}

static void destroy_absent(struct companion *self)
{
    g_free(((struct absent_probe *)self)->reason);
    g_free(self);
}

static struct companion *create_absent(const char *reason)
{
    struct absent_probe *absent = g_new(struct absent_probe, 1);
    *absent = (struct absent_probe){{.started = store_reason, .destroy = destroy_absent},
                                    g_strdup(reason)};
    return &absent->companion;
}

static struct companion *create_weights(const struct probe_settings *settings G_GNUC_UNUSED,
                                        struct timer *const *timer G_GNUC_UNUSED, GError **error)
{
#ifdef MEMREC_NO_PROBE
    set_error(error, "%s", MEMREC_NO_PROBE);
    return NULL;
#else
    return weights_create(settings, timer, error);
#endif
}

struct companion *probe_create(const struct probe_settings *settings, struct timer *const *timer)
{
    if (settings->disabled)
        return create_absent("the latency probe was turned off; record without --no-probe");
    g_autoptr(GError) error = NULL;
    struct companion *weights = create_weights(settings, timer, &error);
    if (weights)
        return weights;
    if (!settings->quiet && settings->times_loads)
        text_say(NO_WEIGHTS "%s", error->message);
    return create_absent(error->message);
}

bool probe_check(GError **error)
{
    const struct probe_settings settings = {.times_loads = true};
    struct companion *weights = create_weights(&settings, NULL, error);
    if (weights)
        weights->destroy(weights);
    return weights;
}
