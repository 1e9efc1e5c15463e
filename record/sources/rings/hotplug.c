#include "record/sources/rings/hotplug.h"

#include "record/sources/rings/aux_area.h"
#include "util/numbers.h"

/* The kernel ends a whole CPU's events when it goes offline, and keeps those that follow a task. */
static bool reopen_on(guint ring, const struct target *target, const struct ring_set *rings,
                      struct descriptors *descriptors, GError **error)
{
    struct ring_set only = {&rings->rings[ring], 1, rings->counts_losses};
    struct descriptors opened;
    bool succeeded =
        descriptors_open_for(OPEN_RETURNED_CPU, &opened, descriptors->plan, target, &only, error);
    if (succeeded)
        descriptors_take(descriptors, &opened, ring);
    descriptors_close(&opened);
    return succeeded;
}

/* The ring is completed apart from the others, since another thread is draining those. */
static bool open_on(uint32_t cpu, const struct target *target, struct ring_set *rings,
                    struct descriptors *descriptors, GError **error)
{
    const struct plan *plan = descriptors->plan;
    g_autoptr(GArray) cpus = g_array_append_val(numbers_new(), cpu);
    struct ring_set only;
    if (!ring_set_init(&only, cpus, &plan_event(plan, 0)->attr, rings->rings[0].size, error))
        return false;

    struct descriptors opened;
    bool succeeded = descriptors_open_for(OPEN_NEW_CPU, &opened, plan, target, &only, error) &&
                     aux_areas_map(&only, &opened, error);
    if (succeeded) {
        descriptors_take(descriptors, &opened, rings->count);
        ring_set_take(rings, &only);
    }
    descriptors_close(&opened);
    ring_set_deinit(&only);
    return succeeded;
}

bool hotplug_add_cpu(uint32_t cpu, const struct target *target, struct ring_set *rings,
                     struct descriptors *descriptors, GError **error)
{
    for (guint ring = 0; ring < rings->count; ring++)
        if (rings->rings[ring].cpu == cpu)
            return reopen_on(ring, target, rings, descriptors, error);
    return open_on(cpu, target, rings, descriptors, error);
}
