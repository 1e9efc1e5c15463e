"""Importing perf.data: synthetic files, whose every value is known."""
import gzip
import os
import random
import re
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest

import perfdata_writer as w
from harness import MEMREC, memrec, memrep, meta, query, report, run, scalar
from perfdata_writer import PerfData

COLUMNS = "time_ns, cpu, pid, tid, ip, addr, period, weight, ins_lat, data_src"


def imported(tmp_path, data, **form):
    raw = data if isinstance(data, bytes) else data.to_bytes(**form)
    (tmp_path / "perf.data").write_bytes(raw)
    memrec("--import", tmp_path / "perf.data", "-o", tmp_path / "out.db")
    return tmp_path / "out.db"


def rows(db, columns=COLUMNS):
    return query(db, f"select {columns} from samples order by id")


def memory_cap():
    """AddressSanitizer reserves terabytes, so its builds run without the cap."""
    return [] if b"__asan_init" in MEMREC.read_bytes() else ["prlimit", f"--as={512 << 20}"]


def refusal(tmp_path, source):
    """The one line that a bad input gets. An earlier recording must survive it."""
    if isinstance(source, bytes):
        (tmp_path / "bad.data").write_bytes(source)
        source = tmp_path / "bad.data"
    (tmp_path / "kept.db").write_text("earlier")
    result = run(*memory_cap(), MEMREC, "--import", source, "-o", tmp_path / "kept.db", status=None,
                 timeout=60)
    assert result.returncode > 0
    assert (tmp_path / "kept.db").read_text() == "earlier"
    assert len(result.stderr.splitlines()) == 1 and "; " in result.stderr, result.stderr
    return result.stderr


def random_samples(data, event, count, seed=1, **fixed):
    """Adds samples in time order, and returns the rows that they should give."""
    rng = random.Random(seed)
    expected = []
    for _ in range(count):
        values = dict(time=data.time + rng.randrange(1, 999), cpu=rng.randrange(8), pid=w.PID,
                      tid=w.PID + 1, ip=rng.getrandbits(47),
                      addr=rng.getrandbits(47), period=rng.randrange(1, 1 << 40),
                      weight=rng.randrange(1, 1 << 32), ins_lat=rng.randrange(1, 1 << 16),
                      data_src=rng.choice([w.L1_LOAD, w.RAM_LOAD]))
        data.sample(event, **values, **fixed)
        expected.append(tuple(values.values()))
    return expected


def simple(count=50, **options):
    data = PerfData(**options)
    event = data.add_event()
    data.comm("app", tid=w.PID + 1)
    return data, random_samples(data, event, count)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compress", [None, 81, 83])
def test_every_form_gives_the_same_samples(tmp_path, big_endian, pipe, compress):
    data, expected = simple(3000, big_endian=big_endian, hostname="box", kernel="6.1.0",
                            cpu_model="Chip")
    data.topology([(0, 0, 0), (0, 0, 0), (5, 1, 2)])
    db = imported(tmp_path, data, pipe=pipe, compress=compress)
    assert rows(db) == expected
    assert set(rows(db, "event, comm, op")) == {("cpu/mem-loads/P", "app", "load")}
    assert meta(db).items() >= dict(complete=1, arch="x86_64", hostname="box", kernel="6.1.0",
                                    cpu_model="Chip", source="pebs").items()
    assert meta(db).get("cpu_mhz") is None
    assert query(db, "select * from raw_cpu") == [(0, 0, 0, 0), (1, 0, 0, 0), (2, 5, 1, 2)]


@pytest.mark.parametrize("seed", range(24))
def test_any_mix_of_sample_fields(tmp_path, seed):
    """A mistake in the length of any field would shift those after it."""
    rng = random.Random(seed)
    optional = [w.ID, w.STREAM_ID, w.CALLCHAIN, w.RAW, w.BRANCH_STACK, w.REGS_USER, w.STACK_USER,
                w.TRANSACTION, w.CGROUP, w.DATA_PAGE_SIZE, w.CODE_PAGE_SIZE, w.AUX]
    data = PerfData(big_endian=seed % 2, attr_size=rng.choice([104, 112, 136, 176]))
    expected = []
    for index in range(2):
        event = data.add_event(
            sample_type=w.MEMORY_FIELDS | w.REGS_INTR | w.PHYS_ADDR | sum(rng.sample(optional, 6)),
            branch_type=rng.choice([0, w.BRANCH_HW_INDEX, w.BRANCH_HW_INDEX | w.BRANCH_COUNTERS]),
            intr_regs=0b101, user_regs=0b10)
        data.comm(f"name{index}", tid=w.PID + 1, event=event)
        expected += [row + (0x7000, f"name{index}") for row in random_samples(
            data, event, 5, seed, callchain=range(rng.randrange(9)), branches=rng.randrange(4),
            raw=bytes(rng.choice([4, 12, 60])), stack=bytes(rng.choice([0, 64])), aux=bytes(16),
            user_regs=rng.choice([(), (9,)]), intr_regs=(11, 13), phys_addr=0x7000)]
    db = imported(tmp_path, data)
    assert rows(db, COLUMNS + ", phys_addr, comm") == expected
    assert query(db, "select ax, cx from registers") == [(11, 13)] * 10


