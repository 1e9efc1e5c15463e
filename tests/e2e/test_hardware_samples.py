"""What the real recorder stores of the records and packets that the fake kernel writes."""
import os
import random
import re
import shutil
import subprocess

import machines as m
import pytest
from harness import BUILD, FIXTURES, memrec, memrep, meta, query, scalar, workload
from machines import KERNEL, line, run_on, sample
from perfdata_writer import PerfData
from spe_writer import BRANCH, LOAD, STORE, operation

NO_INFORMATION = 0x1e05080021
INTEL_L1_LOAD, INTEL_LOCKED_L3_LOAD, L1_STORE = 0x10268100142, 0x60652800842, 0x144
LOADS, STORES, IBS = 0x1cd, 0x2cd, 1 << 19
POWER_LOADS, POWER_STORES = 0x340401e0, 0x3c0401e0
TRUNCATED, PARTIAL = 1, 4


def rows(outcome, columns, source="samples"):
    return query(outcome.db, f"select {columns} from {source} order by 1")


def stored(outcome, columns):
    return [row[1:] for row in rows(outcome, f"id, {columns}")]


def skipped(outcome):
    return dict(rows(outcome, "reason, samples", "skipped"))


def test_pebs_samples(tmp_path):
    outcome = run_on(m.SAPPHIRE_RAPIDS, tmp_path, "-p", "--data-page-size", "--code-page-size",
                     "-Iax,xmm2", "--user-regs=sp", script=[
                         line("map", 0x7000000, 0x1000, 3) + " [heap]",
                         sample(LOADS, addr=0x7000010, weights=(35, 48, 2), data_src=INTEL_L1_LOAD),
                         sample(LOADS, cpu=3, weights=(300, 310), data_src=INTEL_LOCKED_L3_LOAD),
                         sample(STORES, addr=0, data_src=L1_STORE)])
    assert stored(outcome, "op, writes, cpu, addr, weight, ins_lat, p_stage_cyc, cost, mem") == [
        ("load", None, 0, 0x7000010, 35, 48, 2, 35, "L1 hit"),
        ("load", 1, 3, 0x7000, 300, 310, None, 300, "L3 hit"),
        ("store", 1, 0, None, None, None, None, 1, "L1 hit")]
    assert stored(outcome, "comm, data_region, phys_addr, data_page_size, code_page_size, accesses"
                  )[0] == ("workload", "heap", 0x10, 2 << 20, 4096, 1009)
    assert rows(outcome, "sample_id, ax, xmm2, xmm2_hi, user_sp", "registers")[1] == (
        2, 0x7000, 0x7000 + 36, 0x7000 + 37, 0x7000 + 7)
    assert rows(outcome, "event, source, min_latency", "events") == [
        ("cpu/mem-loads,ldlat=30/", "pebs", 30), ("cpu/mem-stores/", "pebs", None)]
    assert "no samples" not in outcome.stderr


@pytest.mark.parametrize("machine, config, expected", [
    (m.ICE_LAKE, LOADS, (40, None, 9)),
    (m.GRANITE_RAPIDS, LOADS, (40, 77, 9)),
    (m.GRANITE_RAPIDS.but(release="5.10.0"), LOADS, (40, None, None)),
    (m.ZEN3, IBS, (40, 77, None)),
    (m.POWER9, POWER_LOADS, (40, None, None)),
    (m.POWER11, POWER_LOADS, (40, 77, 9)),
])
def test_fields_that_a_driver_leaves_unset_are_null(machine, config, expected, tmp_path):
    outcome = run_on(machine, tmp_path,
                     script=[sample(config, weights=(40, 77, 9), data_src=INTEL_L1_LOAD)])
    assert stored(outcome, "weight, ins_lat, p_stage_cyc") == [expected]


