/* Allocates and frees a large buffer for each frame, so that malloc maps it afresh each time. */
#include "common.h"

enum {
    PIXELS = 10 << 20
};

NOINLINE static uint32_t render(uint32_t *pixels, uint32_t frame)
{
    for (uint32_t i = 0; i < PIXELS; i++)
        pixels[i] = i * frame;
    return pixels[frame];
}

int main(void)
{
    uint32_t *pixels = NULL, sum = 0;
    for (uint32_t frame = 0; frame < 25; frame++) {
        if (!pixels)
            pixels = allocate(PIXELS, sizeof *pixels);
        sum += render(pixels, frame);
#ifndef FIXED
        free(pixels);
        pixels = NULL;
#endif
    }
    free(pixels);
    printf("%u\n", sum);
}
