/*
 * Notices when the program gives up system calls or the clock, which this library must then not
 * use. Asking the kernel afterwards would itself take a system call.
 */
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "record/program/preload/frames.h"
#include "record/program/preload/preload.h"

enum {
    MOST_ARGUMENTS = 6,
};

static void before_prctl(long option, long value, long filter)
{
#ifdef __x86_64__
    if (memrec_takes_clock_(option, (int)value))
        report_no_more();
#endif
    /* libseccomp tests for features with a null filter. */
    if (option == PR_SET_SECCOMP && (filter || value == SECCOMP_MODE_STRICT)) {
        stack_prepare_for_filter();
        MEMREC_STORE_(memrec_state_1_.is_restricted, 1);
    }
}

EXPORT int prctl(int option, ...)
{
    long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (int at = 0; at < 4; at++)
        values[at] = va_arg(arguments, long);
    va_end(arguments);
    before_prctl(option, values[0], values[1]);
    return NEXT_OF(prctl)(option, values[0], values[1], values[2], values[3]);
}

EXPORT long syscall(long number, ...)
{
    long values[MOST_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int at = 0; at < MOST_ARGUMENTS; at++)
        values[at] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_prctl)
        before_prctl((int)values[0], values[1], values[2]);
    else if (number == SYS_seccomp && (int)values[0] == SECCOMP_SET_MODE_FILTER)
        before_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, values[2]);
    else if (number == SYS_seccomp && (int)values[0] == SECCOMP_SET_MODE_STRICT && !(int)values[1])
        before_prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0);
    return NEXT_OF(syscall)(number, values[0], values[1], values[2], values[3], values[4],
                            values[5]);
}
