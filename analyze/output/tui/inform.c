/* The keys that tell more about a screen, or save it. */
#include "analyze/output/tui/actions.h"

#include "analyze/output/tui/dialogs.h"
#include "analyze/output/tui/draw.h"
#include "analyze/output/tui/terminal.h"

void act_show_command(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    terminal_print_and_wait(session_screen(session)->sheet->commands);
}

void act_show_notes(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    const struct sheet *sheet = session_screen(session)->sheet;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    g_ptr_array_add(lines, (char *)sheet->title);
    g_ptr_array_extend(lines, sheet->notes, NULL, NULL);
    dialog_show("About this screen", lines);
}

void act_show_row(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    const struct sheet_row *row = session_row(session);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    int width = 0;
    for (guint at = 0; row && row->cells && at < row->columns->len; at++)
        width = MAX(width, text_width(column_at(row->columns, at)->header));
    for (guint at = 0; row && row->cells && at < row->columns->len; at++)
        if (column_at(row->columns, at)->has_values)
            g_ptr_array_add(lines,
                            g_strdup_printf("%-*s  %s", width, column_at(row->columns, at)->header,
                                            row->cells[at]));
    if (row && row->text)
        g_ptr_array_add(lines, g_strdup(row->text));
    dialog_show("This row in full", lines);
}

void act_keep(struct tui_session *session, int unused G_GNUC_UNUSED)
{
    struct tui_host *host = session->host;
    g_autoptr(GError) error = NULL;
    if (!host->keep) {
        session_say(session, "The recording is a file already; that key is for memrec --top");
        return;
    }
    draw_foot(INK_BOLD, "Saving...", "");
    terminal_show(-1);
    session_stop_loading(session);
    if (host->keep(host, &error))
        session_say(session, "Kept these seconds as %s", host->keep_path);
    else
        session_say(session, "%s", error->message);
}
