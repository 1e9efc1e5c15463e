#include "record/sources/probe/service.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>

#include "record/base/records/record.h"
#include "record/sources/probe/allowed.h"
#include "record/sources/probe/code.h"
#include "util/clock.h"
#include "util/error.h"

enum {
    SHORTEST_SLEEP_US = 1000,
    LONGEST_SLEEP_US = 24000,
    SLEEP_PER_WORK = 3, /* So that the thread takes at most a quarter of a CPU. */
    REQUESTS_PER_TURN = 64,
    /* Each gap in the code costs a tick its run-ahead, but most paths are never taken. */
    BLOCKS_PER_REQUEST = 64,
    BLOCKS_PER_TURN = 512, /* So that a crowd of new processes does not hold up the others. */
    /*
     * The thread's work gets a start, and then a hundredth of the time that ticks stand for at the
     * default rate. Short processes, as in a build, would otherwise keep it lifting for ever.
     */
    MOST_CREDIT_US = 500000,
    CREDIT_PER_TICK_US = 10,
    PAGE_BYTES = 4096,
    KEPT_PAGES = 16,
};

struct kept_page {
    uint64_t request_number; /* It is good for that request alone. */
    uint64_t start;
    bool is_readable;
    uint8_t bytes[PAGE_BYTES];
};

struct probe_service {
    struct probe_program *program;
    struct published_code code;
    struct ring_buffer *request_ring;
    struct probe_request requests[REQUESTS_PER_TURN];
    unsigned request_count;
    const struct probe_request *request; /* The one being answered. */
    uint64_t request_number;             /* From 1. */
    struct kept_page pages[KEPT_PAGES];
    atomic_bool is_selective;
    atomic_uint *selected; /* By tid: its pid, or 0. */
    atomic_uint ticks;     /* That have earned no credit yet. */
    int was_refused;
    GThread *thread;

    GMutex lock; /* Of the rest. */
    GCond stopping;
    bool stops;
    struct ring_buffer *report_ring;
    GQueue reports;
};

static bool has_selected(const struct probe_service *service, uint32_t pid, uint32_t tid)
{
    return !service->is_selective || (pid && tid < MOST_PIDS && service->selected[tid] == pid);
}

/* What is not answered now will be asked again. */
static int keep_request(void *context, void *message, size_t size G_GNUC_UNUSED)
{
    struct probe_service *service = context;
    const struct probe_request *request = message;
    if (!has_selected(service, request->pid, request->tid))
        return 0;
    service->ticks += request->need == NEED_SPACE; /* Such a tick sends no report. */
    if (service->request_count < REQUESTS_PER_TURN)
        service->requests[service->request_count++] = *request;
    return 0;
}

static int keep_report(void *context, void *message, size_t size)
{
    struct probe_service *service = context;
    const struct probe_report *report = message;
    if (!has_selected(service, report->pid, report->tid))
        return 0;
    service->ticks++;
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
static bool read_page(struct probe_service *service, uint64_t address, uint8_t *bytes)
{
    if (address >= PROBE_KERNEL_TEXT_START)
        return program_read_kernel_text(service->program, address, bytes, PAGE_BYTES);
    struct iovec local = {bytes, PAGE_BYTES}, remote = {(void *)address, PAGE_BYTES};
    ssize_t got = process_vm_readv(service->request->tid, &local, 1, &remote, 1, 0);
    if (got < 0)
        note_refusal(service);
    return got == PAGE_BYTES;
}

/* One request reads a few pages hundreds of times. */
static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    struct probe_service *service = context;
    size_t done = 0;
    while (done < size) {
        uint64_t within = (address + done) % PAGE_BYTES, start = address + done - within;
        struct kept_page *page = &service->pages[probe_hash(start) % KEPT_PAGES];
        if (page->request_number != service->request_number || page->start != start) {
            page->request_number = service->request_number;
            page->start = start;
            page->is_readable = read_page(service, start, page->bytes);
        }
        if (!page->is_readable)
            break;
        size_t part = MIN(size - done, PAGE_BYTES - within);
        memcpy((uint8_t *)buffer + done, page->bytes + within, part);
        done += part;
    }
    return done;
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

/*
 * Returns whether ticks are going to waste for want of answers: a process cannot be read yet, or
 * code was asked for twice. A large program asks for its rarer paths for as long as it runs, and
 * waking for each of them would cost more than lifting it.
 */
static bool answer_requests(struct probe_service *service, bool has_credit)
{
    service->request_count = 0;
    ring_buffer__consume(service->request_ring);
    if (!has_credit)
        return false;
    bool is_urgent = service->request_count == REQUESTS_PER_TURN;
    for (unsigned i = 0; i < service->request_count; i++) {
        const struct probe_request *request = service->request = &service->requests[i];
        service->request_number++;
        unsigned most_blocks = MIN(BLOCKS_PER_REQUEST, BLOCKS_PER_TURN / service->request_count);
        if (request->need == NEED_SPACE) {
            approve_space(service, request);
            is_urgent = true;
        } else if (!published_code_add(&service->code, request->layout, request->address,
                                       most_blocks, read_code, service)) {
            is_urgent = true;
        }
    }
    return is_urgent;
}

static void *serve(void *context)
{
    struct probe_service *service = context;
    int64_t sleep_us = SHORTEST_SLEEP_US, credit_us = MOST_CREDIT_US;
    for (bool stops = false; !stops;) {
        uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        bool is_urgent = answer_requests(service, credit_us > 0);
        int64_t work_us = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) / 1000;
        int64_t earned_us = (int64_t)atomic_exchange(&service->ticks, 0) * CREDIT_PER_TICK_US;
        credit_us = MIN(credit_us + earned_us - work_us, MOST_CREDIT_US);
        sleep_us = is_urgent && credit_us > 0 ? SHORTEST_SLEEP_US
                                              : MIN(sleep_us + sleep_us / 8, LONGEST_SLEEP_US);
        sleep_us = MAX(sleep_us, work_us * SLEEP_PER_WORK);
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

struct probe_service *service_start(struct probe_program *program, bool is_selective,
                                    GError **error)
{
    struct probe_service *service = g_new0(struct probe_service, 1);
    service->program = program;
    service->is_selective = is_selective;
    service->selected = g_new0(atomic_uint, MOST_PIDS);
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
    g_free(service->selected);
    g_free(service);
}

void service_become_selective(struct probe_service *service)
{
    if (service)
        service->is_selective = true;
}

void service_select(struct probe_service *service, uint32_t pid, uint32_t tid)
{
    if (service && tid < MOST_PIDS)
        service->selected[tid] = pid;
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
