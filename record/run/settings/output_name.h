/* The recording's name, which must differ between the ranks of a parallel job. */
#pragma once

#include <glib.h>

/* The rank that an MPI or Slurm launcher gave this process, or -1. */
int launcher_rank(void);

/* The name for a live recording without -o. To be freed. */
char *output_name_default(void);

/* Replaces %p, %h, %q{VARIABLE} and %%. To be freed; NULL on error. */
char *output_name_expand(const char *pattern, GError **error);
