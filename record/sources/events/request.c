#include "record/sources/events/request.h"

#include "record/sources/events/syntax.h"

static bool add_events(void *field, const char *value, GError **error)
{
    struct event_request *request = field;
    if (option_choose(value, (const char *const[]){"list", NULL}, NULL) == 0)
        return request->list = true;
    if (!request->named)
        request->named = typed_events_new();
    return typed_events_parse(request->named, value, error);
}

#define FIELD(name) offsetof(struct event_request, name)

const struct option_spec event_options[] = {
    {"event", 'e', REPEATABLE("LIST"), add_events, 0,
     "events in perf's syntax; they replace loads and stores\n"
     "unless -t is given. Tracepoints are recorded beside them"},
    {"context", 0, NULL, option_set_flag, FIELD(context),
     "also trace context switches, migrations, page faults,\n"
     "NUMA and huge-page activity and frequency changes"},
    {"events-dir", 0, "DIR", option_set_text, FIELD(tables),
     "event names, in the kernel's pmu-events JSON format"},
    {"list", 0, NULL, option_set_flag, FIELD(list),
     "list the events, or those that match a following PATTERN"},
    {"arch", 0, "NAME", option_set_text, FIELD(arch), "list those of ppc64le, aarch64 or x86_64"},
    {0},
};

void event_request_deinit(struct event_request *request)
{
    g_clear_pointer(&request->named, g_array_unref);
}
