/* The descriptors of --control, over which commands come and acknowledgements go, as with perf. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    LONGEST_COMMAND = 255
};

struct channel {
    int in;  /* -1 if there is none, or its writers have gone. */
    int ack; /* -1 if there is none. */
    char command[LONGEST_COMMAND + 1];
};

/* `description` may be NULL. Call channel_close even after a failure. */
bool channel_open(struct channel *channel, const char *description, GError **error);
void channel_close(struct channel *channel);

/* The next command, trimmed and good until the next call; NULL if no whole one waits. */
char *channel_read(struct channel *channel);

void channel_acknowledge(const struct channel *channel);
