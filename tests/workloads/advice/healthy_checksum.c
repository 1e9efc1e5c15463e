/* A checksum of a large buffer, by a small table: a chain of loads that all hit. */
#include "common.h"

int main(void)
{
    enum {
        BYTES = 48 << 20
    };
    static uint32_t table[256];
    unsigned char *data = allocate(BYTES, 1);
    for (int i = 0; i < 256; i++)
        table[i] = (uint32_t)hash64(i + 1);
    memset(data, 7, BYTES);
    uint32_t sum = 0;
    for (int round = 0; round < 5; round++)
        for (int i = 0; i < BYTES; i++)
            sum = table[(sum ^ data[i]) & 255] ^ sum >> 8;
    printf("%u\n", sum);
    free(data);
}
