#include "record/symbols/resolve/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/base/records/cursor.h"
#include "util/text.h"

enum {
    MOST_VALUES = 16,
    /* A job that waits, as on a dead file server, uses no CPU. It gets this many times as long. */
    WAIT_FACTOR = 10,
};

/* The pipe carries batches, each after its size as a uint32_t. An empty one says that all is done.
 */
struct worker {
    int fd;
    GString *batch;
};

static void put_number(GString *batch, uint64_t number)
{
    g_string_append_len(batch, (const char *)&number, sizeof(number));
}

static void put_text(GString *batch, const char *text)
{
    put_number(batch, strlen(text) + 1);
    g_string_append_c(g_string_append(batch, text), '\0');
}

void worker_write(struct worker *worker, const char *sql, const struct sql_value *values,
                  size_t count)
{
    put_text(worker->batch, sql);
    put_number(worker->batch, count);
    for (const struct sql_value *value = values; value < values + count; value++) {
        put_number(worker->batch, value->type);
        if (value->type == SQLITE_TEXT)
            put_text(worker->batch, value->bytes);
        else if (value->type == SQLITE_INTEGER)
            put_number(worker->batch, value->integer);
    }
}

static void send_bytes(int fd, const char *bytes, size_t size)
{
    for (ssize_t count; size; bytes += count, size -= count)
        if ((count = TEMP_FAILURE_RETRY(write(fd, bytes, size))) < 0)
            _exit(EXIT_FAILURE);
}

static void send_batch(struct worker *worker)
{
    uint32_t size = worker->batch->len;
    send_bytes(worker->fd, (const char *)&size, sizeof(size));
    send_bytes(worker->fd, worker->batch->str, size);
    g_string_truncate(worker->batch, 0);
}

void worker_commit(struct worker *worker)
{
    if (worker->batch->len)
        send_batch(worker);
}

static void lower_limit(int resource, rlim_t wanted)
{
    struct rlimit limit;
    if (!getrlimit(resource, &limit) && wanted < limit.rlim_cur)
        setrlimit(resource, &(struct rlimit){wanted, wanted});
}

G_NORETURN static void work(const struct worker_task *task, int fd)
{
    g_autofree char *status = text_read_file("/proc/self/status");
    const char *data = status ? strstr(status, "VmData:") : NULL;
    if (data)
        lower_limit(RLIMIT_DATA, g_ascii_strtoull(data + strlen("VmData:"), NULL, 10) * 1024 +
                                     task->memory_bytes);
    lower_limit(RLIMIT_CPU, task->cpu_seconds);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The parent reports a crash, so write no core file and no library's abort message. */
    prctl(PR_SET_DUMPABLE, 0);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);

    struct worker worker = {fd, g_string_new(NULL)};
    task->job(&worker, task->input);
    g_string_truncate(worker.batch, 0);
    send_batch(&worker);
    _exit(EXIT_SUCCESS);
}

/* Counts seconds one by one, so that time during which we are stopped does not count. */
static bool receive(int fd, void *bytes, size_t size, unsigned seconds)
{
    for (size_t done = 0; done < size;) {
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1000) <= 0) {
            if (!--seconds)
                return false;
            continue;
        }
        ssize_t count = read(fd, (char *)bytes + done, size - done);
        if (count <= 0)
            return false;
        done += count;
    }
    return true;
}

static const char *take_text(struct cursor *batch)
{
    return cursor_text(batch, cursor_u64(batch));
}

static bool execute_batch(const struct worker_task *task, struct cursor batch)
{
    while (cursor_left(&batch)) {
        const char *sql = take_text(&batch);
        struct sql_value values[MOST_VALUES];
        uint64_t count = cursor_u64(&batch);
        for (uint64_t at = 0; at < MIN(count, MOST_VALUES); at++) {
            uint64_t type = cursor_u64(&batch);
            values[at] = type == SQLITE_INTEGER
                             ? sql_int(cursor_u64(&batch))
                             : sql_text(type == SQLITE_TEXT ? take_text(&batch) : NULL);
        }
        if (batch.overrun || count > MOST_VALUES)
            return false;
        task->execute(task->target, g_intern_string(sql), values, count);
    }
    return true;
}

static bool serve(const struct worker_task *task, int fd)
{
    unsigned seconds = task->cpu_seconds * WAIT_FACTOR;
    for (uint32_t size; receive(fd, &size, sizeof(size), seconds);) {
        if (!size)
            return true;
        g_autofree void *batch = g_try_malloc(size);
        if (!batch || !receive(fd, batch, size, seconds) ||
            !execute_batch(task, cursor_over(batch, size, false)))
            break;
    }
    return false;
}

bool worker_run(const struct worker_task *task)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    pid_t pid = fork();
    if (!pid) {
        close(ends[0]);
        work(task, ends[1]);
    }
    close(ends[1]);
    bool finished = pid > 0 && serve(task, ends[0]);
    if (pid > 0 && !finished)
        kill(pid, SIGKILL);
    close(ends[0]);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return finished;
}
