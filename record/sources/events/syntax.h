/*
 * Splits perf's event syntax into its parts. It knows no event, and looks at nothing on the
 * machine.
 *
 *   list   item[,item...]
 *   item   event | {event[,event...]}[:modifiers]
 *   event  name[:modifiers] | name/terms/[modifiers] | system:name[/terms/][:modifiers]
 *          | mem:address[/length][:access][:modifiers]
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct modifiers {
    bool user; /* If any of these three is set, the others are left out. */
    bool kernel;
    bool hypervisor;
    bool guest; /* Likewise for these two. */
    bool host;
    bool not_idle;
    bool pinned;
    bool exclusive;
    bool most_precise;
    unsigned precise;
};

enum typed_kind {
    TYPED_NAME, /* Of an event or, if it has terms, perhaps of a PMU. */
    TYPED_TRACEPOINT,
    TYPED_WATCHPOINT,
};

struct typed_event {
    enum typed_kind kind;
    char *text;   /* As typed, without spaces at its ends. */
    char *system; /* Of a tracepoint. This and its name may hold * and ?. */
    char *name;
    char *terms; /* Those for the PMU, in lower case; NULL if there were no slashes. */
    char *label; /* From the term name=. */
    uint64_t period;
    uint64_t frequency;
    struct modifiers modifiers;
    bool follows; /* It is in the group of the event before it. */
    struct {
        uint64_t address;
        uint64_t length; /* 0 if not given. */
        unsigned access; /* HW_BREAKPOINT_* */
    } watch;
};

enum {
    LONGEST_EVENT_LIST = 1 << 16
};

/* An empty array of struct typed_event, which frees its elements. */
GArray *typed_events_new(void);

bool typed_events_parse(GArray *events, const char *list, GError **error);

/* Decimal, or hexadecimal after 0x. */
bool parse_event_number(const char *text, uint64_t *number);
