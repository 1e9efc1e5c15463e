#include "record/base/command/witness.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/base/process/procfs.h"

void witness_init(struct witness *witness)
{
    *witness = (struct witness){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* It inherits the mask that blocks the signals in question. */
    if (posix_spawn(&witness->pid, "/bin/cat", &actions, NULL, (char *[]){"cat", NULL},
                    (char *[]){NULL}) == 0) {
        witness->input = ends[1];
    } else {
        witness->pid = 0;
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

void witness_deinit(struct witness *witness)
{
    if (!witness->pid)
        return;
    close(witness->input);
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}

bool witness_saw(struct witness *witness, int number)
{
    g_autofree char *pending = procfs_status((uint32_t)witness->pid, "ShdPnd");
    if (!pending || !(strtoull(pending, NULL, 16) >> (number - 1) & 1))
        return false;
    witness_deinit(witness);
    witness_init(witness);
    return true;
}
