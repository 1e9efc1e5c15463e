#include "analyze/output/saved_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/links.h"

static bool holds_samples(const char *path)
{
    /* A database, its write-ahead log, and perf.data in either byte order. */
    static const char *const magics[] = {"SQLite format 3", "\x37\x7f\x06", "PERFILE2", "2ELIFREP"};
    char start[16] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool read = fread(start, 1, sizeof(start) - 1, file) > 0;
    fclose(file);
    for (size_t at = 0; read && at < G_N_ELEMENTS(magics); at++)
        if (g_str_has_prefix(start, magics[at]))
            return true;
    return false;
}

static bool is_own_file(const struct file_kind *kind, const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    const char *contents = file ? g_mapped_file_get_contents(file) : NULL;
    return contents && kind->is_own(contents, g_mapped_file_get_length(file));
}

bool saved_file_check(const struct file_kind *kind, const char *path, GError **error)
{
    if (g_str_equal(path, "-"))
        return true;
    g_autofree char *target = follow_trusted_links(path, error);
    if (!target)
        return false;
    struct stat status;
    if (stat(path, &status)) {
        int cause = errno;
        g_autofree char *folder = g_path_get_dirname(path);
        return (cause == ENOENT && g_file_test(folder, G_FILE_TEST_IS_DIR)) ||
               set_error(error, "cannot write '%s': %s; name a file in a folder that exists", path,
                         g_strerror(cause));
    }
    if (!S_ISREG(status.st_mode))
        return set_error(error, "%s is not a plain file; name one, or - for standard output", path);
    if (holds_samples(path))
        return set_error(error,
                         "%s is a recording or a database; %s names the %s to write, and -i the "
                         "recording to read",
                         path, kind->option, kind->noun);
    return !status.st_size || is_own_file(kind, path) ||
           set_error(error, "%s exists, and is no %s from memrep; remove it, or name another file",
                     path, kind->noun);
}

/* Returns 0 or an errno value. */
static int replace_file(const char *path, const GString *contents)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    give_to_the_user(fd);
    FILE *file = fdopen(fd, "w");
    bool written = fwrite(contents->str, 1, contents->len, file) == contents->len &&
                   !fflush(file) && (!fsync(fd) || errno == EINVAL) && !rename(draft, path);
    int cause = written ? 0 : errno;
    fclose(file);
    if (!written)
        unlink(draft);
    return cause;
}

bool saved_file_write(const char *path, const GString *contents, const char *next_step,
                      struct report *report, GError **error)
{
    if (g_str_equal(path, "-")) {
        report_add(report, (struct report_item){ITEM_DOCUMENT, .document = contents});
        return true;
    }
    /* The file that a link leads to is replaced, not the link. */
    g_autofree char *target = follow_trusted_links(path, error);
    if (!target)
        return false;
    int cause = replace_file(target, contents);
    if (cause)
        return set_error(error, "cannot write %s, which is left as it was: %s", path,
                         g_strerror(cause));
    g_autofree char *size = g_format_size(contents->len);
    g_autoptr(GPtrArray) alerts = findings_new();
    if (next_step)
        finding_add(alerts, SEVERITY_INFO, "saved", "wrote %s (%s); %s", path, size, next_step);
    report_add_findings(report, ITEM_ALERT, alerts);
    return true;
}
