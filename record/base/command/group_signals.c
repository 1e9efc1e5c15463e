#include "record/base/command/group_signals.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/base/process/procfs.h"

void group_signals_init(struct group_signals *group)
{
    *group = (struct group_signals){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* It inherits the mask that blocks the signals in question. */
    if (posix_spawn(&group->pid, "/bin/cat", &actions, NULL, (char *[]){"cat", NULL},
                    (char *[]){NULL}) == 0) {
        group->input = ends[1];
    } else {
        group->pid = 0;
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

void group_signals_deinit(struct group_signals *group)
{
    if (!group->pid)
        return;
    close(group->input);
    kill(group->pid, SIGKILL);
    waitpid(group->pid, NULL, 0);
    group->pid = 0;
}

bool group_signals_take(struct group_signals *group, int number)
{
    g_autofree char *pending = procfs_status((uint32_t)group->pid, "ShdPnd");
    if (!pending || !(strtoull(pending, NULL, 16) >> (number - 1) & 1))
        return false;
    group_signals_deinit(group);
    group_signals_init(group);
    return true;
}
