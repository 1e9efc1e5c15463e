/*
 * Thread-local variables of a thread that cannot be asked: one in perf.data, or one that has
 * exited. On x86-64, glibc puts a new thread's descriptor at the top of its stack, and the ABI puts
 * the program's own block right below that.
 */
#include <string.h>
#include <sys/mman.h>

#include "record/names/files.h"
#include "record/names/state.h"

enum {
    DESCRIPTOR_ALIGNMENT = 64,
};

/* glibc publishes it for debuggers. 0 if this binary does not. */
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

static struct binary *code_binary(struct names *names, struct process *process, GTreeNode *node)
{
    struct map *map = g_tree_node_value(node);
    return map->protection & PROT_EXEC && map->path[0] == '/' && !path_is_anonymous(map->path)
               ? names_map_binary(names, process, map)
               : NULL;
}

bool stack_thread_locals(struct names *names, struct process *process, uint64_t top,
                         struct thread_local_block *block)
{
    struct binary *program = NULL;
    GTreeNode *node = g_tree_node_first(process->maps);
    while (node && !(program = code_binary(names, process, node)))
        node = g_tree_node_next(node);
    const struct elf_file *file = program ? binary_file(names->binaries, program) : NULL;
    const GElf_Phdr *found = file ? elf_file_segment(file, PT_TLS, 0) : NULL;
    if (!found || file->header.e_machine != EM_X86_64 || !elf_file_is_program(file))
        return false;

    GElf_Phdr segment = *found;
    uint64_t alignment = MAX(DESCRIPTOR_ALIGNMENT, segment.p_align), size = 0;
    bool is_static = !elf_file_segment(file, PT_INTERP, 0);
    for (; node; node = g_tree_node_next(node)) {
        struct binary *binary = code_binary(names, process, node);
        file = binary ? binary_file(names->binaries, binary) : NULL;
        found = file ? elf_file_segment(file, PT_TLS, 0) : NULL;
        /* It would move the descriptor if it was loaded at the start, and not if it came later. */
        if (found && found->p_align > alignment)
            return false;
        if (file && !size &&
            (is_static || g_str_has_prefix(binary->name, "libc") ||
             g_str_has_prefix(binary->name, "libpthread")))
            size = descriptor_size(names->binaries, binary);
    }
    uint64_t pointer = (top - size) & ~(alignment - 1);
    uint64_t padding = -(segment.p_vaddr + segment.p_memsz) & (MAX(segment.p_align, 1) - 1);
    *block =
        (struct thread_local_block){pointer - segment.p_memsz - padding, segment.p_memsz, program};
    return size && block->start < top && top < SAFE_MAGNITUDE;
}
