/* The value of -e. What is accepted must be accepted again as it was split up. */
#include "record/sources/events/syntax.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *list = g_strndup((const char *)data, size);
    g_autoptr(GArray) events = typed_events_new();
    g_autoptr(GError) error = NULL;
    bool parsed = typed_events_parse(events, list, &error);
    g_assert(parsed == !error);

    for (guint at = 0; parsed && at < events->len; at++) {
        const struct typed_event *event = &g_array_index(events, struct typed_event, at);
        g_autoptr(GArray) again = typed_events_new();
        bool parsed_again = typed_events_parse(again, event->text, NULL);
        g_assert(parsed_again && again->len == 1);
        const struct typed_event *alone = &g_array_index(again, struct typed_event, 0);
        g_assert(alone->kind == event->kind && !g_strcmp0(alone->name, event->name) &&
                 !g_strcmp0(alone->terms, event->terms));
    }
    return 0;
}
