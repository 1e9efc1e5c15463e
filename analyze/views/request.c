#include "analyze/views/request.h"

#include <string.h>

#include "analyze/engine/breakdowns.h"
#include "analyze/engine/column_keys.h"
#include "analyze/engine/units.h"
#include "analyze/model/waiting/columns.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MOST_COLUMNS = 200
};

/* A name is either of these. */
struct key_or_measure {
    const struct key *key;
    const struct measure *measure;
};

static GPtrArray *list_names(void)
{
    g_autoptr(GPtrArray) fixed = g_ptr_array_new();
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    keys_list(fixed);
    measures_list(fixed);
    waiting_columns_list(fixed);
    column_keys_list(columns);

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint at = 0; at < fixed->len; at++)
        g_ptr_array_add(names, g_strdup(fixed->pdata[at]));
    for (guint at = 0; at < columns->len; at++)
        if (!key_find(columns->pdata[at], false) && !measure_find(columns->pdata[at], false))
            g_ptr_array_add(names, g_strdup(columns->pdata[at]));
    return names;
}

void request_print_names(void)
{
    g_autoptr(GPtrArray) names = list_names();
    for (guint at = 0; at < names->len; at++)
        puts(names->pdata[at]);
}

static bool refuse_name(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = list_names();
    g_ptr_array_add(names, NULL);
    g_autofree char *near = text_near_matches(name, (const char *const *)names->pdata);
    if (near)
        return set_error(error, "unknown key '%s'; did you mean %s?", name, near);
    return set_error(error, "unknown key '%s'; memrep --list-keys lists them", name);
}

static const struct key *find_column_key(struct request *request, const char *name)
{
    struct key *key = column_key_create(name);
    for (guint at = 0; key && at < request->column_keys->len; at++) {
        const struct key *earlier = request->column_keys->pdata[at];
        if (!strcmp(earlier->name, key->name)) {
            g_free(key);
            return earlier;
        }
    }
    if (key)
        g_ptr_array_add(request->column_keys, key);
    return key;
}

static bool find_waiting_column(const char *name, bool by_prefix, struct key_or_measure *found)
{
    return (found->key = waiting_key_find(name, by_prefix)) ||
           (found->measure = waiting_measure_find(name, by_prefix));
}

/* A whole name goes before a prefix. */
static bool find_name(struct request *request, const char *name, struct key_or_measure *found,
                      GError **error)
{
    *found = (struct key_or_measure){0};
    return (*name &&
            ((found->key = key_find(name, false)) || (found->measure = measure_find(name, false)) ||
             find_waiting_column(name, false, found) ||
             (found->key = find_column_key(request, name)) || (found->key = key_find(name, true)) ||
             (found->measure = measure_find(name, true)) ||
             find_waiting_column(name, true, found))) ||
           refuse_name(name, error);
}

static struct column_ref include(struct request *request, struct key_or_measure named)
{
    GPtrArray *list = named.key ? request->keys : request->measures;
    const void *item = named.key ? (const void *)named.key : named.measure;
    guint index = list->len;
    if (!g_ptr_array_find(list, item, &index))
        g_ptr_array_add(list, (void *)item);
    return (struct column_ref){named.key, index};
}

static struct column_ref include_measure(struct request *request, const char *name)
{
    return include(request, (struct key_or_measure){.measure = measure_find(name, false)});
}

static bool same_column(struct column_ref left, struct column_ref right)
{
    return left.is_key == right.is_key && left.index == right.index;
}

static void show(struct request *request, struct column_ref column)
{
    for (guint at = 0; at < request->columns->len; at++)
        if (same_column(g_array_index(request->columns, struct column_ref, at), column))
            return;
    g_array_append_val(request->columns, column);
}

static void order_by(struct request *request, struct column_ref column, bool ascending)
{
    for (guint at = 0; at < request->order->len; at++)
        if (same_column(g_array_index(request->order, struct order_term, at).column, column))
            return;
    g_array_append_vals(request->order, &(struct order_term){column, ascending}, 1);
}

static bool starts_with_plus(const GString *list)
{
    return list && list->str[0] == '+';
}

