#include "record/run/settings/switching.h"

#include <string.h>

#include "util/error.h"

#define LARGEST 1e18

static bool set_threshold(void *field, const char *value, GError **error)
{
    /* As in perf, only the letter's case tells minutes from megabytes. */
    static const struct {
        const char *names;
        double us, bytes;
    } units[] = {
        {"ms", .us = 1e3},
        {"s S", .us = 1e6},
        {"m min", .us = 60e6},
        {"h H", .us = 3600e6},
        {"d D", .us = 86400e6},
        {"B b", .bytes = 1},
        {"K k KB kB kb KiB", .bytes = 1 << 10},
        {"M MB mb MiB", .bytes = 1 << 20},
        {"G g GB gb GiB", .bytes = 1 << 30},
    };
    struct switch_request *request = field;
    g_autofree char *copy = g_strstrip(g_strdup(value));
    char *unit = NULL;
    double number = g_ascii_strtod(copy, &unit);
    for (size_t at = 0; at < G_N_ELEMENTS(units); at++) {
        g_auto(GStrv) names = g_strsplit(units[at].names, " ", 0);
        double amount = number * (units[at].us + units[at].bytes);
        if (g_strv_contains((const char *const *)names, unit + strspn(unit, " ")) && amount >= 1 &&
            amount < LARGEST) {
            request->interval_us = (int64_t)(number * units[at].us);
            request->size = (uint64_t)(number * units[at].bytes);
            return true;
        }
    }
    return set_error(
        error, "expected a time (30s, 10m, 1h, 1d) or a size (500K, 100M, 1G), not '%s'", value);
}

const struct option_spec switch_options[] = {
    {"switch-output", 0, "WHEN", set_threshold, 0,
     "write FILE.TIMESTAMP, and start a new one after a time\n(30s, 10m, 1h, 1d) or at a size "
     "(500K, 100M, 1G)"},
    {"switch-max-files", 0, "N", option_set_positive, offsetof(struct switch_request, most_files),
     "keep only the newest N finished files of this run"},
    {0},
};
