/*
 * Plays the script. Numbers are hexadecimal; times are nanoseconds since boot_time.
 *
 *   at TIME                       sets the clock, which each record then moves on by one
 *   map START SIZE PROT PATH      the target maps something
 *   sample CPU CONFIG MODE IP ADDR WEIGHT DATA_SRC SIER [PID]
 *                                 from the event with those low 32 bits of config, unless it
 *                                 excludes that mode; the target's by default
 *   switch CPU                    the target starts to run there
 *   aux CPU FLAGS BYTES           SPE packets; waits until the event is enabled
 *   hold CPU                      the target runs there and fills no page: waits until the event
 *                                 has been stopped
 *   discard CPU CONFIG COUNT      the driver drops samples, and adds them to the event's losses
 *   online LIST                   these CPUs are online from now on; waits until the recorder has
 *                                 read the list and acted on it
 *   until TIME                    with scripted_clock, lets the recorder's clock run to that time,
 *                                 and waits until it has got there and the recorder has gone round
 *   flood MILLISECONDS            every event on every CPU at its own frequency, in real time,
 *                                 waiting for nobody; writes their number to fake/flooded
 */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fake_kernel/fake.h"
#include "util/text.h"

enum {
    MOST_WORDS = 10,
    PATIENCE_MS = 60000,
    L1_LOAD = 0x200100142,
    NO_INFORMATION = 0x1e05080021,
    E_CORE_STORES = 0x6d0,
};

#define ANY_CONFIG UINT64_MAX
#define ONLINE_CPUS "/sys/devices/system/cpu/online"

struct player {
    struct fake_kernel *kernel;
    GPtrArray *events; /* The target's, a tracking event first. */
    uint64_t now;
    bool has_empty_pebs;
};

static bool is_tracking(const struct fake_event *event)
{
    return event->attr.mmap2;
}

static struct fake_event *find(const struct player *player, uint64_t cpu, bool tracking,
                               uint64_t config)
{
    for (guint at = 0; at < player->events->len; at++) {
        struct fake_event *event = player->events->pdata[at];
        if ((uint64_t)event->cpu == cpu && !event->has_ended && is_tracking(event) == tracking &&
            (config == ANY_CONFIG ? tracking || event->attr.type != PERF_TYPE_SOFTWARE
                                  : (uint32_t)event->attr.config == (uint32_t)config))
            return event;
    }
    return NULL;
}

static bool is_enabled(const struct player *player, const struct fake_event *event)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&player->kernel->lock);
    return event->enabled && (!event->leader || event->leader->enabled);
}

static struct fake_sample next_identity(struct player *player)
{
    return (struct fake_sample){.pid = player->kernel->target, .time = player->now++};
}

static void write_other(struct player *player, struct fake_event *event, uint32_t type,
                        uint16_t misc, const void *body, size_t size)
{
    struct fake_sample identity = next_identity(player);
    fake_ring_write(
        event,
        fake_encode_other(event, &identity, (struct perf_event_header){type, misc, 0}, body, size),
        true);
}

static void play_exec(struct player *player)
{
    uint32_t pid = player->kernel->target;
    struct {
        uint32_t pid, tid;
        char name[16];
    } body = {pid, pid, "workload"};
    write_other(player, player->events->pdata[0], PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
                &body, sizeof body);
}

static void play_map(struct player *player, const uint64_t *numbers, const char *path)
{
    struct fake_event *event = player->events->pdata[0];
    uint32_t pid = player->kernel->target;
    struct {
        uint32_t pid, tid;
        uint64_t start, size, offset, device, inode, generation;
        uint32_t protection, flags;
        char path[256];
    } body = {pid, pid, numbers[0], numbers[1], .protection = numbers[2], .flags = MAP_PRIVATE};
    bool is_code = body.protection & PROT_EXEC;

    g_strlcpy(body.path, path, sizeof body.path);
    struct stat file;
    if (!stat(body.path, &file))
        body.inode = file.st_ino;
    if (is_code || event->attr.mmap_data)
        write_other(player, event, PERF_RECORD_MMAP2,
                    PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA), &body,
                    sizeof body);
}

