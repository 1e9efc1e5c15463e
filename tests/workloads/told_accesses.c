/*
 * For the fake kernel, which invents the samples: writes to argv[2] when an address was in use in a
 * heap block and a region, and when it no longer was. argv[1] is the gate that starts the script.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "include/memrec.h"

/* Clear of what comes before and after it. */
static uint64_t quiet_moment(void)
{
    struct timespec now;
    usleep(2000);
    clock_gettime(CLOCK_MONOTONIC, &now);
    usleep(2000);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int main(int argc, char **argv)
{
    FILE *gate = argc == 3 ? fopen(argv[1], "r") : NULL;
    FILE *told = gate ? fopen(argv[2], "w") : NULL;
    if (!told)
        return 1;

    memrec_begin("first");
    void *volatile block = malloc(1000);
    uintptr_t address = (uintptr_t)block;
    uint64_t in_use = quiet_moment();
    free(block);
    memrec_end();
    uint64_t freed = quiet_moment();
    memrec_begin("second");
    block = malloc(999);

    fprintf(told, "%" PRIuPTR " %" PRIu64 " %" PRIu64 "\n", address, in_use, freed);
    fclose(told);
    int end = fgetc(gate);
    memrec_end();
    free(block);
    return end != EOF;
}
