#include "record/sources/events/table.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

#include "record/sources/events/syntax.h"
#include "util/error.h"

enum {
    LARGEST_FILE_MB = 32
};

extern const char power10_events_json[];

static void release_json(void *value)
{
    json_decref(value);
}

struct event_table *event_table_create(void)
{
    struct event_table *table = g_new0(struct event_table, 1);
    table->events = g_array_new(false, false, sizeof(struct table_event));
    table->texts = g_string_chunk_new(1 << 14);
    table->standard = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_json);
    return table;
}

void event_table_destroy(struct event_table *table)
{
    if (!table)
        return;
    g_array_unref(table->events);
    g_string_chunk_free(table->texts);
    g_hash_table_unref(table->standard);
    g_free(table);
}

/* Trimmed, and kept as long as the table; NULL if it is missing or empty. Numbers become text. */
static const char *text_of(struct event_table *table, const json_t *entry, const char *key)
{
    const json_t *value = json_object_get(entry, key);
    if (!value || json_is_null(value))
        return NULL;
    g_autofree char *text = json_is_string(value) ? g_strdup(json_string_value(value))
                                                  : json_dumps(value, JSON_ENCODE_ANY);
    return *g_strstrip(text) ? g_string_chunk_insert_const(table->texts, text) : NULL;
}

/* A missing number is 0. Of a list, as of two interchangeable codes, the first is taken. */
static bool number_of(struct event_table *table, const json_t *entry, const char *key,
                      uint64_t *number, GError **error)
{
    const char *text = text_of(table, entry, key) ?: "0";
    g_autofree char *first = g_strstrip(g_strndup(text, strcspn(text, ",")));
    return parse_event_number(first, number) ||
           set_error(error, "%s should be a number such as 0x1e, not '%s'", key, text);
}

static bool append_extra_register(struct event_table *table, const json_t *entry, GString *terms,
                                  GError **error)
{
    uint64_t index = 0, value = 0;
    if (!number_of(table, entry, "MSRIndex", &index, error) ||
        !number_of(table, entry, "MSRValue", &value, error))
        return false;
    const char *term = index == 0x3f6                     ? "ldlat"
                       : index == 0x3f7                   ? "frontend"
                       : index == 0x1a6 || index == 0x1a7 ? "offcore_rsp"
                                                          : "config1";
    if (index)
        g_string_append_printf(terms, ",%s=%#" PRIx64, term, value);
    return true;
}

