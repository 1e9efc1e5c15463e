/*
 * libgcc's unwinder asks _dl_find_object where the unwind tables are. That needs glibc 2.35, and a
 * preloaded library that needs it stops every program on RHEL 9 before 9.7 from starting. The
 * linker sends the question here instead.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#if __GLIBC_PREREQ(2, 35)

struct search {
    ElfW(Addr) address;
    struct dl_find_object *result;
};

static int search_object(struct dl_phdr_info *object, size_t size __attribute__((unused)),
                         void *argument)
{
    const struct search *search = argument;
    bool holds_address = false;
    void *tables = NULL;
    for (ElfW(Half) at = 0; at < object->dlpi_phnum; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        ElfW(Addr) start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            holds_address |= search->address - start < segment->p_memsz;
        else if (segment->p_type == PT_GNU_EH_FRAME)
            tables = (void *)start;
    }
    if (holds_address)
        *search->result = (struct dl_find_object){.dlfo_eh_frame = tables};
    return holds_address;
}

int __wrap__dl_find_object(void *address, struct dl_find_object *result);

int __wrap__dl_find_object(void *address, struct dl_find_object *result)
{
    return dl_iterate_phdr(search_object, &(struct search){(ElfW(Addr))address, result}) ? 0 : -1;
}

#endif
