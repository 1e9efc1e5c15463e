/* The rules by which the kernel's core and each PMU's driver accept or refuse an event. */
#include <errno.h>
#include <string.h>

#include "tests/fake_kernel/fake.h"
#include "util/options.h"
#include "util/text.h"

#define BIT(n) (UINT64_C(1) << (n))
#define XMM_REGISTERS UINT64_C(0xffffffff00000000)
#define POWER_BASE_REGISTERS (BIT(45) - 1)

static int64_t sysctl(const char *name)
{
    g_autofree char *text = text_read_file("%s/proc/sys/kernel/perf_event_%s", kernel_root(), name);
    return g_ascii_strtoll(text, NULL, 10);
}

static char *pmu_file(const char *pmu, const char *file)
{
    return text_read_file("%s/sys/bus/event_source/devices/%s/%s", kernel_root(), pmu, file);
}

static bool pmu_has(const char *pmu, const char *file)
{
    g_autofree char *text = pmu_file(pmu, file);
    return text != NULL;
}

static uint64_t pmu_number(const char *pmu, const char *file)
{
    g_autofree char *text = pmu_file(pmu, file);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

/* A list that is missing has every CPU. */
static bool list_has(const char *list, int cpu)
{
    g_autoptr(GArray) cpus = NULL;
    if (!list)
        return true;
    option_set_ranges(&cpus, list, NULL);
    for (guint at = 0; at < cpus->len; at++)
        if (g_array_index(cpus, int, at) == cpu)
            return true;
    return false;
}

/* A PMU of some cores learns of a CPU when that comes online. */
static bool pmu_serves(const char *pmu, const char *file, int cpu)
{
    g_autofree char *list = pmu_file(pmu, file);
    return !list || (list_has(list, cpu) && (cpu < 0 || fake_is_online(cpu)));
}

bool fake_is_online(int cpu)
{
    g_autofree char *list = text_read_file("%s/fake/online", kernel_root());
    return list_has(list, cpu);
}

static bool is_linux(unsigned major, unsigned minor)
{
    g_autofree char *release = text_read_file("%s/proc/sys/kernel/osrelease", kernel_root());
    g_autofree char *wanted = g_strdup_printf("%u.%u", major, minor);
    return strverscmp(release, wanted) >= 0;
}

static bool permits(int paranoid_level)
{
    return fake_setting("privileged", 1) || sysctl("paranoid") <= paranoid_level;
}

static bool is_arch(const char *name)
{
    return !strcmp(kernel_arch()->name, name);
}

static uint64_t extended_registers(void)
{
    return is_arch("x86_64")    ? XMM_REGISTERS
           : is_arch("aarch64") ? BIT(46)
                                : fake_setting("extended_registers", 0);
}

static bool is_valid_mask(uint64_t mask)
{
    uint64_t base = is_arch("x86_64")    ? 0xff0fff
                    : is_arch("aarch64") ? BIT(33) - 1
                                         : POWER_BASE_REGISTERS;
    return mask && !(mask & ~(base | extended_registers()));
}

static int check_fields(const struct perf_event_attr *attr)
{
    uint64_t fields = attr->sample_type;
    if ((fields & PERF_SAMPLE_WEIGHT_STRUCT && (!is_linux(5, 12) || fields & PERF_SAMPLE_WEIGHT)) ||
        (fields & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE) && !is_linux(5, 11)) ||
        ((fields & PERF_SAMPLE_CGROUP || attr->cgroup) && !is_linux(5, 7)) ||
        (fields & PERF_SAMPLE_PHYS_ADDR && !is_linux(4, 14)) ||
        (attr->read_format & PERF_FORMAT_LOST && !is_linux(6, 0)) ||
        (attr->use_clockid && !is_linux(4, 1)) ||
        (fields & PERF_SAMPLE_REGS_INTR && !is_valid_mask(attr->sample_regs_intr)) ||
        (fields & PERF_SAMPLE_REGS_USER && !is_valid_mask(attr->sample_regs_user)))
        return EINVAL;
    return 0;
}

static int check_core(const struct fake_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    const struct fake_event *leader = event->leader;

    if (!permits(2) || (!attr->exclude_kernel && !permits(1)))
        return EACCES;
    if (attr->freq && attr->sample_freq > (uint64_t)sysctl("max_sample_rate"))
        return EINVAL;
    if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR && !permits(1))
        return EACCES;
    if (attr->sample_type & PERF_SAMPLE_REGS_INTR && fake_setting("lockdown", 0))
        return EPERM;
    if (leader &&
        (leader->pid != event->pid || leader->cpu != event->cpu ||
         leader->attr.inherit != attr->inherit || leader->attr.use_clockid != attr->use_clockid))
        return EINVAL;
    return 0;
}

