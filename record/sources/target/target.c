#include "record/sources/target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/process/procfs.h"
#include "record/sources/target/cpu_limit.h"
#include "util/error.h"
#include "util/numbers.h"
#include "util/text.h"

enum {
    SWITCHES_WORTH_WATCHING = 5000,
    WATCH_US = 100000,
};

#define FIELD(name) offsetof(struct target_request, name)

const struct option_spec target_options[] = {
    {"pid", 0, "LIST", option_set_ranges, FIELD(pids),
     "running processes, with all their threads and descendants"},
    {"cgroup", 'G', "NAME", option_set_text, FIELD(cgroup),
     "every process in a cgroup, such as a container's"},
    {"all-cpus", 'a', NULL, option_set_flag, FIELD(all_cpus), "every process"},
    {"cpu", 'C', "LIST", option_set_ranges, FIELD(cpus), "what runs on these CPUs, such as 0,2-5"},
    {0},
};

bool target_request_is_given(const struct target_request *request)
{
    return request->pids || request->cpus || request->cgroup || request->all_cpus;
}

void target_request_deinit(struct target_request *request)
{
    g_clear_pointer(&request->pids, g_array_unref);
    g_clear_pointer(&request->cpus, g_array_unref);
}

static char *read_online_cpus(void)
{
    return text_read_file("%s/sys/devices/system/cpu/online", kernel_root());
}

static bool choose_cpus(struct target *target, GArray *wanted, GError **error)
{
    g_autofree char *online = read_online_cpus();
    if (!online || !option_set_ranges(&target->online_cpus, online, NULL))
        return set_error(error, "cannot list the CPUs; %s",
                         errno == EMFILE ? "raise ulimit -n" : "mount sysfs on /sys");
    for (guint at = 0; wanted && at < wanted->len; at++)
        if (!numbers_contain(target->online_cpus, numbers_at(wanted, at)))
            return set_error(error, "there is no CPU %u online; choose from %s",
                             numbers_at(wanted, at), online);
    target->cpus = g_array_ref(wanted ? wanted : target->online_cpus);
    return true;
}

