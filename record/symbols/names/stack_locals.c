/*
 * Thread-local variables of a thread that cannot be asked: one in perf.data, or one that has
 * exited. On x86-64, glibc puts a new thread's descriptor at the top of its stack, and the ABI puts
 * the program's own block right below that.
 */
#include <string.h>
#include <sys/mman.h>

#include "record/symbols/names/state.h"
#include "util/files.h"

enum {
    DESCRIPTOR_ALIGNMENT = 64,
};

/*
 * The size of a thread's descriptor, which glibc publishes for debuggers; 0 if this binary does
 * not.
 */
static uint32_t descriptor_size(struct binaries *binaries, struct binary *binary)
{
    static const char name[] = "_thread_db_sizeof_pthread";
    const struct elf_symbols *symbols = binary_symbols(binaries, binary);
    for (unsigned i = 0; symbols && i < symbols->variables->len; i++) {
        const struct symbol *variable = &g_array_index(symbols->variables, struct symbol, i);
        uint64_t offset;
        if (!g_str_has_prefix(variable->name, name) || !strchr("@", variable->name[strlen(name)]) ||
            !elf_file_offset_of(binary->file, variable->start, &offset))
            continue;
        g_autofree uint32_t *size = file_read_at(binary->file->fd, offset, sizeof *size);
        return size ? GUINT32_FROM_LE(*size) : 0;
    }
    return 0;
}

static struct binary *code_binary(struct names *names, struct process *process, struct map *map)
{
    return map->path[0] == '/' && !path_is_anonymous(map->path)
               ? names_map_binary(names, process, map)
               : NULL;
}

bool mapping_is_thread_stack(const struct mapping *mapping)
{
    return !strcmp(mapping->region, "stack") && mapping->path[0] != '[';
}

/* The lowest binary is the program. NULL unless it is for x86-64, and its file is at hand. */
static struct binary *find_program(struct names *names, struct process *process)
{
    struct binary *program = NULL;
    FOR_EACH_CODE_MAP (map, process)
        if ((program = code_binary(names, process, map)))
            break;
    const struct elf_file *file = program ? binary_file(names->binaries, program) : NULL;
    return file && file->header.e_machine == EM_X86_64 && elf_file_is_program(file) ? program
                                                                                    : NULL;
}

/* The size and alignment of a thread's descriptor. The size is 0 if either is unknown. */
static struct descriptor_shape find_shape(struct names *names, struct process *process)
{
    struct descriptor_shape shape = {process->id, process->code_maps, 0, DESCRIPTOR_ALIGNMENT};
    struct binary *program = find_program(names, process);
    if (!program)
        return shape;
    bool is_static = !elf_file_segment(program->file, PT_INTERP, 0);
    FOR_EACH_CODE_MAP (map, process) {
        struct binary *binary = code_binary(names, process, map);
        const struct elf_file *file = binary ? binary_file(names->binaries, binary) : NULL;
        const GElf_Phdr *locals = file ? elf_file_segment(file, PT_TLS, 0) : NULL;
        if (locals && binary == program)
            shape.alignment = MAX(shape.alignment, locals->p_align);
        /*
         * A library with stricter alignment moves the descriptor only if it was loaded at the
         * start, which is unknown.
         */
        if (locals && locals->p_align > shape.alignment) {
            shape.size = 0;
            break;
        }
        if (file && !shape.size &&
            (is_static || g_str_has_prefix(binary->name, "libc") ||
             g_str_has_prefix(binary->name, "libpthread")))
            shape.size = descriptor_size(names->binaries, binary);
    }
    return shape;
}

uint64_t stack_thread_pointer(struct names *names, struct process *process,
                              const struct mapping *stack)
{
    struct descriptor_shape *shape = &names->recent_descriptor;
    /* Only a live recording counts code maps. */
    if (!names->binaries->live || shape->process_id != process->id ||
        shape->code_maps != process->code_maps)
        *shape = find_shape(names, process);
    uint64_t top = stack->start + stack->size;
    return shape->size && top < SAFE_MAGNITUDE ? (top - shape->size) & -shape->alignment : 0;
}

bool stack_thread_locals(struct names *names, struct process *process, const struct mapping *stack,
                         struct thread_local_block *block)
{
    struct binary *program = find_program(names, process);
    const GElf_Phdr *found = program ? elf_file_segment(program->file, PT_TLS, 0) : NULL;
    if (!found)
        return false;
    GElf_Phdr segment = *found;
    uint64_t pointer = stack_thread_pointer(names, process, stack);
    uint64_t padding = -(segment.p_vaddr + segment.p_memsz) & (MAX(segment.p_align, 1) - 1);
    *block =
        (struct thread_local_block){pointer - segment.p_memsz - padding, segment.p_memsz, program};
    return pointer && block->start < stack->start + stack->size;
}
