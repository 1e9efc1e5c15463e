"""memrep's tables against published numbers, perf's own reports, and perf's rules."""
import os
import random
import re
import sys

import pytest

import perfdata_writer as w
from harness import FIXTURES, ROOT, memrep, need_program, report, run
from report_inputs import text_tables

GUEST = FIXTURES / "power10-guest"

# Published for dd on a POWER10 (Red Hat bug 2048779): Overhead, Samples, then the local and the
# global weight, finish cycles and dispatch cycles.
POWER10_TOTAL = 73231
POWER10_ROWS = [row.split() for row in """
    5.03% 368  10 7 1  3680 2576 368
    4.87%  11 324 7 1  3564   77  11
    4.81%  11 320 7 1  3520   77  11
    4.48%  10 328 7 1  3280   70  10
    3.73% 210  13 7 1  2730 1470 210
    3.70% 226  12 7 1  2712 1582 226
    3.29%  86  28 7 2  2408  602 172
    3.06% 204  11 7 1  2244 1428 204""".strip().splitlines()]


def write_loads(path, samples, **options):
    data = w.PerfData(**options)
    loads = data.add_event("cpu/mem-loads/")
    data.comm("app")
    for sample in samples:
        data.sample(loads, **{"ip": 0x1000, "addr": 0x5000, "data_src": w.L1_LOAD, **sample})
    return data.write(path)


@pytest.mark.parametrize("keys, headers, cells", [
    ("local_weight,local_ins_lat,local_p_stage_cyc",
     ["Local Weight", "Finish Cyc", "Dispatch Cyc"], slice(2, 5)),
    ("weight,ins_lat,p_stage_cyc",
     ["Weight", "Global Finish_cyc", "Global Dispatch_cyc"], slice(5, 8))])
def test_the_published_power10_tables(tmp_path, keys, headers, cells):
    latencies = [tuple(map(int, row[2:5])) for row in POWER10_ROWS for _ in range(int(row[1]))]
    light, rest = divmod(POWER10_TOTAL - sum(latency[0] for latency in latencies), 500)
    latencies += [(500, 8 + number, 1) for number in range(light)] + [(rest, 8, 1)]
    random.Random(1).shuffle(latencies)
    path = write_loads(tmp_path / "perf.data",
                       [dict(zip(("weight", "ins_lat", "p_stage_cyc"), latency))
                        for latency in latencies], arch="ppc64le")
    text = memrep("-i", path, f"--sort={keys}").stdout
    assert f"# Total weight : {POWER10_TOTAL}\n" in text and "# Samples: 1K of event" in text
    assert text_tables(text)[0][:9] == [["Overhead", "Samples", *headers],
                                        *(row[:2] + row[cells] for row in POWER10_ROWS)]


@pytest.mark.parametrize("keys", ["local_weight,local_ins_lat,local_p_stage_cyc",
                                  "weight,ins_lat,p_stage_cyc"])
def test_the_lines_of_perf_in_a_power10_guest(keys):
    def lines(text):
        return [line.rstrip() for line in text.splitlines()
                if re.match(r"  |# (Sam|Tot|Over|\.)", line)]

    reports = (GUEST / "injected-mem-loads-allregs.report.txt").read_text().split("## perf ")
    theirs = next(text for text in reports if f"--sort={keys} " in text)
    ours = memrep("-i", GUEST / "injected-mem-loads-allregs.data", f"--sort={keys}").stdout
    assert lines(ours) == lines(theirs)


@pytest.mark.parametrize("options", [
    "--sort=sym,dso", "--sort=local_weight,snoop,tlb", "--sort=comm,pid,cpu", "--sort=dcacheline",
    "--sort=weight,dso_daddr", "--sort=dso,local_weight --time=0.0011,0.0012",
    "--sort=sym --comms=bulk",
    "--sort=local_weight,sym,dso,symbol_daddr"])
def test_every_row_equals_that_of_the_installed_perf(tmp_path, options):
    perf = need_program(os.environ.get("PERF", "perf").split(":")[0])
    sys.path.append(str(ROOT / "scripts"))
    import synthetic
    synthetic.write_bulk(tmp_path / "perf.data", 1500, 7)
    arguments = ["-i", tmp_path / "perf.data", "--stdio", *options.split()]
    [theirs] = text_tables(run(perf, "mem", "report", *arguments).stdout)
    [ours] = text_tables(memrep(*arguments).stdout)
    if "sym" in options:  # Releases of perf choose differently among a function's aliases.
        column = ours[0].index("Symbol")
        assert sum(row in ours for row in (row[:len(ours[0])] for row in theirs)) > 0.8 * len(ours)
        theirs, ours = (sorted(row[:column] + row[column + 1:len(ours[0])] for row in table)
                        for table in (theirs, ours))
    assert ours == theirs


def test_overhead_ignores_periods_and_costs_1_without_a_weight(tmp_path):
    path = write_loads(tmp_path / "perf.data", [dict(weight=weight, period=1 + 1000 * weight)
                                                for weight in (10, 10, 20, 20, 0, 0, 1)])
    assert text_tables(memrep("-i", path, "-s", "LOCAL_W, weight").stdout)[0][1:] == [
        ["63.49%", "2", "20", "40"], ["31.75%", "2", "10", "20"], ["3.17%", "2", "N/A", "N/A"],
        ["1.59%", "1", "1", "1"]]


