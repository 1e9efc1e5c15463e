/* What the rules of the advice share. Each rule looks at the costly accesses and adds findings. */
#pragma once /* Private to this folder. */

#include "analyze/engine/types.h"
#include "analyze/findings/advice/advice.h"
#include "analyze/findings/advice/language.h"
#include "analyze/findings/verdict.h"

/* A costly access, with its names. Any of them may be NULL. */
struct hot_access {
    const struct access_profile *profile; /* NULL for a place of page faults. */
    /* Of the selected CPU time or, where that is unknown, of the latency beyond hits. */
    double percent;
    double loop_percent; /* All the time of its loop; at least `percent`. */

    const char *sym;
    const char *dso;
    const char *srcline; /* In the user's own code, where that is known. */
    const char *caller;  /* The usual one, if call chains were recorded. */
    const char *loop_line;
    const char *outer_line;
    const struct language *language; /* Never NULL, once the instruction is named. */

    const struct data_type *type;
    uint64_t type_offset;
    bool has_type_offset;
    const char *variable;
    const char *alloc_site;
    const char *region;
    const char *data; /* The most telling of these. */

    double remote_share; /* These two are of its latency, by hardware's account. */
    double tlb_miss_share;
    struct datum data_node;
    struct datum cpu_node;
    bool is_in_library;  /* Of the system or a virtual machine, where the user changes nothing. */
    bool is_in_template; /* Of a standard library, though compiled into the program. */
    bool is_explained;   /* A rule has found the main cause of its waiting. */
};

struct advisor {
    struct recording *recording;
    const struct selection *selection;
    const struct waiting *waiting;
    const struct cache_model *caches;
    const struct language *language; /* For code without a source line. */
    struct time_split split;
    GArray *accesses; /* struct hot_access, the costliest first. */
    GStringChunk *texts;
    sqlite3_stmt *naming; /* name_instruction prepares it when first called. */
    GPtrArray *findings;
    GHashTable *by_cause;   /* From a fix and what it is to change, to the finding. */
    GHashTable *of_finding; /* From a finding to the set of the hot accesses that it covers. */
};

#define FOR_HOT_ACCESSES(advisor, access)                                                      \
    for (struct hot_access * (access) = (struct hot_access *)(advisor)->accesses->data;        \
         (access) < (struct hot_access *)(advisor)->accesses->data + (advisor)->accesses->len; \
         (access)++)

/* The least and the most that a change saves, as percentages of CPU time. */
struct gain {
    double low;
    double high;
};

/* As shares of the access's waiting. */
static inline struct gain gain_of(const struct hot_access *access, double low, double high)
{
    return (struct gain){low * access->percent, high * access->percent};
}

struct cause {
    const char *kind;
    const char *fix;
    const char *object; /* What the change is made to. Equal ones with one fix are one finding. */
    double wait_percent;
    struct gain gain;
};

/*
 * Adds the cause's waiting and gain to its finding. Returns the finding if it is new, for the rule
 * to give it its words, and else NULL. `access`, which may be NULL, gives it its place.
 */
struct finding *advisor_add(struct advisor *advisor, const struct cause *cause,
                            const struct hot_access *access);

/* These texts last as long as the advisor. */
const char *advisor_text(struct advisor *advisor, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *advisor_bytes(struct advisor *advisor, double bytes);

/* One of a language's texts, with `number` and the command filled in. */
const char *advisor_words(struct advisor *advisor, const char *text, double number);

/* "the data allocated at main.c:12", from the site "main main.c:12". */
const char *advisor_allocation(struct advisor *advisor, const char *site);
/* "at main.c:12" or, without a line, "in main". */
const char *advisor_site(struct advisor *advisor, const char *site);

/* "over 977 MiB from RAM" */
const char *advisor_reach(struct advisor *advisor, const struct hot_access *access);

/* The data's name, or else "the data". */
static inline const char *data_name(const struct hot_access *access)
{
    return access->data ?: "the data";
}

/* What tells one cause from another of its kind: the data or, without a name for that, the code. */
static inline const char *data_or_code(const struct hot_access *access)
{
    return access->data ?: access->sym ?: "";
}

/* A text with names of types, as the access's language has them. It lasts as the advisor does. */
const char *advisor_spell(struct advisor *advisor, const struct hot_access *access,
                          const char *text);

/* Fills the names of an instruction's place: sym, dso and srcline. */
bool name_instruction(struct advisor *advisor, uint32_t instruction, struct hot_access *access,
                      GError **error);

/* hot_accesses.c */
bool find_hot_accesses(struct advisor *advisor, GError **error);

/* The rules, in the order in which they run. */
bool advise_on_sharing(struct advisor *advisor, GError **error);
void advise_on_placement(struct advisor *advisor);
void advise_on_loop_order(struct advisor *advisor);
void advise_on_cache_sets(struct advisor *advisor);
void advise_on_structs(struct advisor *advisor);
void advise_on_chases(struct advisor *advisor);
void advise_on_prefetching(struct advisor *advisor);
void advise_on_streams(struct advisor *advisor);
bool advise_on_pages(struct advisor *advisor, GError **error);
