/* Binaries as files: this test program is its own subject. */
#include <dlfcn.h>
#include <glib/gstdio.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <unistd.h>

#include "record/symbols/dwarf/debug_info.h"
#include "tests/support/unit.h"

static const struct name_settings NO_SETTINGS;

struct subject {
    char *path;
    struct binaries *binaries;
    struct binary *binary;
    uint64_t address; /* Of `set_up`, at link time. */
    uint64_t offset;
};

static int set_up(void **state)
{
    struct subject *subject = *state = g_new0(struct subject, 1);
    g_autofree char *bytes = NULL;
    size_t size;
    close(g_file_open_tmp(NULL, &subject->path, NULL));
    assert_true(g_file_get_contents("/proc/self/exe", &bytes, &size, NULL));
    assert_true(g_file_set_contents_full(subject->path, bytes, size, 0, 0600, NULL));
    subject->binaries = binaries_create(&NO_SETTINGS, true);
    subject->binary =
        binaries_add(subject->binaries, &(struct file_identity){.path = subject->path});

    Dl_info unused;
    struct link_map *loaded;
    assert_true(dladdr1(set_up, &unused, (void **)&loaded, RTLD_DL_LINKMAP));
    subject->address = (uintptr_t)set_up - loaded->l_addr;
    assert_true(elf_file_offset_of(binary_file(subject->binaries, subject->binary),
                                   subject->address, &subject->offset));
    return 0;
}

static int tear_down(void **state)
{
    struct subject *subject = *state;
    binaries_destroy(subject->binaries);
    g_unlink(subject->path);
    g_free(subject->path);
    g_free(subject);
    return 0;
}

static void code_is_what_runs(void **state)
{
    struct subject *subject = *state;
    struct symbol function;
    assert_true(
        binary_find_bounds(subject->binaries, subject->binary, subject->offset + 4, &function));
    assert_string_equal(function.name, "set_up");
    const uint8_t *code = binary_code(subject->binaries, subject->binary, &function);
    assert_memory_equal(code, set_up, function.size);
    assert_ptr_equal(binary_code(subject->binaries, subject->binary, &function), code);
}

static void unwind_tables_agree_with_symbols(void **state)
{
    struct subject *subject = *state;
    const GArray *functions = binary_symbols(subject->binaries, subject->binary)->functions;
    g_autoptr(GArray) unwound = eh_frame_functions(subject->binary->file);
    unsigned agreed = 0;
    for (unsigned i = 0; i < functions->len; i++) {
        const struct symbol *function = &g_array_index(functions, struct symbol, i);
        const struct symbol *bounds = symbols_find(unwound, function->start);
        if (!bounds || function->unsized || strchr(function->name, '@'))
            continue;
        agreed += bounds->start == function->start && bounds->size == function->size;
    }
    assert_true(agreed > 100 && agreed > unwound->len * 9 / 10);
}

static void truncated_code_is_unreadable(void **state)
{
    struct subject *subject = *state;
    struct symbol function;
    assert_true(binary_find_bounds(subject->binaries, subject->binary, subject->offset, &function));
    assert_int_equal(truncate(subject->path, 0), 0);
    assert_null(binary_code(subject->binaries, subject->binary, &function));
}

static struct debug_info *need_debug_info(struct subject *subject)
{
    struct debug_info *info = debug_info_open(subject->binaries, subject->binary);
    if (!info) {
        print_message("this build has no debug information\n");
        skip();
    }
    return info;
}

static void a_file_that_is_touched_stays_open_under_libdw(void **state)
{
    struct subject *subject = *state;
    struct debug_info *info = need_debug_info(subject);
    assert_int_equal(utimes(subject->path, (struct timeval[2]){{.tv_sec = 1}, {.tv_sec = 1}}), 0);
    assert_non_null(binary_symbols(subject->binaries, subject->binary));
    assert_ptr_equal(subject->binary->file, info->file);
    assert_false(debug_info_is_intact(info));
    debug_info_close(info);
}

static void the_vdso_is_readable(void **state)
{
    struct subject *subject = *state;
    const uint8_t *mapped = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
    struct binary *vdso =
        binaries_add(subject->binaries, &(struct file_identity){.path = "[vdso]"});
    unsigned functions = 0;
    struct symbol function;
    for (uint64_t offset = 0; offset < 8192; offset++) {
        if (!binary_find_bounds(subject->binaries, vdso, offset, &function) ||
            function.start != offset)
            continue;
        assert_memory_equal(binary_code(subject->binaries, vdso, &function), mapped + offset,
                            function.size);
        functions++;
    }
    assert_true(functions >= 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(code_is_what_runs, set_up, tear_down),
        cmocka_unit_test_setup_teardown(unwind_tables_agree_with_symbols, set_up, tear_down),
        cmocka_unit_test_setup_teardown(truncated_code_is_unreadable, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_that_is_touched_stays_open_under_libdw, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_vdso_is_readable, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
