#include "util/workers.h"

#include <glib.h>

struct worker_thread {
    void (*work)(void *worker);
    void *worker;
    GThread *thread;
};

static void *run_worker(void *data)
{
    const struct worker_thread *thread = data;
    thread->work(thread->worker);
    return NULL;
}

void workers_run(void (*work)(void *worker), void *workers, size_t worker_size, unsigned count)
{
    g_autofree struct worker_thread *threads = g_new(struct worker_thread, count);
    for (unsigned at = 0; at < count; at++) {
        threads[at] = (struct worker_thread){work, (char *)workers + at * worker_size, NULL};
        if (at)
            threads[at].thread = g_thread_try_new("worker", run_worker, &threads[at], NULL);
    }
    for (unsigned at = 0; at < count; at++) {
        if (threads[at].thread)
            g_thread_join(threads[at].thread);
        else
            run_worker(&threads[at]);
    }
}