static int check_intel(const char *pmu, const struct fake_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool is_load_latency = (attr->config & 0xffff) == 0x1cd;

    if (!pmu_serves(pmu, "cpus", event->cpu))
        return ENOENT;
    if (attr->precise_ip > pmu_number(pmu, "caps/max_precise"))
        return EOPNOTSUPP;
    if (attr->precise_ip && !attr->sample_period)
        return EINVAL;
    if ((is_load_latency || (attr->config & 0xffff) == 0x5d0) && fake_setting("kvm_guest", 0))
        return ENXIO;
    if (attr->sample_regs_user & XMM_REGISTERS ||
        (attr->sample_regs_intr & XMM_REGISTERS && !(attr->precise_ip && fake_setting("xmm", 0))))
        return EINVAL;
    if (is_load_latency && attr->sample_type & PERF_SAMPLE_DATA_SRC &&
        pmu_has(pmu, "events/mem-loads-aux") &&
        !(event->leader && event->leader->attr.config == 0x8203))
        return ENODATA;
    if (attr->precise_ip == 3 && fake_setting("golden_cove", 0) && strcmp(pmu, "cpu_atom") != 0 &&
        (is_load_latency || (!attr->freq && attr->sample_period < 128)))
        return EINVAL;
    if (attr->precise_ip == 3 && event->leader && event->leader->attr.precise_ip == 3 &&
        (attr->config & 0xffff) == 0x6d0 && fake_setting("gracemont", 0))
        return EINVAL;
    return 0;
}

static int check_ibs(const char *pmu, const struct fake_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool filters_modes = fake_setting("ibs_filters_modes", 0) ||
                         (attr->config2 & 1 && pmu_has(pmu, "format/swfilt"));
    uint64_t threshold = pmu_has(pmu, "caps/ldlat") ? attr->config1 & 0xfff : 0;

    if (attr->exclude_idle || attr->exclude_host || attr->exclude_guest ||
        ((attr->exclude_user || attr->exclude_kernel || attr->exclude_hv) && !filters_modes))
        return EINVAL;
    if (event->pid != -1 && !is_linux(6, 2))
        return EINVAL;
    if (attr->config & ~(BIT(16) | BIT(19)) || !attr->sample_period ||
        (!attr->freq && attr->sample_period < 0x90 && is_linux(6, 15)))
        return EINVAL;
    if ((threshold && (threshold < 128 || threshold > 2048)) ||
        (event->leader && event->leader->attr.type == attr->type))
        return EINVAL;
    return attr->sample_regs_intr & XMM_REGISTERS ? EOPNOTSUPP : 0;
}

/* What AMD's core driver does with a precise event. */
static int forward_to_ibs(const struct fake_event *event)
{
    struct fake_event forwarded = *event;
    const struct perf_event_attr *attr = &event->attr;
    bool counts_ops = attr->type == PERF_TYPE_RAW && attr->config == 0xc1;
    bool counts_cycles = attr->type == PERF_TYPE_RAW
                             ? attr->config == 0x76
                             : attr->type == PERF_TYPE_HARDWARE && !attr->config;
    if (attr->precise_ip > 2)
        return EOPNOTSUPP;
    if (!counts_ops && !counts_cycles)
        return ENOENT;
    forwarded.attr.type = pmu_number("ibs_op", "type");
    forwarded.attr.config = counts_ops ? BIT(19) : 0;
    return check_ibs("ibs_op", &forwarded);
}

static int check_spe(const char *pmu, const struct fake_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool filters = attr->config >> 32 & 7 || attr->config2 & 0xfff;

    if (!pmu_serves(pmu, "cpumask", event->cpu))
        return ENOENT;
    if (attr->exclude_idle)
        return EOPNOTSUPP;
    if (attr->freq)
        return EINVAL;
    if (filters && !fake_setting("spe_filters", 1))
        return EOPNOTSUPP;
    return attr->config & (BIT(1) | BIT(2)) && !permits(1) ? EACCES : 0;
}

static int check_power(const struct fake_event *event)
{
    unsigned counter = event->attr.config >> 16 & 0xf;
    bool shares_counter = event->leader && (event->leader->attr.config >> 16 & 0xf) == counter;
    return counter > 6 || shares_counter ? EINVAL : 0;
}

static char *find_pmu(uint32_t type)
{
    g_autofree char *devices = g_strconcat(kernel_root(), "/sys/bus/event_source/devices", NULL);
    g_autoptr(GDir) folder = g_dir_open(devices, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (pmu_number(name, "type") == type)
            return g_strdup(name);
    return NULL;
}

static int check_driver(const struct fake_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK &&
        (uint64_t)event->cpu >= fake_setting("cpus_with_clock", UINT64_MAX))
        return EINVAL;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return (attr->sample_regs_intr | attr->sample_regs_user) & extended_registers() ? EOPNOTSUPP
                                                                                        : 0;

    bool is_generic = (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
                      fake_setting("generic_events", 0);
    g_autofree char *pmu =
        find_pmu(is_generic ? (uint32_t)(attr->config >> 32) ?: PERF_TYPE_RAW : attr->type);
    if (!pmu)
        return ENOENT;
    if (fake_setting("hardware_errno", 0))
        return (int)fake_setting("hardware_errno", 0);
    if (!strcmp(pmu, "ibs_op"))
        return check_ibs(pmu, event);
    if (attr->precise_ip && pmu_has("ibs_op", "type"))
        return forward_to_ibs(event);
    if (g_str_has_prefix(pmu, "arm_spe"))
        return check_spe(pmu, event);
    return is_arch("ppc64le") ? check_power(event) : check_intel(pmu, event);
}

int fake_validate(const struct fake_event *event)
{
    int code = (int)fake_setting("syscall_errno", 0);
    if (!code)
        code = check_fields(&event->attr);
    if (!code)
        code = check_core(event);
    if (!code)
        code = check_driver(event);
    if (!code && event->pid == -1 && !permits(0))
        code = EACCES;
    if (!code && event->pid == -1 && !fake_is_online(event->cpu))
        code = ENODEV;
    return code;
}