def test_events_told_apart_by_plain_id(tmp_path):
    data = PerfData(attr_size=64)
    fields = w.IP | w.TID | w.TIME | w.ID | w.CPU
    first, second = (data.add_event(name, sample_type=fields, period=7) for name in "ab")
    data.comm("app", event=second)
    for event in (second, first, second):
        data.sample(event, ip=5)
    assert rows(imported(tmp_path, data), "event, comm, period, addr, weight") == [
        (name, "app", 7, None, None) for name in "bab"]


def test_32_bit_big_endian_feature_map(tmp_path):
    data, expected = simple(arch="ppc", big_endian=True, hostname="old")
    db = imported(tmp_path, data, word_bits=32)
    assert len(rows(db)) == len(expected)
    assert (meta(db)["hostname"], meta(db)["arch"]) == ("old", "ppc")


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("attr, name", [
    (dict(precise=1), "raw 0x1cd:p"),
    (dict(precise=2, flags=("exclude_guest",)), "raw 0x1cd:ppH"),
    (dict(type=0, config=0, precise=0, flags=("exclude_guest",)), "cycles"),
    (dict(type=1, config=2, precise=0, flags=("exclude_kernel", "exclude_hv")), "page-faults:u"),
    (dict(type=3, config=0x10002, precise=0, flags=("exclude_guest",)), "LLC-load-misses"),
    (dict(type=11), "unknown attr type: 11")])
def test_unnamed_events_get_perfs_names(tmp_path, big_endian, attr, name):
    data = PerfData(big_endian=big_endian)
    data.sample(data.add_event(None, **attr))
    assert rows(imported(tmp_path, data), "event") == [(name,)]


def test_a_pipe_may_name_an_event_late(tmp_path):
    data = PerfData()
    event = data.add_event(None)
    data.sample(event)
    data.add(78, data.words(2, event.id) + w.padded("late"))
    assert rows(imported(tmp_path, data, pipe=True), "event") == [("late",)]


