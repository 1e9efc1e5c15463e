/* An open ELF file. It is read, not mapped, so that truncating it cannot raise SIGBUS here. */
#pragma once

#include <gelf.h>
#include <glib.h>

#include "record/base/records/record.h"

struct elf_file {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    struct build_id build_id;
    GArray *segments; /* GElf_Phdr */
    char *path;       /* Where it was found. */
    int64_t modified_ns;
};

/* Takes `fd`, which may be -1. Returns NULL unless it holds an ELF file. */
struct elf_file *elf_file_create(int fd, const char *path);
void elf_file_destroy(struct elf_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)
typedef struct elf_file elf_file;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(elf_file, elf_file_destroy)

/* Frees the contents of the sections that were read, which libelf would keep to the end. */
void elf_file_forget_sections(struct elf_file *file);

/* Whether it was written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);

/* Of the whole file, as .gnu_debuglink has it. */
uint32_t elf_file_crc32(const struct elf_file *file);

/* Whether a section's `name` is `wanted`, which for DWARF may be compressed as .zdebug_*. */
bool elf_section_is_named(const char *name, const char *wanted);

/* The section of this name, if it has contents. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* The first segment that has this type and all these flags; NULL if there is none. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type, uint32_t flags);

/* As opposed to a library. */
bool elf_file_is_program(const struct elf_file *file);

/* Between file offsets and link-time addresses, for bytes that are loaded from the file. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Run-time minus link-time addresses, given an executable mapping of the file. */
bool elf_file_load_bias(const struct elf_file *file, uint64_t start, uint64_t offset,
                        uint64_t *bias);

/* Numbers below this can be added and subtracted in SQL without overflow. */
#define SAFE_MAGNITUDE (UINT64_C(1) << 60)

/* The load bias, if the file so loaded reaches into the memory at `start`. */
bool elf_file_data_bias(const struct elf_file *file, uint64_t code_start, uint64_t code_offset,
                        uint64_t start, uint64_t size, uint64_t *bias);

/* Whether any of these link-time addresses is in a loaded segment, its .bss included. */
bool elf_file_loads(const struct elf_file *file, uint64_t address, uint64_t size);

/* Ids of more than BUILD_ID_MAX bytes are cut, as the kernel and perf cut them. */
struct build_id build_id_from_bytes(const void *bytes, size_t size);
struct build_id build_id_from_text(const char *hex);
char *build_id_text(const struct build_id *id); /* NULL if unknown. */

/* Older perf.data files pad short ids with zeros. An unknown id equals none. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
