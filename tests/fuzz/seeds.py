"""Usage: seeds.py FOLDER. Writes each fuzz target's first inputs to FOLDER/TARGET."""
import itertools
import sqlite3
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import perfdata_writer as w  # noqa: E402
from spe_writer import BRANCH, STORE, operation, spe_file  # noqa: E402
from tracing_writer import (CPU_FREQUENCY, EVERY_KIND, add_tracepoint, hit,  # noqa: E402
                            tracing_data)

TRACE = (operation(tid=w.PID, ticks=9, physical=1) + operation(kind=STORE, kernel=True) + bytes(5)
         + operation(kind=BRANCH, ticks=3) + b"\x20\x00\x21\x98\x01\x00" + operation(source=14))


def with_everything(arch, big_endian):
    data = w.PerfData(arch, big_endian, attr_size=104, hostname="h", cpuid="128,512")
    data.topology([(0, 0, 0), (1, 1, 1)])
    data.pmu_model("POWER10")
    data.features[11] = data.pack("I", 1) + data.string("perf")
    data.features[20] = data.pack("6I", 1, 1, 1, 64, 64, 8) + 3 * data.string("Data")
    data.build_id("/bin/app", "ab" * 20)
    plain = data.add_event()
    full = data.add_event(sample_type=(1 << 25) - 1 - w.WEIGHT, intr_regs=3 << 43, user_regs=1,
                          read_format=w.READ_ID | w.READ_GROUP | w.READ_LOST)
    data.kernel_mmap(0xFFFFFFFF81000000, 1 << 24)
    data.comm("app", is_exec=True)
    data.mmap(0x400000, 0x9000, "/bin/app", build_id="ab" * 20)
    data.mmap(0x402000, 0x1000, "//anon", protection="rw-")
    data.cgroup(3, "/group")
    data.fork(7)
    data.sample(plain, ip=0x400010, addr=0x402008, weight=9, data_src=w.L1_LOAD, pid=7)
    data.end_round()
    data.sample(full, ip=0xFFFFFFFF81000010, mode=w.KERNEL, callchain=[1, 2], branches=1, cgroup=3,
                stack=bytes(8), intr_regs=[1, 2], user_regs=[3], counters=[(full, 1), (plain, 2)])
    data.lost(plain, 2)
    data.lost_samples(full, 3, time=0)
    data.throttle(plain)
    data.exit(7)
    data.add(78, data.words(2, plain.id) + w.padded("late"))
    return data


def with_trace(cpu_midrs):
    data = spe_file(cpu_midrs=cpu_midrs)
    data.add(69, data.words(1, data.events[0].id, 0, 0, 0))
    data.switch(time=1)
    data.auxtrace(TRACE[:21])
    data.auxtrace(TRACE[21:], 21)
    return data


def with_tracepoints(big_endian):
    data = w.PerfData(big_endian=big_endian)
    data.add_event()
    data.features[1] = tracing_data({"demo": [EVERY_KIND], "power": [CPU_FREQUENCY]},
                                    "<>"[big_endian])
    hit(data, add_tracepoint(data, "demo:kinds", 7), bytes(range(56)))
    hit(data, add_tracepoint(data, "power:cpu_frequency", 9), data.pack("II", 2000000, 0))
    return data


def perfdata_seeds():
    files = [with_everything("x86_64", False), with_everything("ppc64", True), with_trace(None),
             with_trace([0xC00FAC40]), with_tracepoints(False), with_tracepoints(True)]
    forms = [{}, dict(pipe=True), dict(finished=False), dict(pipe=True, compress=81),
             dict(compress=83)]
    return [data.to_bytes(**form) for data, form in itertools.product(files, forms)]


def table_file(rows):
    """Small pages, so that a few rows make a tree."""
    with tempfile.NamedTemporaryFile() as file:
        db = sqlite3.connect(file.name, isolation_level=None)
        db.executescript("pragma page_size = 512; "
                         "create table t (id integer primary key, a, b, c, d, e, f, g, h, i, j)")
        db.executemany("insert into t values (null, ?, ?, ?, ?, ?, 0, 1, null, 2, 3)",
                       [(n, -n, 1 << n % 63, n << 20, n << 40) for n in range(rows)])
        db.close()
        return Path(file.name).read_bytes()


SEEDS = {
    "pages": [table_file(3), table_file(100)],
    "perfdata": perfdata_seeds(),
    "import": perfdata_seeds(),
    "spe": [TRACE],
    "event_syntax": [b"{cpu/mem-loads,ldlat=50,name='a b',period=0x10/P,r401e0:pp}:u,"
                     b" sched:sched_*",
                     b"mem:0x1000/8:rw:k,L1-dcache-load-misses:uk,faults/freq=9/"],
    "tracing_data": [tracing_data({"demo": [EVERY_KIND]}, order) for order in "<>"],
    "event_terms": [b"mem-loads,config1=0x1e,event\nconfig:0-7,32-35\nevent=0xcd,config2=3"],
}

for target, inputs in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
