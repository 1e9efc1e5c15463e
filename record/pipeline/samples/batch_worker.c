#include "record/pipeline/samples/batch_worker.h"

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

enum {
    BATCHES = 4
};

/* With pthread's locks, which unlike GLib's are known to ThreadSanitizer and helgrind. */
struct batch_worker {
    void (*work)(void *context, void *batch);
    void *context;
    size_t batch_size;
    char *batches; /* A ring. */
    GThread *thread;

    pthread_mutex_t lock; /* Of the rest. */
    pthread_cond_t changed;
    size_t filled;
    size_t done;
    bool stops;
};

static void *batch_at(const struct batch_worker *worker, size_t number)
{
    return worker->batches + number % BATCHES * worker->batch_size;
}

static void *work_until_stopped(void *pointer)
{
    struct batch_worker *worker = pointer;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stops) {
        if (worker->done == worker->filled) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->work(worker->context, batch_at(worker, worker->done));
        pthread_mutex_lock(&worker->lock);
        worker->done++;
        pthread_cond_signal(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

struct batch_worker *batch_worker_create(size_t batch_size,
                                         void (*work)(void *context, void *batch), void *context)
{
    struct batch_worker *worker = g_new(struct batch_worker, 1);
    *worker = (struct batch_worker){work,
                                    context,
                                    batch_size,
                                    g_malloc_n(BATCHES, batch_size),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    worker->thread = g_thread_new("memrec-count", work_until_stopped, worker);
    return worker;
}

void batch_worker_destroy(struct batch_worker *worker)
{
    if (!worker)
        return;
    batch_worker_wait(worker);
    pthread_mutex_lock(&worker->lock);
    worker->stops = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    g_thread_join(worker->thread);
    g_free(worker->batches);
    g_free(worker);
}

static void hand_over(struct batch_worker *worker, size_t count, size_t most_left)
{
    pthread_mutex_lock(&worker->lock);
    worker->filled += count;
    pthread_cond_signal(&worker->changed);
    while (worker->filled - worker->done > most_left)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

void *batch_worker_swap(struct batch_worker *worker, void *filled)
{
    hand_over(worker, filled != NULL, BATCHES - 1);
    return batch_at(worker, worker->filled);
}

void batch_worker_wait(struct batch_worker *worker)
{
    if (worker)
        hand_over(worker, 0, 0);
}
