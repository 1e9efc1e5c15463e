/* For the programs that check that their system calls behave as in a program left alone. */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: %m\n", #condition), exit(1)))

static long clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Sends the signal every few milliseconds, for as long as its parent lives. */
static void start_sender(int number)
{
    pid_t parent = getpid();
    if (fork())
        return;
    while (getppid() == parent && kill(parent, number) == 0)
        usleep(5000);
    _exit(0);
}
