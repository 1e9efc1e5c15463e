#include "record/program/channel/lifeline.h"

#include <glib.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MEMREC_LAYOUT_ONLY_
#include "include/memrec.h"

/* A channel's entry is in a private page just before it, where the program cannot change it. */
struct lifeline {
    struct robust_list_head head;
    size_t page_size;
    unsigned count;
};

struct lifeline *lifeline_create(void)
{
    struct lifeline *lifeline = g_new0(struct lifeline, 1);
    lifeline->page_size = (size_t)sysconf(_SC_PAGESIZE);
    lifeline->head.list.next = &lifeline->head.list;
    lifeline->head.futex_offset =
        (long)(lifeline->page_size + offsetof(struct memrec_channel_, recorder_lock));
    syscall(SYS_set_robust_list, &lifeline->head, sizeof(lifeline->head));
    return lifeline;
}

void lifeline_destroy(struct lifeline *lifeline)
{
    syscall(SYS_set_robust_list, NULL, sizeof(lifeline->head));
    g_free(lifeline);
}

struct memrec_channel_ *lifeline_map(struct lifeline *lifeline, int fd, size_t size)
{
    /* The kernel follows no more entries than this. */
    size_t before = lifeline->count < ROBUST_LIST_LIMIT ? lifeline->page_size : 0;
    char *start = mmap(NULL, before + size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    struct memrec_channel_ *channel =
        mmap(start + before, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
    if (channel == MAP_FAILED) {
        munmap(start, before + size);
        return NULL;
    }
    if (before) {
        struct robust_list *entry = (struct robust_list *)start;
        channel->recorder_lock = (uint32_t)gettid();
        entry->next = lifeline->head.list.next;
        __atomic_store_n(&lifeline->head.list.next, entry, __ATOMIC_RELEASE);
        lifeline->count++;
    }
    return channel;
}

void lifeline_unmap(struct lifeline *lifeline, struct memrec_channel_ *channel, size_t size)
{
    munmap(channel, size);
    if (!lifeline)
        return;
    struct robust_list *end = &lifeline->head.list;
    struct robust_list *entry = (struct robust_list *)((char *)channel - lifeline->page_size);
    for (struct robust_list *link = end; link->next != end; link = link->next) {
        if (link->next == entry) {
            link->next = entry->next;
            lifeline->count--;
            munmap(entry, lifeline->page_size);
            return;
        }
    }
}
