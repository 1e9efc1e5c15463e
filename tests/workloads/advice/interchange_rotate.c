/* Rotates an image. Either order of the loops strides through one of the two, so it needs tiles. */
#include "common.h"

enum {
    SIDE = 3840,
#ifdef FIXED
    TILE = 32,
#endif
};

NOINLINE static void rotate(const uint32_t *from, uint32_t *to)
{
#ifdef FIXED
    for (int top = 0; top < SIDE; top += TILE)
        for (int left = 0; left < SIDE; left += TILE)
            for (int y = top; y < top + TILE; y++)
                for (int x = left; x < left + TILE; x++)
#else
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
#endif
                    to[x * SIDE + SIDE - 1 - y] = from[y * SIDE + x];
}

int main(void)
{
    uint32_t *image = allocate(SIDE, SIDE * sizeof *image);
    uint32_t *turned = allocate(SIDE, SIDE * sizeof *turned);
    for (uint32_t i = 0; i < SIDE * SIDE; i++)
        image[i] = i;
    for (int round = 0; round < 4; round++) {
        rotate(image, turned);
        rotate(turned, image);
    }
    printf("%u\n", image[5]);
    free(image);
    free(turned);
}
