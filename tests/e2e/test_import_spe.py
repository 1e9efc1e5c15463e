"""Arm SPE in perf.data: fixed vectors, and perf's own decoder on the same bytes."""
import random

import pytest

import perfdata_writer as w
from harness import memrec, meta, query, run
from installed_perf import need_perf
from spe_writer import BRANCH, LOAD, NEOVERSE_N1, STORE, UNKNOWN_CORE, operation, spe_file

VECTOR = bytes.fromhex("b0 20 01 40 00 00 00 00 80 99 05 00 98 51 01 52 1e 03 49 00"
                       "b2 78 56 34 12 ff ff 00 00 9a 01 00 43 0e 01")


def rows(tmp_path, data, columns, **form):
    memrec("--import", data.write(tmp_path / "perf.data", **form), "-o", tmp_path / "out.db")
    return query(tmp_path / "out.db", f"select {columns} from samples order by id")


@pytest.mark.parametrize("form", [{}, dict(pipe=True)])
@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("midr, data_src", [(NEOVERSE_N1, 0x1A88101042),
                                            (UNKNOWN_CORE, 0x88000882)])
def test_known_record(tmp_path, form, big_endian, midr, data_src):
    data = spe_file(midr, big_endian=big_endian)
    data.auxtrace(VECTOR, cpu=w.NO_TASK, tid=w.PID)
    columns = "op, ip, addr, weight, issue_lat, translation_lat, ins_lat, data_src, period, comm"
    assert rows(tmp_path, data, columns + ", time_ns, cpu", **form) == [
        ("load", 0x400120, 0xFFFF12345678, 337, 5, 1, None, data_src, 1024, "app", None, None)]
    assert meta(tmp_path / "out.db")["source"] == "spe"


def test_unfinished_file_is_still_spe(tmp_path):
    data = spe_file()
    data.auxtrace(VECTOR)
    assert rows(tmp_path, data, "weight, issue_lat", finished=False) == [(337, 5)]


@pytest.mark.parametrize("midr, source, mem, snoop", [
    (0x410FD4F0, 9, "L2 hit", "Peer"), (0xC00FAC40, 7, "RAM hit", "None"),
    (0xC00FAC40, 8, "L1 hit", "None"), (0x480FD060, 3, "L3 hit", "HitM"),
    (0x480FD060, 9, "Remote RAM hit", None), (NEOVERSE_N1, 5, None, None),
    *((midr, 14, "RAM hit", "None") for midr in (0x410FD841, 0x410FD830, 0x410FD890, 0x4E0F0100)),
    (NEOVERSE_N1, None, "L1 miss", None)])
def test_each_cpu_has_its_own_source_codes(tmp_path, midr, source, mem, snoop):
    data = spe_file(UNKNOWN_CORE, cpu_midrs=[UNKNOWN_CORE, midr])
    for cpu in range(2):
        data.auxtrace(operation(source=source, events=0x1E), cpu=cpu)
    assert rows(tmp_path, data, "mem, snoop") == [("L1 miss", None), (mem, snoop)]


def test_operations_and_addresses(tmp_path):
    data = spe_file()
    data.auxtrace(operation(kind=STORE, addr=0x2A00_0000_0000_5000, physical=0x8000)
                  + operation(kind=BRANCH) + bytes(9)
                  + operation(kind=b"\x49\x06", pc=0xFFFF_8000_0000_1000, kernel=True,
                              addr=0x00FF_8000_0000_2000)
                  + operation(kind=b"\x49\x08", events=1 << 17))
    assert rows(tmp_path, data, "op, writes, locked, ip, addr, phys_addr") == [
        ("store", 1, "No", 0x400120, 0x5000, 0x8000),
        ("load", 1, "Yes", -0x7FFF_FFFF_F000, -0x7FFF_FFFF_E000, None),
        ("load", 0, "No", 0x400120, 0x5000, None)]
    assert query(tmp_path / "out.db", "select count(simd) from raw_site") == [(1,)]
    assert query(tmp_path / "out.db", "select samples from raw_skipped") == [(1,)]


def test_threads_from_contexts_and_from_switches(tmp_path):
    """The trace comes rounds after the switches that it falls between."""
    data = spe_file(clock=(1, 4, 100))
    data.fork(w.PID, 5001, time=150)
    for time, cpu, pid, tid in [(200, 0, w.PID, 5001), (200, 1, 70, 70), (400, 0, 70, 71)]:
        data.switch(time=time, cpu=cpu, pid=pid, tid=tid)
        data.end_round()
        data.end_round()
    data.auxtrace(operation(ticks=10) + operation(ticks=100) + operation(ticks=200), cpu=0)
    data.auxtrace(operation(ticks=101) + operation(ticks=201, tid=5001)
                  + operation(ticks=202, tid=w.PID), cpu=1)
    assert rows(tmp_path, data, "time_ns, cpu, pid, tid") == [
        (120, 0, None, None), (300, 0, w.PID, 5001), (302, 1, 70, 70), (500, 0, 70, 71),
        (502, 1, w.PID, 5001), (504, 1, w.PID, w.PID)]


