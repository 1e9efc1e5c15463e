"""Which events memrec opens on each kind of machine, and what it says when it is refused."""
import errno
import re

import machines as m
import pytest
from harness import memrec, meta, need_timer
from machines import run_on

WEIGHT, WEIGHT_STRUCT, PHYS_ADDR, DATA_PAGE_SIZE = 1 << 14, 1 << 24, 1 << 19, 1 << 22
SIER_AND_MMCRA, SIER2_AND_SIER3 = 3 << 43, 3 << 49


def field_values(outcome, name):
    """Of each event that --dry-run printed, but those of page faults, which come last."""
    listing = outcome.stdout.split("fault starts:")[0]
    return re.findall(rf"^  {name} +(.*)$", listing, re.M)


@pytest.mark.parametrize("machine, cpu, expected", [
    (m.NEHALEM, 0, [(4, 0x100b, 30, 2, 0)]),
    (m.SANDY_BRIDGE, 0, [(4, 0x1cd, 30, 2, 0), (4, 0x2cd, 0, 2, 0)]),
    (m.SKYLAKE, 0, [(4, 0x1cd, 30, 3, 0), (4, 0x82d0, 0, 3, 0)]),
    (m.ICE_LAKE, 3, [(4, 0x1cd, 30, 3, 0), (4, 0x82d0, 0, 3, 0)]),
    (m.SAPPHIRE_RAPIDS, 3, [(4, 0x8203, 0, 0, 0), (4, 0x1cd, 30, 2, 0x8203), (4, 0x2cd, 0, 3, 0)]),
    (m.GRANITE_RAPIDS, 0, [(4, 0x1cd, 30, 2, 0), (4, 0x2cd, 0, 3, 0)]),
    (m.GRACEMONT, 0, [(4, 0x5d0, 30, 3, 0), (4, 0x6d0, 0, 2, 0)]),
    (m.ALDER_LAKE, 1, [(4, 0x8203, 0, 0, 0), (4, 0x1cd, 30, 2, 0x8203), (4, 0x2cd, 0, 3, 0)]),
    (m.ALDER_LAKE, 2, [(10, 0x5d0, 30, 3, 0), (10, 0x6d0, 0, 2, 0)]),
    (m.METEOR_LAKE, 2, [(10, 0x5d0, 30, 3, 0), (10, 0x6d0, 0, 3, 0)]),
    (m.METEOR_LAKE, 0, [(4, 0x1cd, 30, 2, 0), (4, 0x2cd, 0, 3, 0)]),
    (m.ZEN3, 0, [(11, 1 << 19, 0, 0, 0)]),
    (m.ZEN5, 0, [(11, 1 << 19, 0, 0, 0)]),
    (m.NEOVERSE_N1, 0, [(9, 0x600010003, 0, 0, 0)]),
    (m.POWER8, 0, [(4, 0x10401e0, 0, 0, 0)]),
    (m.POWER9, 0, [(4, 0x34340401e0, 0, 0, 0), (4, 0x343c0401e0, 0, 0, 0)]),
    (m.POWER10, 0, [(4, 0x35340401e0, 0, 0, 0), (4, 0x353c0401e0, 0, 0, 0)]),
    (m.POWER11, 0, [(4, 0x35340401e0, 0, 0, 0), (4, 0x353c0401e0, 0, 0, 0)]),
])
def test_default_events(machine, cpu, expected, tmp_path):
    outcome = run_on(machine, tmp_path)
    assert outcome.on_cpu(cpu, "type", "config", "config1", "precise_ip", "leader") == expected
    assert meta(outcome.db)["arch"] == machine.arch
    assert "opened, but gave no samples" in outcome.stderr


