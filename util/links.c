#include "util/links.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"

enum {
    MOST_LINKS = 40 /* As in the kernel. */
};

/* The id that sudo left in `variable`; -1, which chown ignores, unless we are root through it. */
static id_t sudo_id(const char *variable)
{
    guint64 id = 0;
    bool known = geteuid() == 0 &&
                 g_ascii_string_to_unsigned(g_getenv(variable) ?: "", 10, 0, UINT32_MAX, &id, NULL);
    return known ? (id_t)id : (id_t)-1;
}

bool is_the_user(uid_t owner)
{
    return owner == geteuid() || owner == sudo_id("SUDO_UID");
}

bool give_to_the_user(int fd)
{
    uid_t user = sudo_id("SUDO_UID");
    return user == (uid_t)-1 || fchown(fd, user, sudo_id("SUDO_GID")) == 0;
}

/* Users often share folders through links, so only root distrusts a link to a folder. */
static bool is_trusted(uid_t owner, bool is_last)
{
    if (owner == 0 || owner == geteuid())
        return true;
    return !is_last && (geteuid() != 0 || is_the_user(owner));
}

char *follow_trusted_links(const char *path, GError **error)
{
    g_autofree char *reached = g_strdup(g_path_is_absolute(path) ? "/" : ".");
    g_autoptr(GString) rest = g_string_new(path);
    for (int links = 0; rest->len;) {
        g_autofree char *name = g_strndup(rest->str, strcspn(rest->str, "/"));
        g_string_erase(rest, 0, (gssize)MIN(strlen(name) + 1, rest->len));
        g_autofree char *next = g_build_filename(reached, name, NULL);
        g_autofree char *target = g_file_read_link(next, NULL);
        struct stat status;
        g_free(reached);
        if (!target || lstat(next, &status)) {
            reached = g_steal_pointer(&next);
            continue;
        }
        reached = g_path_is_absolute(target) ? g_strdup("/") : g_path_get_dirname(next);
        if (!is_trusted(status.st_uid, !rest->len)) {
            set_error(error, "%s is another user's symbolic link; remove it or give another path",
                      g_str_has_prefix(next, "./") ? next + 2 : next);
            return NULL;
        }
        if (++links > MOST_LINKS) {
            set_error(error, "cannot write %s: %s; give another path", path, g_strerror(ELOOP));
            return NULL;
        }
        g_string_prepend(rest->len ? g_string_prepend_c(rest, '/') : rest, target);
    }
    return g_steal_pointer(&reached);
}

bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}
