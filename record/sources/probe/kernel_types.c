#include "record/sources/probe/kernel_types.h"

#include <glib.h>
#include <linux/btf.h>
#include <string.h>

enum {
    DEEPEST_NESTING = 4,
};

static const struct {
    const char *type;
    const char *member;
} fields[KERNEL_FIELDS] = {
    [TASK_STACK] = {"task_struct", "stack"},
    [TASK_MM] = {"task_struct", "mm"},
    [TASK_LEADER] = {"task_struct", "group_leader"},
    [TASK_PID] = {"task_struct", "thread_pid"},
    [TASK_EXECS] = {"task_struct", "self_exec_id"},
    [TASK_THREAD] = {"task_struct", "thread"},
    [THREAD_FS_BASE] = {"thread_struct", "fsbase"},
    [MM_LOCK] = {"mm_struct", "mmap_lock"},
    [MM_CODE_START] = {"mm_struct", "start_code"},
    [MM_CODE_END] = {"mm_struct", "end_code"},
    [MM_MAP_BASE] = {"mm_struct", "mmap_base"},
    [SEMAPHORE_COUNT] = {"rw_semaphore", "count"},
    [PID_LEVEL] = {"pid", "level"},
    [PID_NUMBERS] = {"pid", "numbers"},
    [ARRAY_PER_CPU] = {"bpf_array", "pptrs"},
};

struct types {
    const char *names;
    uint32_t names_size;
    GPtrArray *by_id; /* struct btf_type; NULL for all but structs and unions. */
};

static const char *name_at(const struct types *types, uint32_t offset)
{
    return offset < types->names_size ? types->names + offset : "";
}

/* The bytes of a type's record; SIZE_MAX if it is of a kind newer than these. */
static size_t record_size(const struct btf_type *type)
{
    enum {
        DECL_TAG = 17, /* Older headers lack these two. */
        ENUM64 = 19
    };
    static const uint8_t once[ENUM64 + 1] = {
        [BTF_KIND_INT] = 4, [BTF_KIND_ARRAY] = 12, [BTF_KIND_VAR] = 4, [DECL_TAG] = 4};
    static const uint8_t each[ENUM64 + 1] = {
        [BTF_KIND_STRUCT] = 12,    [BTF_KIND_UNION] = 12,   [BTF_KIND_ENUM] = 8,
        [BTF_KIND_FUNC_PROTO] = 8, [BTF_KIND_DATASEC] = 12, [ENUM64] = 12};
    unsigned kind = BTF_INFO_KIND(type->info);
    return kind <= ENUM64
               ? sizeof *type + once[kind] + (size_t)each[kind] * BTF_INFO_VLEN(type->info)
               : SIZE_MAX;
}

static void index_types(struct types *types, const char *records, size_t left)
{
    g_ptr_array_add(types->by_id, NULL);
    while (left >= sizeof(struct btf_type)) {
        const struct btf_type *type = (const void *)records;
        size_t size = record_size(type);
        if (size > left)
            return;
        unsigned kind = BTF_INFO_KIND(type->info);
        g_ptr_array_add(types->by_id,
                        kind == BTF_KIND_STRUCT || kind == BTF_KIND_UNION ? (void *)type : NULL);
        records += size;
        left -= size;
    }
}

/* Looks inside anonymous members too. Returns -1 if there is no such member. */
static int64_t member_offset(const struct types *types, uint32_t id, const char *name, int depth)
{
    const struct btf_type *type = id < types->by_id->len ? types->by_id->pdata[id] : NULL;
    for (unsigned i = 0; type && depth <= DEEPEST_NESTING && i < BTF_INFO_VLEN(type->info); i++) {
        const struct btf_member *member = (const struct btf_member *)(type + 1) + i;
        int64_t inner = !member->name_off ? member_offset(types, member->type, name, depth + 1)
                        : strcmp(name_at(types, member->name_off), name) == 0 ? 0
                                                                              : -1;
        if (inner >= 0)
            return BTF_MEMBER_BIT_OFFSET(member->offset) / 8 + inner;
    }
    return -1;
}

static bool find_fields(const struct types *types, uint32_t offsets[KERNEL_FIELDS])
{
    unsigned missing = (1U << KERNEL_FIELDS) - 1;
    for (uint32_t id = 0; missing && id < types->by_id->len; id++) {
        const struct btf_type *type = types->by_id->pdata[id];
        for (unsigned field = 0; type && field < KERNEL_FIELDS; field++) {
            if (!(missing >> field & 1) ||
                strcmp(name_at(types, type->name_off), fields[field].type) != 0)
                continue;
            int64_t offset = member_offset(types, id, fields[field].member, 0);
            offsets[field] = offset;
            missing &= ~((unsigned)(offset >= 0) << field);
        }
    }
    return !missing;
}

bool kernel_types_find_offsets(const void *btf, size_t size, uint32_t offsets[KERNEL_FIELDS])
{
    const struct btf_header *header = btf;
    if (size < sizeof *header || header->magic != BTF_MAGIC)
        return false;
    uint64_t records = (uint64_t)header->hdr_len + header->type_off;
    uint64_t names = (uint64_t)header->hdr_len + header->str_off;
    const char *bytes = btf;
    if (records % 4 || records + header->type_len > size || !header->str_len ||
        names + header->str_len > size || bytes[names + header->str_len - 1])
        return false;
    g_autoptr(GPtrArray) by_id = g_ptr_array_sized_new(header->type_len / sizeof(struct btf_type));
    struct types types = {bytes + names, header->str_len, by_id};
    index_types(&types, bytes + records, header->type_len);
    return find_fields(&types, offsets);
}
