#include "analyze/model/calls/options.h"

#include "util/error.h"
#include "util/text.h"

bool call_graph_set_view(void *field, const char *value, GError **error)
{
    static const char *const words[] = {"graph", "caller", "callee", "none", NULL};
    struct call_settings *settings = field;
    g_auto(GStrv) items = text_split_list(value ? value + (*value == '=') : "");

    settings->trees = true;
    for (GStrv item = items; *item; item++) {
        char *end = NULL;
        double percent = g_ascii_strtod(*item, &end);
        int choice = option_choose(*item, words, NULL);
        if (choice == ORDER_CALLER || choice == ORDER_CALLEE) {
            settings->order = (enum call_order)choice;
        } else if (choice >= 0) {
            settings->trees = !choice;
        } else if (!*end && percent >= 0 && percent <= 100) {
            settings->threshold = percent;
            settings->has_threshold = true;
        } else {
            return set_error(error, "expected caller, callee, none or a percentage, not '%s'",
                             *item);
        }
    }
    return true;
}
