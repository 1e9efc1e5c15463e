/* Gravity among a few wide structs: bound by division and square roots. */
#include <math.h>

#include "common.h"

static struct body {
    double x, y, mass, pull;
    char name[96];
} bodies[200];

int main(void)
{
    for (int i = 0; i < 200; i++)
        bodies[i] = (struct body){.x = i, .y = i % 13, .mass = 1};
    for (int step = 0; step < 2500; step++)
        for (struct body *a = bodies; a < bodies + 200; a++)
            for (const struct body *b = bodies; b < bodies + 200; b++) {
                double dx = a->x - b->x, dy = a->y - b->y, square = dx * dx + dy * dy + 0.1;
                a->pull += b->mass / (square * sqrt(square));
            }
    printf("%f\n", bodies[0].pull);
}
