/*
 * Prints what a lifter makes of instructions, for comparison with a disassembler.
 *
 *     describe_words ARCHITECTURE < lines of two hexadecimal words
 *
 * The lines lie one after the other from address 0. Each gives null, or an object in JSON.
 */
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/instructions.h"

static void describe(const struct lifted *lifted)
{
    printf("{\"length\": %u, \"flow\": %u, \"target\": %" PRIu64 ", \"written\": %" PRIu64,
           lifted->length, lifted->flow, lifted->target, lifted_written_registers(lifted));
    if (lifted->access_count) {
        const struct lifted_access *access = &lifted->accesses[0];
        printf(", \"access\": {\"op\": %u, \"writes\": %u, \"locked\": %u, \"size\": %u, "
               "\"base\": %u, \"index\": %u, \"index_form\": %u, \"shift\": %u, "
               "\"displacement\": %" PRId64 ", \"no_address\": %u}",
               access->op, access->writes, access->locked, access->size, access->base,
               access->index, access->index_form, access->shift, (int64_t)access->displacement,
               access->no_address);
    }
    puts("}");
}

int main(int argc, char **argv)
{
    const struct instruction_set *set = argc == 2 ? arch_find(argv[1])->instructions : NULL;
    if (!set)
        return 2;
    uint32_t words[2];
    for (uint64_t at = 0; scanf("%" SCNx32 " %" SCNx32, &words[0], &words[1]) == 2; at += 8) {
        const uint32_t code[] = {GUINT32_TO_LE(words[0]), GUINT32_TO_LE(words[1])};
        struct lifted lifted;
        if (set->lift((const uint8_t *)code, sizeof code, at, false, &lifted))
            describe(&lifted);
        else
            puts("null");
    }
    return 0;
}
