/* From a table of hooks to the state that embeds it. */
#pragma once

#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