@pytest.mark.parametrize("machine", [m.GRACEMONT, m.ALDER_LAKE, m.METEOR_LAKE])
def test_an_e_cores_stores_are_stores(machine, tmp_path):
    outcome = run_on(machine, tmp_path, script=[
        sample(config, cpu=3, weights=(9,), data_src=source)
        for config, source in [(0x5d0, INTEL_L1_LOAD), (0x6d0, L1_STORE)]])
    assert stored(outcome, "op, writes") == [("load", None), ("store", 1)]


@pytest.mark.parametrize("name", ["cpu_atom/mem-stores/P", "cpu_atom/event=0xd0,umask=6/pp"])
def test_an_e_cores_imported_stores_are_stores(name, tmp_path):
    data = PerfData()
    event = data.add_event(name, pmu="cpu_atom", type=10, config=0x6d0)
    data.sample(event, addr=8, weight=9, data_src=INTEL_L1_LOAD)
    memrec("--import", data.write(tmp_path / "perf.data"), "-o", tmp_path / "memrec.db")
    assert query(tmp_path / "memrec.db", "select op, writes from samples") == [("store", 1)]


@pytest.mark.parametrize("options, kept", [("cycles:pp", 5), ("cycles:upp", 4), ("cycles:P", 5)])
@pytest.mark.parametrize("machine", [m.ZEN3, m.ZEN3.but(release="5.15.0"), m.ZEN5])
def test_precise_cycles_on_amd_keep_operations_of_every_kind(machine, options, kept, tmp_path):
    outcome = run_on(machine.but(generic_events=1), tmp_path, "-e", options, script=[
        *[sample(0, data_src=INTEL_L1_LOAD, weights=(40, 77, 9))] * 3,
        sample(0, addr=0, data_src=NO_INFORMATION), sample(0, mode=KERNEL, ip=2**64 - 4096)])
    opened = outcome.opened() + outcome.opened(pid=-1)
    assert {e["precise_ip"] for e in opened if e["sample_period"] and e["read_format"]} == {2}
    assert len(stored(outcome, "ip")) == kept
    assert stored(outcome, "weight, ins_lat, p_stage_cyc")[0] == (40, 77, None)


@pytest.mark.parametrize("machine, loads, stores", [
    (m.SAPPHIRE_RAPIDS, [(0, LOADS)], [(0, STORES)]),
    (m.METEOR_LAKE, [(0, LOADS), (2, 0x5d0)], [(0, STORES), (2, 0x6d0)]),
    (m.POWER10, [(0, POWER_LOADS)], [(0, POWER_STORES)])])
def test_loads_are_ranked_first_and_apart_from_stores(machine, loads, stores, tmp_path):
    outcome = run_on(machine, tmp_path, script=[
        line("map", 0x7000000, 0x1000, 3) + " [heap]",
        line("map", 0x8000000, 0x1000, 3) + " [stack]",
        *(sample(config, cpu=cpu, addr=0x7000000, weights=(300,), data_src=INTEL_L1_LOAD)
          for cpu, config in loads),
        *(sample(config, cpu=cpu, addr=0x8000000, weights=(5,), data_src=L1_STORE)
          for cpu, config in stores * 500)])
    overview = memrep("-i", outcome.db, "--overview").stdout
    assert re.search(r"100\.0% #+ +300\.0 +\[heap\]", overview) and "[stack]" not in overview
    assert len(re.findall(r"mem-stores.*not ranked", overview)) == len(stores)
    memrep("-i", outcome.db, "--html", tmp_path / "page.html")
    assert re.search(r"mem-stores[^,]*, ranked apart", (tmp_path / "page.html").read_text())


def test_silent_events_are_named(tmp_path):
    load = sample(LOADS, weights=(40,), data_src=INTEL_L1_LOAD)
    assert "warning: cpu/mem-stores/ opened, but" in run_on(m.SKYLAKE, tmp_path,
                                                            script=[load]).stderr
    assert "warning" not in run_on(m.ALDER_LAKE, tmp_path, "-t", "load", script=[load]).stderr


