/* Allocates through wrappers, and functions that only resemble them. Prints each mark and size. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noipa))

static size_t bytes_in_use;
static char *table;

static APART void *obtain(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        abort();
    bytes_in_use += size;
    return memory;
}

static APART void *obtain_or_exit(size_t size)
{
    void *memory = obtain(size);
    if (!memory)
        exit(1);
    return memory;
}

static APART void *obtain_aligned(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, 4096, size) || !memory)
        abort();
    return memory;
}

static inline __attribute__((always_inline)) void *xrealloc(void *old, size_t size)
{
    return realloc(old, size) ?: (abort(), NULL);
}

static inline __attribute__((always_inline)) void *get(size_t size)
{
    return obtain_or_exit(size);
}

static inline __attribute__((always_inline)) char *make_name(size_t size)
{
    char *name = get(size); /* named */
    *name = 0;
    return name;
}

static APART void fill(char *memory, size_t size)
{
    for (size_t at = 0; at < size; at++)
        memory[at] = 1;
}

static APART char *make_text(size_t size)
{
    char *text = malloc(size); /* initialised */
    if (text)
        *text = 0;
    return text;
}

static APART char *make_filled(size_t size)
{
    char *text = obtain(size); /* filled */
    fill(text, size);
    return text;
}

static APART char *make_table(size_t size)
{
    return table = malloc(size); /* kept */
}

static APART void use(const char *mark, volatile char *memory, size_t size)
{
    for (size_t at = 0; at < 1 << 24; at++)
        memory[at & 127] = (char)at;
    printf("%s %zu\n", mark, size);
}

int main(void)
{
    use("small", obtain(200), 200);                /* small */
    use("large", obtain(100000), 100000);          /* large */
    use("nested", obtain_or_exit(300), 300);       /* nested */
    use("aligned", obtain_aligned(800), 800);      /* aligned */
    use("inlined", xrealloc(obtain(8), 400), 400); /* inlined */
    use("unnamed", get(900), 900);                 /* unnamed */
    use("named", make_name(1000), 1000);
    use("initialised", make_text(500), 500);
    use("filled", make_filled(600), 600);
    use("kept", make_table(700), 700);
    return !table || !bytes_in_use;
}
