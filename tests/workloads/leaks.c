/* leaks [leak]: a thread allocates an object, and frees it unless there is an argument. */
#include <pthread.h>
#include <stdlib.h>

static void *run(void *leaks)
{
    void *volatile object = malloc(40);
    if (!leaks)
        free(object);
    object = NULL;
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the leak is the point. */
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argc > 1 ? argv[1] : NULL);
    return pthread_join(thread, NULL);
}
