/* The programs that would not work while traced, and are let go as they start. */
#pragma once /* Private to this folder. */

#include <sys/types.h>

/*
 * Call it at the stop for an exec. Returns NULL, or a note for the user that the caller frees: the
 * thread is then ready to be detached.
 */
char *exemption_prepare(pid_t pid);
