/* Digests the rows that an index selects. A row's work is too long to overlap the next row's miss.
 */
#include "common.h"

enum {
    ROWS = 1 << 21,
    AHEAD = 8,
};

struct row {
    uint64_t columns[8];
};

NOINLINE static uint64_t digest_rows(const struct row *rows, const uint32_t *selected, int count)
{
    uint64_t digest = 0;
    for (int i = 0; i < count; i++) {
#ifdef FIXED
        __builtin_prefetch(&rows[selected[i + AHEAD]]);
#endif
        const unsigned char *bytes = (const unsigned char *)&rows[selected[i]];
        uint64_t hash = 5381;
        for (int at = 0; at < 48; at++)
            hash = hash * 33 ^ bytes[at];
        digest += hash;
    }
    return digest;
}

int main(void)
{
    struct row *rows = allocate(ROWS, sizeof *rows);
    uint32_t *selected = permutation(ROWS);
    for (int i = 0; i < ROWS; i++)
        rows[i].columns[0] = i;
    uint64_t digest = 0;
    for (int query = 0; query < 3; query++, end_round())
        digest += digest_rows(rows, selected, ROWS - AHEAD);
    printf("%lu\n", digest);
    free(rows);
    free(selected);
}
