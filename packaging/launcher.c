/*
 * The commands in the self-contained tarball. A program cannot name its dynamic loader relative to
 * itself, so this static one starts TOP/lib/NAME.bin through the bundled loader, with the bundled
 * libraries. The loader is installed as TOP/libexec/NAME, which gives the process its usual name.
 * It sets no variable, since the profiled command would inherit it.
 */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_RUN = 126
};

static int fail(const char *path)
{
    fprintf(stderr, "cannot run %s: %s; unpack the whole tarball again\n", path, strerror(errno));
    return STATUS_CANNOT_RUN;
}

int main(int argc, char **argv)
{
    /* Unlike /proc/self/exe, this is there in an empty chroot. */
    char *self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!self)
        return fail(argv[0]);
    const char *name = strrchr(self, '/') + 1;
    const char *folder = dirname(strdup(self));

    char **words = calloc((size_t)argc + 4, sizeof(*words));
    if (!words || asprintf(&words[0], "%s/../libexec/%s", folder, name) < 0 ||
        asprintf(&words[3], "%s/../lib/%s.bin", folder, name) < 0)
        return fail(self);
    words[1] = "--library-path";
    words[2] = "$ORIGIN";
    memcpy(words + 4, argv + 1, (size_t)argc * sizeof(*words));
    execv(words[0], words);
    return fail(words[0]);
}