/* perf's keys, unless --sort or -F replaces them. */
static char *choose_sort_order(const struct settings *settings)
{
    GString *order = g_string_new(NULL);
    if (settings->lists_samples)
        return g_string_free(order, false);
    bool replaced = settings->sort ? !starts_with_plus(settings->sort)
                                   : settings->fields && !starts_with_plus(settings->fields);
    if (!replaced && settings->type_profile)
        g_string_append(order, ",mem,snoop,tlb,type");
    else if (!replaced && settings->old_inputs->len)
        g_string_append(order, ",sym");
    else if (!replaced && settings->hierarchy)
        g_string_append(order, ",dso,sym,mem");
    else if (!replaced && settings->types == OP_STORE)
        g_string_append(order, ",mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked");
    else if (!replaced)
        g_string_append_printf(
            order, ",local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked%s",
            settings->phys_data || settings->data_page_size ? ""
                                                            : ",local_ins_lat,local_p_stage_cyc");
    if (settings->sort)
        g_string_append_printf(order, ",%s",
                               settings->sort->str + starts_with_plus(settings->sort));
    if (settings->type_profile && !strstr(order->str, "type"))
        g_string_append(order, ",type");
    if (settings->phys_data)
        g_string_append(order, ",phys_daddr");
    if (settings->data_page_size)
        g_string_append(order, ",data_page_size");
    return g_string_free(g_string_erase(order, 0, order->len > 0), false);
}

/* Appends a struct column_ref for each name. */
static bool include_list(struct request *request, const char *list, bool as_fields, GArray *columns,
                         GError **error)
{
    g_auto(GStrv) names = text_split_list(list);
    if (g_strv_length(names) > MOST_COLUMNS)
        return set_error(error, "more than %d keys; name fewer", MOST_COLUMNS);
    for (GStrv name = names; *name; name++) {
        size_t parts = 0;
        const struct measure *breakdown = as_fields ? breakdown_find(*name, &parts) : NULL;
        for (size_t at = 0; at < parts; at++) {
            struct column_ref column =
                include(request, (struct key_or_measure){.measure = &breakdown[at]});
            g_array_append_val(columns, column);
        }
        if (breakdown)
            continue;
        struct key_or_measure named;
        if (!find_name(request, *name, &named, error))
            return false;
        if (named.measure && named.measure != &measure_wait && request->settings->old_inputs->len)
            return set_error(error, "--diff compares costs by keys, and %s is none; leave it out",
                             named.measure->name);
        /* In perf's -F these two are the means. */
        if (as_fields && named.key == key_find("ins_lat", false))
            named = (struct key_or_measure){.measure = measure_find("weight2", false)};
        if (as_fields && named.key == key_find("p_stage_cyc", false))
            named = (struct key_or_measure){.measure = measure_find("weight3", false)};
        struct column_ref column = include(request, named);
        g_array_append_val(columns, column);
    }
    return true;
}

static void show_some(struct request *request, const GArray *columns, bool keys, bool measures)
{
    for (guint at = 0; at < columns->len; at++) {
        struct column_ref column = g_array_index(columns, struct column_ref, at);
        if (column.is_key ? keys : measures)
            show(request, column);
    }
}

static bool add_order(struct request *request, const char *list, GError **error)
{
    g_auto(GStrv) terms = text_split_list(list);
    for (GStrv term = terms; *term; term++) {
        char *suffix = strrchr(*term, ':') ?: strrchr(*term, ' ');
        int direction =
            suffix ? option_choose(suffix + 1, (const char *const[]){"desc", "asc", NULL}, NULL)
                   : -1;
        if (direction >= 0)
            *suffix = '\0';
        struct key_or_measure named;
        if (!find_name(request, g_strchomp(*term), &named, error))
            return false;
        /* Names and addresses count up; amounts count down. */
        bool amount = !named.key || (named.key->parts[0].order & DESCENDING &&
                                     !(named.key->parts[0].order & NULL_IS_LARGEST));
        struct column_ref column = include(request, named);
        show(request, column);
        order_by(request, column, direction < 0 ? !amount : direction);
    }
    return true;
}

/* As in perf, measures in --sort order the rows: after Overhead, unless one is an overhead too. */
static void add_default_order(struct request *request, const GArray *sorted)
{
    bool names_overhead = false;
    for (int pass = 0; pass < 2; pass++) {
        if (pass && !names_overhead)
            order_by(request, include_measure(request, "overhead"), false);
        for (guint at = 0; at < sorted->len; at++) {
            struct column_ref column = g_array_index(sorted, struct column_ref, at);
            if (column.is_key)
                continue;
            const struct measure *measure = request->measures->pdata[column.index];
            names_overhead |= g_str_has_prefix(measure->name, "overhead");
            if (pass)
                order_by(request, column, false);
        }
    }
    order_by(request, include_measure(request, "overhead"), false);
}

