#include "analyze/output/tui/load.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "analyze/output/tui/compose.h"
#include "analyze/store/interactive.h"
#include "util/error.h"

struct screen_load {
    struct tui_host *host;
    struct tui_screen *screen;
    unsigned needs;
    GThread *thread;
    int fd;
    atomic_bool is_over;
    GError *error;

    GMutex lock; /* For these two. */
    struct recording *recording;
    bool is_cancelled;
};

static void watch(struct screen_load *load, struct recording *recording)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&load->lock);
    if (load->recording)
        recording_resume(load->recording);
    load->recording = recording;
    if (recording && load->is_cancelled)
        recording_cancel(recording);
}

/* The thread that draws must be the one that ncurses interrupts. */
static void leave_terminal_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    sigaddset(&set, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void *work(void *data)
{
    struct screen_load *load = data;
    leave_terminal_signals();
    struct recording *recording = load->host->acquire(load->host, load->needs, &load->error);
    if (recording) {
        watch(load, recording);
        screen_compose(load->screen, load->host, recording, &load->error);
        watch(load, NULL);
        load->host->release(load->host);
    }
    load->is_over = true;
    eventfd_write(load->fd, 1);
    return NULL;
}

struct screen_load *load_start(struct tui_host *host, struct tui_screen *screen, bool newest)
{
    struct screen_load *load = g_new0(struct screen_load, 1);
    load->host = host;
    load->screen = screen;
    load->needs = (newest ? SNAPSHOT_NEWEST : 0) |
                  (screen_needs_late_names(screen) ? SNAPSHOT_LATE_NAMES : 0);
    load->fd = eventfd(0, EFD_CLOEXEC);
    g_mutex_init(&load->lock);
    load->thread = g_thread_new("load", work, load);
    return load;
}

int load_fd(const struct screen_load *load)
{
    return load->fd;
}

bool load_is_over(const struct screen_load *load)
{
    return load->is_over;
}

unsigned load_progress(struct screen_load *load)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&load->lock);
    return load->recording ? recording_progress(load->recording) : 0;
}

void load_cancel(struct screen_load *load)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&load->lock);
    load->is_cancelled = true;
    if (load->recording)
        recording_cancel(load->recording);
}

struct tui_screen *load_finish(struct screen_load *load, GError **error)
{
    g_thread_join(load->thread);
    struct tui_screen *screen = load->screen;
    if (load->is_cancelled) {
        g_clear_error(&load->error);
        set_error_code(&load->error, ECANCELED, "cancelled");
    }
    if (load->error) {
        g_propagate_error(error, load->error);
        g_clear_pointer(&screen, screen_destroy);
    }
    g_mutex_clear(&load->lock);
    close(load->fd);
    g_free(load);
    return screen;
}