@pytest.mark.parametrize("machine, options, fields, expected", [
    (m.SKYLAKE, "-t load --ldlat 200", "config config1", [(0x1cd, 200)]),
    (m.SKYLAKE, "-t load --ldlat 0", "config1", [(3,)]),
    (m.SKYLAKE, "-t STORE -K", "config exclude_user exclude_kernel", [(0x82d0, 1, 0)]),
    (m.SKYLAKE, "-t load -F 999 -U", "freq sample_period exclude_kernel", [(1, 999, 1)]),
    (m.SKYLAKE, "-t load -F max", "sample_period", [(100000,)]),
    (m.SKYLAKE.but(privileged=0), "-t load", "exclude_kernel", [(1,)]),
    (m.SKYLAKE.but(privileged=0, paranoid=1), "-t load", "exclude_kernel", [(0,)]),
    (m.SKYLAKE.but(release="4.0.9"), "-t load", "use_clockid", [(0,)]),
    (m.SKYLAKE, "-t load -I", "sample_regs_intr", [(0xff0fff,)]),
    (m.ICE_LAKE, "-t load -I --user-regs", "sample_regs_intr sample_regs_user",
     [(0xffffffff00ff0fff, 0xff0fff)]),
    (m.ICE_LAKE, "-t load -IAX,r8,XMM1,", "sample_regs_intr", [(1 | 1 << 16 | 3 << 34,)]),
    (m.GRANITE_RAPIDS, "-t store -c 127", "freq precise_ip", [(0, 2)]),
    (m.GRANITE_RAPIDS, "-t store -c 128", "freq precise_ip", [(0, 3)]),
    (m.GRACEMONT, "-t store", "precise_ip", [(3,)]),
    (m.SAPPHIRE_RAPIDS, "-t store", "config", [(0x2cd,)]),
    (m.ZEN3, "-U -c 1000", "exclude_kernel sample_period", [(0, 992)]),
    (m.ZEN3, "-I", "sample_regs_intr", [(0xff0fff,)]),
    (m.ZEN5, "-c 16", "sample_period", [(0x90,)]),
    (m.ZEN5.but(privileged=0), "", "exclude_kernel config2", [(1, 1)]),
    (m.ZEN5.but(privileged=0, ibs_filters_modes=1), "", "exclude_kernel config2", [(1, 0)]),
    (m.ZEN5, "-t load --ldlat 256", "config1", [(256,)]),
    (m.ZEN5, "-t load --ldlat 30", "config1", [(0,)]),
    (m.ZEN5, "--ldlat 256", "config1", [(0,)]),
    (m.NEOVERSE_N1, "-t load", "config config2 freq use_clockid", [(0x200010003, 30, 0, 1)]),
    (m.NEOVERSE_N1, "-t store -c 5000", "config config2 sample_period", [(0x400010003, 0, 4864)]),
    (m.NEOVERSE_N1, "-c 1", "sample_period", [(1024,)]),
    (m.NEOVERSE_N1.but(privileged=0), "", "config exclude_kernel", [(0x600010001, 1)]),
    (m.NEOVERSE_N1.but(spe_filters=0), "", "config config2", [(0x10003, 0)]),
    (m.POWER8, "-t load", "sample_regs_intr", [(SIER_AND_MMCRA,)]),
    (m.POWER9, "-t load", "sample_regs_intr", [(SIER_AND_MMCRA,)]),
    (m.POWER10, "-t load -Ir3", "sample_regs_intr", [(SIER_AND_MMCRA | SIER2_AND_SIER3 | 8,)]),
    (m.POWER10.but(lockdown=1), "-t load", "sample_regs_intr", [(0,)]),
])
def test_options_reach_the_event(machine, options, fields, expected, tmp_path):
    assert run_on(machine, tmp_path, *options.split()).on_cpu(0, *fields.split()) == expected


@pytest.mark.parametrize("release, present, absent, note", [
    ("5.12.0", WEIGHT_STRUCT | PHYS_ADDR | DATA_PAGE_SIZE, WEIGHT, ""),
    ("5.11.0", WEIGHT | PHYS_ADDR | DATA_PAGE_SIZE, WEIGHT_STRUCT, ""),
    ("5.4.0", WEIGHT | PHYS_ADDR, DATA_PAGE_SIZE, "this kernel cannot record data page sizes"),
    ("4.9.0", WEIGHT, PHYS_ADDR, "this kernel cannot record physical addresses"),
])
def test_old_kernels_lose_only_what_they_lack(release, present, absent, note, tmp_path):
    outcome = run_on(m.SKYLAKE.but(release=release), tmp_path, "-t", "load", "-p",
                     "--data-page-size", "--all-cgroups")
    [(fields,)] = outcome.on_cpu(0, "sample_type")
    assert fields & (present | absent) == present
    assert note in outcome.stderr


def test_a_refused_precise_level_does_not_cost_the_weight_struct(tmp_path):
    [(fields,)] = run_on(m.GRANITE_RAPIDS, tmp_path, "-t", "load").on_cpu(0, "sample_type")
    assert fields & WEIGHT_STRUCT


