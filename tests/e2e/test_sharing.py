"""memrep --sharing, on real runs with known answers and on synthetic hardware samples."""
import contextlib
import json
import os
import random
import re
import sqlite3

import pytest

import elf_facts
import perfdata_writer as writer
from harness import memrec, memrep, need_root, need_timer, query, report, workload

FALSE, TRUE = "false sharing", "true sharing"


def record(path, options, *arguments, flags=()):
    need_timer()
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    memrec("--source=timer", *options, "-o", path, workload("counters.c", *flags), *arguments)
    # The workers also tell each other how far they are, which is true sharing of no weight.
    return [row for row in report(path, "--sharing") if row["sym"].startswith(("add_", "read_"))]


CASES = [(pattern, kind, where, verdict)
         for pattern, verdict in [("packed", FALSE), ("shared", TRUE), ("padded", None)]
         for kind in ("atomic", "plain") for where in ("threads", "processes")]
CASES += [("packed", "atomic", "private", None), ("shared", "plain", "private", None),
          ("neighbour", "plain", "threads", FALSE), ("upper-half", "plain", "threads", TRUE),
          ("read-only", "plain", "threads", None), ("turns", "atomic", "threads", None),
          ("turns", "plain", "threads", None)]


@pytest.mark.parametrize("probe", [True, False], ids=["probe", "no-probe"])
@pytest.mark.parametrize("pattern, kind, where, verdict", CASES)
def test_counters(tmp_path, pattern, kind, where, verdict, probe):
    if probe:
        need_root("the latency probe is a BPF program")
    rows = record(tmp_path / "r.db", ["--no-probe"] * (not probe), pattern, kind, where)
    assert {(row["verdict"], row["rank"], row["threads"], row["processes"]) for row in rows} == (
        {(verdict, "1", "2", "1" if where == "threads" else "2")} if verdict else set())
    assert all((row["move_apart"] == "N/A") == (verdict == TRUE) for row in rows)


def test_the_fields_to_move_apart_are_named(tmp_path):
    rows = record(tmp_path / "r.db", [], "packed", "plain", "threads")
    assert {(row["offset"], row["size"], row["variable"], row["data_field"]) for row in rows} == {
        ("0", "8", "counters", "hits"), ("8", "8", "counters+0x8", "misses")}
    assert rows[0]["move_apart"] == (
        "struct counters.hits (offset 0) | struct counters.misses (offset 8)")


def test_a_mutex_is_moved_whole(tmp_path):
    row = record(tmp_path / "r.db", [], "mutex", "plain", "threads")[0]
    assert re.fullmatch(r"struct guarded.lock \(offset 0\) \| struct guarded.scale \(offset \d+\)",
                        row["move_apart"])


def test_data_without_a_name_has_its_type_and_mapping(tmp_path):
    row = record(tmp_path / "r.db", [], "packed", "plain", "processes")[0]
    assert row["data"] == "long int in shared anon"


def test_variables_and_offsets_stand_in_for_types(tmp_path):
    rows = record(tmp_path / "r.db", [], "packed", "atomic", "threads", flags=["-O2"])
    assert rows[0]["move_apart"] == "counters | counters+0x8"


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-g", "-funroll-loops"]], ids="".join)
def test_a_plain_update_is_a_write_though_only_its_load_is_sampled(tmp_path, flags):
    row, = record(tmp_path / "r.db", ["-t", "load"], "shared", "plain", "threads", flags=flags)
    assert (row["verdict"], row["stores"]) == (TRUE, row["loads"])


def test_unoptimised_readers_are_not_taken_for_writers(tmp_path):
    assert not record(tmp_path / "r.db", [], "read-only", "plain", "threads", flags=["-O0"])


def test_threads_that_lack_cpus_of_their_own_get_a_warning(tmp_path):
    need_timer()
    memrec("--source=timer", "-o", tmp_path / "r.db", "taskset", "-c", min(os.sched_getaffinity(0)),
           workload("counters.c"), "packed", "atomic", "threads", 200)
    text = memrep("-i", tmp_path / "r.db", "--sharing").stdout
    assert "No contended cache lines" in text and "on 1 unlisted lines" in text


# Synthetic samples.

DATA, CODE, A, B = 0x5000_0000, 0x40_0000, writer.PID, writer.PID + 1
LOAD, STORE, HIT, MISS, LOCKED = 2, 4, 2 << 5, 4 << 5, 2 << 24
L1, L2, L3, REMOTE_CACHE = (bit << 5 for bit in (8, 0x20, 0x40, 0x400))
NO_SNOOP, SNOOP_HIT, HITM, PEER, REMOTE = 2 << 19, 4 << 19, 0x10 << 19, 2 << 38, 1 << 37
ANY_CACHE = 11 << 33
INTEL_HITM = LOAD | HIT | L3 | 3 << 33 | HITM
ARM_PEER = LOAD | HIT | L2 | 2 << 33 | PEER
STORED = STORE | HIT | L1


