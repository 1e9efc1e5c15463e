#include "record/sources/plan/call_graph.h"

#include "arch/frames.h"
#include "util/error.h"
#include "util/text.h"

enum {
    /* Enough to get out of a few functions that have no frame pointer. */
    FRAME_POINTER_STACK_BYTES = 512,
    DWARF_STACK_BYTES = 8192,
    MOST_STACK_BYTES = 65528,
};

bool call_graph_set_default(void *field, const char *value G_GNUC_UNUSED, GError **error)
{
    return ((struct call_graph_request *)field)->method || call_graph_set(field, "fp", error);
}

bool call_graph_set(void *field, const char *value, GError **error)
{
    static const char *const methods[] = {"fp", "dwarf", NULL};
    g_auto(GStrv) items = text_split_list(value);
    int choice = option_choose(items[0] ?: "", methods, error);
    if (choice < 0)
        return false;
    uint64_t bytes = choice ? DWARF_STACK_BYTES : FRAME_POINTER_STACK_BYTES;
    if (items[1] && (!choice || items[2]))
        return set_error(error, "give fp, dwarf or dwarf,BYTES");
    if (items[1] && !option_set_positive(&bytes, items[1], error))
        return false;
    if (bytes > MOST_STACK_BYTES)
        return set_error(error, "a sample holds at most %d bytes of stack", MOST_STACK_BYTES);
    *(struct call_graph_request *)field = (struct call_graph_request){
        choice ? CALL_GRAPH_DWARF : CALL_GRAPH_FRAME_POINTERS, (uint32_t)(bytes + 7) / 8 * 8};
    return true;
}

void call_graph_configure(const struct call_graph_request *request, const struct arch *arch,
                          struct perf_event_attr *attr)
{
    const struct frame_registers *registers = frame_registers_of(arch->name);
    if (!request->method)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* Newer kernels deny an ordinary user the event if its chain could have kernel frames. */
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    if (!registers || (request->method != CALL_GRAPH_DWARF && !registers->chains_frame_pointers))
        return;
    attr->exclude_callchain_user = request->method == CALL_GRAPH_DWARF;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user |= frame_registers_mask(registers);
    attr->sample_stack_user = MAX(attr->sample_stack_user, request->stack_bytes);
}
