/* The shared library of named_data.c. */
#include <stddef.h>

#include "tests/workloads/named_data.h"

static _Alignas(PAGE) char library_zeros[OBJECT_SIZE];
_Alignas(PAGE) char library_table[OBJECT_SIZE] = {1};
static __thread char library_local[OBJECT_SIZE];

void library_work(visitor *visit);

void library_work(visitor *visit)
{
    visit("library_zeros", "anon", library_zeros, OBJECT_SIZE);
    visit("library_table", "file", library_table, OBJECT_SIZE);
    visit("library_local", "tls", library_local, OBJECT_SIZE);
    burn(library_zeros, OBJECT_SIZE);
}