static bool add_columns(struct request *request, GError **error)
{
    const struct settings *settings = request->settings;
    g_autoptr(GArray) sorted = g_array_new(false, false, sizeof(struct column_ref));
    g_autoptr(GArray) fields = g_array_new(false, false, sizeof(struct column_ref));
    bool adds_fields = starts_with_plus(settings->fields);
    if (!include_list(request, request->sort_order, false, sorted, error) ||
        (settings->fields && !include_list(request, settings->fields->str + adds_fields,
                                           !settings->lists_samples, fields, error)))
        return false;

    if (!settings->lists_samples && (!settings->fields || adds_fields)) {
        show(request, include_measure(request, "overhead"));
        show(request, include_measure(request, "samples"));
    }
    show_some(request, fields, !adds_fields, true);
    show_some(request, sorted, true, true);
    show_some(request, fields, true, false);
    if (settings->order_by && !add_order(request, settings->order_by->str, error))
        return false;
    add_default_order(request, sorted);
    return true;
}

static bool add_filter(struct request *request, struct filter *filter)
{
    if (filter)
        g_ptr_array_add(request->selection.filters, filter);
    return filter;
}

static bool add_filters(struct request *request, GError **error)
{
    const struct settings *settings = request->settings;
    for (guint at = 0; at < settings->filters->len; at++) {
        const char *text = settings->filters->pdata[at];
        size_t length = filter_key_length(text);
        g_autofree char *name = g_strstrip(g_strndup(text, length));
        struct key_or_measure named;
        if (!find_name(request, name, &named, error))
            return false;
        if (!named.key)
            return set_error(
                error, "%s belongs to a row, not to a sample; filter with --percent-limit or --sql",
                named.measure->name);
        if (!add_filter(request, filter_create(named.key, text + length, error)))
            return false;
    }
    return !settings->time || add_filter(request, filter_create_time(settings->time->str, error));
}

bool request_init(struct request *request, const struct settings *settings, GError **error)
{
    *request = (struct request){
        .settings = settings,
        .sort_order = choose_sort_order(settings),
        .keys = g_ptr_array_new(),
        .measures = g_ptr_array_new(),
        .columns = g_array_new(false, false, sizeof(struct column_ref)),
        .order = g_array_new(false, false, sizeof(struct order_term)),
        .selection = {g_ptr_array_new_with_free_func(filter_destroy),
                      settings->where ? settings->where->str : NULL, settings->percentage},
        .column_keys = g_ptr_array_new_with_free_func(g_free),
        .copies = g_ptr_array_new_with_free_func(g_free),
    };
    if (!add_columns(request, error) || !add_filters(request, error))
        return false;
    if (settings->hierarchy && !request->keys->len)
        return set_error(error, "--hierarchy needs keys to nest; add --sort, such as dso,sym");
    if (settings->time_quantum_ns &&
        !g_ptr_array_find(request->keys, key_find("time", false), NULL))
        return set_error(error, "--time-quantum is the step of the key `time`; add --sort=time");
    if (settings->in_ns) {
        columns_in_ns(request->keys, request->measures, request->copies);
        for (guint at = 0; at < request->selection.filters->len; at++)
            filter_in_ns(request->selection.filters->pdata[at]);
    }
    return true;
}

void request_deinit(struct request *request)
{
    g_free(request->sort_order);
    g_ptr_array_unref(request->keys);
    g_ptr_array_unref(request->measures);
    g_array_unref(request->columns);
    g_array_unref(request->order);
    g_ptr_array_unref(request->selection.filters);
    g_ptr_array_unref(request->column_keys);
    g_ptr_array_unref(request->copies);
}

bool request_check(const struct request *request, struct recording *recording, GError **error)
{
    for (guint at = 0; at < request->column_keys->len; at++)
        if (!column_key_check(request->column_keys->pdata[at], recording, error))
            return false;
    return !request->settings->in_ns || field_get(recording, &attribute_weight_ns, error);
}

struct query request_query(const struct request *request)
{
    return (struct query){
        .keys = request->keys,
        .measures = request->measures,
        .order = (const struct order_term *)request->order->data,
        .order_length = request->order->len,
        .selection = &request->selection,
    };
}