@pytest.mark.parametrize("options, order", [
    ([], "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,"
         "local_p_stage_cyc"),
    (["-t", "store"], "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"),
    (["-p", "--data-page-size"], "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,"
                                 "blocked,phys_daddr,data_page_size"),
    (["-t", "store", "--sort=+cpu"], "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked,cpu")])
def test_default_orders(tmp_path, options, order):
    path = write_loads(tmp_path / "perf.data", [dict(weight=5)])
    assert f"# Sort order   : {order}\n" in memrep("-i", path, *options).stdout


def test_prefixes_and_other_spellings(tmp_path):
    path = write_loads(tmp_path / "perf.data", [dict(weight=5)])
    assert list(report(path, "--sort=s,c,d,w,m,local_ret,Symbol_D,symbol")[0]) == [
        "overhead", "samples", "sym", "comm", "dso", "weight", "mem", "local_p_stage_cyc",
        "symbol_daddr"]


def test_rows_that_perf_merges_stay_apart(tmp_path):
    remote_ram, remote_pmem = (0x22 | 1 << 37 | level << 33 for level in (13, 14))
    path = write_loads(tmp_path / "perf.data", [
        dict(weight=4, data_src=remote_ram | 1 << 38),
        dict(weight=3, data_src=remote_pmem | 2 << 38),
        dict(weight=2, data_src=remote_ram | 1 << 38, pid=7)])
    assert [row["samples"] for row in report(path, "--sort=mem")] == ["2", "1"]
    assert [row["snoop"] for row in report(path, "--sort=snoop")] == ["Fwd", "Peer"]
    assert [row["samples"] for row in report(path, "--sort=symbol_daddr")] == ["2", "1"]


def test_a_cache_line_has_the_recordings_size_and_is_shared_between_processes(tmp_path):
    data = w.PerfData(arch="ppc64le")
    loads = data.add_event()
    for pid, start in ((1, 0x10000), (2, 0x70000)):
        data.mmap(start, 0x1000, "/dev/shm/x", offset=0x3000, protection="rw-", shared=True,
                  inode=9, pid=pid)
        data.sample(loads, ip=1, addr=start + 0x80 + 60 * pid, weight=1, data_src=w.L1_LOAD,
                    pid=pid)
    text = memrep("-i", data.write(tmp_path / "perf.data"), "--sort=dcacheline").stdout
    assert text_tables(text)[0][1:] == [["100.00%", "2", "[s] 0x0000000000003080"]]


def test_the_dump_and_a_separator(tmp_path):
    path = write_loads(tmp_path / "perf.data", [dict(weight=10), dict()])
    assert memrep("-i", path, "-D", "-x,").stdout.splitlines() == [
        "# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL",
        "4242,4242,0x1000,0x5000,10,0x10268100142,???:???",
        "4242,4242,0x1000,0x5000,N/A,0x10268100142,???:???"]
    assert memrep("-i", path, "-q", "-s", "mem,comm", "-x", " ").stdout.splitlines() == [
        "# Overhead Samples Memory.access Command", "100.00% 2 L1.hit app"]


def test_registers_and_their_power_fields_are_keys():
    path = GUEST / "injected-mem-loads-allregs.data"
    rows = report(path, "--sort=reg:SIER,sier_source,sier2_finish_cyc,local_ins_lat")
    assert sum(int(row["samples"]) for row in rows) == 212
    for row in rows:
        assert int(row["sier_source"]) == int(row["reg:sier"], 16) >> 1 & 7
        assert row["sier2_finish_cyc"] == row["local_ins_lat"]
    dumped = report(path, "-D")
    assert {row["reg:sier"] for row in dumped} == {row["reg:sier"] for row in rows}
    assert sum(name.startswith("reg:") for name in dumped[0]) == 59
    assert "it has reg:r0, " in memrep("-i", path, "--sort=reg:ax", status=1).stderr


def test_the_overview_ranks_both_kinds_of_core_together_by_estimated_cost(tmp_path):
    data = w.PerfData()
    big = data.add_event("cpu_core/mem-loads,ldlat=30/P", pmu="cpu_core")
    small = data.add_event("cpu_atom/mem-loads,ldlat=30/P", pmu="cpu_atom", type=10, config=0x5D0)
    data.sample(big, ip=0x1000, addr=8, weight=40, period=30, data_src=w.L1_LOAD)
    data.sample(small, ip=0x2000, addr=8, weight=400, period=1, data_src=w.RAM_LOAD)
    text = memrep("-i", data.write(tmp_path / "perf.data"), "--overview").stdout
    assert "1 sample of cpu_core/" in text and "1 sample of cpu_atom/" in text
    assert re.search(r"75\.0% #+ +40\.0  L1 hit\n +25\.0% #+ +400\.0  RAM hit", text)
    assert re.search(r"96\.8% #+ +32-63 +75\.0%", text)
