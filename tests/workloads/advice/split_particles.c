/* A time step uses a particle's position and velocity, and none of what is kept for output. */
#include "common.h"

enum {
    PARTICLES = 800000
};

struct history {
    char species[32];
    double trail[17];
};

struct particle {
    float x, y, z;
    float vx, vy, vz;
#ifndef FIXED
    struct history history;
#endif
};

NOINLINE static void advance(struct particle *particles, float dt)
{
    for (struct particle *p = particles; p < particles + PARTICLES; p++) {
        p->x += p->vx * dt;
        p->y += p->vy * dt;
        p->z += p->vz * dt;
    }
}

int main(void)
{
    struct particle *particles = allocate(PARTICLES, sizeof *particles);
#ifdef FIXED
    struct history *histories = allocate(PARTICLES, sizeof *histories);
#define HISTORY(i) histories[i]
#else
#define HISTORY(i) particles[i].history
#endif
    for (int i = 0; i < PARTICLES; i++) {
        particles[i].vx = particles[i].vy = particles[i].vz = (float)(i % 7);
        strcpy(HISTORY(i).species, "argon");
    }
    for (int step = 0; step < 120; step++)
        advance(particles, 0.01F);
    printf("%s %f\n", HISTORY(9).species, particles[9].x);
}