IBS_OPERATIONS = [
    sample(IBS, addr=1, data_src=INTEL_L1_LOAD),
    sample(IBS, addr=2, data_src=INTEL_L1_LOAD, weights=(90,)),
    sample(IBS, addr=3, data_src=L1_STORE),
    sample(IBS, addr=0, data_src=NO_INFORMATION),
    sample(IBS, addr=4, data_src=INTEL_L1_LOAD, mode=KERNEL, ip=0xffffffff81000000),
]


@pytest.mark.parametrize("options, addresses", [
    ("", [1, 2, 3, 4]), ("-t load", [1, 2, 4]), ("-t store", [3]), ("-U", [1, 2, 3]), ("-K", [4]),
    ("--ldlat 50", [2, 3]),
])
def test_ibs_is_filtered_in_software(options, addresses, tmp_path):
    outcome = run_on(m.ZEN3, tmp_path, *options.split(), script=IBS_OPERATIONS)
    assert [addr for addr, in stored(outcome, "addr")] == addresses
    assert sum(skipped(outcome).values()) == len(IBS_OPERATIONS) - len(addresses)


def test_ibs_on_whole_cpus_keeps_only_the_command(tmp_path):
    outcome = run_on(m.ZEN3.but(release="6.1.0"), tmp_path, script=[
        sample(IBS, addr=1, data_src=INTEL_L1_LOAD, pid=1),
        sample(IBS, addr=2, data_src=INTEL_L1_LOAD, cpu=2)])
    assert stored(outcome, "addr, comm") == [(2, "workload")]
    assert skipped(outcome) == {"filtered": 1}


@pytest.fixture
def sleepers():
    processes = [subprocess.Popen(["sleep", "600"]) for _ in range(2)]
    yield ",".join(str(process.pid) for process in processes)
    for process in processes:
        process.kill()
        process.wait()


def test_ibs_on_whole_cpus_is_opened_once_for_all_attached_threads(sleepers, tmp_path):
    first = int(sleepers.split(",")[0])
    outcome = run_on(m.ZEN3.but(release="6.1.0"), tmp_path, "--pid", sleepers, script=[
        sample(IBS, addr=1, data_src=INTEL_L1_LOAD, pid=1),
        sample(IBS, addr=2, data_src=INTEL_L1_LOAD, pid=first)])
    assert stored(outcome, "addr, pid, comm") == [(2, first, "sleep")]
    assert [e["cpu"] for e in outcome.opened(pid=-1) if e["read_format"]] == [0, 1, 2, 3]


def test_power_samples(tmp_path):
    outcome = run_on(m.POWER10.but(running_percent=50), tmp_path, script=[
        sample(POWER_LOADS, addr=2**64 - 1, weights=(10, 7, 0), data_src=0x200200142,
               sier=0x2408002),
        sample(POWER_STORES, weights=(3200, 2047, 35), data_src=0x183600808044,
               sier=0x002000000263800c),
        sample(POWER_STORES, addr=0, data_src=NO_INFORMATION | 4, sier=0x2610000)])
    assert stored(outcome, "op, addr, weight, ins_lat, p_stage_cyc, locked, mem, accesses") == [
        ("load", None, 10, 7, 0, "No", "L1 hit", 2018),
        ("store", 0x7000, 3200, 2047, 35, "Yes", "Remote socket, same board Any cache hit", 2018),
        ("store", None, None, None, None, "No", None, 2018)]
    assert rows(outcome, "sample_id, sier_type, sier_source, sier_subsource, sier_sdar_valid",
                "power_samples") == [(1, 1, 1, 0, 0), (2, 7, 6, 1, 1), (3, 2, 0, 0, 1)]


