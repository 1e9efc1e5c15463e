/* Runs one function on several threads. */
#pragma once

#include <stddef.h>

/*
 * Calls `work` for each of the `count` elements of `workers`, the first on the caller's thread, and
 * waits for all. One whose thread cannot start runs after the first. With a size of 0, all share
 * one element.
 */
void workers_run(void (*work)(void *worker), void *workers, size_t worker_size, unsigned count);
