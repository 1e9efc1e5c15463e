/*
 * Samples do not carry the thread pointer, and asking for it with ptrace would stop the thread.
 * But the kernel tells where a thread keeps its list of robust mutexes, and glibc keeps that at a
 * fixed distance from the thread pointer. From there the thread's table of blocks (its DTV) is
 * read.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/symbols/names/state.h"

enum {
    RETRY_NS = 2000000,
    DTV_ENTRY = 16,
    MOST_MODULES = 1 << 12,
    FARTHEST_BLOCK = 1 << 29,
    BLOCK_PADDING = 64,
};

#if defined(__x86_64__)
enum {
    DTV_FROM_POINTER = 8,
    MODULE_RELOCATION = R_X86_64_DTPMOD64,
    OFFSET_RELOCATION = R_X86_64_TPOFF64,
    DESCRIPTOR_RELOCATION = R_X86_64_TLSDESC,
};
#elif defined(__aarch64__)
enum {
    DTV_FROM_POINTER = 0,
    MODULE_RELOCATION = R_AARCH64_TLS_DTPMOD,
    OFFSET_RELOCATION = R_AARCH64_TLS_TPREL,
    DESCRIPTOR_RELOCATION = R_AARCH64_TLSDESC,
};
#else
enum {
    DTV_FROM_POINTER = -0x7008,
    MODULE_RELOCATION = R_PPC64_DTPMOD64,
    OFFSET_RELOCATION = R_PPC64_TPREL64,
    DESCRIPTOR_RELOCATION = -1, /* POWER has none. */
};
#endif

/* A slot in a library's GOT in which the loader has said where the library's own block is. */
struct got_entry {
    uint64_t slot;     /* 0 if there is none. */
    int relocation;    /* One of the three above. */
    uint64_t variable; /* The offset in the block of the variable that the slot is for. */
};

/* A library's block is allocated when the thread first uses it. Until then its start is 0. */
struct module {
    struct thread_local_block block;
    struct got_entry got_entry; /* With a run-time address. */
    uint64_t number;            /* In the DTV; 0 if unknown. */
};

struct known_thread {
    uint32_t tid;
    uint32_t process_id;
    uint32_t code_maps; /* The process's count of code maps when the modules were listed. */
    uint64_t pointer;   /* The thread pointer; 0 if unknown. */
    uint64_t next_try;
    GArray *modules; /* NULL until listed. */
};

struct thread_locals {
    GHashTable *threads;     /* By tid. */
    GHashTable *got_entries; /* By the serial of a binary. */
    struct known_thread *recent;
};

static void known_thread_destroy(void *known)
{
    g_clear_pointer(&((struct known_thread *)known)->modules, g_array_unref);
    g_free(known);
}

struct thread_locals *thread_locals_create(void)
{
    struct thread_locals *locals = g_new0(struct thread_locals, 1);
    locals->threads = g_hash_table_new_full(NULL, NULL, NULL, known_thread_destroy);
    locals->got_entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return locals;
}

void thread_locals_destroy(struct thread_locals *locals)
{
    if (!locals)
        return;
    g_hash_table_unref(locals->threads);
    g_hash_table_unref(locals->got_entries);
    g_free(locals);
}

void thread_locals_forget(struct thread_locals *locals, uint32_t tid)
{
    locals->recent = NULL;
    g_hash_table_remove(locals->threads, GUINT_TO_POINTER(tid));
}

static uint64_t read_word(uint32_t tid, uint64_t address)
{
    uint64_t word;
    return process_memory_read(tid, address, &word, sizeof word) ? word : 0;
}

static uint64_t robust_list(uint32_t tid)
{
    void *head = NULL;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &head, &size) ? 0 : (uintptr_t)head;
}

static uint64_t own_thread_pointer(void)
{
#if defined(__powerpc64__)
    register uint64_t pointer __asm__("r13");
    __asm__("" : "=r"(pointer));
    return pointer;
#else
    return (uintptr_t)__builtin_thread_pointer();
#endif
}

static uint64_t pointer_from_list;

/* Before main, since the recorder's lifeline takes the place of glibc's list in its thread. */
__attribute__((constructor)) static void measure_pointer_from_list(void)
{
    pointer_from_list = own_thread_pointer() - robust_list(0);
}