def test_each_pmu_is_opened_on_its_own_chosen_cpus(tmp_path):
    outcome = run_on(m.ALDER_LAKE, tmp_path, "--dry-run", "-t", "store", "-C", "0,2-3")
    assert field_values(outcome, "cpus") == ["0-3", "2-3", "0", "0,2-3"]
    assert "cpu_core" not in run_on(m.ALDER_LAKE, tmp_path, "--dry-run", "-C", "3").stdout

    partial = m.NEOVERSE_N1.but(pmus={"arm_spe_0": m.spe_pmu(9, "0"),
                                      "arm_spe_1": m.spe_pmu(12, "2-3")})
    outcome = run_on(partial, tmp_path)
    assert [(e["type"], e["cpu"]) for e in outcome.opened()] == [(9, 0), (12, 2), (12, 3)]
    assert "only 3 of the 4 CPUs" in outcome.stderr


@pytest.mark.parametrize("machine, options, reason", [
    (m.NO_PMU, "", "no PMU"),
    (m.intel("skylake", m.LOAD_LATENCY, m.ALL_STORES, precise=0), "", "no PEBS"),
    (m.intel("skylake", None, None), "", "neither Intel's PEBS nor AMD's IBS"),
    (m.NEHALEM, "-t store", "cannot sample stores"),
    (m.SKYLAKE.but(hardware_errno=errno.EBUSY), "", "another profiler"),
    (m.ZEN3.but(privileged=0), "", "sysctl kernel.perf_event_paranoid=1"),
    (m.ZEN3.but(privileged=0, release="6.1.0"), "", "sysctl kernel.perf_event_paranoid=0"),
    (m.ZEN3.but(privileged=0, paranoid=1, release="6.1.0"), "", "perf_event_paranoid=0"),
    (m.NEOVERSE_N1.but(pmus={"armv8_pmuv3_0": {"type": 8}}), "", "modprobe arm_spe_pmu"),
    (m.GENERIC_POWER, "", "ISAv3"),
])
def test_auto_falls_back_and_hardware_fails(machine, options, reason, tmp_path):
    automatic = run_on(machine, tmp_path, "--dry-run", *options.split())
    assert automatic.stdout.startswith("source: timer\n")
    first_line = automatic.stderr.splitlines()[0]
    assert "using the timer source" in first_line and reason in first_line

    forced = run_on(machine, tmp_path, "--source", "hardware", *options.split(), status=1)
    assert reason in forced.stderr and len(forced.stderr.splitlines()) == 1
    assert not forced.db.exists()


def test_ibs_without_addresses_is_not_chosen(tmp_path):
    outcome = run_on(m.ZEN3.but(release="5.15.0"), tmp_path, "--dry-run")
    assert "only from Linux 6.1" in outcome.stderr and "source: timer" in outcome.stdout


LOCKDOWN = {"sys/kernel/security/lockdown": "none integrity [confidentiality]"}


@pytest.mark.parametrize("machine, options, message", [
    (m.SKYLAKE.but(privileged=0), "-K", "is 2, .*sample the kernel; .*paranoid=1$"),
    (m.SKYLAKE.but(privileged=0), "-p", "physical addresses; .*paranoid=1$"),
    (m.NO_PMU.but(privileged=0), "-a", "whole CPUs; .*paranoid=0$"),
    (m.SKYLAKE.but(privileged=0, paranoid=3), "--source timer",
     "is 3, .*sample at all; .*paranoid=2$"),
    (m.NO_PMU.but(privileged=0, paranoid=4), "-a", "is 4, .*paranoid=0$"),
    (m.SKYLAKE.but(syscall_errno=errno.EPERM), "--source timer",
     "seccomp.*--cap-add"),
    (m.SKYLAKE.but(syscall_errno=errno.ENOSYS), "--source timer",
     "has no perf_event_open"),
    (m.SKYLAKE.but(syscall_errno=errno.EACCES), "--source timer",
     "SELinux"),
    (m.SKYLAKE.but(syscall_errno=errno.EMFILE), "", "ulimit -n"),
    (m.SKYLAKE.but(lockdown=1, files=LOCKDOWN), "-I", "lockdown=integrity"),
    (m.SKYLAKE.but(lockable_bytes=4096), "", "lockable memory"),
    (m.SKYLAKE, "--ldlat 70000", "ldlat can be at most 65535"),
    (m.SKYLAKE, "-F 10 -c 10", "give one of them"),
    (m.SKYLAKE, "-U -K", "exclude each other"),
    (m.SKYLAKE, "-Iflgs", "no register 'flgs'; did you mean flags"),
    (m.SKYLAKE, "-Iax,xmm0,ds", "cannot sample ds xmm0;"),
    (m.POWER9, "-Isier2", "cannot sample sier2;"),
    (m.POWER10, "--source timer -Isier3", "cpu-clock cannot sample sier3;"),
    (m.NEOVERSE_N1, "-I", "SPE samples no registers"),
])
def test_refusals_name_the_remedy(machine, options, message, tmp_path):
    outcome = run_on(machine, tmp_path, *options.split(), status=1)
    [said] = outcome.stderr.splitlines()
    assert re.search(message, said)