@pytest.mark.parametrize("machine, mantissa, has_sier2", [(m.POWER9, 72, 0), (m.POWER10, 200, 1)])
def test_the_mantissa_is_wider_on_power10(machine, mantissa, has_sier2, tmp_path):
    mmcra_bit = 44
    outcome = run_on(machine, tmp_path, script=[
        sample(POWER_LOADS, addr=0x16413571 - mmcra_bit, data_src=0x200200142, sier=0x2608002)])
    assert rows(outcome, "mmcra_mantissa, mmcra_exponent, sier2_finish_cyc is not null",
                "power_samples") == [(mantissa, 2, has_sier2)]


def test_power_says_nothing_of_locks_without_sier(tmp_path):
    outcome = run_on(m.POWER10.but(lockdown=1), tmp_path,
                     script=[sample(POWER_LOADS, data_src=0x200200142)])
    assert stored(outcome, "mem, locked") == [("L1 hit", None)]


def test_an_import_has_the_view_too(tmp_path):
    """The kernel's driver decoded the same registers into the sample's weights."""
    db = tmp_path / "memrec.db"
    memrec("--import", FIXTURES / "power10-guest/injected-mem-loads-allregs.data", "-o", db)
    agreeing = scalar(db, "select count(*) from samples join power_samples on sample_id = id"
                          " where weight = mmcra_mantissa << 2 * mmcra_exponent"
                          " and ins_lat = sier2_finish_cyc and p_stage_cyc = sier2_dispatch_cyc")
    assert agreeing == scalar(db, "select count(*) from samples") > 0


def test_power8_is_split_by_operation_in_software(tmp_path):
    outcome = run_on(m.POWER8, tmp_path, "-t", "store", script=[
        sample(0x10401e0, addr=1, data_src=0x200200142), sample(0x10401e0, addr=2, data_src=0x144)])
    assert stored(outcome, "op, addr, weight") == [("store", 2, None)]


@pytest.mark.parametrize("seed", range(2))
def test_records_survive_the_rings_wrapping(seed, tmp_path):
    """Rings of 64 KiB take records of 104 and more bytes, which never divide them."""
    rng = random.Random(seed)
    truth = [(rng.randrange(2), rng.randrange(1, 2**47), rng.randrange(1, 2**16))
             for _ in range(8000)]
    outcome = run_on(m.SKYLAKE.but(lockable_bytes=4 * 65536), tmp_path, "-Iax,bx", script=[
        sample(LOADS, cpu=cpu, addr=addr, weights=(weight,), data_src=INTEL_L1_LOAD)
        for cpu, addr, weight in truth])
    assert [row[1:] for row in rows(outcome, "time_ns, cpu, addr, weight")] == truth
    assert scalar(outcome.db, "select count(*) from samples join registers on sample_id = id"
                              " where bx = addr + 1") == len(truth)


def test_192_cpus_at_the_default_rate_lose_nothing(tmp_path):
    outcome = run_on(m.SAPPHIRE_RAPIDS.but(cpus=192), tmp_path, script=[line("flood", 2000)])
    written = int((outcome.root / "fake/flooded").read_text())
    assert 190000 < written <= 200000
    assert rows(outcome, "count(*), count(distinct cpu)") == [(written, 192)]
    assert meta(outcome.db)["lost_samples"] == 0


@pytest.mark.parametrize("release", ["6.12.0", "5.15.0"])
def test_every_sample_of_an_overflow_is_stored_or_counted(release, tmp_path):
    machine = m.SKYLAKE.but(cpus=1, release=release, lockable_bytes=65536, max_sample_rate=10**7)
    outcome = run_on(machine, tmp_path, "-t", "load", "-F", "10m",
                     script=[line("flood", 3), sample(LOADS, data_src=INTEL_L1_LOAD)])
    lost = meta(outcome.db)["lost_samples"]
    assert scalar(outcome.db, "select count(*) from samples") + lost == 30001


