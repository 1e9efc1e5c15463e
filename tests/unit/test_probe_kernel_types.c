/* Finding fields in BTF, on a made-up kernel. */
#include <linux/btf.h>
#include <string.h>

#include "record/sources/probe/kernel_types.h"
#include "tests/support/unit.h"

struct builder {
    GArray *words;
    GString *names;
};

static void add(struct builder *builder, uint32_t first, uint32_t second, uint32_t third)
{
    g_array_append_vals(builder->words, (uint32_t[]){first, second, third}, 3);
}

static uint32_t add_name(struct builder *builder, const char *name)
{
    uint32_t offset = *name ? builder->names->len : 0;
    g_string_append_len(builder->names, name, strlen(name) + 1);
    return offset;
}

/* The members are 8 bytes apart. An anonymous one is of type 2. */
static void add_struct(struct builder *builder, const char *name, const char *members)
{
    g_auto(GStrv) each = g_strsplit(members, ",", 0);
    add(builder, add_name(builder, name), BTF_KIND_STRUCT << 24 | g_strv_length(each), 0);
    for (unsigned i = 0; each[i]; i++)
        add(builder, add_name(builder, each[i]), *each[i] ? 1 : 2, i * 64);
}

static GByteArray *made_up_kernel(const char *semaphore_members)
{
    struct builder builder = {g_array_new(false, false, 4), g_string_new_len("", 1)};
    add(&builder, 0, BTF_KIND_ARRAY << 24, 0);
    add(&builder, 1, 1, 1);
    add_struct(&builder, "", "mmap_base,start_code,end_code,mmap_lock,"); /* It holds itself. */
    add_struct(&builder, "pid", "of_some_driver");
    add_struct(&builder, "pid", "count,level,numbers");
    add_struct(&builder, "task_struct", "stack,mm,group_leader,thread_pid,self_exec_id,thread");
    add_struct(&builder, "thread_struct", "sp,fsbase");
    add_struct(&builder, "mm_struct", "first,second,");
    add_struct(&builder, "rw_semaphore", semaphore_members);
    add_struct(&builder, "bpf_array", "map,pptrs");

    uint32_t size = builder.words->len * 4;
    struct btf_header header = {.magic = BTF_MAGIC,
                                .hdr_len = sizeof header,
                                .type_len = size,
                                .str_off = size,
                                .str_len = builder.names->len};
    GByteArray *btf = g_byte_array_append(g_byte_array_new(), (void *)&header, sizeof header);
    g_byte_array_append(btf, (void *)builder.words->data, size);
    g_byte_array_append(btf, (void *)builder.names->str, builder.names->len);
    g_array_unref(builder.words);
    g_string_free(builder.names, true);
    return btf;
}

TEST(fields_are_found_in_anonymous_members_and_past_namesakes)
{
    g_autoptr(GByteArray) btf = made_up_kernel("count");
    uint32_t offsets[KERNEL_FIELDS];
    assert_true(kernel_types_find_offsets(btf->data, btf->len, offsets));
    assert_int_equal(offsets[TASK_THREAD], 40);
    assert_int_equal(offsets[MM_LOCK], 16 + 24);
    assert_int_equal(offsets[PID_NUMBERS], 16);
    assert_int_equal(offsets[SEMAPHORE_COUNT], 0);
}

TEST(a_kernel_whose_locks_differ_is_refused)
{
    g_autoptr(GByteArray) btf = made_up_kernel("rwbase,"); /* As with PREEMPT_RT. */
    assert_false(kernel_types_find_offsets(btf->data, btf->len, (uint32_t[KERNEL_FIELDS]){0}));
}

TEST(damage_is_refused_or_harmless)
{
    g_autoptr(GByteArray) btf = made_up_kernel("count");
    uint32_t offsets[KERNEL_FIELDS];
    for (unsigned at = 0; at < btf->len; at++) {
        g_autofree uint8_t *cut = g_memdup2(btf->data, at);
        assert_false(kernel_types_find_offsets(cut, at, offsets));
        g_autofree uint8_t *damaged = g_memdup2(btf->data, btf->len);
        damaged[at] ^= 0xff;
        kernel_types_find_offsets(damaged, btf->len, offsets);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_found_in_anonymous_members_and_past_namesakes),
        cmocka_unit_test(a_kernel_whose_locks_differ_is_refused),
        cmocka_unit_test(damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
