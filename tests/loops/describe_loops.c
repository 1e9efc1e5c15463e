/*
 * Usage: describe_loops ARCH FILE
 * FILE holds one function's code. Prints, for each access in a loop, how its address moves and the
 * stride of the loop as it was before any unrolling.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analyze/model/loops/loops.h"

int main(int argc, char **argv)
{
    static const char *const kinds[] = {"still",    "steps",    "unknown",
                                        "indirect", "computed", "chase"};
    static const struct instruction_costs costs = {.issue_width = 4, .load = 4, .atomic = 20};
    g_autofree char *bytes = NULL;
    gsize size = 0;
    if (argc != 3 || !g_file_get_contents(argv[2], &bytes, &size, NULL))
        return 2;
    struct function_loops *function =
        function_loops_create(arch_find(argv[1]), (const uint8_t *)bytes, size, 1 << 20, false);
    for (uint32_t offset = 0; function && offset < size; offset++) {
        struct access_code code;
        if (!function_describe_access(function, offset, &code) || code.loop == NO_LOOP)
            continue;
        printf("%s %" PRId64 " %.1f %.1f\n", kinds[code.motion.kind],
               access_layout(&code, code.motion.step, 0, 64).element,
               access_round_cycles(&code, &costs, costs.load),
               access_round_cycles(&code, &costs, 100));
    }
    function_loops_destroy(function);
    return 0;
}
