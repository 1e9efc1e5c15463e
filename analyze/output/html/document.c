#include "analyze/output/html/document.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/links.h"

/* cmake/html.cmake embeds these. The scripts share one scope, and run in this order. */
#define SCRIPTS(X) \
    X(elements)    \
    X(formats)     \
    X(model)       \
    X(charts)      \
    X(tables)      \
    X(findings) X(heat_map) X(timeline) X(latency) X(layouts) X(contention) X(omissions) X(main)
#define DECLARE(name) extern const char page_##name##_js[];
#define LIST(name) page_##name##_js,

SCRIPTS(DECLARE)
extern const char page_page_html[], page_style_css[];

enum {
    SIGNIFICANT_DIGITS = 9
};

/* For the Content-Security-Policy, which lets only the page's own style and script take effect. */
static char *hash(const char *text)
{
    guint8 digest[32];
    gsize length = sizeof(digest);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &length);
    return g_base64_encode(digest, length);
}

/* Only "</" and "<!" can end a script element early or change where it ends. */
static int append_json(const char *json, size_t length, void *data)
{
    GString *out = data;
    for (const char *at = json; at < json + length; at++) {
        if ((*at == '/' || *at == '!') && out->str[out->len - 1] == '<')
            g_string_append_printf(out, "\\u%04x", *at);
        else
            g_string_append_c(out, *at);
    }
    return 0;
}

void document_compose(GString *out, const json_t *data)
{
    g_autofree char *script = g_strjoin("\n", SCRIPTS(LIST) NULL);
    g_autofree char *script_hash = hash(script), *style_hash = hash(page_style_css);
    const char *const slots[][2] = {{"script-hash", script_hash},
                                    {"style-hash", style_hash},
                                    {"style", page_style_css},
                                    {"script", script}};

    /* The template is text and @slot@ by turns. */
    g_auto(GStrv) pieces = g_strsplit(page_page_html, "@", -1);
    for (size_t at = 0; pieces[at]; at++) {
        if (at % 2 == 0)
            g_string_append(out, pieces[at]);
        else if (g_str_equal(pieces[at], "data"))
            json_dump_callback(data, append_json, out,
                               JSON_COMPACT | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
        for (size_t slot = 0; at % 2 && slot < G_N_ELEMENTS(slots); slot++)
            if (g_str_equal(pieces[at], slots[slot][0]))
                g_string_append(out, slots[slot][1]);
    }
}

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

static bool is_own_page(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    const char *text = file ? g_mapped_file_get_contents(file) : NULL;
    gssize length = text ? (gssize)g_mapped_file_get_length(file) : 0;
    return text && g_strstr_len(text, length, "<!DOCTYPE html>") == text &&
           g_strstr_len(text, length, "Written by memrep ");
}

bool document_check_path(const char *path, GError **error)
{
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
        return set_error(
            error,
            "%s is a recording or a database; --html names the page to write, and -i the "
            "recording to read",
            path);
    return !status.st_size || is_own_page(path) ||
           set_error(error,
                     "%s exists, and is no page from memrep; remove it, or name another file",
                     path);
}

bool document_save(const char *path, const GString *document, GError **error)
{
    /* The file that a link leads to is replaced, not the link. */
    g_autofree char *target = follow_trusted_links(path, error);
    if (!target)
        return false;
    if (g_file_set_contents_full(target, document->str, (gssize)document->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 0600, error))
        return true;
    g_prefix_error(error, "cannot write %s, which is left as it was: ", path);
    return false;
}
