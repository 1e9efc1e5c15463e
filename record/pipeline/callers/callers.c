#include "record/pipeline/callers/callers.h"

#include "record/pipeline/samples/rows.h"
#include "record/symbols/stacks/stacks.h"

struct callers {
    struct refiner refiner;
    struct pipeline *pipeline;
    struct stacks *stacks; /* NULL until a sample has a call chain. */
};

static void annotate(struct refiner *self, struct named_sample *sample)
{
    struct callers *callers = (struct callers *)self;
    struct pipeline *pipeline = callers->pipeline;
    if (!sample->record->sample.callchain)
        return;
    if (!callers->stacks)
        callers->stacks = stacks_create(pipeline_names(pipeline), pipeline_writer(pipeline));
    sample->frame_id =
        stacks_add(callers->stacks, pipeline_arch(pipeline), sample->process, sample->record);
}

static void destroy(struct refiner *self)
{
    stacks_destroy(((struct callers *)self)->stacks);
    g_free(self);
}

void callers_attach(struct pipeline *pipeline)
{
    struct callers *callers = g_new(struct callers, 1);
    *callers = (struct callers){.refiner.annotate = annotate, .pipeline = pipeline};
    pipeline_adopt_refiner(pipeline, &callers->refiner, destroy);
}