@pytest.mark.parametrize("machine, options, count, last", [
    (m.POWER8, "-I?", 45, "mmcra"), (m.POWER9, "-I?", 56, "siar"), (m.POWER10, "-I?", 59, "siar"),
    (m.POWER11, "--intr-regs=?", 59, "siar"), (m.POWER10, "--user-regs=?", 45, "mmcra"),
    (m.POWER10, "--source timer -I?", 45, "mmcra"), (m.SKYLAKE, "-I?", 20, "r15"),
    (m.ICE_LAKE, "-I?", 36, "xmm15"), (m.NEOVERSE_N1, "--source timer -I?", 33, "pc"),
])
def test_register_lists(machine, options, count, last, tmp_path):
    label, names = run_on(machine, tmp_path, *options.split()).stdout.split(":")
    assert (label, len(names.split()), names.split()[-1]) == ("available registers", count, last)


@pytest.mark.parametrize("machine, options, periods, note", [
    (m.NO_PMU, "--ticks-per=thread", [250000, 1000000], ""),
    (m.NO_PMU, "--ticks-per=cpu", [250000, 1000000, 3000000], ""),
    (m.NO_PMU, "-a", [250000, 1000000, 3000000], ""),
    (m.NO_PMU, "", [250000, 1000000, 1000000, 3000000], ""),  # The last two may take over.
    (m.NO_PMU, "-F 100", [10000000, 10000000], ""),
    (m.NO_PMU, "--ticks-per=thread -c 77000", [77000], ""),
    (m.NO_PMU, "--ticks-per=thread -c 1", [10000], "shortest period"),
    (m.NO_PMU.but(cpus=50), "--ticks-per=thread", [500000, 1000000], ""),
    (m.NO_PMU.but(cpus=200), "", [2000000, 2000000, 3000000],
     "500 Hz, to allow for 200 busy CPUs"),
    (m.NO_PMU.but(max_sample_rate=2000), "--ticks-per=thread", [500000, 1000000],
     "max_sample_rate=4000"),
    (m.NO_PMU.but(max_sample_rate=2000), "--ticks-per=cpu -c 1000", [500000],
     "shortest period"),
])
def test_timer_periods(machine, options, periods, note, tmp_path):
    outcome = run_on(machine, tmp_path, "--dry-run", *options.split())
    assert field_values(outcome, "sample_period") == [str(period) for period in periods]
    assert note in outcome.stderr


