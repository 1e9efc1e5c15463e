"""Call chains, recorded and imported, and memrep's views of them."""
import collections
import platform
import random
import sqlite3

import pytest

from harness import memrec, memrep, need_timer, query, report, run, workload
from installed_perf import need_perf
from perfdata_writer import CALLCHAIN, IP, TID, TIME, WEIGHT, PerfData
from stretches import TIMER, marked_lines

pytestmark = pytest.mark.usefixtures("in_folder")

FRAMES = ("-O2", "-g", "-fno-omit-frame-pointer")
PATHS = {"main;left;shared;walk", "main;right;shared;walk", "main" + ";descend" * 4 + ";walk"}
USER = 2**64 - 512  # PERF_CONTEXT_USER


def folded(*arguments):
    lines = memrep("--format=folded", *arguments).stdout.splitlines()
    return {stack: int(cost) for stack, cost in (line.rsplit(" ", 1) for line in lines)}


def paths_to(leaf, *arguments):
    return {stack[stack.find(";main;") + 1:]
            for stack in folded(*arguments) if stack.endswith(leaf)}


@pytest.mark.parametrize("option, flags, compiler", [
    ("-g", FRAMES, "gcc"), ("-g", ("-O0",), "gcc"), ("--call-graph=fp", FRAMES, "clang"),
    ("--call-graph=dwarf", ("-O2",), "gcc"), ("--call-graph=DWARF,4096", FRAMES, "clang")])
def test_known_paths(option, flags, compiler):
    need_timer()
    if platform.machine() == "ppc64le" and "dwarf" not in option.lower():
        pytest.skip("POWER's kernel may add a stale link register to a chain")
    memrec(*TIMER, option, workload("calls.c", *flags, compiler=compiler))
    assert paths_to(";walk") == PATHS


def test_caller_of_a_library_function_without_a_frame():
    need_timer()
    memrec(*TIMER, "-g", workload("calls.c", *FRAMES), "libc")
    assert query("memrec.db", "select caller from samples where dso like 'libc%' group by 1 "
                              "order by count(*) desc limit 1") == [("search",)]


def test_a_call_is_on_its_own_line():
    need_timer()
    memrec(*TIMER, "-g", workload("calls.c", *FRAMES))
    assert query("memrec.db", "select distinct k.depth, k.srcline from samples s join stacks k "
                              "using (stack_id) where s.sym = 'walk' and k.sym = 'left'") == [
        (2, marked_lines("calls.c")["left"])]


def test_without_frame_pointers_nothing_is_invented():
    need_timer()
    memrec(*TIMER, "-g", workload("calls.c", "-O2", "-fomit-frame-pointer"))
    for path in paths_to(";walk"):
        assert any(whole.endswith(path.removeprefix("calls;")) for whole in PATHS)


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_perfs_own_recording(method):
    need_timer()
    perf, _ = need_perf()
    flags = ("-O0",) if method == "fp" else ("-O2",)
    run(perf, "record", "--no-bpf-event", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F",
        "1000", f"--call-graph={method}", workload("calls.c", *flags))
    assert PATHS <= paths_to(";walk", "-i", "perf.data")
    if method == "fp":
        theirs = run(perf, "report", "--stdio", "--children", "-g", "none", "-s", "sym").stdout
        shares = {line.split()[3]: [float(word[:-1]) for word in line.split()[:2]]
                  for line in theirs.splitlines() if "[.]" in line}
        ours = {row["sym"]: [float(row["children"]), float(row["self"])]
                for row in report("perf.data", "--children")}
        for name in ("main", "left", "right", "shared", "descend", "walk"):
            assert ours[name] == pytest.approx(shares[name], abs=0.011)


def imported(chains):
    """Imports samples of (weight, addresses from the sampled one up)."""
    data = PerfData()
    event = data.add_event(sample_type=IP | TID | TIME | WEIGHT | CALLCHAIN)
    data.comm("made;up", is_exec=True)
    data.mmap(0x100, 0x10000, "//anon")
    for weight, chain in chains:
        data.sample(event, ip=chain[0], weight=weight, callchain=[USER, *chain])
    data.write("perf.data")
    memrec("--import", "perf.data")