@pytest.mark.parametrize("rounds", [True, False])
def test_records_are_put_in_time_order(tmp_path, rounds):
    """Four CPUs are drained in turn, each a little later, while the thread changes its name."""
    rng = random.Random(5)
    data = PerfData()
    event = data.add_event()
    waiting = [[] for _ in range(4)]
    for time in range(1, 6001):
        waiting[rng.randrange(4)].append(time)
    for now in range(200, 6400, 200):
        for cpu, times in enumerate(waiting):
            while times and times[0] <= now + 40 * cpu:
                time = times.pop(0)
                if time % 100 == 1:
                    data.comm(str(time // 100), time=time, cpu=cpu)
                else:
                    data.sample(event, time=time, cpu=cpu)
        if rounds:
            data.end_round()
    assert rows(imported(tmp_path, data), "time_ns, comm") == [
        (time, str((time - 1) // 100)) for time in range(1, 6001) if time % 100 != 1]


@pytest.mark.parametrize("extras", [0, w.READ_TIMES | w.READ_LOST])
def test_group_members_are_samples_where_their_counters_moved(tmp_path, extras):
    data = PerfData()
    attr = dict(sample_type=w.MEMORY_FIELDS | w.READ, read_format=w.READ_ID | w.READ_GROUP | extras)
    leader, member = data.add_event("leader", **attr), data.add_event("member", **attr)
    for values in [(10, 3), (25, 3), (26, 9)]:
        data.sample(leader, weight=8, counters=list(zip((leader, member), values)))
    assert rows(imported(tmp_path, data), "event, period, weight") == [
        ("leader", 10, 8), ("member", 3, 8), ("leader", 15, 8), ("leader", 1, 8), ("member", 6, 8)]


@pytest.mark.parametrize("total, lost", [(None, 14), (12, 14), (20, 22)])
def test_each_loss_is_counted_once(tmp_path, total, lost):
    data = PerfData()
    event = data.add_event(read_format=w.READ_LOST)
    data.lost(event, 5)
    data.lost_samples(event, 2)
    data.lost(event, 7)
    data.throttle(event)
    if total:
        data.lost_samples(event, total, time=0)
    facts = meta(imported(tmp_path, data))
    assert (facts["lost_samples"], facts["throttled"]) == (lost, 1)


def test_unknown_records_and_foreign_traces_are_passed_over(tmp_path):
    data, expected = simple(5)
    data.add(40, bytes(24))
    data.add(200, bytes(5))
    data.add(70, data.pack("II", 1, 0))
    data.auxtrace(b"\x09" * 300000)
    expected += random_samples(data, data.events[0], 5)
    assert rows(imported(tmp_path, data, pipe=True)) == expected


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("through", ["stdin", "redirect", "fifo"])
def test_streams(tmp_path, pipe, through):
    data, expected = simple(3000)
    path = data.write(tmp_path / "perf.data", pipe=pipe)
    command = [MEMREC, "--import", "-", "-o", tmp_path / "out.db"]
    if through == "stdin":
        subprocess.run(command, input=path.read_bytes(), check=True)
    elif through == "redirect":
        with path.open("rb") as source:
            subprocess.run(command, stdin=source, check=True)
    else:
        command[2] = tmp_path / "fifo"
        os.mkfifo(command[2])
        threading.Thread(target=command[2].write_bytes, args=[path.read_bytes()],
                         daemon=True).start()
        subprocess.run(command, check=True)
    assert rows(tmp_path / "out.db") == expected


def directory(tmp_path, compress=None):
    data, expected = simple(4000)
    data.features[24] = data.words(1)
    folder = tmp_path / "threads.data"
    folder.mkdir()
    first, *samples = data.records
    for number in range(3):
        data.records = samples[number::3]
        (folder / f"data.{number}").write_bytes(data.body(compress))
    data.records = [first]
    data.write(folder / "data")
    return folder, expected


@pytest.mark.parametrize("compress, name", [(None, ""), (81, ""), (None, "data")])
def test_directory_form(tmp_path, compress, name):
    folder, expected = directory(tmp_path, compress)
    memrec("--import", folder / name, "-o", tmp_path / "out.db")
    assert rows(tmp_path / "out.db") == expected


def test_directory_with_missing_or_odd_files(tmp_path):
    folder, _ = directory(tmp_path)
    (folder / "data.1").unlink()
    assert "data.1" in refusal(tmp_path, folder)
    os.mkfifo(folder / "data.1")
    assert "not a regular file" in refusal(tmp_path, folder)
    for part in folder.glob("data.*"):
        part.unlink()
    assert "copy the whole directory" in refusal(tmp_path, folder)


@pytest.mark.parametrize("pipe", [False, True])
def test_a_cut_at_any_byte_keeps_the_whole_records(tmp_path, pipe):
    data, expected = simple(6)
    raw = data.to_bytes(pipe=pipe)
    ends = [raw.index(record) + len(record) for record in data.records]
    cuts = random.Random(pipe).sample(range(ends[0], len(raw)), 25) + [ends[2] - 1, ends[2] + 1]
    for cut in cuts:
        db = imported(tmp_path, raw[:cut])
        whole = sum(end <= cut for end in ends[1:])
        assert rows(db, "time_ns, weight") == [(row[0], row[7]) for row in expected[:whole]], cut
        # Nothing in a pipe says how long it was meant to be.
        assert meta(db)["complete"] == (pipe and cut in ends), cut


def test_a_cut_in_compressed_data_keeps_a_prefix(tmp_path):
    data, expected = simple(200)
    raw = data.to_bytes(pipe=True, compress=81)
    db = imported(tmp_path, raw[:len(raw) // 2])
    kept = rows(db)
    assert 50 < len(kept) < 150 and kept == expected[:len(kept)]
    assert meta(db)["complete"] == 0


@pytest.mark.parametrize("tail", [b"", bytes(4096), b"\x09\0\0\0\2\0\x50\0half",
                                  b"\x51\0\0\0\0\0\x10\0" + bytes(99)])
def test_unfinished_file(tmp_path, tail):
    data = PerfData("ppc64le")
    event = data.add_event(config=0x35340401E0)
    data.mmap(0x7000, 0x1000, "/usr/lib64/ld64.so.2")
    data.sample(event, weight=10, ins_lat=7, p_stage_cyc=1)
    (tmp_path / "perf.data").write_bytes(data.to_bytes(finished=False) + tail)
    result = memrec("--import", tmp_path / "perf.data", "-o", tmp_path / "out.db")
    assert "did not finish" in result.stderr
    assert rows(tmp_path / "out.db", "op, weight, ins_lat, p_stage_cyc") == [("load", 10, 7, 1)]
    assert meta(tmp_path / "out.db").items() >= dict(complete=0, arch="ppc64le").items()


def patched(raw, offset, value):
    return raw[:offset] + value.to_bytes(8, "little") + raw[offset + 8:]


def with_record(record):
    data, _ = simple()
    data.records.insert(20, record)
    return data.to_bytes()


GOOD = simple()[0].to_bytes()
frame = PerfData().framed
BAD_INPUTS = {
    "empty": (b"", "is empty"),
    "text": (b"# Samples: 2K of event 'cycles'\n", "not a perf.data file"),
    "gzip": (gzip.compress(GOOD), "gunzip"),
    "database": (b"SQLite format 3\0" + bytes(100), "memrep -i"),
    "ancient": (b"PERFFILE" + GOOD[8:], "format of"),
    "magic alone": (GOOD[:10], "its header"),
    "half a header": (GOOD[:50], "its header"),
    "half an event": (GOOD[:150], "list of events"),
    "header size": (patched(GOOD, 8, 40), "40 bytes"),
    "event size": (patched(GOOD, 16, 1 << 60), "events claim"),
    "no events": (patched(GOOD, 32, 0), "no event"),
    "data offset": (patched(GOOD, 40, 1 << 63), "impossible place"),
    "bare pipe": (b"PERFILE2" + (16).to_bytes(8, "little"), "any event"),
    "empty record": (with_record(bytes(8)), "under 8 bytes"),
    "short sample": (with_record(frame(9, bytes(16))), "too short"),
    "short map": (with_record(frame(10, b"\xff" * 48)), "too short"),
    "not zstd": (with_record(frame(81, b"garbage!")), "does not decompress"),
    "endless trace": (with_record(frame(71, b"\x7f" * 40)), "past the end"),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input(tmp_path, name):
    raw, message = BAD_INPUTS[name]
    assert message in refusal(tmp_path, raw)


def test_bad_paths(tmp_path):
    assert "No such file" in refusal(tmp_path, tmp_path / "absent")
    assert "is a directory" in refusal(tmp_path, tmp_path)
    assert "not a file" in refusal(tmp_path, "/dev/null")


def test_sample_of_no_event(tmp_path):
    data = PerfData()
    data.add_event("a"), data.add_event("b")
    data.sample(w.Event("stranger", 999))
    assert "id 999" in refusal(tmp_path, data.to_bytes())


def test_too_many_events(tmp_path):
    data = PerfData(attr_size=64)
    for _ in range(16385):
        data.add_event(None)
    assert "more than 16384 events" in refusal(tmp_path, data.to_bytes(pipe=True))


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("feature", [3, 4, 6, 7, 8, 9, 11, 12, 13, 14, 16, 20, 22, 28, 31])
def test_a_damaged_section_costs_only_itself(tmp_path, feature, pipe):
    data = PerfData(hostname="here", kernel="6.1")
    data.sample(data.add_event(), weight=7)
    version = {20: data.pack("I", 1), 22: data.words(1)}.get(feature, b"")
    data.features[feature] = version + b"\xfe" * 16
    db = imported(tmp_path, data, pipe=pipe)
    assert rows(db, "weight") == [(7,)]
    facts = meta(db)
    assert facts["damaged_sections"] and "," not in facts["damaged_sections"]
    assert facts.get("hostname") == (None if feature == 3 else "here")
    assert facts.get("kernel") == (None if feature == 4 else "6.1")


@pytest.mark.parametrize("tail, is_damage", [(bytes(100), False), (bytes(99) + b"x", True)],
                         ids=["padding", "damage"])
def test_build_ids_before_an_empty_entry_are_kept(tmp_path, tail, is_damage):
    data = PerfData()
    data.features[2] = (data.pack("IHHi", 67, 2, 100, -1) + b"\xab" * 20 + bytes(4)
                        + b"/no/app".ljust(64, b"\0") + tail)
    event = data.add_event()
    data.mmap(0x400000, 0x1000, "/no/app", pid=7)
    data.sample(event, ip=0x400010, pid=7)
    (tmp_path / "perf.data").write_bytes(data.to_bytes())
    said = memrec("--import", "perf.data", cwd=tmp_path).stderr
    assert ("left out: build ids" in said) == is_damage
    assert scalar(tmp_path / "memrec.db", "select build_id from binaries") == "ab" * 20


def test_decompression_bomb(tmp_path):
    """Run-length blocks of 0x08, which read as records of an unknown type: 13 GB from 400 kB."""
    data, _ = simple(0)
    block = (131072 << 3 | 2).to_bytes(3, "little") + b"\x08"
    data.add(81, w.zstd_stream(b""))
    for _ in range(100):
        data.add(81, block * 1000)
    assert "4096-fold" in refusal(tmp_path, data.to_bytes())


def test_names_with_odd_bytes_stay_text(tmp_path):
    data = PerfData(hostname=b"h\xff'\n")
    data.sample(data.add_event(b"e\x1b[2J\xfe"))
    db = imported(tmp_path, data)
    assert scalar(db, "select event from samples") == "e\x1b[2J\ufffd"
    assert meta(db)["hostname"] == "h\ufffd'\n"


def test_an_architecture_that_is_no_text(tmp_path):
    """GLib's patterns abort on a character that is cut short."""
    data = PerfData()
    data.sample(data.add_event())
    data.features[6] = data.string(b"i38\xfc")
    assert scalar(imported(tmp_path, data), "select count(*) from samples") == 1


def test_a_path_that_is_no_text(tmp_path):
    data = PerfData()
    event = data.add_event()
    data.mmap(0x400000, 0x1000, "/usr/local/bin/a?")
    data.sample(event, ip=0x400010)
    (tmp_path / "perf.data").write_bytes(data.to_bytes().replace(b"bin/a?", b"bin/a\xfd"))
    memrec("--import", "perf.data", cwd=tmp_path)
    assert scalar(tmp_path / "memrec.db", "select dso from samples") == "a\ufffd"


def test_memory_is_bounded_without_rounds(tmp_path):
    """900 MB of samples, in a pipe that never says when they may be released."""
    data = PerfData()
    event = data.add_event(sample_type=w.MEMORY_FIELDS | w.STACK_USER)
    with subprocess.Popen([MEMREC, "--import", "-", "-o", tmp_path / "out.db"],
                          stdin=subprocess.PIPE) as process:
        process.stdin.write(data.to_bytes(pipe=True))
        for _ in range(15000):
            data.sample(event, stack=bytes(60000))
            process.stdin.write(data.records.pop())
        status = Path(f"/proc/{process.pid}/status").read_text()
    assert process.returncode == 0
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 500_000
    assert rows(tmp_path / "out.db", "time_ns") == [(1000 * n,) for n in range(1, 15001)]


@pytest.mark.parametrize("last_address, warns", [(0, True), (0x1000, False)])
def test_the_empty_pebs_samples_of_a_kvm_guest_are_pointed_out(tmp_path, last_address, warns):
    data = PerfData()
    event = data.add_event("cpu/mem-stores/P", config=0x82D0)
    for address in 0, 0, last_address:
        data.sample(event, ip=0x400000, addr=address, weight=0, data_src=0x5080021)
    source, db = data.write(tmp_path / "perf.data"), tmp_path / "out.db"
    for result in (memrec("--import", source, "-o", db), memrep("-i", db, "--sort=sym"),
                   memrep("-i", source, "--sort=sym")):
        assert ("all 3 PEBS samples lack an address" in result.stdout + result.stderr) == warns


def test_totals_counted_on_a_second_thread_are_those_of_the_samples(tmp_path):
    data, chance = PerfData(), random.Random(3)
    event = data.add_event()
    weights = [chance.randrange(1, 3000) for _ in range(30001)]
    for weight in weights:
        data.sample(event, ip=0x1000 + chance.randrange(5000), weight=weight, data_src=w.L1_LOAD)
    (tmp_path / "perf.data").write_bytes(data.to_bytes())
    by_weight = report(tmp_path / "perf.data", "--sort=local_weight")
    assert {int(row["local_weight"]): int(row["samples"]) for row in by_weight} == Counter(weights)
    total, = report(tmp_path / "perf.data", "--sort=mem")
    assert int(total["samples"]) == len(weights) and total["mem"].startswith("L1")
