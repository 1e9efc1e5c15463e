"""The latency probe: what it measures, and what it promises not to do."""
import functools
import os
import platform
import statistics
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import (MEMREC, memrec, meta, need_program, need_root, need_timer, ordinary_user,
                     query, report, run, scalar, workload)
from known_answers import score, worst_share_error
from latencies import mean_ns, median_ns, share, weighted_share

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the probe is for x86-64")

DD = ("dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=1M")


def record(path, *arguments, **options):
    return memrec("--source", "timer", "-t", "load", "-o", path, *arguments, **options)


@functools.lru_cache(maxsize=None)
def probe_refusal():
    with tempfile.TemporaryDirectory() as folder:
        return record(Path(folder) / "db", "true").stderr.partition("no latency weights: ")[2]


@pytest.fixture
def db(tmp_path):
    """Where to record, in a test that needs the probe. Only a missing prerequisite skips it."""
    need_timer()
    refusal = probe_refusal()
    if any(cause in refusal for cause in ("permission", "built without", "lockdown", "clock")) or (
            refusal and not Path("/sys/kernel/btf/vmlinux").exists()):
        pytest.skip(f"needs the latency probe: {refusal.splitlines()[0]}")
    assert not refusal
    return tmp_path / "db"


def record_patterns(db, *patterns):
    program = workload("access_patterns.c")
    output = record(db, program, 500, *patterns).stdout
    return score(db, output, program), output


def test_dd_has_weights_in_user_and_kernel_code(db):
    record(db, *DD)
    assert weighted_share(db, "ip < 0") > 0.3
    assert weighted_share(db, "ip > 0") > 0.3
    rows = report(db, "--sort=local_weight,ins_lat")
    assert {row["ins_lat"] for row in rows} == {"N/A"}
    assert all(row["local_weight"] == "N/A" or int(row["local_weight"]) > 0 for row in rows)
    assert 500 < float(meta(db)["cpu_mhz"]) < 7000 and int(meta(db)["clock_resolution_ns"]) >= 1
    assert "weight_note" not in meta(db)


def test_a_sample_has_a_weight_and_a_level_or_the_reason_for_none(db):
    memrec("--source", "timer", "-o", db, workload("access_patterns.c"), 500)
    assert query(db, """
        select distinct mem is null, weight_note, new_timing is null, ins_lat, p_stage_cyc
        from samples where weight is not null""") == [(0, None, 0, None, None)]
    assert query(db, """select distinct weight_note is null, new_timing from samples
                        where weight is null""") == [(0, None)]
    assert all(mem.endswith("(inferred)") for mem, in query(db, """
        select distinct mem from samples where mem is not null"""))


def test_a_tick_keeps_its_own_address(db):
    """The probe's would recur, as if the lines were cached."""
    record_known(db, "floats")
    samples, lent, lines = query(db, """
        select count(*), total(addr_origin = 'probe'), count(distinct addr >> 6)
        from samples where sym = 'floats'""")[0]
    assert samples > 200 and not lent and lines > 0.99 * samples


def test_addresses_are_those_of_the_same_instruction(db):
    patterns, _ = record_patterns(db)
    for name in ("chase", "gather", "stream", "update", "cached"):
        rows = query(db, "select addr from samples where sym = ? and mem not null and addr", name)
        assert len(rows) > 10
        assert all(patterns[name].step_of(address) is not None for address, in rows)


def test_a_chase_in_the_cache_reads_as_hits(db):
    record_patterns(db, "chase:16")
    assert mean_ns(db, "sym = 'chase'") < 15
    # After another program's turn on the CPU the lines do miss, and many samples share that timing.
    hits = "mem = 'cache hit (inferred)'", "sym = 'chase' and weight"
    assert share(db, *hits, by="new_timing") > 0.9 and share(db, *hits) > 0.7


@pytest.mark.alone
def test_a_chase_in_memory_agrees_with_its_own_clock(db):
    # The program's clock includes the ticks, so they are few. Its usual slice had no competition.
    output = record(db, "-F", 1000, workload("access_patterns.c"), 1500, "chase:262144").stdout
    slices = [map(int, line.split()[2:]) for line in output.splitlines()
              if line.startswith("slice ")]
    own_ns = statistics.median((end - begin) / steps for begin, end, _, steps in slices)
    # On Zen 5 the probe reads 7 to 14% below that.
    assert mean_ns(db, "sym = 'chase'") == pytest.approx(own_ns, rel=0.25)
    assert weighted_share(db, "sym = 'chase'") > 0.8


def test_a_gather_reads_as_memory_though_its_next_loads_are_in_flight(db):
    record_patterns(db, "gather:262144")
    assert share(db, "mem like '%RAM%'", "sym = 'gather' and weight") > 0.8
    assert mean_ns(db, "sym = 'gather'") > 30


def record_known(db, loop):
    output = record(db, "--", workload("known_latencies.c"), 800, loop).stdout.split()
    return int(output[0]), float(output[1])