@pytest.mark.parametrize("limits, options, rate", [
    ({}, "", 260),
    ({"job/step/cpuset.cpus.effective": "0-7,96-103"}, "", 3125),
    ({"job/cpu.max": "1950000 100000", "job/step/cpu.max": "max 100000"}, "", 2500),
    ({"cpu.max": "50000 100000"}, "", 4000),
    ({"cpu.max": "50000 100000"}, "-a", 260),
    ({"other/cpu.max": "50000 100000", "job/cpuset.cpus.effective": ""}, "", 260),
])
def test_a_confined_command_gets_the_rate_of_its_cpus(limits, options, rate, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    machine = m.SKYLAKE.but(cpus=192, files={"proc/self/cgroup": "0::/job/step", **files})
    outcome = run_on(machine, tmp_path, "--dry-run", *options.split())
    assert field_values(outcome, "sample_freq") == [str(rate)] * 2


def test_under_lockdown_the_timer_uses_user_registers(tmp_path):
    outcome = run_on(m.NO_PMU.but(lockdown=1), tmp_path, "--dry-run", "-F", "100")
    assert "lockdown" in outcome.stderr
    assert field_values(outcome, "user_regs") and not field_values(outcome, "intr_regs")
    assert "exclude_kernel" in field_values(outcome, "flags")[1]


def test_a_rate_above_the_limit_is_lowered(tmp_path):
    outcome = run_on(m.ZEN3.but(max_sample_rate=750), tmp_path, "-F", "5k")
    assert outcome.on_cpu(0, "sample_period") == [(750,)]
    assert "sysctl kernel.perf_event_max_sample_rate=5000" in outcome.stderr


def test_dry_run_shows_the_events_and_runs_nothing(tmp_path):
    outcome = run_on(m.SAPPHIRE_RAPIDS, tmp_path, "--dry-run")
    assert re.findall(r"^(\S+):", outcome.stdout, re.M) == [
        "source", "dummy", "cpu/mem-loads-aux/", "cpu/mem-loads,ldlat=30/", "cpu/mem-stores/"]
    assert field_values(outcome, "config") == ["0x9", "0x8203", "0x1cd", "0x2cd", "0x0"]
    assert not outcome.opened() and not outcome.db.exists()


def check_rows(text):
    return {row[:24].strip(): row[25:] for row in text.splitlines()}


def test_check_names_each_restriction(tmp_path):
    rows = check_rows(run_on(m.POWER10.but(privileged=0), tmp_path, "--check").stdout)
    assert rows["Hardware sampling"] == "yes: cpu/mem-loads/ cpu/mem-stores/"
    assert rows["Source to be used"] == "power"
    assert "p_stage_cyc" in rows["Measures"]
    assert rows["Kernel code"].endswith("sudo sysctl kernel.perf_event_paranoid=1")
    assert rows["All processes (-a, -G)"].endswith("sudo sysctl kernel.perf_event_paranoid=0")
    assert rows["Data page sizes"] == "yes"

    rows = check_rows(run_on(m.NEOVERSE_N1, tmp_path, "--check").stdout)
    assert rows["Physical addresses (-p)"] == "yes"
    assert rows["Data page sizes"] == "no: Arm SPE cannot record data page sizes"


def test_check_does_not_promise_every_intel_core_stage_latencies(tmp_path):
    assert "only on cores" in check_rows(run_on(m.SKYLAKE, tmp_path, "--check").stdout)["Measures"]


def test_check_offers_no_remedy_that_would_not_help(tmp_path):
    rows = check_rows(run_on(m.NO_PMU.but(privileged=0), tmp_path, "--check").stdout)
    assert rows["Physical addresses (-p)"] == "no: the timer cannot record physical addresses"


def test_check_fails_where_nothing_works(tmp_path):
    outcome = run_on(m.SKYLAKE.but(privileged=0, paranoid=3), tmp_path, "--check",
                     "--source=timer", status=1)
    assert check_rows(outcome.stdout)["Timer sampling"].endswith("perf_event_paranoid=2")


def test_check_agrees_with_a_recording_on_this_machine(tmp_path):
    need_timer()
    memrec("-o", tmp_path / "true.db", "true")
    source = check_rows(memrec("--check").stdout)["Source to be used"]
    assert source == meta(tmp_path / "true.db")["source"]
    assert memrec("--dry-run").stdout.startswith(f"source: {source}\n")


@pytest.mark.parametrize("options", ["", "-t store", "-t load"])
def test_a_guest_whose_pebs_samples_are_empty_uses_the_timer(options, tmp_path):
    outcome = run_on(m.KVM_GUEST, tmp_path, *options.split())
    assert "using the timer source: the hypervisor hides the addresses" in outcome.stderr
    assert meta(outcome.db)["source"] == "timer"


@pytest.mark.parametrize("options", ["--source hardware -t store", "-e cpu/mem-stores/P",
                                     "-e r82d0:pp"])
def test_empty_pebs_samples_are_refused_when_asked_for(options, tmp_path):
    outcome = run_on(m.KVM_GUEST, tmp_path, *options.split(), status=1)
    assert "the hypervisor hides the addresses" in outcome.stderr


def test_a_guest_keeps_the_pebs_that_works(tmp_path):
    adaptive = run_on(m.KVM_GUEST.but(xmm=1), tmp_path, "-t", "store")
    assert meta(adaptive.db)["source"] == "pebs"
    cycles = run_on(m.KVM_GUEST.but(generic_events=1), tmp_path, "-e", "cycles:pp")
    assert cycles.on_cpu(0, "precise_ip") == [(2,)]


def test_precision_on_amd_is_that_of_ibs(tmp_path):
    zen = m.ZEN3.but(generic_events=1)
    assert run_on(zen, tmp_path, "-e", "rc1:p", "-c", "1000").on_cpu(0, "sample_period") == [(992,)]
    assert run_on(zen, tmp_path, "-e", "instructions:P").on_cpu(0, "precise_ip") == [(0,)]
    assert "only cycles" in run_on(zen, tmp_path, "-e", "instructions:p", status=1).stderr
    user = zen.but(privileged=0)
    assert run_on(user, tmp_path, "-e", "cycles:P").on_cpu(0, "precise_ip") == [(0,)]
    assert "run as root" in run_on(user, tmp_path, "-e", "cycles:pp", status=1).stderr
