#include "analyze/output/html/document.h"

/* cmake/html.cmake embeds these. The scripts share one scope, and run in this order. */
// clang-format off
#define SCRIPTS(X)                                                                                 \
    X(elements) X(formats) X(cubes) X(model) X(charts) X(tables) X(verdict) X(findings) X(source)  \
    X(heat_map) X(timeline) X(latency) X(layouts) X(contention) X(omissions) X(choices) X(main)
// clang-format on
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

static bool is_own_page(const char *text, size_t length)
{
    return g_strstr_len(text, (gssize)length, "<!DOCTYPE html>") == text &&
           g_strstr_len(text, (gssize)length, "Written by memrep ");
}

const struct file_kind document_kind = {"--html", "page", is_own_page};