/* What Intel's driver makes of the hardware's record. */
static void apply_pebs_quirks(const struct player *player, const struct fake_event *event,
                              struct fake_sample *sample)
{
    if ((event->attr.config & 0xffff) == E_CORE_STORES)
        sample->data_src = (sample->data_src & ~(uint64_t)PERF_MEM_OP_STORE) | PERF_MEM_OP_LOAD;
    if (event->attr.precise_ip && player->has_empty_pebs) {
        sample->addr = sample->weight = 0;
        sample->data_src = NO_INFORMATION;
    }
}

static void play_sample(struct player *player, const uint64_t *numbers)
{
    struct fake_event *event = find(player, numbers[0], false, numbers[1]);
    struct fake_sample sample = {
        numbers[2],    numbers[8] ? numbers[8] : (uint64_t)player->kernel->target,
        player->now++, numbers[3],
        numbers[4],    numbers[5],
        numbers[6],    numbers[7]};

    if (event)
        apply_pebs_quirks(player, event, &sample);
    if (event && is_enabled(player, event) && (event->pid == -1 || !numbers[8]) &&
        !(sample.mode == PERF_RECORD_MISC_USER ? event->attr.exclude_user
                                               : event->attr.exclude_kernel))
        fake_ring_write(event, fake_encode_sample(event, &sample), true);
}

static void play_switch(struct player *player, uint64_t cpu)
{
    struct fake_event *event = find(player, cpu, true, ANY_CONFIG);
    if (event->attr.context_switch)
        write_other(player, event, PERF_RECORD_SWITCH, 0, "", 0);
}

static void play_aux(struct player *player, const uint64_t *numbers, const char *digits)
{
    struct fake_event *event = find(player, numbers[0], false, ANY_CONFIG);
    size_t size = strlen(digits) / 2;
    g_autofree uint8_t *bytes = g_malloc(size + 1);

    for (size_t at = 0; at < size; at++)
        bytes[at] =
            g_ascii_xdigit_value(digits[2 * at]) << 4 | g_ascii_xdigit_value(digits[2 * at + 1]);
    for (unsigned waited = 0; !is_enabled(player, event); waited++, g_usleep(1000))
        if (waited > PATIENCE_MS)
            g_error("the recorder does not enable the SPE event again");
    uint64_t body[] = {fake_aux_write(event, bytes, size), size, numbers[1]};
    if (numbers[1] & PERF_AUX_FLAG_TRUNCATED) {
        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&player->kernel->lock);
        event->enabled = false;
    }
    write_other(player, event, PERF_RECORD_AUX, 0, body, sizeof body);
}

static void play_hold(struct player *player, uint64_t cpu)
{
    struct fake_event *event = find(player, cpu, false, ANY_CONFIG);
    g_mutex_lock(&player->kernel->lock);
    event->running_ns = 1;
    for (unsigned stops = event->stops, waited = 0; event->stops == stops; waited++) {
        g_mutex_unlock(&player->kernel->lock);
        if (waited > PATIENCE_MS)
            g_error("the recorder leaves packets in the hardware");
        g_usleep(1000);
        g_mutex_lock(&player->kernel->lock);
    }
    g_mutex_unlock(&player->kernel->lock);
}

static void play_flood(struct player *player, uint64_t milliseconds)
{
    int64_t start = g_get_monotonic_time();
    uint64_t total = 0;

    for (uint64_t elapsed = 0; elapsed < milliseconds; elapsed++) {
        g_usleep(MAX(start + (int64_t)elapsed * 1000 - g_get_monotonic_time(), 0));
        for (guint at = 0; at < player->events->len; at++) {
            struct fake_event *event = player->events->pdata[at];
            uint64_t rate = event->attr.freq ? event->attr.sample_freq : 0;
            for (uint64_t due = elapsed * rate / 1000; due < (elapsed + 1) * rate / 1000;
                 due++, total++) {
                struct fake_sample sample = {PERF_RECORD_MISC_USER,
                                             player->kernel->target,
                                             player->now++,
                                             0x400000 + total % 512,
                                             0x10000000 + total % 4096 * 8,
                                             30 + total % 300,
                                             L1_LOAD,
                                             0};
                fake_ring_write(event, fake_encode_sample(event, &sample), false);
            }
        }
    }
    fake_tell("flooded", total);
}

