/*
 * Lets a program learn without a system call that memrec was killed, so that it does not fill its
 * channel. The channel's `recorder_lock` is a robust futex of the calling thread, which the kernel
 * marks when that thread dies. The list replaces glibc's, which only robust mutexes use.
 */
#pragma once /* Private to this folder. */

#include <stddef.h>

struct memrec_channel_;

struct lifeline *lifeline_create(void);
void lifeline_destroy(struct lifeline *lifeline);

/* Maps the channel in `fd`, and takes its lock. NULL if it cannot be mapped. */
struct memrec_channel_ *lifeline_map(struct lifeline *lifeline, int fd, size_t size);

/* `lifeline` is NULL for a channel that was mapped in another way. */
void lifeline_unmap(struct lifeline *lifeline, struct memrec_channel_ *channel, size_t size);