/* Reads the thread pointer. An implausible DTV length reveals a C library other than glibc. */
static bool find_pointer(struct known_thread *known)
{
    uint64_t list = robust_list(known->tid);
    uint64_t pointer = list + pointer_from_list;
    uint64_t dtv = list ? read_word(known->tid, pointer + DTV_FROM_POINTER) : 0;
    if (!dtv || read_word(known->tid, dtv - DTV_ENTRY) - 1 >= MOST_MODULES)
        return false;
    known->pointer = pointer;
    return true;
}

/* Returns whether the slot is certain: an exported variable may be another library's. */
static bool find_got_entry_in(const struct elf_file *file, const char *section,
                              struct got_entry *got_entry)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(file, section, &header), NULL);
    Elf_Data *symbols = data ? elf_getdata(elf_getscn(file->elf, header.sh_link), NULL) : NULL;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        int type = (int)GELF_R_TYPE(relocation.r_info), index = (int)GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol = {0};
        if ((type != MODULE_RELOCATION && type != OFFSET_RELOCATION &&
             type != DESCRIPTOR_RELOCATION) ||
            (index && (!gelf_getsym(symbols, index, &symbol) || symbol.st_shndx == SHN_UNDEF)))
            continue;
        *got_entry =
            (struct got_entry){relocation.r_offset, type, symbol.st_value + relocation.r_addend};
        if (!index)
            return true;
    }
    return false;
}

static struct got_entry got_entry_of(struct thread_locals *locals, const struct map *code,
                                     const struct elf_file *file)
{
    struct got_entry *found =
        g_hash_table_lookup(locals->got_entries, GSIZE_TO_POINTER(code->binary->serial));
    if (!found) {
        found = g_new0(struct got_entry, 1);
        if (!find_got_entry_in(file, ".rela.dyn", found))
            find_got_entry_in(file, ".rela.plt", found);
        g_hash_table_insert(locals->got_entries, GSIZE_TO_POINTER(code->binary->serial), found);
    }
    struct got_entry got_entry = *found;
    uint64_t bias;
    got_entry.slot = got_entry.slot && elf_file_load_bias(file, code->start, code->offset, &bias)
                         ? got_entry.slot + bias
                         : 0;
    return got_entry;
}

static void list_modules(struct thread_locals *locals, struct binaries *binaries,
                         struct known_thread *known, struct process *process)
{
    g_clear_pointer(&known->modules, g_array_unref);
    known->modules = g_array_new(false, false, sizeof(struct module));
    FOR_EACH_CODE_MAP (map, process) {
        const struct elf_file *file =
            map->binary && map->inode ? binary_file(binaries, map->binary) : NULL;
        const GElf_Phdr *segment = file ? elf_file_segment(file, PT_TLS, 0) : NULL;
        if (!segment || segment->p_memsz > UINT32_MAX)
            continue;
        struct module module = {.block = {0, segment->p_memsz, map->binary}};
        if (elf_file_is_program(file))
            module.number = 1;
        else
            module.got_entry = got_entry_of(locals, map, file);
        g_array_append_val(known->modules, module);
    }
}

/* The thread's DTV from its entry 0, as pairs of words; NULL if it cannot be read. */
static uint64_t *read_dtv(const struct known_thread *known, uint64_t *last)
{
    uint64_t dtv = read_word(known->tid, known->pointer + DTV_FROM_POINTER);
    *last = MIN(read_word(known->tid, dtv - DTV_ENTRY), MOST_MODULES);
    g_autofree uint64_t *entries = g_malloc((*last + 1) * DTV_ENTRY);
    return process_memory_read(known->tid, dtv, entries, (*last + 1) * DTV_ENTRY)
               ? g_steal_pointer(&entries)
               : NULL;
}

/* Finds the module's number or, if its block is at a fixed distance from the pointer, its start. */
static void follow_got_entry(const struct known_thread *known, struct module *module)
{
    const struct got_entry *got_entry = &module->got_entry;
    bool is_descriptor = got_entry->relocation == DESCRIPTOR_RELOCATION;
    uint64_t value = read_word(known->tid, got_entry->slot + (is_descriptor ? sizeof value : 0));
    /* A descriptor's second word is such a distance, or points to a number and an offset. */
    uint64_t index[2];
    if (got_entry->relocation == MODULE_RELOCATION)
        module->number = value;
    else if (is_descriptor && process_memory_read(known->tid, value, index, sizeof index))
        module->number = index[0] < MOST_MODULES && index[1] == got_entry->variable ? index[0] : 0;
    else if (value + FARTHEST_BLOCK < 2 * FARTHEST_BLOCK && value)
        module->block.start = known->pointer + value - got_entry->variable;
}

