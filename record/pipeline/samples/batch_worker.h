/* A thread that works through batches, in order, while its owner fills the next ones. */
#pragma once /* Private to this folder. */

#include <stddef.h>

struct batch_worker *batch_worker_create(size_t batch_size,
                                         void (*work)(void *context, void *batch), void *context);
void batch_worker_destroy(struct batch_worker *worker);

/* Hands over a batch that this gave before, or NULL at first. Gives the next one to fill. */
void *batch_worker_swap(struct batch_worker *worker, void *filled);

/* Until the next swap, all that the work touches is the caller's. `worker` may be NULL. */
void batch_worker_wait(struct batch_worker *worker);
