/* A type's fields, members and holes with their costs, for --layout and the HTML page. */
#pragma once

#include "analyze/engine/types.h"
#include "analyze/model/costs.h"
#include "util/intern.h"

enum layout_row_kind {
    ROW_FIELD,
    ROW_MEMBER,
    ROW_HOLE,
    ROW_VARYING, /* The samples whose field is unknown. */
};

struct layout_row {
    const struct data_type *type;
    enum layout_row_kind kind;
    uint64_t offset;
    uint64_t size;
    const char *name;
    const char *type_name;
    const struct type_member *member;
    const struct data_type *element;
    struct cost cost;
    double share;       /* Of the type's cost. */
    double fault_share; /* The part of `share` that page faults took. */
    bool faults_are_inferred;
    bool is_hot;
};

/* Costs by type and one more attribute, and the number of each of their rows. */
struct part_costs {
    struct costs costs;
    struct interner rows;
};

struct type_layouts {
    const struct data_types *types;
    struct costs by_type; /* Its attribute is the type's id. */
    struct part_costs by_field;
    struct part_costs by_member;
    /* By type, field and a third attribute that is unknown unless the sample may be a fault. */
    struct costs by_fault;
    bool infers_faults; /* No tick is marked as faulted, so that attribute is attribute_new_page. */
};

/* `share` is as for costs_init_by. Call type_layouts_deinit also after a failure. */
bool type_layouts_init(struct type_layouts *layouts, const struct summary *summary,
                       const char *share, GError **error);
void type_layouts_deinit(struct type_layouts *layouts);

/* What a groups_share_scan needs to serve type_layouts_init. */
extern const struct key key_type_layouts;

/* Appends the rows, by offset, of the type in that row of `by_type`, which must have one. */
void type_layouts_append(const struct type_layouts *layouts, size_t number, GArray *rows);
