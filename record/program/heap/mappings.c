#include "record/program/heap/mappings.h"

#include <unistd.h>

enum {
    /* Four times the kernel's usual limit on a process's maps. */
    MOST_PIECES = 1 << 18,
};

struct mapping_piece {
    uint64_t first, last;
    struct object whole;
};

/* Pieces that overlap are equal. */
static int compare_pieces(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const struct mapping_piece *a = left, *b = right;
    return a->last < b->first ? -1 : a->first > b->last;
}

GTree *mappings_create(void)
{
    return g_tree_new_full(compare_pieces, NULL, g_free, NULL);
}

static gboolean add_piece(void *piece, void *unused G_GNUC_UNUSED, void *mappings)
{
    void *copy = g_memdup2(piece, sizeof(struct mapping_piece));
    g_tree_insert(mappings, copy, copy);
    return false;
}

GTree *mappings_copy(GTree *mappings)
{
    GTree *copy = mappings_create();
    g_tree_foreach(mappings, add_piece, copy);
    return copy;
}

void mappings_remove(GTree *mappings, uint64_t start, uint64_t size)
{
    struct mapping_piece gone = {start, (start + size - 1) | (uint64_t)(getpagesize() - 1), {0}};
    if (!size || gone.last < start)
        return;
    for (const struct mapping_piece *found; (found = g_tree_lookup(mappings, &gone));) {
        struct mapping_piece cut = *found;
        g_tree_remove(mappings, found);
        if (cut.first < gone.first)
            add_piece(&(struct mapping_piece){cut.first, gone.first - 1, cut.whole}, NULL,
                      mappings);
        if (cut.last > gone.last && g_tree_nnodes(mappings) < MOST_PIECES)
            add_piece(&(struct mapping_piece){gone.last + 1, cut.last, cut.whole}, NULL, mappings);
    }
}

void mappings_add(GTree *mappings, struct object object)
{
    struct mapping_piece piece = {object.start, object.start + object.size - 1, object};
    mappings_remove(mappings, object.start, object.size);
    if (object.size && piece.last >= piece.first && g_tree_nnodes(mappings) < MOST_PIECES)
        add_piece(&piece, NULL, mappings);
}

bool mappings_find(GTree *mappings, uint64_t address, struct object *object)
{
    const struct mapping_piece *piece =
        g_tree_lookup(mappings, &(struct mapping_piece){address, address, {0}});
    if (piece)
        *object = piece->whole;
    return piece;
}