def test_each_load_of_a_loop_has_its_own_latency(db):
    small, step_ns = record_known(db, "mixed")
    assert median_ns(db, f"sym = 'mixed' and addr = {small}") < 15
    assert mean_ns(db, f"sym = 'mixed' and addr != {small}") > step_ns / 3


def test_a_rare_miss_counts_by_access_and_not_by_tick(db):
    small, _ = record_known(db, "rare")
    missed = f"addr not between {small} and {small + 1024}"
    assert share(db, missed, "sym = 'rare' and weight") > 0.25
    assert share(db, "mem like '%RAM%'", f"sym = 'rare' and weight and {missed}") > 0.8
    assert median_ns(db, f"sym = 'rare' and not {missed}") < 15
    # The true share is 0.05. Hits overlap with other work, and so get too few ticks.
    assert 0.02 < share(db, missed, "sym = 'rare' and weight", by="accesses") < 0.2
    assert median_ns(db, "sym = 'rare'") < 15


def test_a_stream_says_where_it_comes_from_and_has_no_latency(db):
    record_known(db, "stream")
    assert share(db, "mem like 'stream from%RAM%' and weight is null and weight_note = 'stream'",
                 "sym = 'stream'") > 0.9


def test_a_stream_in_the_first_level_cache_reads_as_hits(db):
    record_known(db, "small-stream")
    assert share(db, "mem = 'cache hit (inferred)' and weight", "sym = 'stream'") > 0.9


def test_loads_that_the_program_prefetched_do_not_read_as_ram(db):
    record_known(db, "prefetched")
    assert share(db, "mem = 'prefetched (inferred)' and weight is null and "
                     "weight_note = 'prefetched'", "sym = 'prefetched'") > 0.9


@pytest.mark.alone
def test_a_line_is_contended_while_another_thread_writes_to_it(db):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    record_known(db, "contended")
    # On a busy machine the two threads do not always run at once.
    together = """sym = 'count' and time_ns / 2000000 in (
        select time_ns / 2000000 from samples where sym = 'count' group by 1
        having min(tid) < max(tid) and total(cost) > 3000000)"""
    if scalar(db, f"select count(*) from samples where {together}") < 50:
        pytest.skip("needs two threads to run at once")
    assert share(db, "mem = 'contended line (inferred)' and weight is null", together) > 0.9


@pytest.mark.alone
def test_counters_in_lines_of_their_own_are_not_contended(db):
    record_known(db, "padded")
    assert share(db, "mem = 'contended line (inferred)'", "sym = 'count'") == 0
    assert share(db, "mem = 'cache hit (inferred)'", "sym = 'count'") > 0.9


@pytest.mark.parametrize("loop", ["floats", "clocked"])
def test_a_branch_on_floating_point_or_the_time_does_not_end_the_run_ahead(db, loop):
    record_known(db, loop)
    assert share(db, "mem like '%RAM%' and weight", f"sym = '{loop}'") > 0.7


def test_shares_of_time_do_not_move(db):
    program = workload("access_patterns.c")
    output = memrec("--source=timer", "-U", "-F", 4000, "-o", db, program, 1000).stdout
    assert weighted_share(db) > 0.5
    assert worst_share_error(score(db, output, program)) < 5


def record_phases(db, *scenario, launcher=()):
    """Returns each phase as (code, region, its samples' addresses if they have a weight)."""
    program = workload("changing_spaces.c", "-O2", "-no-pie")
    output = run(*launcher, MEMREC, "--source=timer", "-U", "-o", db, "--", program, *scenario)
    phases = []
    for line in output.stdout.splitlines():
        tid, begin, end, code, region = map(int, line.split())
        if not launcher:
            Path(f"/tmp/perf-{tid}.map").unlink(missing_ok=True)
        rows = query(db, """select addr from samples where tid = ? and time_ns between ? and ?
                            and ip between ? and ? and weight and addr""",
                     tid, begin, end, code, code + 32)
        phases.append((code, region, [address for address, in rows]))
    return phases


def check_phases(phases):
    assert all(set(addresses) <= {region} for _, region, addresses in phases)
    assert len({region for _, region, addresses in phases if addresses}) >= 2


@pytest.mark.parametrize("scenario", ["threads", "forks", "exec", "rewrite", "mprotect", "remap"])
def test_no_sample_gets_another_codes_address(db, scenario):
    check_phases(record_phases(db, scenario))


def test_libraries_that_take_turns_at_one_address(db):
    libraries = [workload("changing_spaces.c", "-shared", "-Wl,-Bsymbolic", f"-DREGION={region}")
                 for region in (1, 2)]
    phases = record_phases(db, "dlopen", *libraries)
    assert len({code for code, _, _ in phases}) < len(phases) / 2
    check_phases(phases)


