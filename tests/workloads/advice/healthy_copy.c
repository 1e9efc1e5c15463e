/* Copies a large buffer back and forth with the C library. */
#include "common.h"

int main(void)
{
    size_t bytes = 64 << 20;
    char *buffers[2] = {allocate_huge(bytes, 1), allocate_huge(bytes, 1)};
    memset(buffers[0], 1, bytes);
    for (int round = 0; round < 100; round++, end_round())
        memcpy(buffers[1 - round % 2], buffers[round % 2], bytes);
    printf("%d\n", buffers[0][9]);
    free(buffers[0]);
    free(buffers[1]);
}
