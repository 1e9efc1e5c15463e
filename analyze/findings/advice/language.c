#include "analyze/findings/advice/language.h"

#include <string.h>

#include "analyze/engine/field.h"
#include "analyze/store/interactive.h"

static const struct language languages[] = {
    {" c h cc cpp cxx hpp hh tcc ", .align = "alignas($N)",
     .prefetch = "__builtin_prefetch(address_of_round(i + $N));",
     .write_prefetch = "__builtin_prefetch(address_of_round(i + $N), 1);",
     .huge_pages = "madvise(MADV_HUGEPAGE)", .debug_option = "-g", .pools = "an array or an arena",
     .if_in_malloc = "If it comes from malloc"},
    {" rs ",
     {"#[repr(C)] struct $T {", " $F: $T,", " } // "},
     .align = "#[repr(align($N))]",
     .prefetch = "use std::arch::x86_64::*; unsafe { _mm_prefetch(address_of_round(i + $N) as "
                 "*const i8, _MM_HINT_T0) };",
     .huge_pages = "libc::madvise(MADV_HUGEPAGE)",
     .debug_option = "debug = true in Cargo's profile",
     .pools = "one Vec",
     .padding = "_pad: [u8; $N]",
     .type_keyword = "",
     .prefetch_arch = "x86_64",
     .if_in_malloc = "With the default allocator"},
    {" go ",
     {"type $T struct {", " $F $T;", " } // "},
     .huge_pages = "syscall.Madvise(MADV_HUGEPAGE)",
     .trials.keeping = "GOGC=400 $C",
     .debug_option = "no -s or -w in -ldflags",
     .pools = "one slice",
     .padding = "_ [$N]byte",
     .type_keyword = ""},
    {" f for f77 f90 f95 f03 f08 ",
     {"type $T;", " $T :: $F;", " end type ! "},
     .debug_option = "-g",
     .pools = "one allocatable array",
     .padding = "character($N) :: pad",
     .type_keyword = "type ",
     .is_column_major = true,
     .if_in_malloc = "If it is allocatable"},
    {" java kt scala ", .align = "@Contended and -XX:-RestrictContended",
     .trials.huge_pages = "JAVA_TOOL_OPTIONS=-XX:+UseTransparentHugePages $C",
     .trials.keeping = "JAVA_TOOL_OPTIONS=-XX:MaxHeapFreeRatio=100 $C",
     .pools = "arrays of primitives", .has_guards = true},
    {" py ", .pools = "one numpy array", .if_in_malloc = "If it is a large object or an array"},
    {" js mjs ts ", .pools = "typed arrays", .has_guards = true},
};

const struct language *language_of_line(const char *srcline)
{
    const char *dot = srcline ? strrchr(srcline, '.') : NULL;
    if (!dot)
        return NULL;
    g_autofree char *suffix = g_ascii_strdown(dot + 1, (gssize)strcspn(dot + 1, ":"));
    g_autofree char *word = g_strconcat(" ", suffix, " ", NULL);
    for (size_t at = 0; at < G_N_ELEMENTS(languages); at++)
        if (strstr(languages[at].suffixes, word))
            return &languages[at];
    return NULL;
}

/* A virtual machine's code has no lines as a rule, and a system library's lines say nothing of the
 * program. */
static const char COSTLIEST_FILE[] =
    "WITH hot AS (SELECT b.id, name, path, mode, srcfile, srcline, user_srcline, cost FROM "
    "(SELECT instruction_id, cost FROM raw_site ORDER BY cost DESC LIMIT 2000) x "
    "JOIN raw_instruction i ON i.id = x.instruction_id "
    "JOIN raw_binary b ON b.id = i.binary_id) "
    "SELECT coalesce((SELECT '.java' FROM raw_binary WHERE name = 'libjvm.so'), "
    "(SELECT iif(" SQL_IS_PYTHON_OR_MODULE ", '.py', iif(" SQL_IS_NODE ", '.js', NULL)) FROM hot b "
    "WHERE mode = 2 AND name NOT GLOB '?JIT*' AND (name NOT GLOB 'lib*.so*' OR name GLOB "
    "'libnode*' OR name GLOB 'libpython*') GROUP BY id ORDER BY sum(cost) DESC LIMIT 1), "
    "(SELECT coalesce(user_srcline, srcline) FROM hot WHERE srcline NOT NULL AND "
    "name NOT GLOB 'lib*.so*' GROUP BY srcfile ORDER BY sum(cost) DESC LIMIT 1))";

