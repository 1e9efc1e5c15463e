/*
 * The ptrace source: a process that stands in for the kernel's timer event, and fills one ring.
 * As a process of its own it serves the program while memrec is busy or stopped, and can let it go
 * in good order if memrec is killed.
 */
#pragma once

#include "record/base/command/child.h"
#include "record/sources/rings/descriptors.h"

/*
 * Attaches to the target, and sets up `rings` and `descriptors`, which must outlive it. It forks,
 * so no other thread may be running.
 */
struct ptracer *ptracer_start(const struct plan *plan, const struct target *target,
                              const struct child *child, bool quiet, struct ring_set *rings,
                              struct descriptors *descriptors, GError **error);

/* Lets the target run on alone. */
void ptracer_destroy(struct ptracer *ptracer);
