"""The timer source on loops whose time and addresses are known."""
import platform
from pathlib import Path

import pytest
from harness import memrec, need_timer, query, run, scalar, workload
from known_answers import MISSING, score, worst_share_error

# At this rate a share of a fifth has a standard error under one point.
MILLISECONDS = 450
OPTIONS = ("--no-probe", "-U", "-F", 8000)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64",
                                reason="where ticks land is known only on x86-64")


@pytest.fixture(autouse=True)
def timer():
    need_timer()


def record_patterns(path, program, *arguments, options=(), stripped=False):
    copy = path.with_name("stripped") if stripped else program
    if stripped:
        run("strip", "-o", copy, program)
    result = memrec("--source", "timer", *OPTIONS, *options, "-o", path, copy, *arguments)
    return score(path, result.stdout, program)


@pytest.mark.parametrize("compiler, flags, stripped", [
    ("gcc", "-O0", False), ("clang", "-O0", True),
    ("gcc", "-O0 -mno-red-zone", True), ("clang", "-O0 -mno-red-zone", False),
    ("gcc", "-O1", False), ("clang", "-O1", True),
    ("gcc", "-O2", True), ("clang", "-O2", False),
    ("gcc", "-O3", False), ("clang", "-O3", True),
])
def test_shares_and_addresses(tmp_path, compiler, flags, stripped):
    program = workload("access_patterns.c", *flags.split(), compiler=compiler)
    patterns = record_patterns(tmp_path / "db", program, MILLISECONDS, stripped=stripped)
    assert worst_share_error(patterns) < 5
    for name in MISSING:
        assert patterns[name].with_address >= 0.9 * patterns[name].samples > 0
    everything = patterns.values()
    assert sum(p.wrong for p in everything) <= 0.001 * sum(p.with_address for p in everything)

    compute = patterns["compute"]
    if "-O0" in flags:
        assert compute.on_stack == compute.samples
    else:
        assert compute.cost < 0.01 * sum(p.cost for p in everything)


@pytest.mark.parametrize("kind, kept", [("load", {"gather", "update"}),
                                        ("store", {"stores", "update"})])
def test_an_update_is_kept_by_either_type(tmp_path, kind, kept):
    patterns = record_patterns(tmp_path / "db", workload("access_patterns.c"), 100, "gather",
                               "stores", "update", options=("-t", kind))
    assert {name for name, pattern in patterns.items() if pattern.samples > 20} == kept
    assert ("load", 1, "Yes") == query(tmp_path / "db", """
        select op, writes, locked from samples where sym = 'update'
        group by 1, 2, 3 order by count(*) desc""")[0]


def test_ticks_at_no_access_are_counted(tmp_path):
    record_patterns(tmp_path / "db", workload("access_patterns.c"), 200, "compute")
    skipped = scalar(tmp_path / "db", "select cost from skipped where reason = 'no access'")
    assert skipped > 10 * scalar(tmp_path / "db", "select total(cost) from samples")


def record_kind(path, kind):
    """Returns the labelled instruction's address, and the range of its memory."""
    program = workload("x86_accesses.c")
    output = memrec("--source", "timer", *OPTIONS, "-o", path, program, kind, 150)
    ip, start, end = (int(word, 16) for word in output.stdout.split())
    return ip, range(start, end)


@pytest.mark.parametrize("kind, op", [("fused", "load"), ("copy", "load"), ("fill", "store"),
                                      ("fault", "store"), ("thread_local_add", "load")])
def test_awkward_instructions(tmp_path, kind, op):
    ip, memory = record_kind(tmp_path / "db", kind)
    samples = query(tmp_path / "db", "select ip, op, addr from samples where sym = ?", kind)
    addresses = [address for *place, address in samples if place == [ip, op]]
    assert len(addresses) > max(20, 0.8 * len(samples))
    assert all(address is None or address in memory for address in addresses)
    # The thread pointer is read from the process, which may have gone by then.
    assert kind == "thread_local_add" or None not in addresses


def test_a_vector_gather_has_no_address(tmp_path):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs AVX2")
    ip, _ = record_kind(tmp_path / "db", "gather")
    assert scalar(tmp_path / "db", "select count(*) from samples where ip = ?", ip) > 100
    assert scalar(tmp_path / "db", "select count(addr) from samples where ip = ?", ip) == 0


def test_prefetches_are_no_accesses(tmp_path):
    record_kind(tmp_path / "db", "hints")
    assert scalar(tmp_path / "db", "select count(*) from samples where sym = 'hints'") == 0
    assert scalar(tmp_path / "db", "select samples from skipped where reason = 'no access'") > 100


def test_a_32_bit_program(tmp_path):
    program = workload("everyday_code.c", "-O2", "-m32", "-DROUNDS=50000", "-ffreestanding",
                       "-nostdlib", "-static", "-fno-stack-protector")
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    memrec("--source", "timer", *OPTIONS, "-o", tmp_path / "db", program)
    nodes = next(line.split() for line in run("nm", "-S", program).stdout.splitlines()
                 if line.endswith(" nodes"))
    start, size = int(nodes[0], 16), int(nodes[1], 16)
    addresses = [row[0] for row in query(
        tmp_path / "db", "select addr from samples where sym = 'walk' and addr is not null")]
    assert sum(start <= address < start + size for address in addresses) > 0.8 * len(addresses) > 8