class Run:
    """Two threads on CPUs 0 and 1 unless told otherwise."""

    def __init__(self, arch="x86_64", cpus=((0, 0, 0), (1, 0, 0)), **event):
        self.data = writer.PerfData(arch=arch)
        self.event = self.data.add_event(**event)
        self.data.topology(cpus)
        self.data.comm("app")
        self.data.mmap(CODE, 0x1000, "/bin/app")
        self.data.mmap(DATA, 0x10000, "//anon", protection="rw-")
        self.data.fork(A, B)

    def touch(self, tid, offset, source, after_ns=1000, **more):
        self.data.sample(self.event, **{**dict(
            ip=CODE + 4 * (source & 7), addr=DATA + offset, data_src=source, tid=tid, cpu=tid - A,
            weight=100 * bool(source & LOAD), time=self.data.time + after_ns), **more})

    def fight(self, offsets, *sources, rounds=20, **more):
        for _ in range(rounds):
            for source in sources:
                for tid, offset in zip((A, B), offsets):
                    self.touch(tid, offset, source, **more)
        return self

    def rows(self, tmp_path, *options):
        return report(self.data.write(tmp_path / "perf.data"), "--sharing", *options)

    def verdicts(self, tmp_path):
        return list({row["rank"]: row["verdict"] for row in self.rows(tmp_path)}.values())


@pytest.mark.parametrize("arch, source, column", [
    pytest.param("x86_64", INTEL_HITM, "local_hitm", id="intel"),
    pytest.param("x86_64", LOAD | HIT | REMOTE | ANY_CACHE | HITM, "remote_hitm", id="intel-far"),
    pytest.param("x86_64", LOAD | HIT | REMOTE_CACHE | HITM, "remote_hitm", id="intel-old-far"),
    pytest.param("x86_64", LOAD | MISS | L3 | 3 << 33 | HITM, "local_hitm", id="lion-cove"),
    pytest.param("x86_64", LOAD | HIT | L3 | REMOTE_CACHE | ANY_CACHE | 1 << 43 | HITM,
                 "local_hitm", id="amd-both-bits"),
    pytest.param("x86_64", LOAD | HIT | L3 | REMOTE_CACHE | HITM, "local_hitm", id="amd-legacy"),
    pytest.param("ppc64le", 0x824_0080_0442, "local_hitm", id="power-l2"),
    pytest.param("ppc64le", 0x1836_0080_8042, "remote_hitm", id="power-far"),
    pytest.param("aarch64", ARM_PEER, "local_peer", id="arm"),
    pytest.param("aarch64", LOAD | 15 << 33 | REMOTE | PEER, "remote_peer", id="arm-far")])
@pytest.mark.parametrize("offsets, verdict", [((0, 8), FALSE), ((8, 8), TRUE)])
def test_each_snoop_counts_once(tmp_path, arch, source, column, offsets, verdict):
    # Samples this far apart show nothing by their times.
    rows = Run(arch).fight(offsets, source, STORED, after_ns=10**8).rows(tmp_path)
    assert {row["verdict"] for row in rows} == {verdict}
    for name in ("local_hitm", "remote_hitm", "local_peer", "remote_peer"):
        assert sum(int(row[name]) for row in rows) == 40 * (name == column)
    assert [sum(int(row[name]) for row in rows) for name in ("loads", "stores")] == [40, 40]


@pytest.mark.parametrize("sources, offsets, verdicts", [
    pytest.param([LOAD | HIT | L3 | 1 << 19, STORED], (0, 8), [FALSE], id="no-snoop-result"),
    pytest.param([STORED], (0, 8), [FALSE], id="stores-alone"),
    pytest.param([INTEL_HITM], (0, 8), [FALSE], id="loads-alone"),
    pytest.param([INTEL_HITM | LOCKED], (0, 0), [TRUE], id="locked"),
    pytest.param([ARM_PEER], (0, 8), [], id="peer-of-read-only-line"),
    pytest.param([LOAD | HIT | REMOTE | ANY_CACHE | SNOOP_HIT], (0, 8), [], id="clean-far-hit"),
    pytest.param([LOAD | HIT | L1 | NO_SNOOP, STORED], (0, 8), [], id="hardware-saw-no-transfer")])
def test_kinds_of_evidence(tmp_path, sources, offsets, verdicts):
    assert Run().fight(offsets, *sources).verdicts(tmp_path) == verdicts


@pytest.mark.parametrize("after_ns", [1000, 10**8], ids=["dense", "sparse"])
@pytest.mark.parametrize("sources, verdicts", [
    pytest.param([INTEL_HITM], [], id="only-read"),
    pytest.param([INTEL_HITM, STORED], [TRUE], id="written"),
    pytest.param([LOAD | HIT | REMOTE | ANY_CACHE | HITM], [TRUE], id="from-another-l3")])
