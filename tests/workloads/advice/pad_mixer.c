/* Mixes 48 channels. Their buffers are a power of two long, so one frame's samples share a set. */
#include "common.h"

enum {
    CHANNELS = 48,
    FRAMES = 2048,
#ifdef FIXED
    ROW = FRAMES + 16,
#else
    ROW = FRAMES,
#endif
};

static int32_t buffers[CHANNELS][ROW];
static int32_t output[FRAMES];

NOINLINE static void mix_frame(int frame, int channels)
{
    int32_t sum = 0;
    for (int channel = 0; channel < channels; channel++) {
        sum += buffers[channel][frame];
        buffers[channel][frame] = frame;
    }
    output[frame] += sum >> 6;
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int block = 0; block < 300; block++)
        for (int frame = 0; frame < FRAMES; frame++)
            mix_frame(frame, CHANNELS + 1 - argc);
    printf("%d\n", output[7]);
}
