"""-e, --events-dir and --list: on the real kernel's software events, and on fake machines."""
import json
import mmap
import re

import machines as m
import pytest
from harness import ROOT, memrec, meta, need_timer, query, report, run, scalar, workload
from installed_perf import need_perf
from machines import run_on
from perfdata_writer import ADDR, DATA_SRC, WEIGHT_STRUCT

ACCESS = ADDR | DATA_SRC | WEIGHT_STRUCT
SKYLAKE = m.SKYLAKE.but(generic_events=1)
POWER10_TABLE = json.loads((ROOT / "record/sources/events/power10.json").read_text())
L3_MISS = {"EventName": "MEM_LOAD_RETIRED.L3_MISS", "EventCode": "0xD1", "UMask": "0x20",
           "Data_LA": "1", "BriefDescription": "Loads that miss L3"}


def write(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(entries if isinstance(entries, str) else json.dumps(entries))
    return path


def test_page_faults_give_every_first_touch(in_folder):
    need_timer()
    pages = int(memrec("-e", "Page-Faults", workload("known_events.c"), "touch", 500)
                .stdout.split()[1])
    assert query("memrec.db", "select addr from samples where sym = 'touch' and addr - ? between"
                              " 0 and 500 * ? - 1", pages, mmap.PAGESIZE) == [
        (pages + page * mmap.PAGESIZE + 24,) for page in range(500)]
    assert query("memrec.db", "select distinct event, weight, data_src, period from samples") == [
        ("page-faults", None, None, 1)]
    assert report("memrec.db", "--sort=sym")[0]["sym"] == "touch"


@pytest.mark.parametrize("options, events", [
    ("-e faults:u", ["faults:u"]),
    ("-e faults -t load", ["cpu-clock", "faults"]),
    ("-e ldlat-loads -e minor-faults/name=first/", ["cpu-clock", "first"]),
    ("-e {task-clock,faults}:u", ["task-clock", "faults"]),
])
def test_what_is_recorded(options, events, in_folder):
    need_timer()
    source = ["--source=timer"] * ("cpu-clock" in events)
    memrec(*source, *options.split(), workload("known_events.c"), "touch", 100)
    assert [name for name, in query("memrec.db", "select event from events"
                                                 " where pmu != 'tracepoint'")] == events
    assert scalar("memrec.db", "select count(*) from samples where event = ?", events[-1]) >= 100


def test_watchpoint(in_folder):
    need_timer()
    program = workload("known_events.c", "-O2", "-g", "-no-pie")
    address = re.search(r"^(\w+) B watched", run("nm", program).stdout, re.M)[1]
    result = memrec("-e", f"mem:0x{address}/8:w:u", program, "write", 77, status=None)
    if result.returncode == 1:
        pytest.skip(f"needs hardware watchpoints: {result.stderr}")
    assert query("memrec.db", "select data_sym, count(*) from samples group by 1") == [
        ("watched", 77)]


@pytest.mark.parametrize("event", [
    "page-faults:u", "cs:k", "task-clock:uh", "major-faults/period=7/u", "cpu-clock:kI",
    "mem:0x1000/2:w:u", "migrations:D"])
def test_attributes_are_perfs(event, in_folder):
    perf, _ = need_perf()
    ours = memrec("--dry-run", "-e", event, status=None)
    if ours.returncode == 1 or "user code only" in ours.stdout + ours.stderr:
        pytest.skip("needs the right to sample the kernel, and watchpoints")
    theirs = run(perf, "stat", "-vv", "-e", event, "true", status=None).stderr
    mine = ours.stdout[ours.stdout.rindex("dummy"):].split(event)[1].split("fault starts:")[0]

    def field(text, name):
        found = re.search(rf"^ +{name} +(\w+)", text, re.M)
        return int(found[1], 0) if found else 0

    for name in ("type", "config"):
        assert field(mine, name) == field(theirs, name), name
    flags = r"exclude_(?:user|kernel|hv|idle)|pinned"
    assert set(re.findall(flags, mine)) == set(re.findall(flags, theirs))


@pytest.mark.parametrize("machine, cpu, event, expected", [
    (SKYLAKE, 0, "cpu/mem-loads,ldlat=50/P", [(4, 0x1cd, 50, 3, 0)]),
    (SKYLAKE, 0, " CPU/ LDLAT=0x32 , Mem-Loads /pp ", [(4, 0x1cd, 50, 2, 0)]),
    (SKYLAKE, 0, "mem-stores", [(4, 0x82d0, 0, 3, 0)]),
    (SKYLAKE, 0, "r20D1:p,cpu/event=0xd1,umask=8,cmask=1,edge/", [(4, 0x20d1, 0, 1, 0),
                                                                  (4, 0x10408d1, 0, 0, 0)]),
    (SKYLAKE, 0, "{branch-misses,LLC-store-misses}", [(0, 5, 0, 0, 0), (3, 0x10102, 0, 0, 5)]),
    (SKYLAKE, 0, "dtlb-miss,l1d-write", [(3, 0x10003, 0, 0, 0), (3, 0x100, 0, 0, 0)]),
    (m.SAPPHIRE_RAPIDS, 0, "cpu/mem-loads,ldlat=50/P", [(4, 0x8203, 0, 0, 0),
                                                        (4, 0x1cd, 50, 2, 0x8203)]),
    (m.SAPPHIRE_RAPIDS, 0, "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}:P",
     [(4, 0x8203, 0, 0, 0), (4, 0x1cd, 30, 2, 0x8203)]),
    (m.ALDER_LAKE, 0, "mem-loads", [(4, 0x8203, 0, 0, 0), (4, 0x1cd, 3, 2, 0x8203)]),
    (m.ALDER_LAKE, 2, "mem-loads", [(10, 0x5d0, 3, 3, 0)]),
    (m.ALDER_LAKE, 0, "cpu_atom/mem-loads/", []),
    (m.ALDER_LAKE.but(generic_events=1), 3, "instructions", [(0, 10 << 32 | 1, 0, 0, 0)]),
    (m.ZEN3, 0, "ibs_op/cnt_ctl=1/", [(11, 1 << 19, 0, 0, 0)]),
    (m.ZEN3, 0, "cpu/event=0x18e,umask=1/", [(4, 0x10000018e, 0, 0, 0)]),
    (m.NEOVERSE_N1, 0, "arm_spe/load_filter=1/", [(9, 1 << 33 | 1, 0, 0, 0)]),
    (m.POWER10, 0, "r401e0", [(4, 0x401e0, 0, 0, 0)]),
    (m.POWER11, 0, "pm_l2_ld_miss:u", [(4, 0x26080, 0, 0, 0)]),
    (m.POWER10, 0, "cpu/PM_MRK_DATA_FROM_L3/", [(4, 0x10340000000c142, 0, 0, 0)]),
    (m.POWER10, 0, "ldlat-stores", [(4, 0x353c0401e0, 0, 0, 0)]),
])
def test_encoding(machine, cpu, event, expected, tmp_path):
    outcome = run_on(machine, tmp_path, "-e", event)
    assert outcome.on_cpu(cpu, "type", "config", "config1", "precise_ip", "leader") == expected


def test_unmarked_power_events_have_no_data_source_and_keep_their_multiplier(tmp_path):
    outcome = run_on(m.POWER10.but(running_percent=50), tmp_path, "-c", "1000", "-e",
                     "pm_l2_ld_miss,Pm_Mrk_Ld_Miss_L1",
                     script=[m.sample(0x26080), m.sample(0x201e2, weights=(40,))])
    assert [fields & ACCESS for fields, in outcome.on_cpu(0, "sample_type")] == [0, ACCESS]
    assert "PM_L2_LD_MISS is not a marked event" in outcome.stderr
    assert query(outcome.db, "select event, addr, weight, accesses from samples") == [
        ("PM_L2_LD_MISS", None, None, 4000), ("PM_MRK_LD_MISS_L1", 0x7000, 40, 2000)]


def test_every_power10_name_is_listed_and_opens(tmp_path):
    listed = memrec("--list", "pm_*", "--arch", "PPC64LE").stdout
    names = [entry["EventName"] for entry in POWER10_TABLE]
    assert sorted(re.findall(r"^  (\S+)", listed, re.M)) == sorted(set(names)) == sorted(names)
    assert {"marked:", "data source:", "cache:", "tlb:", "translation:"} <= set(listed.split("\n"))
    outcome = run_on(m.POWER10.but(cpus=1), tmp_path, "-e", ",".join(names))
    assert outcome.on_cpu(0, "config") == [(int(e["EventCode"], 0),) for e in POWER10_TABLE]


@pytest.mark.parametrize("machine, event, status, message", [
    (m.NO_PMU, "page-fualts", 1, "did you mean page-faults?"),
    (m.POWER10, "PM_L2_LD_MIS", 1, "did you mean PM_L2_LD_MISS?"),
    (m.POWER9, "PM_L2_LD_MISS", 1, "an event of POWER10"),
    (m.NO_PMU, "cycles", 1, "has no PMU"),
    (m.NO_PMU, "cpu/mem-loads,ldlat=50/P", 1, "has no PMU"),
    (m.NO_PMU, "sched:sched_switch", 1, "mount -t tracefs tracefs /sys/kernel/tracing"),
    (m.SKYLAKE, "cpu/mem-loads,ldlat=65536/", 1, "ldlat can be at most 65535"),
    (m.SKYLAKE, "cpu/nonsense=1/", 1, "no event or term 'nonsense'"),
    (m.NEHALEM, "mem-loads:ppp", 1, "try fewer p"),
    (m.POWER10, "{mem-loads,mem-stores}", 1, "in that group"),
    (m.NO_PMU, "faults,faults", 1, "recorded already"),
    (m.NO_PMU, "cpu/event=1", 2, "closing /"),
    (m.NO_PMU, "{cycles", 2, "closing }"),
    (m.NO_PMU, "cycles:x", 2, "unknown modifier 'x'"),
    (m.NO_PMU, "cycles:pppp", 2, "highest precision"),
    (m.NO_PMU, "", 2, "expected an event's name"),
    (m.NO_PMU, "cycles instructions", 2, "expected a comma"),
    (m.NO_PMU, "faults/period=0/", 2, "a number above 0"),
])
def test_refusals(machine, event, status, message, tmp_path):
    outcome = run_on(machine, tmp_path, "-e", event, status=status)
    assert message in outcome.stderr and not outcome.db.exists()


def test_a_kernel_tree_gives_this_processors_tables(tmp_path):
    tree = tmp_path / "pmu-events"
    write(tree / "arch/x86/mapfile.csv", "Family-model,Version,Filename,EventType\r\n"
          "GenuineIntel-6-55-[56],v1,later,core\r\nGenuineIntel-6-(4E|55),v1,sky,core\r\n")
    write(tree / "arch/x86/later/cache.json", [{**L3_MISS, "UMask": "0x40"}])
    write(tree / "arch/x86/sky/cache.json", [
        L3_MISS, {"MetricName": "ipc", "MetricExpr": "a / b"},
        {"Unit": "core", "CountersNumFixed": "3"},
        {"EventName": "OCR.ANY", "EventCode": "0xB7, 0xBB", "UMask": "0x1", "ScaleUnit": "64Bytes",
         "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3FB8000001"}])
    cpuinfo = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nstepping\t: 4"
    outcome = run_on(m.SKYLAKE.but(files={"proc/cpuinfo": cpuinfo}), tmp_path, "--events-dir", tree,
                     "-e", "mem_load_retired.l3_miss,Ocr.Any")
    assert outcome.on_cpu(0, "config", "config1", "precise_ip") == [
        (0x20d1, 0, 3), (0x1b7, 0x3FB8000001, 0)]
    assert query(outcome.db, "select scale from events") == [(1,), (64,)]
    assert meta(outcome.db)["types"] is None
    assert "one processor" in run_on(m.SKYLAKE, tmp_path, "--events-dir", tree, "-e", "x",
                                     status=1).stderr


def test_topics_and_standard_events(tmp_path):
    write(tmp_path / "mapfile.csv", "")
    write(tmp_path / "common.json", [{"EventName": "L1D", "EventCode": "0x4",
                                      "BriefDescription": "Refills; multiply by 4\x1b[31m"}])
    folder = write(tmp_path / "arm/n1/virtual-memory.json", [{"ArchStdEvent": "l1d"}]).parent
    assert memrec("--events-dir", folder, "--list", "virtual", "--arch=arm64").stdout.split() == (
        "virtual memory: L1D Refills; multiply by 4\\x1b[31m [cpu/event=0x4/ x 4]".split())


@pytest.mark.parametrize("text", [
    "\ufeff" + json.dumps([L3_MISS], indent=2).replace("\n", "\r\n"),
    json.dumps({"Header": {}, "Events": [L3_MISS]}),
    json.dumps([{**L3_MISS, "EventCode": 209, "UMask": " 0X20 ", "Unit": None}]),
])
def test_tables_as_people_save_them(text, tmp_path):
    table = write(tmp_path / "Cache.JSON", text)
    for place in (table, tmp_path):
        assert "[cpu/event=0xd1,umask=0x20/]" in memrec("--events-dir", place, "--list",
                                                        "l3_miss").stdout


@pytest.mark.parametrize("entries, message", [
    ("[\n{,}]", "cache.json:2:"),
    ([{"EventName": "A", "EventCode": "D1"}], "entry 1: EventCode should be a number"),
    ([L3_MISS, {"EventName": "A"}], "entry 2: it has no EventCode"),
    ([7], "not an object"),
    ([{"ArchStdEvent": "B"}], "ArchStdEvent B"),
    ([], "holds no events"),
])
def test_bad_tables(entries, message, tmp_path):
    write(tmp_path / "cache.json", entries)
    assert message in memrec("--events-dir", tmp_path, "--list", status=1).stderr


def test_list():
    assert memrec("-e", "list").stdout == memrec("--list").stdout
    assert "page-faults" in memrec("--list", "first touches").stdout
    assert "did you mean page-faults?" in memrec("--list", "page-fualts", status=1).stderr
    assert "unknown architecture" in memrec("--list", "--arch", "vax", status=1).stderr
