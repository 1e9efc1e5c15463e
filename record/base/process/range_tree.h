/*
 * Items that cover disjoint ranges of addresses, in order. A copy of a tree takes no time: the two
 * share their items, and each takes its own copy of one, with the few above it, before a change.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An item's first two members are `uint64_t start, end`, and start < end. Any hook may be NULL. */
struct range_kind {
    size_t item_size;
    void (*retain)(void *item);              /* For each copy of an item. */
    void (*release)(void *item);             /* Before a copy is freed. */
    void (*cut)(void *item, uint64_t start); /* Before it is narrowed to begin at `start`. */
    bool (*is_marked)(const void *item);     /* Asked once, when it is put in. */
};

struct range_tree {
    const struct range_kind *kind;
    struct range_node *root; /* NULL while it is empty. */
    size_t count;
};

struct range_tree range_tree_copy(const struct range_tree *tree);
void range_tree_clear(struct range_tree *tree);

/* Cuts these addresses out of every item. */
void range_tree_cut(struct range_tree *tree, uint64_t start, uint64_t end);

/* Adds a copy of the item, in place of what it overlaps. */
void range_tree_put(struct range_tree *tree, const void *item);

/* These may give a shared item, and give NULL for none. */
const void *range_tree_at(const struct range_tree *tree, uint64_t address);
const void *range_tree_first_ending_after(const struct range_tree *tree, uint64_t address);
const void *range_tree_last_ending_by(const struct range_tree *tree, uint64_t address);
const void *range_tree_first_marked_from(const struct range_tree *tree, uint64_t address);

/*
 * The tree's own copy of one of its items, or of NULL. All but its range may be changed, until the
 * tree is next copied, cut or added to.
 */
void *range_tree_own(struct range_tree *tree, const void *item);

/* Visits each item of these trees, and a shared one only once. */
void range_trees_visit(const struct range_tree *const *trees, size_t count,
                       void (*visit)(const void *item, void *context), void *context);
