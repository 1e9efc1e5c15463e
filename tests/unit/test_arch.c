/* How the architectures' tables read the events of imported files, whose facts may be few. */
#include "tests/support/unit.h"

#include "arch/arch.h"

static struct event_traits describe(const char *arch, struct perf_event_attr attr,
                                    struct event_facts facts)
{
    facts.attr = &attr;
    return arch_find(arch)->describe_event(&facts);
}

static struct perf_event_attr raw(uint64_t config)
{
    return (struct perf_event_attr){.type = PERF_TYPE_RAW,
                                    .config = config,
                                    .precise_ip = 2,
                                    .sample_type = PERF_SAMPLE_DATA_SRC};
}

TEST(spellings)
{
    static const char *const pairs[][2] = {
        {"x86_64", "x86_64"}, {"i386", "i686"},     {"arm64", "aarch64"}, {"ppc64le", "ppc64le"},
        {"ppc64", "ppc64"},   {"powerpc", "ppc64"}, {"s390x", "unknown"}, {NULL, "unknown"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(pairs); at++)
        assert_string_equal(arch_find(pairs[at][0])->name, pairs[at][1]);
    assert_null(arch_find("ppc64")->instructions);
    assert_null(arch_find("i686")->instructions);
}

TEST(pebs_is_known_by_its_code_under_any_name)
{
    struct perf_event_attr attr = raw(0x1cd);
    attr.config1 = 64;
    struct event_traits traits =
        describe("x86_64", attr, (struct event_facts){.name = "MEM_TRANS_RETIRED.LOAD_LATENCY"});
    assert_int_equal(traits.source, SOURCE_PEBS);
    assert_int_equal(traits.op, OP_LOAD);
    assert_int_equal(traits.min_latency, 64);

    assert_int_equal(describe("x86_64", raw(0x82d0), (struct event_facts){0}).op, OP_STORE);
    assert_int_equal(
        describe("x86_64", raw(0x8203), (struct event_facts){.name = "cpu/mem-loads-aux/"}).source,
        SOURCE_OTHER);
    attr.type = PERF_TYPE_TRACEPOINT;
    assert_int_equal(describe("x86_64", attr, (struct event_facts){0}).source, SOURCE_OTHER);
}

TEST(precise_events_on_amd_are_ibs)
{
    struct event_facts amd = {.cpuid = "AuthenticAMD,25,1,1"},
                       intel = {.cpuid = "GenuineIntel,6,85,4"};
    assert_int_equal(describe("x86_64", raw(0x76), amd).source, SOURCE_IBS);
    assert_int_equal(describe("x86_64", raw(0x76), intel).source, SOURCE_OTHER);
}

TEST(ice_lake_is_known_by_its_model)
{
    assert_false(
        describe("x86_64", raw(0x1cd), (struct event_facts){.cpuid = "GenuineIntel,6,106,6"}).has &
        HAS_INS_LAT);
    assert_true(
        describe("x86_64", raw(0x1cd), (struct event_facts){.cpuid = "GenuineIntel,6,143,8"}).has &
        HAS_INS_LAT);
}

TEST(power_generations)
{
    static const struct {
        uint64_t config;
        const char *model, *cpuid;
        enum access_op op;
        bool has_cycles;
    } cases[] = {
        {0x35340401e0, NULL, "128,512", OP_LOAD, true},
        {0x353c0401e0, "Power11", NULL, OP_STORE, true},
        {0x34340401e0, NULL, "128,512", OP_LOAD, false}, /* A POWER10 in POWER9 mode. */
        {0x343c0401e0, "POWER9", NULL, OP_STORE, false},
        {0x10401e0, NULL, NULL, OP_UNKNOWN, false},
        {0x140401e0, NULL, "78,4610", OP_LOAD, false},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(cases); at++) {
        struct event_traits traits =
            describe("ppc64le", raw(cases[at].config),
                     (struct event_facts){.pmu_model = cases[at].model, .cpuid = cases[at].cpuid});
        assert_int_equal(traits.source, SOURCE_POWER);
        assert_int_equal(traits.op, cases[at].op);
        assert_int_equal(!!(traits.has & HAS_P_STAGE_CYC), cases[at].has_cycles);
    }
}

TEST(a_software_events_sier_is_not_decoded)
{
    const struct arch *arch = arch_find("ppc64le");
    uint64_t larx_stcx = 7 << 15;
    struct register_set registers = {UINT64_C(1) << 43, &larx_stcx, false};
    struct event_traits traits =
        describe("ppc64le", (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = 2},
                 (struct event_facts){.name = "page-faults"});
    struct measurement measurement = {
        .addr = 0x1000, .addr_origin = ADDR_SAMPLED, .data_src = 0x1e05080021, .has = UINT8_MAX};

    assert_int_equal(arch->interpret(&traits, &registers, &measurement), SKIP_NONE);
    assert_int_equal(measurement.lock, LOCK_UNKNOWN);
    assert_int_equal(measurement.op, OP_UNKNOWN);
    assert_int_equal(measurement.addr_origin, ADDR_SAMPLED);
    assert_int_equal(measurement.has, HAS_DATA_SRC);
    assert_null(arch->register_view(arch, &traits, UINT64_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings),
        cmocka_unit_test(pebs_is_known_by_its_code_under_any_name),
        cmocka_unit_test(precise_events_on_amd_are_ibs),
        cmocka_unit_test(ice_lake_is_known_by_its_model),
        cmocka_unit_test(power_generations),
        cmocka_unit_test(a_software_events_sier_is_not_decoded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
