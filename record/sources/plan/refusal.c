/* Turns a refusal by perf_event_open into its cause and the command that lifts it. */
#include <errno.h>
#include <string.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/system.h"
#include "record/sources/plan/planner.h"
#include "util/error.h"
#include "util/text.h"

static bool is_locked_down(void)
{
    g_autofree char *modes = text_read_file("%s/sys/kernel/security/lockdown", kernel_root());
    return modes && strstr(modes, "[confidentiality]");
}

static bool explain_denial(const struct perf_event_attr *attr, pid_t pid, GError **error)
{
    int64_t paranoid = perf_sysctl("paranoid", 2);
    bool physical = attr->sample_type & PERF_SAMPLE_PHYS_ADDR;
    int needed = pid == -1 ? 0 : physical || !attr->exclude_kernel ? 1 : 2;
    const char *what = paranoid > 2            ? "sample at all"
                       : pid == -1             ? "sample whole CPUs"
                       : !attr->exclude_kernel ? "sample the kernel"
                                               : "record physical addresses";

    if (paranoid > needed)
        return set_error_code(error, EACCES,
                              "kernel.perf_event_paranoid is %d, so ordinary users may not %s; "
                              "run as root, or: sudo sysctl kernel.perf_event_paranoid=%d",
                              (int)paranoid, what, needed);
    if (pid > 0)
        return set_error_code(error, EACCES,
                              "process %d belongs to another user, or forbids tracing; run as root",
                              (int)pid);
    return set_error_code(error, EACCES,
                          "a security module such as SELinux denies perf_event_open; to see the "
                          "rule: sudo ausearch -m avc -ts recent");
}

bool plan_explain_refusal(int code, const struct perf_event_attr *attr, pid_t pid, GError **error)
{
    if (code == EACCES)
        return explain_denial(attr, pid, error);
    if (code == EPERM && attr->sample_type & PERF_SAMPLE_REGS_INTR && is_locked_down())
        return set_error_code(error, code,
                              "kernel lockdown forbids sampling registers; boot with "
                              "lockdown=integrity in place of lockdown=confidentiality");

    const char *cause = NULL;
    switch (code) {
    case EPERM:
        cause = "perf_event_open is blocked, as by a container's seccomp profile; start the "
                "container with --cap-add PERFMON (docker, podman), or record from the host";
        break;
    case ENOSYS:
        cause = "this kernel, sandbox or emulator has no perf_event_open; in a container, add "
                "--cap-add PERFMON, and elsewhere use a kernel with CONFIG_PERF_EVENTS";
        break;
    case EMFILE:
    case ENFILE:
        cause = "too many open files: each thread needs some for each CPU; raise the limit "
                "(ulimit -n), or choose fewer CPUs with -C";
        break;
    case EBUSY:
        cause = "another profiler has the sampling hardware; stop it, or use --source timer";
        break;
    case ESRCH:
        return set_error_code(error, code, "there is no process %d", (int)pid);
    default:
        return set_error_code(error, code, "the kernel refused the event: %s", g_strerror(code));
    }
    return set_error_code(error, code, "%s", cause);
}
