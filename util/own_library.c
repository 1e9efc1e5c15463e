#include "util/own_library.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/links.h"

#define COMMAND "/proc/self/exe"

static bool is_owned_by(const char *path, uid_t owner)
{
    struct stat status;
    return !stat(path, &status) && status.st_uid == owner;
}

/* Whoever owns the command, or its folder, decides already what runs. */
static bool has_trusted_owner(const char *path, const char *command_folder)
{
    struct stat status;
    return !lstat(path, &status) &&
           (status.st_uid == 0 || is_the_user(status.st_uid) ||
            is_owned_by(COMMAND, status.st_uid) || is_owned_by(command_folder, status.st_uid));
}

/*
 * Anyone could add a library for a command that was copied to /tmp or /tmp/bin. This checks each
 * step from the library up to where its path meets the command's.
 */
static bool check_owners(const char *library, const char *command_folder, const char *purpose,
                         GError **error)
{
    g_autofree char *shared = g_strconcat(command_folder, "/", NULL);
    g_autoptr(GString) step = g_string_new(library);
    do {
        if (!has_trusted_owner(step->str, command_folder))
            return set_error(error, "%s needs %s, but %s belongs to another user; install %s again",
                             purpose, library, step->str, g_get_prgname());
        g_string_truncate(step, (size_t)(strrchr(step->str, '/') - step->str));
    } while (!g_str_has_prefix(shared, step->str) || shared[step->len] != '/');
    return true;
}

/* Beside the command in the build folder, and in a folder of their own once installed. */
char *own_library_find(const char *name, const char *purpose, GError **error)
{
    g_autofree char *program = g_file_read_link(COMMAND, NULL);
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
        return check_owners(path, folder, purpose, error) ? g_strdup(path) : NULL;
    set_error(error, "%s needs %s: %s; install it, or put it beside %s", purpose, path,
              g_strerror(errno), g_get_prgname());
    return NULL;
}
