/* What a view returns: findings, tables and the lines between them, in order. It is not yet text.
 */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/views/table.h"

/* Who reads the report. A view may give people a table for each event, and programs one in all. */
enum report_shape {
    SHAPE_ALIGNED,
    SHAPE_SEPARATED, /* Text with -x. */
    SHAPE_DATA,
};

enum item_kind {
    ITEM_LINE,    /* `text`, among the tables; empty for a break. */
    ITEM_CAPTION, /* `text` about a table, such as its totals. */
    ITEM_FINDING,
    ITEM_ALERT, /* A `finding` that is no part of the report, and goes to standard error. */
    ITEM_TABLE,
    /* These have a form of their own for people, and come only in SHAPE_ALIGNED. */
    ITEM_OVERVIEW,
    ITEM_LAYOUT,
    ITEM_ANNOTATION,
    ITEM_DOCUMENT, /* A finished file, for an output that is not made of tables. */
};

struct report_item {
    enum item_kind kind;
    union {
        const char *text;
        const struct finding *finding;
        const struct view_table *table;
        const struct overview *overview;
        const struct layout_listing *layout;
        const struct annotation *annotation;
        const GString *document;
    };
    const struct finding *about; /* For a line: the finding that it tells of, or NULL. */
};

struct report {
    enum report_shape shape;
    GArray *items;  /* struct report_item */
    bool regressed; /* --fail-above was exceeded. */
    GArray *owned;
};

struct report *report_create(enum report_shape shape);
void report_destroy(struct report *report);
typedef struct report report_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report_t, report_destroy)

/* Returns `object`, which the report will destroy, in reverse order of adding. NULL is ignored. */
void *report_own_object(struct report *report, void *object, GDestroyNotify destroy);
#define report_own(report, object, destroy) \
    report_own_object(report, object, (GDestroyNotify)(destroy))
/* A copy of a struct that lasts as long as the report. */
#define report_copy(report, pointer) \
    ((__typeof__(pointer))report_own(report, g_memdup2(pointer, sizeof(*(pointer))), g_free))
#define report_new_array(report, type) \
    ((GArray *)report_own(report, g_array_new(false, false, sizeof(type)), g_array_unref))
GString *report_new_string(struct report *report);

/* What the item points to must last as long as the report. */
void report_add(struct report *report, struct report_item item);
void report_add_line(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
void report_add_break(struct report *report);
void report_add_caption(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `kind` is ITEM_FINDING or ITEM_ALERT. The report keeps a reference to the list. */
void report_add_findings(struct report *report, enum item_kind kind, GPtrArray *findings);
/* The columns are copied. Their texts and `data` must last as long as the report. */
void report_add_table(struct report *report, enum table_style style,
                      const struct table_column *columns, size_t column_count, table_filler *fill,
                      void *data);
