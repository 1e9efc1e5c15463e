#include "record/program/heap/mappings.h"

#include <unistd.h>

enum {
    /* Four times the kernel's usual limit on a process's maps. */
    MOST_PIECES = 1 << 18,
};

struct mapping_piece {
    uint64_t start, end;
    struct object whole;
};

struct range_tree mappings_create(void)
{
    static const struct range_kind kind = {.item_size = sizeof(struct mapping_piece)};
    return (struct range_tree){.kind = &kind};
}

void mappings_remove(struct range_tree *mappings, uint64_t start, uint64_t size)
{
    uint64_t last = (start + size - 1) | (uint64_t)(getpagesize() - 1);
    if (!size || last < start)
        return;
    uint64_t end = MIN(last, UINT64_MAX - 1) + 1;
    /* With no room for both ends of a piece, the upper one goes too. */
    const struct mapping_piece *around = range_tree_at(mappings, start);
    if (around && around->start < start && mappings->count >= MOST_PIECES)
        end = MAX(end, around->end);
    range_tree_cut(mappings, start, end);
}

void mappings_add(struct range_tree *mappings, struct object object)
{
    struct mapping_piece piece = {object.start, object.start + object.size, object};
    mappings_remove(mappings, object.start, object.size);
    if (piece.end > piece.start && mappings->count < MOST_PIECES)
        range_tree_put(mappings, &piece);
}

bool mappings_find(const struct range_tree *mappings, uint64_t address, struct object *object)
{
    const struct mapping_piece *piece = range_tree_at(mappings, address);
    if (piece)
        *object = piece->whole;
    return piece;
}