def test_a_hitm_of_ibs_in_the_nearest_l3_proves_no_writer(tmp_path, sources, verdicts, after_ns):
    run = Run(name="ibs_op//", pmu="ibs_op", type=11, config=0, precise=0)
    for offset in 0, 8, 16:
        run.touch(A, offset, STORED)
    run.touch(A, 0, INTEL_HITM, after_ns=10**8)
    assert run.fight((0, 0), *sources, after_ns=after_ns).verdicts(tmp_path) == verdicts


def test_a_line_is_as_long_as_the_recorded_machine_s(tmp_path):
    assert Run("ppc64le").fight((0, 64), STORED).verdicts(tmp_path) == [FALSE]
    assert Run("x86_64").fight((0, 64), STORED).verdicts(tmp_path) == []


@pytest.mark.parametrize("second, distance", [
    ((0, 0, 0), "same core"), ((1, 0, 0), "same socket"), ((0, 1, 1), "across sockets")])
def test_distance(tmp_path, second, distance):
    rows = Run(cpus=[(0, 0, 0), second]).fight((0, 8), STORED).rows(tmp_path)
    assert {row["distance"] for row in rows} == {distance}


def test_long_turns_are_no_contention_though_each_costs_a_transfer(tmp_path):
    run = Run()
    for tid in (A, B) * 10:
        run.touch(tid, 0, INTEL_HITM)
        for _ in range(20):
            run.touch(tid, 0, STORED, after_ns=10**6)
    assert run.verdicts(tmp_path) == []
    assert "20 HITM or peer snoops" in memrep("-i", tmp_path / "perf.data", "--sharing").stdout


def test_data_that_is_set_up_and_then_read_is_not_contended(tmp_path):
    run = Run("aarch64")
    for offset in range(0, 64, 8):
        run.touch(A, offset, STORED)
    run.touch(B, 0, ARM_PEER, after_ns=10**8)
    assert run.fight((0, 8), ARM_PEER).verdicts(tmp_path) == []


def test_threads_on_one_cpu_do_not_contend(tmp_path):
    assert Run().fight((0, 8), STORED, cpu=1).verdicts(tmp_path) == []


def test_slots_that_change_owners_are_still_falsely_shared(tmp_path):
    run = Run().fight((0, 8), STORED, rounds=1000).fight((8, 0), STORED, rounds=1000)
    assert run.verdicts(tmp_path) == [FALSE]


def test_advice_keeps_a_thread_s_own_fields_together(tmp_path):
    run = Run()
    for _ in range(10):
        run.fight((0, 32), STORED, rounds=1).fight((8, 40), STORED, rounds=1)
    assert run.rows(tmp_path)[0]["move_apart"] == "offset 0, offset 8 | offset 32, offset 40"


def test_a_queue_s_head_and_tail_are_truly_shared_and_still_belong_apart(tmp_path):
    run = Run()
    for _ in range(10):
        run.fight((0, 8), STORED, rounds=1).fight((8, 0), INTEL_HITM, rounds=1)
    row = run.rows(tmp_path)[0]
    assert (row["verdict"], row["move_apart"]) == (TRUE, "offset 0 | offset 8")
    assert "padding will not" not in memrep("-i", tmp_path / "perf.data", "--sharing").stdout


def test_a_lock_stays_with_its_data_on_a_falsely_shared_line(tmp_path):
    run = Run()
    for _ in range(10):
        run.fight((0, 0), STORED, rounds=1).fight((8, 8), STORED, rounds=1)
        run.fight((16, 24), STORED, rounds=3)
    row = run.rows(tmp_path)[0]
    assert (row["verdict"], row["move_apart"]) == (
        FALSE, "offset 0, offset 8 | offset 16 | offset 24")


@pytest.mark.parametrize("path, shared, inodes, listed", [
    ("/dev/shm/x", True, (7, 7), True), ("/SYSV00000000 (deleted)", True, (0, 0), True),
    ("/dev/shm/x", True, (7, 8), False), ("/data/x", False, (7, 7), False)])
def test_across_processes_a_line_is_its_object_and_offset(tmp_path, path, shared, inodes, listed):
    run = Run()
    places = [(100, 0x7000_0000, 0), (200, 0x7800_0000, 0x1000)]
    for (pid, start, offset), inode in zip(places, inodes):
        run.data.mmap(start, 0x2000, path, offset, "rw-", shared, inode, (0, 1), pid=pid)
    for _ in range(20):
        for cpu, (pid, start, offset) in enumerate(places):
            run.touch(pid, 0, STORED, pid=pid, cpu=cpu, addr=start + 0x1000 - offset + 8 * cpu)
    assert run.verdicts(tmp_path) == [FALSE] * listed