static void find_blocks(struct known_thread *known)
{
    g_autofree uint64_t *dtv = NULL;
    uint64_t last = 0;
    for (unsigned i = 0; i < known->modules->len; i++) {
        struct module *module = &g_array_index(known->modules, struct module, i);
        if (module->block.start)
            continue;
        if (module->got_entry.slot && !module->number)
            follow_got_entry(known, module);
        if (module->number && (dtv || (dtv = read_dtv(known, &last))) && module->number <= last)
            module->block.start = dtv[2 * module->number];
        if (module->block.start >= SAFE_MAGNITUDE)
            module->block.start = 0;
    }
}

static struct known_thread *know(struct thread_locals *locals, const struct process *process,
                                 uint32_t tid)
{
    struct known_thread *known = locals->recent;
    if (!known || known->tid != tid)
        known = g_hash_table_lookup(locals->threads, GUINT_TO_POINTER(tid));
    if (!known || known->process_id != process->id) {
        known = g_new(struct known_thread, 1);
        *known = (struct known_thread){tid, .process_id = process->id};
        g_hash_table_insert(locals->threads, GUINT_TO_POINTER(tid), known);
    }
    return locals->recent = known;
}

/* If the thread has exited meanwhile, what is known of it stays. */
static void refresh(struct names *names, struct known_thread *known, struct process *process,
                    uint64_t time)
{
    /* A new library may reuse an unloaded one's memory, so new code forces a refresh. */
    bool has_new_code = known->code_maps != process->code_maps;
    if (time < known->next_try && !has_new_code)
        return;
    known->next_try = time + RETRY_NS;
    known->code_maps = process->code_maps;
    if ((!known->modules || has_new_code) && find_pointer(known))
        list_modules(names->thread_locals, names->binaries, known, process);
    if (known->modules)
        find_blocks(known);
}

static const struct module *module_at(const struct known_thread *known, uint64_t address)
{
    for (unsigned i = 0; known->modules && i < known->modules->len; i++) {
        const struct module *module = &g_array_index(known->modules, struct module, i);
        if (module->block.start && address - module->block.start < module->block.size)
            return module;
    }
    return NULL;
}

/* The start of the static TLS area: the contiguous blocks below the thread pointer. */
static uint64_t static_area_start(const struct known_thread *known)
{
    uint64_t start = known->pointer;
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned i = 0; i < known->modules->len; i++) {
            const struct thread_local_block *block =
                &g_array_index(known->modules, struct module, i).block;
            if (block->size && start - block->start - block->size < BLOCK_PADDING) {
                start = block->start;
                grew = true;
            }
        }
    }
    return start;
}

/*
 * For a thread that exited before it could be asked. The blocks of the libraries that a program
 * starts with lie in a row below its own, at the same distances as in the first thread.
 */
static bool find_as_in_first_thread(struct names *names, struct process *process, uint64_t time,
                                    const struct mapping *stack, uint64_t address,
                                    struct thread_local_block *block)
{
    struct known_thread *first = know(names->thread_locals, process, process->pid);
    refresh(names, first, process, time);
    uint64_t pointer = first->modules ? stack_thread_pointer(names, process, stack) : 0;
    uint64_t shift = pointer - first->pointer;
    const struct module *module = pointer ? module_at(first, address - shift) : NULL;
    if (!module || module->block.start >= first->pointer ||
        module->block.start < static_area_start(first))
        return false;
    *block = module->block;
    block->start += shift;
    return true;
}

bool thread_locals_find(struct names *names, const struct thread *thread, const struct map *map,
                        uint64_t time, uint64_t address, struct thread_local_block *block)
{
    if (thread->exit_time)
        return false;
    struct known_thread *known = know(names->thread_locals, thread->process, thread->tid);
    refresh(names, known, thread->process, time);
    const struct module *module = module_at(known, address);
    if (module)
        *block = module->block;
    if (known->modules || thread->tid == thread->process->pid)
        return module;
    struct mapping mapping;
    region_describe(thread->process, map, address, &mapping);
    return mapping_is_thread_stack(&mapping) &&
           find_as_in_first_thread(names, thread->process, time, &mapping, address, block);
}

uint64_t names_thread_pointer(struct names *names, const struct thread *thread)
{
    if (!names->thread_locals || thread->exit_time)
        return 0;
    struct known_thread *known = know(names->thread_locals, thread->process, thread->tid);
    if (!known->pointer)
        find_pointer(known);
    return known->pointer;
}
