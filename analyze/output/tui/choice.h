/* The samples that a row stands for, or that the user has narrowed to, as values of keys. */
#pragma once /* Private to this folder. */

#include "analyze/engine/groups.h"

/* With this key, the text is a value of --time. Without a key, it is one of --filter. */
#define TIME_KEY "time"

/* The keys that place a sample in a function, in any code, and in a type. */
#define FUNCTION_KEYS \
    "function,sym,srcline,user_srcline,srcfile,outer_srcline,inlined,code_offset,addr"
#define CODE_KEYS FUNCTION_KEYS ",dso"
#define TYPE_KEYS "type,typeoff,typecln,data_type,data_field,data_type_offset,data_type_id"

struct key_value {
    const char *key;
    struct datum value;
};

/* A choice is a GArray of struct key_value, which does not own their texts. */
GArray *choice_new(void);

/* Does nothing if `text` is NULL. */
void choice_add_text(GArray *choice, const char *key, const char *text);

/* Adds the values that select the samples of a row. Their texts are copied into `texts`. */
void choice_add_group(GArray *choice, const struct groups *groups, const uint64_t *row,
                      uint64_t time_quantum_ns, GStringChunk *texts);

/* Sets a key's value in place of any that it had, with a text that lasts for ever. */
void choice_set(GArray *choice, struct key_value value);

/* NULL if the key has no value here. */
const struct key_value *choice_find(const GArray *choice, const char *key);
const char *choice_text(const GArray *choice, const char *key);
/* Falls back on the key that names the same but in stripped or inlined code. */
const struct key_value *choice_find_alike(const GArray *choice, const char *key);

/* `keys` is a comma-separated list. */
bool is_among(const char *key, const char *keys);
void choice_remove(GArray *choice, const char *keys);

/* A choice that is not empty, by its most telling value; to be freed. */
char *choice_label(const GArray *choice);

/* Appends memrep's options for the choice, to be freed. */
void choice_spell(const GArray *choice, GPtrArray *options);
