#include "util/own_library.h"

#include <errno.h>
#include <unistd.h>

#include "util/error.h"

/* Beside the command in the build folder, and in a folder of their own once installed. */
char *own_library_find(const char *name, const char *purpose, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (!program) {
        set_error(error, "%s needs /proc to find %s; mount it", purpose, name);
        return NULL;
    }
    g_autofree char *folder = g_path_get_dirname(program);
    g_autofree char *built = g_build_filename(folder, name, NULL);
    g_autofree char *relative = g_build_filename(OWN_LIBRARY_FOLDER, name, NULL);
    g_autofree char *installed = g_canonicalize_filename(relative, folder);
    const char *path = access(built, R_OK) == 0 ? built : installed;
    if (access(path, R_OK) == 0)
        return g_strdup(path);
    set_error(error, "%s needs %s: %s; install it, or put it beside %s", purpose, path,
              g_strerror(errno), g_get_prgname());
    return NULL;
}
