#include "analyze/views/report.h"

struct owned_object {
    void *object;
    GDestroyNotify destroy;
};

struct report *report_create(enum report_shape shape)
{
    struct report *report = g_new0(struct report, 1);
    report->shape = shape;
    report->items = g_array_new(false, false, sizeof(struct report_item));
    report->owned = g_array_new(false, false, sizeof(struct owned_object));
    return report;
}

void report_destroy(struct report *report)
{
    if (!report)
        return;
    for (guint at = report->owned->len; at--;) {
        struct owned_object owned = g_array_index(report->owned, struct owned_object, at);
        owned.destroy(owned.object);
    }
    g_array_unref(report->owned);
    g_array_unref(report->items);
    g_free(report);
}

void *report_own_object(struct report *report, void *object, GDestroyNotify destroy)
{
    if (object)
        g_array_append_vals(report->owned, &(struct owned_object){object, destroy}, 1);
    return object;
}

static void free_string(GString *string)
{
    g_string_free(string, true);
}

GString *report_new_string(struct report *report)
{
    return report_own(report, g_string_new(NULL), free_string);
}

void report_add(struct report *report, struct report_item item)
{
    g_array_append_val(report->items, item);
}

G_GNUC_PRINTF(3, 0)
static void add_text(struct report *report, enum item_kind kind, const char *format,
                     va_list arguments)
{
    report_add(report,
               (struct report_item){
                   kind, .text = report_own(report, g_strdup_vprintf(format, arguments), g_free)});
}

void report_add_line(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_text(report, ITEM_LINE, format, arguments);
    va_end(arguments);
}

void report_add_break(struct report *report)
{
    report_add(report, (struct report_item){ITEM_LINE, .text = ""});
}

void report_add_caption(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_text(report, ITEM_CAPTION, format, arguments);
    va_end(arguments);
}

void report_add_findings(struct report *report, enum item_kind kind, GPtrArray *findings)
{
    report_own(report, g_ptr_array_ref(findings), g_ptr_array_unref);
    for (guint at = 0; at < findings->len; at++)
        report_add(report, (struct report_item){kind, .finding = findings->pdata[at]});
}

void report_add_table(struct report *report, enum table_style style,
                      const struct table_column *columns, size_t column_count, table_filler *fill,
                      void *data)
{
    struct view_table table = {
        style, report_own(report, g_memdup2(columns, column_count * sizeof(*columns)), g_free),
        column_count, fill, data};
    report_add(report, (struct report_item){ITEM_TABLE, .table = report_copy(report, &table)});
}
