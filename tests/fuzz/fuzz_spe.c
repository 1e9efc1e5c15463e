/* The SPE decoder, which must give the same samples however its bytes are cut. */
#include "record/sources/spe/spe.h"
#include "tests/fuzz/fuzz.h"

static uint64_t decode(const uint8_t *data, size_t size, size_t step, uint64_t midr)
{
    struct spe_clock clock = {.shift = 10, .mult = 41000, .mask = UINT32_MAX, .is_short = true};
    struct spe_settings settings = {1, 0, RECORD_UNKNOWN, 1024, midr, false, spe_perf_time, &clock};
    struct stream *stream = stream_create(NULL, false);
    struct spe_decoder *decoder = spe_decoder_create(&settings, stream);
    for (size_t at = 0; at < size; at += step)
        spe_decoder_feed(decoder, data + at, MIN(step, size - at));
    stream_flush(stream);
    spe_decoder_destroy(decoder);
    stream_destroy(stream);
    return sink_take_digest();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t cores[] = {0, 0x410fd0c0, 0xc00fac40, 0x480fd060};
    uint64_t midr = cores[size % G_N_ELEMENTS(cores)];
    g_assert(decode(data, size, size, midr) == decode(data, size, 1 + size % 13, midr));
    return 0;
}
