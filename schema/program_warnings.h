/* What a recording lacks in allocation sites and regions. Both commands say it. */
#pragma once

/* Queries that each give one line or none. The list ends with NULL. */
extern const char *const program_warnings[];
