/* The view power_samples: the fields of each marked instruction's sampling registers. */
#include <glib.h>

#include "arch/ppc64le/sampling.h"

static const struct register_field {
    const char *column;
    unsigned bit; /* Of the register, in perf's mask. */
    unsigned shift;
    unsigned mask;
    unsigned mask_before_power10; /* Where it differs. */
} fields[] = {
    {"sier_type", POWER_REG_SIER, SIER_TYPE_SHIFT, SIER_TYPE_MASK, 0},
    {"sier_source", POWER_REG_SIER, 1, 7, 0},
    {"sier_subsource", POWER_REG_SIER, 53, 7, 0},
    {"sier_sdar_valid", POWER_REG_SIER, 21, 1, 0},
    {"sier_siar_valid", POWER_REG_SIER, 22, 1, 0},
    {"sier_hv", POWER_REG_SIER, 24, 1, 0},
    {"sier_pr", POWER_REG_SIER, 25, 1, 0},
    {"mmcra_mantissa", POWER_REG_MMCRA, 19, 0xff, 0x7f},
    {"mmcra_exponent", POWER_REG_MMCRA, 27, 7, 0},
    {"mmcra_eligibility", POWER_REG_MMCRA, 4, 7, 0},
    {"mmcra_thresh_select", POWER_REG_MMCRA, 16, 7, 0},
    {"mmcra_thresh_start", POWER_REG_MMCRA, 12, 0xf, 0},
    {"mmcra_thresh_stop", POWER_REG_MMCRA, 8, 0xf, 0},
    {"sier2_finish_cyc", POWER_REG_SIER2, 26, 0x7ff, 0},
    {"sier2_dispatch_cyc", POWER_REG_SIER2, 50, 0x7ff, 0},
};

const char *power_register_view(const struct arch *arch, const struct event_traits *traits,
                                uint64_t stored)
{
    bool is_power10 = traits->has & HAS_P_STAGE_CYC;
    bool decodes_any = false;
    g_autoptr(GString) sql =
        g_string_new("CREATE VIEW IF NOT EXISTS power_samples AS SELECT sample_id");

    for (const struct register_field *field = fields; field < fields + G_N_ELEMENTS(fields);
         field++) {
        unsigned mask =
            is_power10 || !field->mask_before_power10 ? field->mask : field->mask_before_power10;
        if (stored >> field->bit & 1) {
            g_string_append_printf(sql, ",\n    (%s >> %u) & %u AS %s",
                                   arch->register_names[field->bit], field->shift, mask,
                                   field->column);
            decodes_any = true;
        } else {
            g_string_append_printf(sql, ",\n    NULL AS %s", field->column);
        }
    }
    /* Under a software event the same columns hold fault state. */
    g_string_append(
        sql, "\nFROM raw_registers WHERE (SELECT e.source FROM raw_sample s\n"
             "    JOIN raw_site x ON x.id = s.site_id JOIN raw_event e ON e.id = x.event_id\n"
             "    WHERE s.id = sample_id) = 'power'");
    return decodes_any && traits->source == SOURCE_POWER ? g_intern_string(sql->str) : NULL;
}
