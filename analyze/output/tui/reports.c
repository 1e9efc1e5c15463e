#include "analyze/output/tui/reports.h"

static void add_note(struct sheet *sheet, const char *text)
{
    g_ptr_array_add(sheet->notes, (char *)sheet_keep_printable(sheet, text));
}

static void link_to_subject(struct sheet *sheet, struct sheet_row *row,
                            const struct finding *finding)
{
    GArray *choice = choice_new();
    choice_add_text(choice, "function", sheet_keep(sheet, finding->subject.sym));
    choice_add_text(choice, "dso", sheet_keep(sheet, finding->subject.dso));
    choice_add_text(choice, "srcline", sheet_keep(sheet, finding->subject.srcline));
    sheet_row_stands_for(sheet, row, choice);
}

void sheet_add_finding(struct sheet *sheet, const struct finding *finding)
{
    g_autofree char *sentence = finding_sentence(finding);
    enum row_look look = finding->severity == SEVERITY_WARNING ? LOOK_WARNING
                         : !strcmp(finding->kind, "verdict")   ? LOOK_STRONG
                                                               : LOOK_PLAIN;
    link_to_subject(sheet, sheet_add_text(sheet, look, "%s", sentence), finding);
    for (guint at = 0; at < finding->details->len; at++)
        sheet_add_text(sheet, LOOK_PLAIN, "  %s", (const char *)finding->details->pdata[at]);
}

/* A table needs the room, so only warnings stand beside it. The rest is a key away. */
static bool is_on_screen(const struct tui_screen *screen, const struct finding *finding)
{
    return finding->severity == SEVERITY_WARNING ||
           (!screen_types[screen->kind].has_one_event && finding->severity > SEVERITY_DETAIL);
}

static void read_finding(const struct sheet_filler *filler, const struct finding *finding)
{
    g_autofree char *sentence = finding_sentence(finding);
    if (is_on_screen(filler->screen, finding))
        sheet_add_finding(filler->sheet, finding);
    else
        add_note(filler->sheet, sentence);
}

/* The first line of a paragraph is its heading. */
static void read_line(struct sheet *sheet, const struct report_item *item)
{
    if (!*item->text)
        sheet_add_break(sheet);
    if (!*item->text || !strcmp(item->text, "#"))
        return;
    bool is_first = !sheet->rows->len || !row_is_selectable(sheet_row(sheet, sheet->rows->len - 1));
    struct sheet_row *row =
        sheet_add_text(sheet, is_first ? LOOK_STRONG : LOOK_PLAIN, "%s", item->text);
    if (item->about)
        link_to_subject(sheet, row, item->about);
}

bool sheet_read_report(const struct report *report, void *data, GError **error)
{
    const struct sheet_filler *filler = data;
    for (guint at = 0; at < report->items->len; at++) {
        const struct report_item *item = &g_array_index(report->items, struct report_item, at);
        switch (item->kind) {
        case ITEM_LINE:
            read_line(filler->sheet, item);
            break;
        case ITEM_CAPTION:
            add_note(filler->sheet, item->text);
            break;
        case ITEM_FINDING:
        case ITEM_ALERT:
            read_finding(filler, item->finding);
            break;
        case ITEM_TABLE:
            if (!sheet_read_table(filler, item->table, error))
                return false;
            break;
        case ITEM_LAYOUT:
            sheet_read_layout(filler, item->layout);
            break;
        case ITEM_ANNOTATION:
            sheet_read_annotation(filler, item->annotation);
            break;
        default:
            break;
        }
    }
    return true;
}
