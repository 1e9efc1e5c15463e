#include "analyze/output/text.h"

#include "util/text.h"

/* A "# " line above a text table. The other formats have no comments, and use standard error. */
static void write_comment(struct report_output *output, const char *event, const char *indent,
                          const char *text)
{
    if (output->settings.quiet)
        return;
    if (output->settings.format == FORMAT_TABLE)
        output_line(output, "# %s%s", indent, text);
    else
        text_say("%s%s%s%s", event ?: "", event ? ": " : "", indent, text);
}

static void write_finding(const struct finding *finding, struct report_output *output)
{
    g_autofree char *sentence = finding_sentence(finding);
    write_comment(output, finding->subject.event, "", sentence);
    for (guint at = 0; at < finding->details->len; at++)
        write_comment(output, finding->subject.event, "  ", finding->details->pdata[at]);
}

void output_alert(const struct finding *finding)
{
    text_say("%s%s%s%s", finding->severity == SEVERITY_WARNING ? "warning: " : "",
             finding->statement->str, finding->advice ? "; " : "", finding->advice ?: "");
    for (guint at = 0; at < finding->details->len; at++)
        text_say("  %s", (const char *)finding->details->pdata[at]);
}

bool output_report(struct report_output *output, const struct report *report, GError **error)
{
    for (guint at = 0; at < report->items->len; at++) {
        const struct report_item *item = &g_array_index(report->items, struct report_item, at);
        switch (item->kind) {
        case ITEM_LINE:
            output_line(output, "%s", item->text);
            break;
        case ITEM_CAPTION:
            write_comment(output, NULL, "", item->text);
            break;
        case ITEM_FINDING:
            write_finding(item->finding, output);
            break;
        case ITEM_ALERT:
            output_alert(item->finding);
            break;
        case ITEM_TABLE:
            if (!write_table(item->table, output, error))
                return false;
            break;
        case ITEM_OVERVIEW:
            write_overview(item->overview, output);
            break;
        case ITEM_LAYOUT:
            write_layout(item->layout, output);
            break;
        case ITEM_ANNOTATION:
            write_annotation(item->annotation, output);
            break;
        case ITEM_DOCUMENT:
            g_string_append_len(output->buffer, item->document->str, (gssize)item->document->len);
            break;
        }
    }
    return true;
}
