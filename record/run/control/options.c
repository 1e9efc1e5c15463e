/* The options that say when to sample, spelled as in perf record. */
#include <math.h>
#include <string.h>

#include "record/run/control/control.h"
#include "util/error.h"
#include "util/text.h"

#define LONGEST_US 1e15

/* `unit_us` is that of a bare number. */
static bool parse_time(const char *text, double unit_us, int64_t *time_us)
{
    static const struct {
        const char *name;
        double us;
    } units[] = {{"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}};
    g_autofree char *copy = g_strstrip(g_strdup(text));
    char *unit = NULL;
    double number = g_ascii_strtod(copy, &unit);

    if (unit == copy || unit != copy + strspn(copy, "0123456789."))
        return false;
    double scale = *g_strchug(unit) ? NAN : unit_us;
    for (size_t at = 0; at < G_N_ELEMENTS(units); at++)
        if (!g_ascii_strcasecmp(unit, units[at].name))
            scale = units[at].us;
    if (!(number * scale <= LONGEST_US))
        return false;
    *time_us = llround(number * scale);
    return true;
}

static bool add_switch(GArray *switches, const char *text)
{
    int64_t time_us = 0;
    if (!text || !parse_time(text, 1e3, &time_us) ||
        (switches->len && time_us < g_array_index(switches, int64_t, switches->len - 1)))
        return false;
    g_array_append_val(switches, time_us);
    return true;
}

static bool set_delay(void *field, const char *value, GError **error)
{
    GArray **switches = field;
    g_auto(GStrv) items = text_split_list(value);
    g_clear_pointer(switches, g_array_unref);
    *switches = g_array_new(false, false, sizeof(int64_t));

    if (items[0] && !items[1] && (!strcmp(items[0], "-1") || add_switch(*switches, items[0])))
        return true;
    bool valid = items[0] != NULL;
    for (GStrv item = items; valid && *item; item++) {
        g_auto(GStrv) ends = g_strsplit(*item, "-", 2);
        valid = add_switch(*switches, ends[0]) && add_switch(*switches, ends[1]);
    }
    return valid || set_error(error,
                              "expected milliseconds, a time such as 2s, ascending ranges such as "
                              "10-20,30-40, or -1, not '%s'",
                              value);
}

static bool set_duration(void *field, const char *value, GError **error)
{
    return (parse_time(value, 1e6, field) && *(int64_t *)field) ||
           set_error(error, "expected seconds, or a time such as 500ms, above 0, not '%s'", value);
}

#define FIELD(name) offsetof(struct control_request, name)

const struct option_spec control_options[] = {
    {"delay", 'D', "MS", set_delay, FIELD(switches),
     "start sampling after this time, or sample in ranges\n"
     "such as 10-20,30-40; -1 waits for --control"},
    {"duration", 0, "SECONDS", set_duration, FIELD(duration_us),
     "finish after sampling for this long; a command runs on"},
    {"control", 0, "CHANNEL", option_set_text, FIELD(channel),
     "obey enable, disable, ping and stop, as perf does, from\n"
     "fifo:CONTROL[,ACK] or fd:CONTROL[,ACK]"},
    {0},
};

void control_request_deinit(struct control_request *request)
{
    g_clear_pointer(&request->switches, g_array_unref);
}

bool control_request_waits(const struct control_request *request)
{
    const GArray *switches = request->switches;
    return switches && (!switches->len || g_array_index(switches, int64_t, 0) > 0);
}
