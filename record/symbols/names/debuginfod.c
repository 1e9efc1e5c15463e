/* libdebuginfod brings curl and TLS with it, so it is loaded only when it is asked for. */
#include "record/symbols/names/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include "util/error.h"

#define LIBRARY "libdebuginfod.so.1"
#define FUNCTION(library, name) ((typeof(name) *)dlsym(library, #name))

bool option_set_debuginfod(void *field, const char *value, GError **error)
{
    if (!*(g_getenv(DEBUGINFOD_URLS_ENV_VAR) ?: ""))
        return set_error(error, "no server is named; put its URL in " DEBUGINFOD_URLS_ENV_VAR);
    if (!dlopen(LIBRARY, RTLD_LAZY))
        return set_error(error, "%s; install elfutils' debuginfod client", dlerror());
    return option_set_flag(field, value, error);
}

char *debuginfod_fetch(const struct build_id *id, const char *kind)
{
    void *library = id->size ? dlopen(LIBRARY, RTLD_LAZY) : NULL;
    debuginfod_client *client = library ? FUNCTION(library, debuginfod_begin)() : NULL;
    if (!client)
        return NULL;
    typeof(debuginfod_find_debuginfo) *find = strcmp(kind, "executable") == 0
                                                  ? FUNCTION(library, debuginfod_find_executable)
                                                  : FUNCTION(library, debuginfod_find_debuginfo);
    char *path = NULL;
    int fd = find(client, id->bytes, id->size, &path);
    FUNCTION(library, debuginfod_end)(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}
