#include "record/sources/plan/registers.h"

#include <errno.h>
#include <string.h>

#include "util/error.h"
#include "util/text.h"

#define BIT(n) (UINT64_C(1) << (n))

/* A register of 128 bits is sampled as two, and asked for by the first one's name. */
static bool is_upper_half(const char *name)
{
    return name && g_str_has_suffix(name, "_hi");
}

/* NULL-terminated. */
static const char **list_names(const struct arch *arch, uint64_t mask)
{
    const char **names = g_new0(const char *, G_N_ELEMENTS(arch->register_names) + 1);
    for (unsigned bit = 0, count = 0; bit < G_N_ELEMENTS(arch->register_names); bit++)
        if (mask & BIT(bit) && arch->register_names[bit] &&
            !is_upper_half(arch->register_names[bit]))
            names[count++] = arch->register_names[bit];
    return names;
}

char *registers_names(const struct arch *arch, uint64_t mask)
{
    g_autofree const char **names = list_names(arch, mask);
    return g_strjoinv(" ", (char **)names);
}

/* The bits of the register with that name or, for NULL, of every register. */
static uint64_t bits_named(const struct arch *arch, const char *name)
{
    uint64_t mask = 0;
    for (unsigned bit = 0; bit < G_N_ELEMENTS(arch->register_names); bit++) {
        const char *known = arch->register_names[bit];
        if (known && (!name || !g_ascii_strcasecmp(known, name) ||
                      (is_upper_half(known) && mask & BIT(bit) >> 1)))
            mask |= BIT(bit);
    }
    return mask;
}

static bool parse_names(const struct arch *arch, const char *list, uint64_t *mask, GError **error)
{
    g_auto(GStrv) items = text_split_list(list);
    for (GStrv item = items; *item; item++) {
        uint64_t bits = bits_named(arch, *item);
        *mask |= bits;
        if (bits)
            continue;
        g_autofree const char **names = list_names(arch, UINT64_MAX);
        g_autofree char *near = text_near_matches(*item, names);
        g_autofree char *hint = near ? g_strdup_printf("did you mean %s?", near) : NULL;
        return set_error_code(error, PLAN_BAD_REQUEST, "%s has no register '%s'; %s", arch->name,
                              *item, hint ? hint : "memrec -I? lists the registers");
    }
    return true;
}

static void sample_registers(struct perf_event_attr *attr, enum register_kind kind, uint64_t mask)
{
    if (!mask)
        return;
    if (kind == REGISTERS_AT_INTERRUPT) {
        attr->sample_type |= PERF_SAMPLE_REGS_INTR;
        attr->sample_regs_intr |= mask;
    } else {
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user |= mask;
    }
}

/* Bisects a mask that the kernel refuses. Usually one trial is enough, and no table is needed. */
static uint64_t accepted_part(const struct planner *planner, const struct planned_event *event,
                              enum register_kind kind, uint64_t mask)
{
    struct planned_event trial = *event;
    sample_registers(&trial.attr, kind, mask);
    int code = mask ? planner_try(planner, &trial) : 0;
    if (!code)
        return mask;
    if (code == EPERM || !(mask & (mask - 1)))
        return 0;

    uint64_t upper = mask;
    for (int count = __builtin_popcountll(mask) / 2; count; count--)
        upper &= upper - 1;
    return accepted_part(planner, event, kind, upper) |
           accepted_part(planner, event, kind, mask & ~upper);
}

/* The mask of the registers that `event` can sample, of those in `wanted`. */
static uint64_t registers_supported(const struct planner *planner,
                                    const struct planned_event *event, enum register_kind kind,
                                    uint64_t wanted)
{
    if (event->uses_aux)
        return 0;
    /* A PMU's own registers describe the interrupt, and never user code's last state. */
    struct planned_event dummy = planner_new_dummy(planner);
    return accepted_part(planner, kind == REGISTERS_OF_USER ? &dummy : event, kind,
                         wanted & bits_named(planner->arch, NULL));
}

static bool explain_missing(const struct planner *planner, const struct planned_event *event,
                            enum register_kind kind, uint64_t mask, GError **error)
{
    g_autofree char *missing = registers_names(planner->arch, mask);
    return set_error_code(
        error, PLAN_BAD_REQUEST, "%s cannot sample %s; memrec %s? lists the registers that it can",
        event->spec.name, missing, kind == REGISTERS_AT_INTERRUPT ? "-I" : "--user-regs=");
}

static bool choose(const struct planner *planner, const struct planned_event *event,
                   enum register_kind kind, const char *list, uint64_t *mask, GError **error)
{
    uint64_t named = 0;
    if (!list)
        return true;
    if (!parse_names(planner->arch, list, &named, error))
        return false;
    *mask = registers_supported(planner, event, kind, named ? named : UINT64_MAX);
    if (*mask && !(named & ~*mask))
        return true;

    if (event->uses_aux)
        return set_error_code(error, PLAN_BAD_REQUEST,
                              "Arm SPE samples no registers; for them, use --source timer");
    struct planned_event first_register = *event;
    sample_registers(&first_register.attr, kind, 1);
    if (!planner_confirm(planner, &first_register, error))
        return false;
    return explain_missing(planner, event, kind, named & ~*mask, error);
}

bool registers_add(struct planner *planner, struct planned_event *event, uint64_t unasked,
                   GError **error)
{
    const struct sampling_request *request = planner->request;
    uint64_t at_interrupt = 0, of_user = 0;

    if (!choose(planner, event, REGISTERS_AT_INTERRUPT, request->intr_regs, &at_interrupt, error) ||
        !choose(planner, event, REGISTERS_OF_USER, request->user_regs, &of_user, error))
        return false;
    at_interrupt |= registers_supported(planner, event, REGISTERS_AT_INTERRUPT, unasked);
    sample_registers(&event->attr, REGISTERS_AT_INTERRUPT, at_interrupt);
    sample_registers(&event->attr, REGISTERS_OF_USER, of_user);
    event->spec.stored_intr_regs = at_interrupt;
    event->spec.stored_user_regs = of_user;
    return true;
}

static bool add_from(const struct planner *planner, struct planned_event *event,
                     enum register_kind kind, const char *list, uint64_t available, uint64_t *mask,
                     GError **error)
{
    if (!list)
        return true;
    if (!parse_names(planner->arch, list, mask, error))
        return false;
    if (*mask & ~available)
        return explain_missing(planner, event, kind, *mask & ~available, error);
    *mask = *mask ?: available;
    sample_registers(&event->attr, kind, *mask);
    return true;
}

bool registers_add_from(const struct planner *planner, struct planned_event *event,
                        uint64_t available, GError **error)
{
    return add_from(planner, event, REGISTERS_AT_INTERRUPT, planner->request->intr_regs, available,
                    &event->spec.stored_intr_regs, error) &&
           add_from(planner, event, REGISTERS_OF_USER, planner->request->user_regs, available,
                    &event->spec.stored_user_regs, error);
}
