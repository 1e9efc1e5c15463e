/*
 * Everything that memrep says in words is a finding: a fact about the recording, a warning about
 * its quality, or a cause of slowness with its fix. A rule makes one, and the outputs decide how
 * it looks. Nothing reads a finding's meaning back from its text.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum severity {
    SEVERITY_DETAIL, /* A small screen may leave it out. */
    SEVERITY_INFO,   /* A small screen may cut it short. */
    SEVERITY_IMPORTANT,
    SEVERITY_WARNING, /* The figures may mislead. */
};

/* What a finding is about. Each name is owned, and NULL if it does not apply. */
struct finding_subject {
    char *event;
    char *sym;
    char *dso;
    char *srcline;
    char *data;
};

struct evidence {
    const char *name; /* A literal that ends with the unit: "lost_percent". */
    double value;
};

/* A name within a statement, which an output may set apart or link to a row. */
struct mention {
    size_t start;
    size_t length;
    const struct ranking *ranking; /* Of which it is a row; NULL for a name that is in none. */
    size_t row;
};

struct finding {
    const char *kind; /* A literal that names the cause: "false sharing". */
    enum severity severity;
    struct finding_subject subject;
    GArray *evidence; /* struct evidence */

    const char *fix;   /* A literal that names the change to the program: "pad". May be NULL. */
    char *title;       /* That change in a few words: "split struct order". */
    unsigned overlaps; /* The rank of a better finding for the same waiting; 0 if none. */
    /* Percentages of CPU time; NaN if unknown. */
    double wait_percent;
    double gain_low;
    double gain_high;

    GString *statement; /* What was found, without a full stop. */
    GArray *mentions;   /* struct mention, in order. */
    char *advice;       /* What to do about it; may be NULL. */
    GPtrArray *details; /* Lines that go under the statement. */
};

/* A list that owns its findings. */
GPtrArray *findings_new(void);

/* Appends a finding whose statement is formatted, and returns it to be completed. */
struct finding *finding_add(GPtrArray *findings, enum severity severity, const char *kind,
                            const char *format, ...) G_GNUC_PRINTF(4, 5);
void finding_destroy(struct finding *finding);

void finding_add_evidence(struct finding *finding, const char *name, double value);
void finding_advise(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends `name` to the statement. */
void finding_mention(struct finding *finding, const char *name, const struct ranking *ranking,
                     size_t row);

/* "Warning: statement; advice", to be freed. */
char *finding_sentence(const struct finding *finding);