@pytest.mark.parametrize("seed", range(3))
def test_random_lines_get_their_verdicts_in_order_of_cost(tmp_path, seed):
    chance, run, costs = random.Random(seed), Run(), {}
    kinds = [chance.choice([FALSE, TRUE, "private", "read"]) for _ in range(40)]
    for _ in range(4000):
        line, tid = chance.randrange(40), chance.choice([A, B])
        kind, weight = kinds[line], chance.randint(50, 400)
        source = (LOAD | HIT | L3 | SNOOP_HIT if kind == "read"
                  else chance.choice([INTEL_HITM, STORED]))
        run.touch(A if kind == "private" else tid, 64 * line + 8 * (kind == FALSE and tid == B),
                  source, weight=weight, after_ns=10**7)
        costs[line] = costs.get(line, 0) + weight
    rows = {row["line"]: row for row in run.rows(tmp_path)}
    assert {line: row["verdict"] for line, row in rows.items()} == {
        hex(DATA + 64 * line): kind for line, kind in enumerate(kinds) if kind in (FALSE, TRUE)}
    shares = [float(row["line_overhead"].rstrip("%")) for row in rows.values()]
    assert shares == sorted(shares, reverse=True)
    assert shares == pytest.approx(
        [100 * costs[(int(line, 16) - DATA) // 64] / sum(costs.values()) for line in rows],
        abs=0.006)


def test_filters_choose_what_is_shown_and_leave_the_verdict(tmp_path):
    run = Run().fight((0, 0), INTEL_HITM, STORED).fight((64, 72), STORED)
    rows = run.rows(tmp_path, "--op=load", "--tid", A)
    assert [(row["verdict"], row["tids"], row["loads"]) for row in rows] == [(TRUE, str(A), "20")]
    assert {row["verdict"] for row in run.rows(tmp_path, "--time=+0.00008,")} == {FALSE}
    assert {row["rank"] for row in run.rows(tmp_path, "--limit=1")} == {"1"}
    assert {row["rank"] for row in run.rows(tmp_path, "--percent-limit=50")} == {"1"}
    assert "--sort does not go with --sharing" in memrep("--sharing", "-s", "sym", status=2).stderr


def test_hostile_names_stay_text_in_every_format(tmp_path):
    run, name = Run(), '=x\x1b[2J"\n,y'
    run.data.mmap(DATA, 0x1000, "/tmp/" + name, protection="rw-", inode=3)
    assert run.fight((0, 8), STORED).rows(tmp_path)[0]["data"] == "'=x\\x1b[2J\"\\x0a,y"
    path = tmp_path / "perf.data"
    assert json.loads(memrep("-i", path, "--sharing", "--format=json").stdout)[0]["data"] == name
    text = memrep("-i", path, "--sharing").stdout
    assert "\x1b" not in text and "Move apart: offset 0 | offset 8" in text


def test_an_import_takes_access_sizes_from_the_instructions(tmp_path):
    live, program = tmp_path / "r.db", workload("counters.c")
    record(live, [], "upper-half", "atomic", "threads")
    offsets = dict(query(live, """select y.name, i.offset from raw_instruction i
        join raw_symbol y on y.id = symbol_id join raw_site s on s.instruction_id = i.id
        where y.name in ('add_atomically', 'read_half') order by s.samples"""))
    run = Run(os.uname().machine)
    run.data.mmap(CODE, 0x10000, program, build_id=elf_facts.build_id(program))
    for _ in range(20):
        run.touch(A, 0, STORED, ip=CODE + offsets["add_atomically"])
        run.touch(B, 4, INTEL_HITM, ip=CODE + offsets["read_half"])
    assert [(row["verdict"], row["size"]) for row in run.rows(tmp_path)] == [
        (TRUE, "8"), (TRUE, "4")]


@pytest.mark.parametrize("seed", range(3))
def test_the_stretches_of_a_long_recording_add_up(tmp_path, seed):
    chance, run, path = random.Random(seed), Run(), tmp_path / "long.db"
    for _ in range(3):
        for line in chance.sample(range(6), 4):
            run.fight((64 * line, 64 * line + line % 2 * 8), INTEL_HITM, STORED, rounds=10)
    memrec("--import", run.data.write(tmp_path / "perf.data"), "-o", path)
    whole = report(path, "--sharing")
    # Stretches go by ids, so gaps stand in for samples. A file must be large enough for its ids.
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("update raw_sample set id = id + (id - 1) / 160 * 5100000")
        db.execute("create table padding as select zeroblob(42000000)")
    assert "judged in 3 stretches" in memrep("-i", path, "--sharing").stdout
    assert whole and report(path, "--sharing") == whole