static bool find_language(struct field *field, struct recording *recording, GError **error)
{
    g_autoptr(sqlite3_stmt) row =
        reader_prepare(recording->connection, SQL_ON_TABLES, COSTLIEST_FILE, NULL);
    bool has_row = row && sqlite3_step(row) == SQLITE_ROW;
    const struct language *language =
        language_of_line(has_row ? (const char *)sqlite3_column_text(row, 0) : NULL);
    field->parameter = language ? language - languages : 0;
    return recording_check_cancelled(recording, error);
}

const struct language *language_of_program(struct recording *recording)
{
    /* As a field it is found once, and an errand can find it ahead. */
    static const struct attribute of_program = {.prepare = find_language};
    const struct field *field = field_get(recording, &of_program, NULL);
    return &languages[field ? field->parameter : 0];
}

bool language_can_prefetch(const struct language *language, const struct recording *recording)
{
    return language->prefetch &&
           (!language->prefetch_arch ||
            !g_strcmp0(language->prefetch_arch, recording_meta(recording, "arch")));
}

/* musl, or one that is linked into the program, as Rust's crates do. Its samples give it away. */
static bool has_other_allocator(const struct recording *recording)
{
    g_autoptr(sqlite3_stmt) row = reader_prepare(
        recording->connection, SQL_ON_TABLES,
        "SELECT 1 FROM raw_binary WHERE name GLOB 'ld-musl-*' UNION ALL SELECT 1 FROM raw_symbol "
        "WHERE name GLOB '_rjem_*' OR name GLOB 'je_*alloc*' OR name GLOB 'mi_*alloc*' OR name "
        "GLOB '_mi_*' OR name GLOB 'tcmalloc::*'",
        NULL);
    return row && sqlite3_step(row) == SQLITE_ROW;
}

struct trials language_trials(const struct language *language, const struct recording *recording)
{
    if (!language->if_in_malloc)
        return language->trials;
    /* Of whole CPUs, which have no CPU time of a target, it may be any process's allocator. */
    const char *allocator =
        recording_meta(recording, "cpu_ns") ? recording_meta(recording, "allocator") : NULL;
    /* Without thp:always, its calloc clears memory by giving the pages back. */
    if (!g_strcmp0(allocator, "jemalloc"))
        return (struct trials){"MALLOC_CONF=thp:always $C",
                               "MALLOC_CONF=dirty_decay_ms:-1,oversize_threshold:0,thp:always $C"};
    if (allocator || (recording_meta(recording, "cpu_ns") && has_other_allocator(recording)))
        return (struct trials){0};
    /* glibc has asked for huge pages on request since 2.35. */
    const char *version = recording_meta(recording, "libc_version");
    bool has_setting = !version || strverscmp(version, "2.35") >= 0;
    return (struct trials){
        has_setting ? "GLIBC_TUNABLES=glibc.malloc.hugetlb=1 $C" : NULL,
        "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x1000000000 $C"};
}

const char *command_to_try(const struct recording *recording)
{
    const char *command = recording_meta(recording, "command");
    const char *target = recording_meta(recording, "target");
    /* Beside another target, the command only says how long to record. */
    bool is_target = !target || g_str_has_prefix(target, "the command");
    return command && is_target && !strchr(command, '\n') ? command : "COMMAND";
}

char *language_fill(const char *text, double number, const struct recording *recording)
{
    GString *filled = g_string_new(text);
    g_autofree char *digits = g_strdup_printf("%.0f", number);
    g_string_replace(filled, "$N", digits, 0);
    g_string_replace(filled, "$C", command_to_try(recording), 1);
    return g_string_free(filled, false);
}
