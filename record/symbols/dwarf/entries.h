/* Small readers of DWARF entries. Those of attributes also look in the entry's origin. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

enum {
    DEEPEST_NESTING = 64, /* Damaged entries may refer to themselves. */
};

#define FOR_EACH_CHILD(child, parent)                       \
    for (bool more = dwarf_child(parent, child) == 0; more; \
         more = dwarf_siblingof(child, child) == 0)

/* `target` may be `entry`. */
static inline bool entry_follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), target);
}

/* The entry that declares a function, and lists its parameters. */
static inline Dwarf_Die entry_declaration(Dwarf_Die *function)
{
    Dwarf_Die declared = *function;
    entry_follow(&declared, DW_AT_abstract_origin, &declared);
    entry_follow(&declared, DW_AT_specification, &declared);
    return declared;
}

static inline bool entry_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), number);
}

static inline const char *entry_text(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

/*
 * An attribute that is a location; NULL if the entry has none. Go writes short ones as blocks,
 * which libdw refuses since DWARF 4. Under 128 bytes, the two forms have the same encoding.
 */
static inline Dwarf_Attribute *entry_location(Dwarf_Die *entry, unsigned name,
                                              Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    if (!dwarf_attr(entry, name, attribute))
        return NULL;
    if (attribute->form == DW_FORM_block1 && !dwarf_formblock(attribute, &block) &&
        block.length < 128)
        attribute->form = DW_FORM_exprloc;
    return attribute;
}

static inline bool tag_has_members(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static inline bool tag_is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

static inline bool tag_is_qualifier(int tag)
{
    return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
           tag == DW_TAG_atomic_type;
}
