#include "record/sources/probe/allowed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "record/base/process/procfs.h"
#include "util/text.h"

#define TERABYTE (UINT64_C(1) << 40)

/* Filesystems that hold plain data. sysfs, procfs, dma-buf and others can expose a device. */
static bool is_ordinary_filesystem(uint32_t type)
{
    enum {
        ZFS = 0x2fc12fc1,
        FUSE = 0x65735546,
        CEPH = 0x00c36400,
        LUSTRE = 0x0bd00bd0,
        GPFS = 0x47504653
    };
    static const uint32_t ordinary[] = {
        EXT4_SUPER_MAGIC,
        XFS_SUPER_MAGIC,
        BTRFS_SUPER_MAGIC,
        F2FS_SUPER_MAGIC,
        ZFS,
        OVERLAYFS_SUPER_MAGIC,
        SQUASHFS_MAGIC,
        EROFS_SUPER_MAGIC_V1,
        TMPFS_MAGIC,
        RAMFS_MAGIC,
        HUGETLBFS_MAGIC,
        NFS_SUPER_MAGIC,
        V9FS_MAGIC,
        FUSE,
        CEPH,
        LUSTRE,
        GPFS,
        ECRYPTFS_SUPER_MAGIC,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ordinary); i++) {
        if (ordinary[i] == type)
            return true;
    }
    return false;
}

/* What is learnt while one list of mappings is read. */
struct mapping_scan {
    uint32_t tid;
    dev_t shared_memory; /* The kernel's own tmpfs, behind memfds and shared anonymous mappings. */
    struct map_record last_ordinary;
};

static dev_t shared_memory_device(void)
{
    struct stat status = {0};
    int fd = memfd_create("memrec", MFD_CLOEXEC);
    if (fd >= 0) {
        fstat(fd, &status);
        close(fd);
    }
    return status.st_dev;
}

/* O_PATH does not open the file itself, which for a device could do something. */
static bool is_ordinary_file(uint32_t tid, const struct map_record *map)
{
    g_autofree char *exact = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
                                             map->start, map->start + map->size);
    g_autofree char *by_name = g_strdup_printf("/proc/%u/root%s", tid, map->path);
    int fd = open(exact, O_PATH | O_CLOEXEC); /* Takes CAP_SYS_ADMIN. */
    bool is_exact = fd >= 0;
    if (!is_exact)
        fd = open(by_name, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    struct statfs filesystem;
    bool ordinary = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                    (is_exact || status.st_ino == map->inode) && fstatfs(fd, &filesystem) == 0 &&
                    is_ordinary_filesystem(filesystem.f_type);
    close(fd);
    return ordinary;
}

static bool is_ordinary(struct mapping_scan *scan, const struct map_record *map)
{
    static const char *const anonymous[] = {"//anon", "[heap]", "[stack]", "[vdso]", NULL};
    if (!map->device && !map->inode)
        return g_strv_contains(anonymous, map->path) || g_str_has_prefix(map->path, "[anon:");
    bool same_file =
        map->device == scan->last_ordinary.device && map->inode == scan->last_ordinary.inode;
    /* Drivers put the pages of graphics cards behind files of that tmpfs too. */
    bool is_shared_memory =
        map->device == scan->shared_memory &&
        (g_str_has_prefix(map->path, "/dev/zero") || g_str_has_prefix(map->path, "/memfd:") ||
         g_str_has_prefix(map->path, "/SYSV") || g_str_has_prefix(map->path, "[anon_shmem:"));
    if (!same_file && !is_shared_memory &&
        (map->device == scan->shared_memory || !is_ordinary_file(scan->tid, map)))
        return false;
    scan->last_ordinary = *map;
    return true;
}

/* Adds a range above the others. `ranges` has room for one too many: the nearest two then merge. */
static unsigned deny(struct uop_range *ranges, unsigned count, struct uop_range range)
{
    if (count && range.start <= ranges[count - 1].end) {
        ranges[count - 1].start = MIN(ranges[count - 1].start, range.start);
        ranges[count - 1].end = MAX(ranges[count - 1].end, range.end);
        return count;
    }
    ranges[count++] = range;
    if (count <= PROBE_DENIED_RANGES)
        return count;
    unsigned nearest = 1;
    for (unsigned i = 2; i < count; i++) {
        if (ranges[i].start - ranges[i - 1].end < ranges[nearest].start - ranges[nearest - 1].end)
            nearest = i;
    }
    ranges[nearest - 1].end = ranges[nearest].end;
    memmove(&ranges[nearest], &ranges[nearest + 1], (--count - nearest) * sizeof *ranges);
    return count;
}

bool allowed_find_denied(uint32_t tid, struct uop_range denied[PROBE_DENIED_RANGES])
{
    g_autofree char *path = g_strdup_printf("/proc/%u/maps", tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    struct mapping_scan scan = {.tid = tid, .shared_memory = shared_memory_device()};
    struct uop_range ranges[PROBE_DENIED_RANGES + 1];
    unsigned count = 0, lines = 0;
    bool parsed = true;
    g_autofree char *line = NULL;
    for (size_t room = 0; parsed && getline(&line, &room, file) > 0; lines++) {
        struct map_record map = {0};
        parsed = procfs_parse_map(line, &map);
        if (parsed && !is_ordinary(&scan, &map))
            count = deny(ranges, count, (struct uop_range){map.start, map.start + map.size});
    }
    /* The list breaks off if the thread exits meanwhile, while the others may go on. */
    bool whole =
        parsed && lines && !ferror(file) && fseek(file, 0, SEEK_SET) == 0 && getc(file) != EOF;
    fclose(file);
    memset(denied, 0, PROBE_DENIED_RANGES * sizeof *denied);
    memcpy(denied, ranges, count * sizeof *denied);
    errno = ESRCH;
    return whole;
}

uint64_t allowed_top_of_memory(void)
{
    g_autofree char *zones = text_read_file("/proc/zoneinfo");
    uint64_t top = 0, spanned = 0;
    char *rest = NULL;
    for (char *line = zones ? strtok_r(zones, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        uint64_t first;
        if (sscanf(line, " spanned %" SCNu64, &spanned) != 1 &&
            sscanf(line, " start_pfn: %" SCNu64, &first) == 1)
            top = MAX(top, (first + spanned) * getpagesize());
    }
    return top;
}

void allowed_kernel_ranges(uint64_t direct_map_address, uint64_t vmalloc_address,
                           uint64_t top_of_memory, struct uop_range ranges[PROBE_KERNEL_RANGES])
{
    /*
     * The areas lie at random places, but in this order: the direct map, which is given a whole
     * number of terabytes at least; vmalloc, of a fixed size; the page structures.
     */
    const uint64_t lowest_with_4_levels = UINT64_C(0xffff800000000000);
    const uint64_t cpu_entry_area = UINT64_C(0xfffffe0000000000);
    uint64_t vmalloc_size = (direct_map_address < lowest_with_4_levels ? 12800 : 32) * TERABYTE;
    uint64_t spare = -top_of_memory % TERABYTE;

    ranges[0] = (struct uop_range){direct_map_address - top_of_memory,
                                   direct_map_address + MIN(top_of_memory, spare)};
    bool room = cpu_entry_area - vmalloc_address > vmalloc_size;
    ranges[1] =
        (struct uop_range){room ? vmalloc_address + vmalloc_size : cpu_entry_area, cpu_entry_area};
    ranges[2] = (struct uop_range){PROBE_KERNEL_TEXT_START, PROBE_KERNEL_TEXT_END};
}
