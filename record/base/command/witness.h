/*
 * Tells a signal that was sent to the whole process group, which the command has had already, from
 * one sent to memrec alone. The kernel does not say, so a bystander in the group keeps its signals
 * pending. It is `cat`, not a fork of memrec, which `pkill memrec` would hit too.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0 if there is none: it has then seen nothing. */
    int input; /* It ends when this closes, however memrec does. */
};

void witness_init(struct witness *witness);
void witness_deinit(struct witness *witness);

/* Whether it has had that signal since it last said so. */
bool witness_saw(struct witness *witness, int number);