def test_what_the_power_driver_discards_is_not_lost(tmp_path):
    load = sample(POWER_LOADS, data_src=0x200200142)
    discard = line("discard", 0, POWER_LOADS, 7)
    outcome = run_on(m.POWER10, tmp_path, "-t", "load", script=[load, discard, load])
    assert skipped(outcome) == {"no access": 7}

    machine = m.POWER10.but(cpus=1, lockable_bytes=1 << 18, max_sample_rate=10**7)
    for end in [], [discard, load]:
        outcome = run_on(machine, tmp_path, "-t", "load", "-F", "10m",
                         script=[line("flood", 3), *end])
        accounted = scalar(outcome.db, "select count(*) from samples") + sum(
            skipped(outcome).values())
        assert accounted == 30000 + (8 if end else 0)
        assert skipped(outcome).get("no access", 0) <= (7 if end else 0)


def spe_record(ticks, addr, kind=LOAD, total=337):
    """An access that DRAM served; 55 bytes."""
    return operation(kind=kind, addr=addr, physical=addr & 0xfffff, total=total, events=0x31e,
                     source=14, ticks=ticks)


def aux(packets, cpu=0, flags=0):
    return f"{line('aux', cpu, flags)} {packets.hex()}"


def test_spe_samples(tmp_path):
    outcome = run_on(m.NEOVERSE_N1, tmp_path, "-c", "2048", script=[
        line("map", 0x7000000, 0x1000, 3) + " [heap]", line("switch", 1),
        aux(spe_record(100, 0x7000008) + spe_record(200, 0x7000010, STORE, total=40) +
            spe_record(300, 0, BRANCH), cpu=1)])
    assert stored(outcome, "op, cpu, comm, ip, addr, phys_addr, data_region, mem, accesses") == [
        ("load", 1, "workload", 0x400120, 0x7000008, 8, "heap", "RAM hit", 2048),
        ("store", 1, "workload", 0x400120, 0x7000010, 16, "heap", None, 2048)]
    assert stored(outcome, "weight, issue_lat, translation_lat, ins_lat") == [
        (337, 5, 1, None), (40, 5, 1, None)]
    assert scalar(outcome.db, "select max(time_ns) - min(time_ns) from samples") == 800
    assert skipped(outcome) == {"no access": 1}


def test_attached_threads_share_their_cpus_aux_area(sleepers, tmp_path):
    outcome = run_on(m.NEOVERSE_N1, tmp_path, "--pid", sleepers,
                     script=[line("switch", 2), aux(spe_record(100, 8), cpu=2)])
    assert len(outcome.opened()) == 8
    assert stored(outcome, "addr, cpu") == [(8, 2)]


def test_late_packets_meet_the_maps_of_their_own_time(tmp_path):
    region = line("map", 0x7000000, 0x1000, 3)
    pause = line("until", 400 * 10**6)
    outcome = run_on(m.NEOVERSE_N1.but(scripted_clock=1), tmp_path, script=[
        f"{region} [heap]", line("switch", 0), line("at", 5000), f"{region} [stack]", pause,
        aux(spe_record(100, 0x7000008) + spe_record(1000, 0x7000008))])
    assert stored(outcome, "data_region") == [("heap",), ("stack",)]


@pytest.mark.parametrize("options", ["", "-a", "--source timer -t load -e arm_spe//"])
def test_packets_that_fill_no_page_are_fetched(options, tmp_path):
    """The script, and so the command, ends only once the recorder has stopped the event."""
    outcome = run_on(m.NEOVERSE_N1, tmp_path, *options.split(), script=[
        line("switch", 3), line("hold", 3), aux(spe_record(100, 8), cpu=3), line("hold", 3)])
    assert stored(outcome, "addr, pid is not null") == [(8, 1)]


def start_on_neoverse(root, *arguments, **settings):
    """The script is a FIFO, so that it can depend on what the command does."""
    m.NEOVERSE_N1.but(**settings).install(root)
    os.mkfifo(root / "fake/script")
    shutil.copy(BUILD / "libmemrec-heap.so", root)
    return subprocess.Popen([shutil.copy(BUILD / "tests/memrec_fake", root), *arguments], cwd=root,
                            env={**os.environ, "FAKE_KERNEL": str(root)})


