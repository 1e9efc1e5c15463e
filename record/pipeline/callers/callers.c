#include "record/pipeline/callers/callers.h"

#include "record/pipeline/samples/rows.h"
#include "record/symbols/stacks/stacks.h"

struct callers {
    struct refiner refiner;
    struct pipeline *pipeline;
    struct stacks *stacks; /* NULL until a sample has a call chain. */
    GArray *origins;       /* struct chain_origin, by event id; without the architecture. */
};

static struct chain_origin *origin_of(struct callers *callers, uint32_t event)
{
    if (event >= callers->origins->len)
        g_array_set_size(callers->origins, event + 1);
    return &g_array_index(callers->origins, struct chain_origin, event);
}

static void event_added(struct refiner *self, uint32_t id, const struct event_spec *event)
{
    *origin_of((struct callers *)self, id) =
        (struct chain_origin){NULL, event->traits.moment, event->unwinds_fully};
}

static void annotate(struct refiner *self, struct named_sample *sample)
{
    struct callers *callers = (struct callers *)self;
    struct pipeline *pipeline = callers->pipeline;
    if (!sample->record->sample.callchain)
        return;
    if (!callers->stacks)
        callers->stacks = stacks_create(pipeline_names(pipeline), pipeline_writer(pipeline));
    struct chain_origin origin = *origin_of(callers, sample->record->event);
    origin.arch = pipeline_arch(pipeline);
    sample->frame_id = stacks_add(callers->stacks, &origin, sample->process, sample->record);
}

static void destroy(struct refiner *self)
{
    stacks_destroy(((struct callers *)self)->stacks);
    g_array_unref(((struct callers *)self)->origins);
    g_free(self);
}

void callers_attach(struct pipeline *pipeline)
{
    struct callers *callers = g_new(struct callers, 1);
    *callers = (struct callers){{.event_added = event_added, .annotate = annotate},
                                pipeline,
                                .origins = g_array_new(false, true, sizeof(struct chain_origin))};
    pipeline_adopt_refiner(pipeline, &callers->refiner, destroy);
}
