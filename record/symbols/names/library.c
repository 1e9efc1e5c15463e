#include "record/symbols/names/library.h"

#include <string.h>

#include "record/symbols/names/symbols.h"
#include "util/files.h"

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (text && *prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return text && *prefixes;
}

static bool holds_any(const char *text, const char *const *parts)
{
    while (text && *parts && !strstr(text, *parts))
        parts++;
    return text && *parts;
}

bool source_is_library(const char *path)
{
    return starts_with_any(path, TEXTS("/usr/include/", "/rustc/", "/rust/deps/", "/usr/src/rustc-",
                                       "/usr/lib/go", "/usr/local/go/")) ||
           holds_any(path, TEXTS("/include/c++/", "/library/alloc/src/", "/library/core/src/",
                                 "/library/std/src/", "/hashbrown-", "/vendor/hashbrown/"));
}

bool binary_is_library(const char *path)
{
    return holds_any(path, TEXTS("/libc.so", "/libc-2.", "/ld-musl-", "/libstdc++.so", "/libc++.so",
                                 "/libc++abi.so", "/libgfortran.so", "/libstd-"));
}

bool binary_is_interpreter(const char *path)
{
    return starts_with_any(path_last_part(path), TEXTS("python3", "libpython3"));
}

bool binary_is_extension(const char *path)
{
    return holds_any(path, TEXTS("-packages/numpy/"));
}

const char *allocator_of_binary(const char *path)
{
    return strstr(path, "/libjemalloc")   ? "jemalloc"
           : strstr(path, "/libtcmalloc") ? "tcmalloc"
           : strstr(path, "/libmimalloc") ? "mimalloc"
                                          : NULL;
}

static bool is_cxx_library(const char *mangled)
{
    /* Namespace std, its abbreviated classes, its const members, and the operators. */
    return starts_with_any(mangled,
                           TEXTS("_ZSt", "_ZNS", "_ZNKS", "_ZN9__gnu_cxx", "_Znw", "_Zna")) &&
           !holds_any(mangled, TEXTS("invoke", "6_M_run", "__thread_proxy"));
}

/* Rust's older names are C++'s, with a hash as the last part. */
static bool is_rust(const char *mangled)
{
    const char *hash = g_strrstr(mangled, "17h");
    return g_str_has_prefix(mangled, "_R") ||
           (hash && strspn(hash + strlen("17h"), "0123456789abcdef") == 16);
}

static bool is_rust_library(const char *mangled)
{
    if (!is_rust(mangled))
        return starts_with_any(mangled, TEXTS("__rust_", "__rdl_", "__rg_"));
    g_autofree char *name = symbol_function_name(mangled);
    return !function_starts_closure(name) &&
           (starts_with_any(name + strspn(name, "<&["),
                            TEXTS("alloc::", "core::", "std::", "hashbrown::", "__rustc::")) ||
            strstr(name, " as alloc::"));
}

bool symbol_is_library(const char *mangled)
{
    return mangled && (is_cxx_library(mangled) || is_rust_library(mangled));
}

bool function_starts_closure(const char *name)
{
    return holds_any(name, TEXTS("::__rust_begin_short_backtrace", "::call_once{{vtable.shim}}",
                                 "::call_once::{shim:vtable"));
}

bool function_is_allocator(const char *name)
{
    /* A prefix of a few letters, or a library's in capitals; with_malloc is the program's own. */
    static const char pattern[] =
        "^([a-z]{0,5}|[a-z]{1,2}_(try_)?|(safe|checked|must)_|_?[A-Za-z0-9]+_?(Raw|Mem)?(?=[A-Z]))"
        "([Mm]alloc|[Cc]alloc|[Rr]ealloc|[Ss]trn?dup|[Mm]emalign)(0|64|_n|0_n|_usable|array)?$";
    return holds_any(name, TEXTS("alloc", "dup", "emalign")) &&
           g_regex_match_simple(pattern, name, 0, 0);
}
