/* The descriptors of --control, over which commands come and acknowledgements go, as with perf. */
#pragma once /* Private to this folder. */

#include <glib.h>
#include <stdbool.h>

enum {
    LONGEST_COMMAND = 255
};

struct commands {
    int in;  /* -1 if there is none, or its writers have gone. */
    int ack; /* -1 if there is none. */
    char command[LONGEST_COMMAND + 1];
};

/* `description` may be NULL. Call commands_close even after a failure. */
bool commands_open(struct commands *commands, const char *description, GError **error);
void commands_close(struct commands *commands);

/* The next command, trimmed and good until the next call; NULL if no whole one waits. */
char *commands_read(struct commands *commands);

void commands_acknowledge(const struct commands *commands);