/* Call it with the lock. */
static void list_events(const struct fake_kernel *kernel, GPtrArray *events)
{
    g_ptr_array_set_size(events, 0);
    for (guint at = 0; at < kernel->events->len; at++) {
        struct fake_event *event = kernel->events->pdata[at];
        if (event->pid != 0 && event->ring && !event->has_ended)
            g_ptr_array_add(events, event);
    }
}

/* The recorder opens the list of CPUs at most once a round, so one lies between two opens. */
static void wait_for_a_round(void)
{
    g_autofree char *path = g_strconcat(kernel_root(), ONLINE_CPUS, NULL);
    int watch = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(watch, path, IN_OPEN);
    for (int readings = 0; readings < 2; readings++) {
        struct inotify_event opened;
        if (poll(&(struct pollfd){watch, POLLIN, 0}, 1, PATIENCE_MS) != 1 ||
            read(watch, &opened, sizeof opened) < 0)
            g_error("the recorder does not watch the list of CPUs");
    }
    close(watch);
}

static void play_online(struct player *player, const char *list)
{
    g_autofree char *own = g_strconcat(kernel_root(), "/fake/online", NULL);
    g_autofree char *shown = g_strconcat(kernel_root(), ONLINE_CPUS, NULL);
    g_file_set_contents(own, list, -1, NULL);
    g_file_set_contents(shown, list, -1, NULL);
    wait_for_a_round();

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&player->kernel->lock);
    list_events(player->kernel, player->events);
    for (guint at = 0; at < player->events->len; at++) {
        struct fake_event *event = player->events->pdata[at];
        event->has_ended |= event->pid == -1 && !fake_is_online(event->cpu);
    }
}

static void play_until(struct fake_kernel *kernel, uint64_t time)
{
    kernel->clock_limit_us = (int64_t)(kernel->boot_time + time) / 1000;
    while (g_get_monotonic_time() < kernel->clock_limit_us)
        g_usleep(1000);
    wait_for_a_round();
}

static void play_line(struct player *player, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", MOST_WORDS);
    uint64_t numbers[MOST_WORDS] = {0};

    for (size_t at = 1; words[at]; at++)
        numbers[at - 1] = g_ascii_strtoull(words[at], NULL, 16);
    if (!strcmp(words[0], "at"))
        player->now = player->kernel->boot_time + numbers[0];
    else if (!strcmp(words[0], "map"))
        play_map(player, numbers, words[4]);
    else if (!strcmp(words[0], "sample"))
        play_sample(player, numbers);
    else if (!strcmp(words[0], "switch"))
        play_switch(player, numbers[0]);
    else if (!strcmp(words[0], "aux") && words[3])
        play_aux(player, numbers, words[3]);
    else if (!strcmp(words[0], "hold"))
        play_hold(player, numbers[0]);
    else if (!strcmp(words[0], "discard"))
        __atomic_fetch_add(&find(player, numbers[0], false, numbers[1])->lost, numbers[2],
                           __ATOMIC_RELAXED);
    else if (!strcmp(words[0], "online") && words[1])
        play_online(player, words[1]);
    else if (!strcmp(words[0], "until"))
        play_until(player->kernel, numbers[0]);
    else if (!strcmp(words[0], "flood"))
        play_flood(player, numbers[0]);
    else
        g_error("unknown command: %s", line);
}

/* The target has called exec. */
static GPtrArray *start_events(struct fake_kernel *kernel)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&kernel->lock);
    GPtrArray *events = g_ptr_array_new();

    for (guint at = 0; at < kernel->events->len; at++) {
        struct fake_event *event = kernel->events->pdata[at];
        event->enabled |= event->attr.enable_on_exec && event->pid > 0;
    }
    list_events(kernel, events);
    return events;
}

void *fake_play(void *kernel)
{
    g_autofree char *path = g_strconcat(kernel_root(), "/fake/gate", NULL);
    int gate = open(path, O_WRONLY | O_CLOEXEC);
    g_autoptr(GPtrArray) events = start_events(kernel);
    struct player player = {kernel, events, ((struct fake_kernel *)kernel)->boot_time,
                            fake_setting("kvm_guest", 0) && !fake_setting("xmm", 0)};

    play_exec(&player);
    g_autofree char *script = text_read_file("%s/fake/script", kernel_root());
    char *rest = NULL;
    for (char *line = strtok_r(script, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        play_line(&player, line);
    close(gate);
    return NULL;
}