/* Where the perf_event controller is: in a version 1 hierarchy if one has it, else in version 2. */
static char *cgroup_mount(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        if ((!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event")) ||
            (!strcmp(mount->mnt_type, "cgroup2") && !found)) {
            g_free(found);
            found = g_strdup(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

static bool is_cgroup_path(const char *path)
{
    struct statfs status;
    return g_path_is_absolute(path) && statfs(path, &status) == 0 &&
           (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

static bool open_cgroup(struct target *target, const char *name, GError **error)
{
    g_autofree char *mount = cgroup_mount();
    if (!mount)
        return set_error(error, "no cgroup file system is mounted; mount cgroup2, or use --pid");
    g_autofree char *path =
        is_cgroup_path(name) ? g_strdup(name) : g_build_filename(mount, name, NULL);
    target->kind = TARGET_CGROUP;
    target->cgroup_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return target->cgroup_fd >= 0 ||
           set_error(error, "cannot open the cgroup %s: %s; name it as /proc/PID/cgroup does", path,
                     g_strerror(errno));
}

/* Only threads that have switched often before are worth the wait. */
static double measure_switch_rate(const GArray *threads)
{
    int64_t began_us = g_get_monotonic_time();
    uint64_t before = procfs_scheduling(threads).switches;
    if (before < SWITCHES_WORTH_WATCHING)
        return 0;
    g_usleep(WATCH_US);
    double seconds = (double)(g_get_monotonic_time() - began_us) / G_USEC_PER_SEC;
    uint64_t after = procfs_scheduling(threads).switches;
    return after > before ? (double)(after - before) / seconds : 0;
}

static bool find_processes(struct target *target, const GArray *pids, GError **error)
{
    target->kind = TARGET_PROCESSES;
    for (guint at = 0; at < pids->len; at++) {
        uint32_t process = procfs_process_of(numbers_at(pids, at));
        if (!process)
            return set_error(error, "there is no process %u; look its pid up with ps or pgrep",
                             numbers_at(pids, at));
        g_array_append_val(target->roots, process);
    }
    numbers_sort_unique(target->roots);
    target_refresh(target);
    target->switch_rate = measure_switch_rate(target->threads);
    return true;
}

bool target_init(struct target *target, const struct target_request *request, pid_t command,
                 GError **error)
{
    *target = (struct target){
        .kind = TARGET_CPUS, .roots = numbers_new(), .threads = numbers_new(), .cgroup_fd = -1};
    if (request->pids && (request->cgroup || request->all_cpus))
        return set_error(error, "--pid cannot go with -a or -G; choose one of them");
    if (!choose_cpus(target, request->cpus, error))
        return false;
    if (request->cgroup)
        return open_cgroup(target, request->cgroup, error);
    if (request->pids)
        return find_processes(target, request->pids, error);
    if (!target_request_is_given(request))
        target_follow_command(target, command);
    return true;
}

void target_deinit(struct target *target)
{
    if (!target->threads)
        return;
    g_clear_pointer(&target->online_cpus, g_array_unref);
    g_clear_pointer(&target->cpus, g_array_unref);
    g_array_unref(target->roots);
    g_array_unref(target->threads);
    if (target->cgroup_fd >= 0)
        close(target->cgroup_fd);
}

struct sampling_scope target_scope(const struct target *target)
{
    return (struct sampling_scope){
        .cpus = target->cpus,
        .cpu_wide = target->kind == TARGET_CGROUP || target->kind == TARGET_CPUS,
        .cpu_limit = target->kind == TARGET_COMMAND ? cpu_limit_of_command(target->cpus->len) : 0,
        .tasks = target->threads->len,
        .switch_rate = target->switch_rate,
    };
}

void target_follow_command(struct target *target, pid_t command)
{
    uint32_t pid = (uint32_t)command;
    target->kind = TARGET_COMMAND;
    g_array_append_val(target->roots, pid);
    g_array_append_val(target->threads, pid);
}

bool target_refresh(struct target *target)
{
    if (target->kind != TARGET_PROCESSES)
        return false;
    g_autoptr(GArray) before = target->threads;
    target->threads = target_living_threads(target);
    for (guint at = 0; at < target->threads->len; at++)
        if (!numbers_contain(before, numbers_at(target->threads, at)))
            return true;
    return false;
}

GArray *target_refresh_cpus(struct target *target)
{
    GArray *added = numbers_new();
    g_autofree char *list = read_online_cpus();
    g_autoptr(GArray) online = NULL;
    if (!list || !option_set_ranges(&online, list, NULL))
        return added;
    for (guint at = 0; at < online->len; at++)
        if (!numbers_contain(target->online_cpus, numbers_at(online, at)))
            g_array_append_val(added, g_array_index(online, uint32_t, at));
    /* Replaced and not changed, since other threads hold the old list. */
    if (target->cpus == target->online_cpus) {
        g_array_unref(target->cpus);
        target->cpus = g_array_ref(online);
    }
    g_array_unref(target->online_cpus);
    target->online_cpus = g_steal_pointer(&online);
    return added;
}

GArray *target_living_threads(const struct target *target)
{
    g_autoptr(GArray) processes = target_processes(target);
    return procfs_threads(processes);
}

GArray *target_processes(const struct target *target)
{
    return target->roots->len ? procfs_process_trees(target->roots) : procfs_all_processes();
}

static void append_list(GString *text, const char *label, const GArray *numbers)
{
    for (guint at = 0; at < numbers->len; at++)
        g_string_append_printf(text, "%s%u", at ? "," : label, numbers_at(numbers, at));
}

char *target_describe(const struct target *target, const struct target_request *request)
{
    if (!target_request_is_given(request))
        return NULL;
    GString *text = g_string_new(NULL);
    if (target->kind == TARGET_PROCESSES)
        append_list(text, "pid ", target->roots);
    else if (target->kind == TARGET_CGROUP)
        g_string_append_printf(text, "cgroup %s", request->cgroup);
    else
        g_string_append(text, target->kind == TARGET_CPUS ? "all processes" : "the command");
    if (request->cpus)
        append_list(text, " on CPU ", request->cpus);
    return g_string_free(text, false);
}