def name_functions():
    """Function N is at N * 256."""
    with sqlite3.connect("memrec.db") as db:
        db.execute("insert into raw_symbol (id, binary_id, name, offset, size) "
                   "select distinct offset / 256, binary_id, "
                   "'f' || (offset / 256), offset / 256 * 256, 256 from raw_instruction")
        db.execute("update raw_instruction set symbol_id = offset / 256")
    db.close()


def tree(*arguments):
    """From each path in a report's trees to its two shares."""
    path, shares = [], {}
    for row in report("memrec.db", *arguments):
        path[int(row["depth"]):] = [row["sym"]]
        assert tuple(path) not in shares
        shares[tuple(path)] = (float(row["children"]), float(row["self"]))
    return shares


@pytest.mark.parametrize("seed", range(3))
def test_views_agree_with_a_model(seed):
    chance = random.Random(seed)
    samples = [(chance.randint(1, 500), [chance.randint(1, 6) for _ in range(chance.randint(1, 7))])
               for _ in range(300)]
    # A return address at the very start of the next function still belongs to its call.
    imported([(weight, [path[0] * 256] + [function * 256 + chance.choice([1, 9, 256])
                                          for function in path[1:]]) for weight, path in samples])
    name_functions()
    total = sum(weight for weight, _ in samples)
    stacks = collections.Counter()
    down, up = (collections.defaultdict(lambda: [0, 0]) for _ in range(2))
    for weight, numbers in samples:
        path = [f"f{number}" for number in numbers]
        stacks[";".join(["made:up", *path[::-1]])] += weight
        for function in set(path):
            callees, callers = path[::-1][path[::-1].index(function):], path[path.index(function):]
            for length in range(1, len(callees) + 1):
                down[tuple(callees[:length])][0] += weight
                down[tuple(callees[:length])][1] += weight * (
                    path[0] == function if length == 1 else length == len(callees))
            for length in range(1, len(callers) + 1):
                up[tuple(callers[:length])][0] += weight
                up[tuple(callers[:length])][1] += weight * (path[0] == function)

    def shares(model, longest=9):
        return {path: pytest.approx([100 * cost / total for cost in costs], abs=0.006)
                for path, costs in model.items() if len(path) <= longest}
    assert folded() == stacks
    assert tree("--children") == shares(down, 1)
    assert tree("-g", "graph,0,caller") == shares(down)
    assert tree("--call-graph=callee,0") == shares(up)
    assert tree("-g0", "-S", "f3") == {p: s for p, s in shares(down).items() if p[0] == "f3"}
    assert {p: pair[0] for p, pair in tree("--no-children", "-g", "0").items() if p[1:]} == {
        path: pytest.approx(100 * costs[1] / total, abs=0.006)
        for path, costs in up.items() if costs[1] and path[1:]}
    assert min(pair[0] for pair in tree("-g", "5").values()) >= 5
    callers = {row["caller"]: int(row["samples"]) for row in report("memrec.db", "-s", "caller")}
    assert callers == collections.Counter(f"f{p[1]}" if p[1:] else "N/A" for _, p in samples)


def test_a_chain_ends_at_the_first_address_that_is_no_code():
    imported([(5, [0x100, 0x201, 0x7f0000000000, 0x301]), (7, [0x100] + [0x201] * 2000)])
    name_functions()
    assert folded() == {"made:up;f2;f1": 5, "made:up" + ";f2" * 512 + ";f1": 7}
    assert folded("--sort=sym,comm") == folded()
    assert folded("--sort=local_weight", "--max-weight=5") == {"made:up;f2;f1;5": 5}


def test_recording_without_chains():
    need_timer()
    memrec(*TIMER, workload("calls.c", *FRAMES), "libc")
    assert "record with -g" in memrep("-g", status=1).stderr
    assert all(stack.count(";") == 1 for stack in folded())


@pytest.mark.parametrize("command, arguments, hint", [
    (memrec, ["--call-graph=lbr", "true"], "dwarf"),
    (memrec, ["--call-graph=dwarf,70000", "true"], "65528"),
    (memrec, ["--call-graph=fp,1", "true"], "BYTES"), (memrep, ["-g", "sideways"], "callee"),
    (memrep, ["--children", "-s", "dso"], "--sort"), (memrep, ["--format=folded", "-D"], "-D")])
def test_bad_options(command, arguments, hint):
    assert hint in command(*arguments, status=2).stderr
