#include "record/program/heap/shadow.h"

#include <glib.h>
#include <string.h>

#include "util/intern.h"

enum {
    FIRST_SWEEP_BYTES = 4 << 20,
};

struct leaf {
    uint64_t references;
    uint64_t words[];
};

struct directory {
    struct interner numbers;
    GPtrArray *leaves; /* By index in `numbers`. */
    size_t sweep_at;   /* With more leaves than this, the empty ones are freed. */
    uint32_t references;
};

static void leaf_release(struct shadow *shadow, struct leaf *leaf)
{
    if (!leaf || --leaf->references)
        return;
    *shadow->total_bytes -= shadow->leaf_size;
    g_free(leaf);
}

/* A private leaf with `old`'s contents, in its place. */
static struct leaf *leaf_replace(struct shadow *shadow, struct leaf *old)
{
    size_t size = sizeof(struct leaf) + shadow->leaf_size;
    struct leaf *leaf = old ? g_memdup2(old, size) : g_malloc0(size);
    leaf->references = 1;
    *shadow->total_bytes += shadow->leaf_size;
    leaf_release(shadow, old);
    return leaf;
}

static bool leaf_is_empty(const struct shadow *shadow, const struct leaf *leaf)
{
    return !leaf->words[0] &&
           !memcmp(leaf->words, leaf->words + 1, shadow->leaf_size - sizeof(uint64_t));
}

static struct leaf **leaf_slot(struct directory *directory, uint64_t number)
{
    bool added;
    uint32_t index = interner_add(&directory->numbers, &number, 1, &added);
    if (added)
        g_ptr_array_add(directory->leaves, NULL);
    return (struct leaf **)&directory->leaves->pdata[index];
}

void shadow_init(struct shadow *shadow, size_t leaf_size, size_t *total_bytes)
{
    *shadow = (struct shadow){.leaf_size = leaf_size};
    shadow->total_bytes = total_bytes;
}

void shadow_init_copy(struct shadow *shadow, struct shadow *original)
{
    memset(original->shortcuts, 0, sizeof(original->shortcuts));
    if (original->directory)
        original->directory->references++;
    *shadow = *original;
}

void shadow_clear(struct shadow *shadow)
{
    struct directory *directory = g_steal_pointer(&shadow->directory);
    memset(shadow->shortcuts, 0, sizeof(shadow->shortcuts));
    if (!directory || --directory->references)
        return;
    for (guint at = 0; at < directory->leaves->len; at++)
        leaf_release(shadow, directory->leaves->pdata[at]);
    g_ptr_array_unref(directory->leaves);
    interner_deinit(&directory->numbers);
    g_free(directory);
}

/* Gives the shadow a private directory, without the empty leaves if it `sweeps`. */
static void replace_directory(struct shadow *shadow, bool sweeps)
{
    const struct directory *old = shadow->directory;
    struct directory *directory = g_new0(struct directory, 1);
    interner_init(&directory->numbers, 1);
    directory->leaves = g_ptr_array_new();
    directory->references = 1;
    for (guint at = 0; old && at < old->leaves->len; at++) {
        struct leaf *leaf = old->leaves->pdata[at];
        if (!sweeps || !leaf_is_empty(shadow, leaf)) {
            leaf->references++;
            *leaf_slot(directory, *interner_key(&old->numbers, at)) = leaf;
        }
    }
    directory->sweep_at = old && !sweeps ? old->sweep_at
                                         : MAX(2 * (size_t)directory->leaves->len,
                                               FIRST_SWEEP_BYTES / shadow->leaf_size);
    shadow_clear(shadow);
    shadow->directory = directory;
}

const void *shadow_read(const struct shadow *shadow, uint64_t number)
{
    const struct directory *directory = shadow->directory;
    uint32_t index;
    if (!directory || !interner_find(&directory->numbers, &number, 1, &index))
        return NULL;
    return ((const struct leaf *)directory->leaves->pdata[index])->words;
}

void *shadow_write(struct shadow *shadow, uint64_t number)
{
    const struct directory *directory = shadow->directory;
    bool sweeps = directory && directory->leaves->len > directory->sweep_at;
    if (!directory || directory->references > 1 || sweeps)
        replace_directory(shadow, sweeps);
    struct leaf **slot = leaf_slot(shadow->directory, number);
    if (!*slot || (*slot)->references > 1)
        *slot = leaf_replace(shadow, *slot);
    shadow->shortcuts[number % SHADOW_SHORTCUTS] = (struct shadow_shortcut){number, (*slot)->words};
    return (*slot)->words;
}