/* Intel's own files give its fixed counters made-up codes. These are the kernel's. */
static const char *fixed_counter_terms(const char *name)
{
    static const char *const fixed[][2] = {
        {"INST_RETIRED.ANY", "event=0xc0"},
        {"INST_RETIRED.ANY_P", "event=0xc0"},
        {"CPU_CLK_UNHALTED.THREAD", "event=0x3c"},
        {"CPU_CLK_UNHALTED.CORE", "event=0x3c"},
        {"CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1"},
        {"CPU_CLK_UNHALTED.REF", "event=0,umask=0x3"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(fixed); at++)
        if (!g_ascii_strcasecmp(name, fixed[at][0]))
            return fixed[at][1];
    return NULL;
}

static bool read_terms(struct event_table *table, const json_t *entry, struct table_event *event,
                       GError **error)
{
    static const char *const fields[][2] = {
        {"UMask", "umask"},     {"CounterMask", "cmask"}, {"Invert", "inv"},
        {"EdgeDetect", "edge"}, {"AnyThread", "any"},     {"ConfigCode", "config"},
    };
    g_autoptr(GString) terms = g_string_new(NULL);
    uint64_t number = 0, extension = 0;

    if (!event->unit && !text_of(table, entry, "EventCode") && !text_of(table, entry, "UMask") &&
        !text_of(table, entry, "ConfigCode") && !fixed_counter_terms(event->name))
        return set_error(error, "it has no EventCode");
    if (!number_of(table, entry, "EventCode", &number, error) ||
        !number_of(table, entry, "ExtSel", &extension, error))
        return false;
    g_string_printf(terms, "event=%#" PRIx64, number | extension << 8);
    for (size_t at = 0; at < G_N_ELEMENTS(fields); at++) {
        if (!number_of(table, entry, fields[at][0], &number, error))
            return false;
        if (number)
            g_string_append_printf(terms, ",%s=%#" PRIx64, fields[at][1], number);
    }
    if (!append_extra_register(table, entry, terms, error))
        return false;
    event->terms =
        fixed_counter_terms(event->name) ?: g_string_chunk_insert(table->texts, terms->str);
    return true;
}

/* The format has ScaleUnit for this, but IBM's tables say it in their descriptions. */
static double read_multiplier(const char *scale_unit, const char *description)
{
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *stated = NULL;
    if (!scale_unit && strcasestr(description, "multipl")) {
        g_autoptr(GRegex) phrase =
            g_regex_new("multipl(?:y|ied)(?: (?:this|the)(?: event)? count)? by (\\d+)",
                        G_REGEX_CASELESS, 0, NULL);
        if (g_regex_match(phrase, description, 0, &match))
            scale_unit = stated = g_match_info_fetch(match, 1);
    }
    double multiplier = scale_unit ? g_ascii_strtod(scale_unit, NULL) : 1;
    return multiplier > 0 && __builtin_isfinite(multiplier) ? multiplier : 1;
}

static bool inherit_standard(struct event_table *table, json_t *entry, GError **error)
{
    const char *name = text_of(table, entry, "ArchStdEvent");
    if (!name)
        return true;
    g_autofree char *key = g_ascii_strdown(name, -1);
    json_t *standard = g_hash_table_lookup(table->standard, key);
    if (!standard)
        return set_error(error, "no file in the folders above defines the ArchStdEvent %s", name);
    json_object_update_missing(entry, standard);
    return true;
}

static bool add_entry(struct event_table *table, json_t *entry, const char *topic, GError **error)
{
    if (!json_is_object(entry))
        return set_error(error, "it is not an object with an EventName");
    if (!inherit_standard(table, entry, error))
        return false;
    struct table_event event = {
        .name = text_of(table, entry, "EventName"),
        .topic = text_of(table, entry, "Topic") ?: topic,
        .description = text_of(table, entry, "BriefDescription")
                           ?: text_of(table, entry, "PublicDescription") ?: "",
        .unit = text_of(table, entry, "Unit"),
        .wants_precision = !g_strcmp0(text_of(table, entry, "Data_LA"), "1") ||
                           !g_strcmp0(text_of(table, entry, "PEBS"), "2"),
    };
    /* Tables also describe metrics and counters. */
    if (!event.name)
        return !json_object_get(entry, "EventCode") || set_error(error, "it has no EventName");
    if (!read_terms(table, entry, &event, error))
        return false;
    event.multiplier = read_multiplier(text_of(table, entry, "ScaleUnit"), event.description);
    g_array_append_val(table->events, event);
    return true;
}

/* Intel publishes the list as a member of an object. The kernel's other objects hold no events. */
static json_t *entries_of(json_t *document)
{
    return json_is_array(document) ? document : json_object_get(document, "Events");
}

static bool add_document(struct event_table *table, json_t *document, const char *topic,
                         GError **error)
{
    size_t index;
    json_t *entry;
    if (json_object_get(document, "EventName"))
        return add_entry(table, document, topic, error);
    json_array_foreach(
        entries_of(document), index,
        entry) if (!add_entry(table, entry, topic,
                              error)) return failed_after(g_prefix_error(error,
                                                                         "entry %zu: ", index + 1));
    return true;
}

static json_t *load_document(const char *path, GError **error)
{
    struct stat status;
    g_autofree char *bytes = NULL;
    size_t size = 0;
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE_MB << 20)) {
        set_error(error, "%s is not a plain file of at most %d MB", path, LARGEST_FILE_MB);
        return NULL;
    }
    if (!g_file_get_contents(path, &bytes, &size, error))
        return NULL;

    json_error_t problem;
    size_t mark = g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0;
    json_t *document = json_loadb(bytes + mark, size - mark, 0, &problem);
    if (!document)
        set_error(error, "%s:%d: %s; save it as JSON, in UTF-8", path, problem.line, problem.text);
    return document;
}

bool event_table_add_file(struct event_table *table, const char *path, GError **error)
{
    json_auto_t *document = load_document(path, error);
    if (!document)
        return false;
    g_autofree char *topic = g_strdelimit(g_path_get_basename(path), "-_", ' ');
    *(strrchr(topic, '.') ?: strchr(topic, '\0')) = '\0';
    return add_document(table, document, g_string_chunk_insert(table->texts, topic), error) ||
           failed_after(g_prefix_error(error, "%s: ", path));
}

bool event_table_add_standard(struct event_table *table, const char *path, GError **error)
{
    json_auto_t *document = load_document(path, error);
    size_t index;
    json_t *entry;
    json_array_foreach(entries_of(document), index, entry)
    {
        const char *name =
            text_of(table, entry, "EventName") ?: text_of(table, entry, "MetricName");
        if (name)
            g_hash_table_replace(table->standard, g_ascii_strdown(name, -1), json_incref(entry));
    }
    return document != NULL;
}

void event_table_add_power10(struct event_table *table)
{
    json_auto_t *document = json_loads(power10_events_json, 0, NULL);
    add_document(table, document, "other", NULL);
}
