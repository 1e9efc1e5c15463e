#include "record/program/channel/markers.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "record/base/process/procfs.h"
#include "record/program/channel/listener.h"
#include "record/symbols/names/elf_file.h"
#include "util/numbers.h"
#include "util/text.h"

static bool find_section(struct names *names, struct process *process, struct map *map,
                         const char *name, uint64_t *address)
{
    const struct elf_file *file = names_map_file(names, process, map);
    GElf_Shdr section;
    uint64_t bias;
    if (!file || !elf_file_section(file, name, &section) ||
        !elf_file_load_bias(file, map->start, map->offset, &bias))
        return false;
    *address = section.sh_addr + bias;
    return true;
}

/* A program reports to one recorder. Taking it away would leave that one with stale names. */
static bool is_taken(int32_t recorder)
{
    return recorder > 0 && recorder != getpid() && (kill(recorder, 0) == 0 || errno == EPERM);
}

static bool read_switch(int fd, uint64_t address, struct memrec_switch_ *found)
{
    return pread(fd, found, sizeof(*found), (off_t)address) == sizeof(*found) &&
           found->magic == MEMREC_MAGIC_;
}

static int write_pid(int fd, uint64_t address)
{
    int32_t pid = getpid();
    return pwrite(fd, &pid, sizeof(pid), (off_t)address) < 0 ? errno : 0;
}

/* The other memrec to which the program reports, or will once it has started; or 0. */
static int32_t find_rival(const struct memrec_switch_ *found)
{
    int32_t recorder = found->recorder < 0 ? found->guest : found->recorder;
    return is_taken(recorder) ? recorder : 0;
}

/* A program that is starting sets `recorder` and then reads `guest`: one side sees the other. */
static int turn_on(int fd, uint64_t address)
{
    struct memrec_switch_ found;
    int code = write_pid(fd, address + offsetof(struct memrec_switch_, guest));
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (code || !read_switch(fd, address, &found) || found.recorder < 0 || is_taken(found.recorder))
        return code;
    return write_pid(fd, address + offsetof(struct memrec_switch_, recorder));
}

static bool has_own_status(uint32_t tid, const char *name)
{
    g_autofree char *theirs = procfs_status(tid, name);
    g_autofree char *ours = procfs_status((uint32_t)getpid(), name);
    return theirs && !g_strcmp0(theirs, ours);
}

/* Filters cannot be compared. As many as memrec has, in its cgroup, are taken for the container's.
 */
static bool has_foreign_filter(uint32_t pid)
{
    g_autoptr(GArray) threads = numbers_new();
    g_autofree char *theirs = text_read_file("/proc/%u/cgroup", pid);
    g_autofree char *ours = text_read_file("/proc/self/cgroup");
    procfs_append_threads(threads, pid);
    for (guint at = 0; at < threads->len; at++) {
        uint32_t tid = numbers_at(threads, at);
        g_autofree char *mode = procfs_status(tid, "Seccomp");
        if (mode && strcmp(mode, "0") != 0 &&
            (!has_own_status(tid, "Seccomp") || !has_own_status(tid, "Seccomp_filters") ||
             g_strcmp0(theirs, ours)))
            return true;
    }
    return false;
}

static char *describe_refusal(int code)
{
    return code ? g_strdup_printf("%s; run as root, or start the program with memrec",
                                  g_strerror(code))
                : NULL;
}

static char *enable_through(int fd, uint32_t pid, uint64_t address)
{
    struct memrec_switch_ found;
    if (!read_switch(fd, address, &found) || found.recorder == getpid())
        return NULL;
    int32_t rival = find_rival(&found);
    if (rival)
        return g_strdup_printf("the memrec with pid %d has them; see its recording", (int)rival);
    if (has_foreign_filter(pid))
        return g_strdup("its seccomp filter might kill it for connecting to memrec; start the "
                        "program with memrec");
    return describe_refusal(turn_on(fd, address));
}

char *markers_enable(struct names *names, struct process *process, struct map *map)
{
    uint64_t address;
    if (!find_section(names, process, map, MEMREC_SECTION_, &address))
        return NULL;

    /* The file stays with one address space, so an exec cannot come between reading and writing. */
    g_autofree char *path = g_strdup_printf("/proc/%u/mem", process->pid);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ESRCH ? NULL : describe_refusal(errno);
    char *obstacle = enable_through(fd, process->pid, address);
    close(fd);
    return obstacle;
}

bool markers_connect_at_load(struct names *names, struct process *process, struct map *map)
{
    return find_section(names, process, map, MEMREC_STATE_SECTION_, &(uint64_t){0});
}
