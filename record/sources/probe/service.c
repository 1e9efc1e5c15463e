#include "record/sources/probe/service.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "record/sources/probe/allowed.h"
#include "record/sources/probe/code.h"
#include "util/clock.h"
#include "util/error.h"

enum {
    SHORTEST_SLEEP_US = 1000,
    LONGEST_SLEEP_US = 8000,
    SLEEP_PER_WORK = 3, /* So that the thread takes at most a quarter of a CPU. */
    REQUESTS_PER_TURN = 64,
    /* Each gap in the code costs a tick its run-ahead, but most paths are never taken. */
    BLOCKS_PER_REQUEST = 64,
    BLOCKS_PER_TURN = 512, /* So that a crowd of new processes does not hold up the others. */
    PAGE_BYTES = 4096,
};

struct probe_service {
    struct probe_program *program;
    struct published_code code;
    struct ring_buffer *request_ring;
    struct probe_request requests[REQUESTS_PER_TURN];
    unsigned request_count;
    const struct probe_request *request; /* The one being answered. */
    int was_refused;
    GThread *thread;

    GMutex lock; /* Of the rest. */
    GCond stopping;
    bool stops;
    struct ring_buffer *report_ring;
    GQueue reports;
};

/* What is not answered now will be asked again. */
static int keep_request(void *context, void *message, size_t size G_GNUC_UNUSED)
{
    struct probe_service *service = context;
    if (service->request_count < REQUESTS_PER_TURN)
        service->requests[service->request_count++] = *(struct probe_request *)message;
    return 0;
}

static int keep_report(void *context, void *message, size_t size)
{
    struct probe_service *service = context;
    if (service->reports.length < SERVICE_MOST_REPORTS)
        g_queue_push_tail(&service->reports, g_memdup2(message, size));
    return 0;
}

static void note_refusal(struct probe_service *service)
{
    if (errno == EPERM || errno == EACCES)
        g_atomic_int_set(&service->was_refused, true);
}

/* Unlike /proc/PID/mem, process_vm_readv cannot reach a device's memory. */
static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    struct probe_service *service = context;
    size_t first = MIN(size, PAGE_BYTES - address % PAGE_BYTES);
    if (address >= PROBE_KERNEL_TEXT_START)
        return program_read_kernel_text(service->program, address, buffer, size)    ? size
               : program_read_kernel_text(service->program, address, buffer, first) ? first
                                                                                    : 0;
    struct iovec local = {buffer, size};
    struct iovec remote[] = {{(void *)address, first}, {(void *)(address + first), size - first}};
    ssize_t got = process_vm_readv(service->request->tid, &local, 1, remote, 2, 0);
    if (got < 0)
        note_refusal(service);
    return MAX(got, 0);
}

/* The maps are read after the request, so they hold for as long as its generation stands. */
static void approve_space(struct probe_service *service, const struct probe_request *request)
{
    struct probe_space *space = &service->program->spaces[probe_space_of(request->key.mm)];
    struct uop_range denied[PROBE_DENIED_RANGES];
    uint32_t generation = request->generation;
    if (__atomic_load_n(&space->generation, __ATOMIC_SEQ_CST) != generation)
        return;
    if (!allowed_find_denied(request->tid, denied)) {
        note_refusal(service);
        return;
    }
    if (!__atomic_compare_exchange_n(&space->generation, &generation, generation + 1, false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return;
    space->key = request->key;
    memcpy(space->denied, denied, sizeof denied);
    __atomic_store_n(&space->approved, generation + 1, __ATOMIC_RELEASE);
}

static void answer_requests(struct probe_service *service)
{
    service->request_count = 0;
    ring_buffer__consume(service->request_ring);
    for (unsigned i = 0; i < service->request_count; i++) {
        const struct probe_request *request = service->request = &service->requests[i];
        if (request->need == NEED_SPACE)
            approve_space(service, request);
        else
            published_code_add(&service->code, request->layout, request->address,
                               MIN(BLOCKS_PER_REQUEST, BLOCKS_PER_TURN / service->request_count),
                               read_code, service);
    }
}

static void *serve(void *context)
{
    struct probe_service *service = context;
    int64_t sleep_us = SHORTEST_SLEEP_US;
    for (bool stops = false; !stops;) {
        uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        answer_requests(service);
        int64_t work_us = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) / 1000;
        sleep_us = service->request_count ? MAX(SHORTEST_SLEEP_US, work_us * SLEEP_PER_WORK)
                                          : MIN(sleep_us + sleep_us / 8, LONGEST_SLEEP_US);
        g_mutex_lock(&service->lock);
        ring_buffer__consume(service->report_ring);
        if (!service->stops)
            g_cond_wait_until(&service->stopping, &service->lock,
                              g_get_monotonic_time() + sleep_us);
        stops = service->stops;
        g_mutex_unlock(&service->lock);
    }
    return NULL;
}

struct probe_service *service_start(struct probe_program *program, GError **error)
{
    struct probe_service *service = g_new0(struct probe_service, 1);
    service->program = program;
    service->code = (struct published_code){program->blocks, program->buckets,
                                            &program->globals->code_epoch, 0};
    g_mutex_init(&service->lock);
    g_cond_init(&service->stopping);
    service->request_ring = ring_buffer__new(program->requests_fd, keep_request, service, NULL);
    service->report_ring = ring_buffer__new(program->reports_fd, keep_report, service, NULL);
    if (service->request_ring && service->report_ring)
        service->thread = g_thread_try_new("memrec-probe", serve, service, error);
    else
        set_error(error, "cannot map the latency probe's buffers: %s", g_strerror(errno));
    if (!service->thread)
        g_clear_pointer(&service, service_destroy);
    return service;
}

void service_destroy(struct probe_service *service)
{
    if (!service)
        return;
    g_mutex_lock(&service->lock);
    service->stops = true;
    g_cond_signal(&service->stopping);
    g_mutex_unlock(&service->lock);
    g_clear_pointer(&service->thread, g_thread_join);
    ring_buffer__free(service->request_ring);
    ring_buffer__free(service->report_ring);
    g_queue_clear_full(&service->reports, g_free);
    g_cond_clear(&service->stopping);
    g_mutex_clear(&service->lock);
    g_free(service);
}

void service_take_reports(struct probe_service *service, GQueue *reports)
{
    g_mutex_lock(&service->lock);
    ring_buffer__consume(service->report_ring);
    GQueue taken = service->reports;
    g_queue_init(&service->reports);
    g_mutex_unlock(&service->lock);

    /* They come in the order in which they ended, which is nearly that in which they began. */
    for (GList *link; (link = g_queue_pop_head_link(&taken));) {
        uint64_t start = ((const struct probe_report *)link->data)->start_ns;
        GList *before = reports->tail;
        while (before && ((const struct probe_report *)before->data)->start_ns > start)
            before = before->prev;
        g_queue_insert_after_link(reports, before, link);
    }
}

bool service_was_refused(const struct probe_service *service)
{
    return g_atomic_int_get(&service->was_refused);
}
