#include "record/program/channel/invite.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "record/program/channel/listener.h"
#include "record/symbols/names/state.h"

static bool find_switch(struct names *names, struct process *process, struct map *map,
                        uint64_t *address)
{
    struct binary *binary = names_map_binary(names, process, map);
    const struct elf_file *file =
        binary && binary->kind == BINARY_FILE ? binary_file(names->binaries, binary) : NULL;
    GElf_Shdr section;
    uint64_t bias;
    if (!file || !elf_file_section(file, MEMREC_SECTION_, &section) ||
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

/* A program that is starting sets `recorder` and then reads `guest`: one side sees the other. */
static int turn_on(int fd, uint64_t address)
{
    struct memrec_switch_ found;
    if (!read_switch(fd, address, &found) || is_taken(found.recorder) ||
        (found.recorder < 0 && is_taken(found.guest)))
        return 0;
    int code = write_pid(fd, address + offsetof(struct memrec_switch_, guest));
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (code || !read_switch(fd, address, &found) || found.recorder < 0 || is_taken(found.recorder))
        return code;
    return write_pid(fd, address + offsetof(struct memrec_switch_, recorder));
}

int invite(struct names *names, struct process *process, struct map *map)
{
    uint64_t address;
    /* The preloaded library has its recorder from the environment. */
    if (strstr(map->path, "/libmemrec-heap.so") || !find_switch(names, process, map, &address))
        return 0;

    /* The file stays with one address space, so an exec cannot come between reading and writing. */
    g_autofree char *path = g_strdup_printf("/proc/%u/mem", process->pid);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ESRCH ? 0 : errno;
    int code = turn_on(fd, address);
    close(fd);
    return code;
}