def names_of_a_freed_block(root, late_ms):
    """The size and region that a sample in a block gets, when its packets come after the free."""
    os.mkfifo(root / "told")
    with start_on_neoverse(root, "--heap", workload("told_accesses.c"), "fake/gate",
                           "told", scripted_clock=1) as recorder:
        addr, *times = map(int, (root / "told").read_text().split())
        boot = int((root / "fake/boot_time").read_text())
        packets = b"".join(spe_record((time - boot) // 8, addr) for time in times)
        delay = line("until", max(times[0] + late_ms * 10**6, times[1] + 10**6) - boot)
        (root / "fake/script").write_text("\n".join([line("switch", 0), delay, aux(packets)]))
    assert recorder.returncode == 0
    in_use, freed = query(root / "memrec.db",
                          "select time_ns, alloc_size, region from samples order by 1")
    assert [times[0] - in_use[0], times[1] - freed[0]] == [(time - boot) % 8 for time in times]
    assert freed[1:] == (None, None)
    return in_use[1:]


@pytest.mark.parametrize("late_ms", [0, 400])
def test_spe_samples_get_the_allocation_and_region_of_their_time(late_ms, tmp_path):
    """The recorder flushes the hardware every 150 ms, and waits for three times as long."""
    assert names_of_a_freed_block(tmp_path, late_ms) == (1000, "first")


def test_late_spe_samples_never_get_those_of_a_later_time(tmp_path):
    assert names_of_a_freed_block(tmp_path, 1500) in [(1000, "first"), (None, None)]


@pytest.mark.parametrize("namespace, believed", [("pid:[4026531836]", 1), ("pid:[4026532500]", 0)])
def test_the_hosts_thread_ids_are_not_used_in_a_container(namespace, believed, tmp_path):
    (tmp_path / "proc/self/ns").mkdir(parents=True)
    (tmp_path / "proc/self/ns/pid").symlink_to(namespace)
    with start_on_neoverse(tmp_path, "cat", "fake/gate"):
        (tmp_path / "fake/script").write_text(
            "\n".join([line("switch", 0), aux(operation(tid=5000000, ticks=100))]))
    assert query(tmp_path / "memrec.db", "select tid = 5000000, comm is 'workload' from samples"
                 ) == [(believed, 1 - believed)]


def test_spe_without_hardware_filters(tmp_path):
    outcome = run_on(m.NEOVERSE_N1.but(spe_filters=0), tmp_path, "-t", "load", script=[
        line("switch", 0),
        aux(spe_record(10, 1, total=29) + spe_record(20, 2, total=30) +
            spe_record(30, 3, STORE))])
    assert stored(outcome, "addr") == [(2,)]


@pytest.mark.parametrize("seed", range(2))
def test_spe_records_survive_wrapping_truncation_and_damage(seed, tmp_path):
    """Each access is stored once, wherever the area wraps and however often SPE is stopped."""
    rng = random.Random(seed)
    script, count, truncations = [line("switch", 0)], 0, 0
    for _ in range(60):
        batch = range(count + 1, count + rng.randrange(2, 400))
        count = batch[-1]
        packets = b"".join(spe_record(100 + n, n) for n in batch)
        flags = rng.choice([0, 0, 0, TRUNCATED, PARTIAL, TRUNCATED | PARTIAL])
        if flags & PARTIAL:
            packets += spe_record(0, 0xbad)[:rng.randrange(1, 50)]
        truncations += flags & TRUNCATED
        script.append(aux(packets, flags=flags))

    outcome = run_on(m.NEOVERSE_N1.but(lockable_bytes=4 * 131072), tmp_path, script=script)
    assert count * 55 > 4 * 131072
    assert stored(outcome, "addr, ip") == [(n + 1, 0x400120) for n in range(count)]
    assert meta(outcome.db)["throttled"] == truncations
