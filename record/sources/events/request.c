#include "record/sources/events/request.h"

#include "record/sources/events/generic.h"
#include "record/sources/events/syntax.h"
#include "record/sources/plan/plan.h"
#include "util/error.h"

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
    {"event", 'e', "LIST", add_events, 0,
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

static bool take_alias(struct sampling_request *sampling, const struct typed_event *typed,
                       unsigned ops, GError **error)
{
    if (typed->terms)
        return set_error(error, "-e %s takes no terms; use --ldlat, -F and -c", typed->name);
    sampling->ops |= ops;
    sampling->user_only |= typed->modifiers.user && !typed->modifiers.kernel;
    sampling->kernel_only |= typed->modifiers.kernel && !typed->modifiers.user;
    return true;
}

bool event_request_settle(struct sampling_request *sampling, GError **error)
{
    struct event_request *request = &sampling->events;
    bool names_samples = false;

    if (request->arch && !request->list)
        return set_error(error, "--arch goes with --list; recording is of this machine");
    for (guint at = request->named ? request->named->len : 0; at--;) {
        const struct typed_event *typed = &g_array_index(request->named, struct typed_event, at);
        unsigned ops = typed->kind == TYPED_NAME ? memory_alias_ops(typed->name) : 0;
        if (ops && !take_alias(sampling, typed, ops, error))
            return false;
        names_samples |= !ops && typed->kind != TYPED_TRACEPOINT;
    }
    sampling->only_named = names_samples && !sampling->ops && sampling->source == CHOOSE_AUTO;
    return true;
}