@pytest.mark.parametrize("seed", range(4))
def test_records_straddle_padded_chunks(tmp_path, seed):
    rng = random.Random(seed)
    data = spe_file()
    trace = b"".join(operation(total=n, addr=n << 8, ticks=n) for n in range(1, 4001))
    offset = 0
    while offset < len(trace):
        size = rng.choice([1, 3, 8, 45, 700, 140000 if seed == 0 else 61])
        data.auxtrace(trace[offset:offset + size], offset)
        offset += size
    assert rows(tmp_path, data, "weight, addr, time_ns") == [(n, n << 8, n) for n in range(1, 4001)]


@pytest.mark.parametrize("ring, kept", [(4096, 4096), (4096, 1024), (1 << 18, 1 << 18)])
@pytest.mark.parametrize("timed", [False, True])
def test_overlapping_snapshots_give_each_access_once(tmp_path, ring, kept, timed):
    """As perf record -S writes them: once the ring has wrapped, offsets are only places in it."""
    trace = b"".join(operation(addr=n + 1, ticks=n + 1 if timed else None).ljust(64, b"\0")
                     for n in range(ring // 8))
    data, expected = spe_file(), set()
    data.auxtrace(trace[:kept // 2])
    expected.update(range(kept // 2 // 64))
    # Steps of a part of the ring, of nothing, of exactly the ring, and of more.
    for head in (int(ring * turns) for turns in (1.125, 1.25, 1.25, 1.875, 2, 3, 4.5, 4.625)):
        data.auxtrace(trace[head - kept:head], head % ring + ring - kept)
        expected.update(range((head - kept) // 64, head // 64))
    assert sorted(rows(tmp_path, data, "addr")) == [(n + 1,) for n in sorted(expected)]


def test_broken_records_are_not_joined(tmp_path):
    data = spe_file()
    data.auxtrace(operation(total=1) + operation(total=2)[:16])
    data.auxtrace(operation(total=3)[9:] + operation(total=4) + operation(total=5)[:-1] + b"\xff\1"
                  + operation(total=6), offset=4096)
    assert rows(tmp_path, data, "weight") == [(1,), (4,), (6,)]


@pytest.mark.parametrize("midr", [NEOVERSE_N1, UNKNOWN_CORE])
def test_same_as_perfs_decoder(tmp_path, midr):
    perf, version = need_perf()
    if version < (6, 1):
        pytest.skip("needs perf 6.1 or later, which decodes SPE data sources")
    rng = random.Random(midr)
    data = spe_file(midr, clock=(10, 41000, 5000))
    data.fork(w.PID, 5001, time=1)
    for cpu in range(2):
        data.auxtrace(b"".join(operation(
            pc=rng.getrandbits(47), kind=rng.choice([LOAD, LOAD, STORE]),
            addr=rng.getrandbits(64), physical=rng.getrandbits(44), total=rng.randrange(1, 4096),
            # Code 13's level and the remote event differ between versions of perf.
            events=rng.getrandbits(10) | 6, source=rng.choice([0, 8, 9, 10, 11, 12, 14]),
            tid=rng.choice([w.PID, 5001]), ticks=1000 + 2 * n + cpu) + bytes(rng.randrange(4))
            for n in range(500)), cpu=cpu)
    ours = rows(tmp_path, data, "tid, cpu, time_ns, addr, data_src, weight, ip, phys_addr")
    text = run(perf, "script", "-f", "-i", tmp_path / "perf.data", "--itrace=M", "--ns", "-F",
               "tid,cpu,time,addr,data_src,weight,ip,phys_addr").stdout
    theirs = [(int(tid), int(cpu[1:-1]), int(when.strip(":").replace(".", "")), int(addr, 16),
               int(source, 16), int(weight), int(ip, 16), int(physical, 16))
              for tid, cpu, when, addr, source, *_, weight, ip, physical
              in map(str.split, text.splitlines())]
    assert len(theirs) == 1000
    # The word is that of perf 6.12. Of a later version's, only the operation is compared.
    mask = (1 << 64) - 1 if version <= (6, 12) else 0x1F
    assert [(*row[:3], row[3] % (1 << 64), row[4] & mask, *row[5:]) for row in ours] == [
        (*row[:4], row[4] & mask, *row[5:]) for row in theirs]