@pytest.mark.parametrize("scenario", ["device", "moved-device"])
def test_a_device_mapped_over_allowed_memory_is_never_read(db, scenario):
    phases = record_phases(db, scenario)
    assert any(addresses for _, region, addresses in phases if region)
    assert not any(addresses for _, region, addresses in phases if not region)
    assert scalar(db, "select count(*) from samples where sym = 'loop_through'") > 100


def test_the_same_loop_over_ordinary_memory_is_timed(db):
    assert any(addresses for _, _, addresses in record_phases(db, "through"))


def test_mapping_data_all_the_time_voids_no_execution(db):
    record(db, "-U", workload("mapping_churn.c"))
    assert weighted_share(db, "sym = 'walk'") > 0.8


def test_in_a_pid_namespace(db):
    launcher = (need_program("unshare"), "--pid", "--fork", "--mount-proc")
    if run(*launcher, "true", status=None).returncode:
        pytest.skip("needs permission to make a pid namespace")
    check_phases(record_phases(db, "forks", launcher=launcher))


@pytest.mark.parametrize("target", ["--pid", pytest.param("-a", marks=pytest.mark.alone)])
def test_a_process_that_was_already_running(db, target):
    with subprocess.Popen([workload("access_patterns.c"), "60000", "chase:16"]) as busy:
        try:
            record(db, target, *[busy.pid] * (target == "--pid"), "--", "sleep", 2)
        finally:
            busy.kill()
    assert weighted_share(db, f"pid = {busy.pid} and sym = 'chase'") > 0.3


def test_a_cgroup(db):
    need_root("to make a cgroup")
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()
              if line.split()[2] == "cgroup2"]
    if not mounts or not os.access(mounts[0], os.W_OK):
        pytest.skip("needs a writable cgroup2 filesystem")
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].split("\n")[0]
    group = Path(mounts[0], own, f"memrec-test-{os.getpid()}")
    group.mkdir()
    try:
        record(db, "-G", group.relative_to(mounts[0]), "--", "sh", "-c",
               'echo $$ > "$0/cgroup.procs"; exec "$1" 500 chase:16', group,
               workload("access_patterns.c"))
    finally:
        group.rmdir()
    assert weighted_share(db, "sym = 'chase'") > 0.5
    assert scalar(db, "select count(distinct pid) from samples") == 1


def test_results_are_unchanged_and_no_value_is_stored(db, tmp_path):
    secret = "c0nf1d3n"
    text = tmp_path / "text"
    text.write_text("".join(f"{secret * 4}{n * 7919 % 100003}\n" for n in range(200000)))
    assert record(db, "sort", text).stdout == run("sort", text).stdout
    assert weighted_share(db) > 0.2
    assert secret[:6].encode() not in db.read_bytes()
    turns = [(secret * 2)[n:n + 8].encode() for n in range(8)]
    assert not any(struct.pack(">Q", *struct.unpack("<Q", turn)) in db.read_bytes()
                   for turn in turns)


def test_no_probe_gives_no_weights_and_says_so(tmp_path):
    need_timer()
    db = tmp_path / "db"
    result = record(db, "--no-probe", workload("access_patterns.c"), 100, "chase:16")
    assert "no latency" not in result.stderr and "--no-probe" in meta(db)["weight_note"]
    assert weighted_share(db) == 0


def test_stores_alone_are_not_timed_but_kernel_code_is_read(db):
    memrec("--source", "timer", "-t", "store", "-o", db, *DD)
    assert query(db, "select count(weight), max(ip < 0) from samples") == [(0, 1)]


def test_without_permission_recording_goes_on():
    need_root("to become a user who may not use BPF")
    with ordinary_user(MEMREC, workload("access_patterns.c")) as (folder, options):
        result = run("./memrec", "--source=timer", "./access_patterns", 100, "chase:16", **options)
        lines = [line for line in result.stderr.splitlines() if "weights" in line]
        note = meta(folder / "memrec.db")["weight_note"]
        assert len(lines) == 1 and note in lines[0]
        assert "CAP_BPF" in note or "built without" in note
        assert weighted_share(folder / "memrec.db") == 0


def test_check_promises_kernel_code_only_if_it_can_be_read():
    need_root("to hand out capabilities")
    need_timer()
    with ordinary_user(MEMREC) as (folder, _):
        rows = run(need_program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
                   "--inh-caps=+perfmon", "--ambient-caps=+perfmon", "./memrec", "--source=timer",
                   "--check", cwd=folder).stdout.splitlines()
    assert any(row.startswith("Kernel code") and "no: the timer needs" in row for row in rows)


def test_two_capabilities_are_enough(db):
    need_root("to hand out capabilities")
    capabilities = "+bpf,+perfmon"
    with ordinary_user(MEMREC, workload("access_patterns.c")) as (folder, _):
        run(need_program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}", "./memrec",
            "--source=timer", "./access_patterns", 300, "chase:16", cwd=folder,
            env={**os.environ, "HOME": str(folder)})
        assert weighted_share(folder / "memrec.db", "sym = 'chase'") > 0.5
