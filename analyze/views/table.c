#include "analyze/views/table.h"

#include "util/container.h"

struct row_window {
    struct row_sink sink;
    uint64_t cells_to_skip;
    uint64_t cells_wanted;
    GArray *cells;
    GStringChunk *texts;
};

/* A cell before the window need not be worked out at all. */
static bool skip_cell(struct row_sink *sink, uint64_t identity G_GNUC_UNUSED)
{
    struct row_window *window = CONTAINER_OF(sink, struct row_window, sink);
    bool skipped = window->cells_to_skip;
    window->cells_to_skip -= skipped;
    return skipped;
}

static void keep_cell(struct row_sink *sink, struct cell cell)
{
    struct row_window *window = CONTAINER_OF(sink, struct row_window, sink);
    if (skip_cell(sink, 0) || sink->stopped)
        return;
    if (cell.kind < CELL_INTEGER && cell.text)
        cell.text = g_string_chunk_insert_const(window->texts, cell.text);
    g_array_append_val(window->cells, cell);
    sink->stopped = window->cells->len == window->cells_wanted;
}

GArray *table_read(const struct view_table *table, uint64_t first, uint64_t count,
                   GStringChunk *texts, GError **error)
{
    g_autoptr(GArray) cells = g_array_new(false, false, sizeof(struct cell));
    struct row_window window = {{keep_cell, skip_cell, .stopped = !count},
                                first * table->column_count,
                                count * table->column_count,
                                cells,
                                texts};
    return table->fill(&window.sink, table->data, error) ? g_steal_pointer(&cells) : NULL;
}
