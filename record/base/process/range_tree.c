/* A treap: in order of address, and a heap of random ranks, which keeps it shallow on any input. */
#include "record/base/process/range_tree.h"

#include <glib.h>
#include <string.h>

struct range_node {
    struct range_node *below, *above;
    uint32_t references; /* From trees and from other nodes. */
    uint32_t rank : 30;
    uint32_t is_marked : 1;
    uint32_t leads_to_mark : 1; /* It or a node under it is marked. */
    uint64_t start, end;        /* The item begins here. */
};

static void *item_of(const struct range_node *node)
{
    return node ? (char *)node + offsetof(struct range_node, start) : NULL;
}

static struct range_node *share(struct range_node *node)
{
    if (node)
        node->references++;
    return node;
}

static void release(const struct range_kind *kind, struct range_node *node)
{
    if (!node || --node->references)
        return;
    release(kind, node->below);
    release(kind, node->above);
    if (kind->release)
        kind->release(item_of(node));
    g_free(node);
}

static struct range_node *new_node(const struct range_kind *kind, const void *item)
{
    struct range_node *node = g_malloc0(offsetof(struct range_node, start) + kind->item_size);
    node->references = 1;
    memcpy(item_of(node), item, kind->item_size);
    if (kind->retain)
        kind->retain(item_of(node));
    return node;
}

/* Trades a reference for the only one to an equal node. */
static struct range_node *make_own(const struct range_kind *kind, struct range_node *node)
{
    if (node->references == 1)
        return node;
    node->references--;
    struct range_node *copy = new_node(kind, item_of(node));
    *copy = *node;
    copy->references = 1;
    share(copy->below);
    share(copy->above);
    return copy;
}

static struct range_node *note_marks(struct range_node *node)
{
    node->leads_to_mark = node->is_marked || (node->below && node->below->leads_to_mark) ||
                          (node->above && node->above->leads_to_mark);
    return node;
}

/* Into the nodes that start below `address`, and the rest. */
static void split(const struct range_kind *kind, struct range_node *node, uint64_t address,
                  struct range_node **low, struct range_node **high)
{
    if (!node) {
        *low = *high = NULL;
        return;
    }
    node = make_own(kind, node);
    if (node->start < address) {
        *low = node;
        split(kind, node->above, address, &node->above, high);
    } else {
        *high = node;
        split(kind, node->below, address, low, &node->below);
    }
    note_marks(node);
}

static struct range_node *join(const struct range_kind *kind, struct range_node *low,
                               struct range_node *high)
{
    if (!low || !high)
        return low ?: high;
    bool is_low_on_top = low->rank > high->rank;
    struct range_node *top = make_own(kind, is_low_on_top ? low : high);
    if (is_low_on_top)
        top->above = join(kind, top->above, high);
    else
        top->below = join(kind, low, top->below);
    return note_marks(top);
}

/* The node's range must be free. */
static void add_node(struct range_tree *tree, struct range_node *node)
{
    struct range_node *low, *high;
    node->rank = g_random_int() >> 2;
    node->is_marked = tree->kind->is_marked && tree->kind->is_marked(item_of(node));
    split(tree->kind, tree->root, node->start, &low, &high);
    tree->root = join(tree->kind, join(tree->kind, low, note_marks(node)), high);
    tree->count++;
}

/* The caller releases the node. */
static struct range_node *take_node(struct range_tree *tree, uint64_t start)
{
    struct range_node *low, *rest, *node, *high;
    split(tree->kind, tree->root, start, &low, &rest);
    split(tree->kind, rest, start + 1, &node, &high);
    tree->root = join(tree->kind, low, high);
    tree->count--;
    return node;
}

static void add_part(struct range_tree *tree, const struct range_node *whole, uint64_t start,
                     uint64_t end)
{
    if (start >= end)
        return;
    struct range_node *part = new_node(tree->kind, item_of(whole));
    if (tree->kind->cut)
        tree->kind->cut(item_of(part), start);
    part->start = start;
    part->end = end;
    add_node(tree, part);
}

static const struct range_node *first_ending_after(const struct range_node *node, uint64_t address)
{
    const struct range_node *found = NULL;
    while (node) {
        found = node->end > address ? node : found;
        node = node->end > address ? node->below : node->above;
    }
    return found;
}

struct range_tree range_tree_copy(const struct range_tree *tree)
{
    share(tree->root);
    return *tree;
}

void range_tree_clear(struct range_tree *tree)
{
    release(tree->kind, g_steal_pointer(&tree->root));
    tree->count = 0;
}

void range_tree_cut(struct range_tree *tree, uint64_t start, uint64_t end)
{
    for (const struct range_node *found;
         start < end && (found = first_ending_after(tree->root, start)) && found->start < end;) {
        struct range_node *taken = take_node(tree, found->start);
        add_part(tree, taken, taken->start, start);
        add_part(tree, taken, end, taken->end);
        release(tree->kind, taken);
    }
}

void range_tree_put(struct range_tree *tree, const void *item)
{
    struct range_node *node = new_node(tree->kind, item);
    range_tree_cut(tree, node->start, node->end);
    add_node(tree, node);
}

const void *range_tree_at(const struct range_tree *tree, uint64_t address)
{
    const struct range_node *node = tree->root;
    while (node && (address < node->start || address >= node->end))
        node = address < node->start ? node->below : node->above;
    return item_of(node);
}

const void *range_tree_first_ending_after(const struct range_tree *tree, uint64_t address)
{
    return item_of(first_ending_after(tree->root, address));
}

const void *range_tree_last_ending_by(const struct range_tree *tree, uint64_t address)
{
    const struct range_node *found = NULL;
    for (const struct range_node *node = tree->root; node;) {
        found = node->end <= address ? node : found;
        node = node->end <= address ? node->above : node->below;
    }
    return item_of(found);
}

static const struct range_node *first_marked_from(const struct range_node *node, uint64_t address)
{
    for (; node && node->leads_to_mark; node = node->above) {
        if (node->start < address)
            continue;
        const struct range_node *lower = first_marked_from(node->below, address);
        if (lower || node->is_marked)
            return lower ?: node;
    }
    return NULL;
}

const void *range_tree_first_marked_from(const struct range_tree *tree, uint64_t address)
{
    return item_of(first_marked_from(tree->root, address));
}

void *range_tree_own(struct range_tree *tree, const void *item)
{
    uint64_t start = item ? *(const uint64_t *)item : 0;
    for (struct range_node **link = &tree->root; item && *link;) {
        struct range_node *node = *link = make_own(tree->kind, *link);
        if (node->start == start)
            return item_of(node);
        link = start < node->start ? &node->below : &node->above;
    }
    return NULL;
}

static void visit_unseen(struct range_node *node, GHashTable *seen,
                         void (*visit)(const void *item, void *context), void *context)
{
    for (; node && (node->references == 1 || g_hash_table_add(seen, node)); node = node->above) {
        visit_unseen(node->below, seen, visit, context);
        visit(item_of(node), context);
    }
}

void range_trees_visit(const struct range_tree *const *trees, size_t count,
                       void (*visit)(const void *item, void *context), void *context)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t at = 0; at < count; at++)
        visit_unseen(trees[at]->root, seen, visit, context);
}
