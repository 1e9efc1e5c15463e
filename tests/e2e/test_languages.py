"""Names, types and sites in programs of several languages, against what the programs say."""
import functools
import os
import platform
import random
import re
import shutil
import subprocess
import sys

import pytest

import known_languages
from harness import (ROOT, WORKLOADS, memrec, memrep, need_program, need_timer, query, report, run,
                     scalar, workload)
from stretches import marked_lines

# A distribution's rustc and rustup's differ in their libraries' paths, layouts and mangling.
RUSTS = sorted({shutil.which("rustc", path=path) or "rustc" for path in (None, "/usr/bin")})
TIMER = ("-q", "--source=timer", "--no-probe", "-U", "-F", "10000")


def setup_module():
    need_timer()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Gives a language's program, its recording and what it printed."""
    @functools.lru_cache(maxsize=None)
    def recorded(language, *flags, compiler=None):
        need_program(compiler or known_languages.BUILDS[language][1])
        program = known_languages.build(language, tmp_path_factory.mktemp("shop") / "shop", *flags,
                                        compiler=compiler)
        path = program.with_suffix(".db")
        option = "-g" if language == "Go" else "--heap"
        return program, path, memrec(*TIMER, option, "-o", path, program, 18).stdout
    return recorded


def allow_for_a_lost_descriptor(path):
    if (int(run("gfortran", "-dumpversion").stdout.split(".")[0]) >= 14
            and not values(path, "id", "data_type = 'struct order'")):
        pytest.xfail("this gfortran inlines `revenue`, and gives its array no location")


def values(path, column, condition="1"):
    return {value for value, in query(path, f"select {column} from samples where {condition}")}


def commonest(path, column, condition):
    return query(path, f"select {column} from samples where {condition} group by {column} "
                       "order by count(*) desc")[0]


@pytest.mark.parametrize("language, compiler", [
    ("C", None), ("C++", None), ("Go", None), ("Fortran", None),
    *(("Rust", each) for each in RUSTS)])
def test_types_and_sites(shop, language, compiler):
    _, path, printed = shop(language, compiler=compiler)
    if language == "Fortran":
        allow_for_a_lost_descriptor(path)
    costs = known_languages.judge(path, language, printed)
    for column, least in [("type", 0.5)] + [("site", 0.9)] * (language != "Go"):
        right, wrong, unknown = (costs[column, each] for each in ("right", "wrong", "unknown"))
        assert right > least * (right + wrong + unknown) and wrong < 0.01 * right, costs


def test_the_stack_shows_a_wrapper_and_the_callers(shop):
    _, path, _ = shop("C", compiler=None)
    stack, = values(path, "alloc_stack", "sym glob 'revenue*' and alloc_size > 1000")
    site = known_languages.marks("C", "site")["Order"]
    assert re.match(rf"xcalloc shop.c:\d+ < main {site} < ", stack)
    assert stack in [row["alloc_stack"] for row in report(path, "--sort=alloc_stack")]


@pytest.mark.parametrize("flags", [("-O2", "-g"), ("-O0", "-g")], ids=" ".join)
def test_wrappers_are_known_by_their_code(tmp_path, flags):
    path = tmp_path / "wrappers.db"
    printed = memrec(*TIMER, "--heap", "-o", path, workload("wrappers.c", *flags)).stdout
    lines = marked_lines("wrappers.c")
    for mark, size in map(str.split, printed.splitlines()):
        sites = values(path, "alloc_site", f"alloc_size = {size}")
        assert [site.split()[-1] for site in sites] == [lines[mark]], mark
    stack, = values(path, "alloc_stack", "alloc_size = 1000")
    assert re.search(rf"make_name {lines['named']} < main wrappers.c:\d+$", stack)


def test_numpy_has_a_site_for_each_way_into_it(tmp_path):
    pytest.importorskip("numpy", reason="needs python3-numpy")
    path = tmp_path / "numpy.db"
    memrec(*TIMER, "--heap", "-o", path, sys.executable, "-c", """import numpy
arrays = numpy.arange(1_000_000), numpy.random.rand(1_100_000), numpy.ones(1_200_000) + 1
for array in arrays * 100: array.max()""")
    sites = [commonest(path, "alloc_site", f"alloc_size = {size}")
             for size in (8_000_000, 8_800_000, 9_600_000)]
    assert len(set(sites)) == 3, sites


def python_with_perf():
    for name in (sys.executable, "python3", "python3.14", "python3.13", "python3.12"):
        program = shutil.which(name)
        if program and not subprocess.run(
                [program, "-c", "import sys; sys.activate_stack_trampoline('perf')"],
                capture_output=True).returncode:
            return program
    pytest.skip("needs Python 3.12 or later, with -X perf")


def test_python_functions_are_sites(tmp_path):
    path, script = tmp_path / "python.db", tmp_path / "sites.py"
    script.write_text("def text(): return bytearray(3 << 20)\n"
                      "def table(): return [0] * (1 << 19)\n"
                      "for round in range(100): text().find(1), table().count(1)\n")
    memrec(*TIMER, "--heap", "-o", path, python_with_perf(), "-X", "perf", script)
    assert values(path, "alloc_site", f"alloc_size = {(3 << 20) + 1}") == {f"py::text:{script}"}
    assert values(path, "alloc_site", f"alloc_size = {8 << 19}") == {f"py::table:{script}"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_types_of_pointers_that_no_variable_holds(tmp_path, compiler):
    path = tmp_path / "lost.db"
    program = workload("lost_pointers.cpp", "-O2", "-g", compiler=compiler)
    sizes = dict(map(str.split, memrec(*TIMER, "--heap", "-o", path, program).stdout.splitlines()))
    assert commonest(path, "data_type", "sym glob 'gather*' and op = 'load' and "
                     f"alloc_size = {sizes['vector']}") == ("float",)
    assert not query(path, "select 1 from samples join raw_sample s using (id) where sym = "
                           "'add_columns' and alloc_size and s.site_id not in "
                           "(select site_id from raw_access)")


def test_memory_of_several_types_lends_none_to_memset(tmp_path):
    path = tmp_path / "mixed.db"
    sizes = memrec(*TIMER, "--heap", "-o", path, workload("mixed_objects.c")).stdout.split()[1::2]
    assert len(sizes) == 4
    for size in sizes:
        assert values(path, "data_type", f"dso glob 'libc*' and alloc_size = {size}") == {None}
    assert "struct point" in values(path, "data_type", "sym glob 'move*'")


def test_copies_of_fortran_arrays_have_their_names(tmp_path):
    need_program("gfortran")
    path, program = tmp_path / "copies.db", tmp_path / "copies"
    run("gfortran", "-O2", "-g", WORKLOADS / "copies.f90", "-o", program, cwd=tmp_path)
    printed = memrec(*TIMER, "--heap", "-o", path, program).stdout.splitlines()
    assert len(printed) == 4
    for start, name in (line.split(maxsplit=1) for line in printed):
        assert values(path, "data_type", f"dso glob 'libc*' and addr - alloc_offset = {start}"
                      ) == {name}
    rows = report(path, "--sort=data_type", "--percent-limit=0")
    assert {row["data_type"]: int(row["samples"]) for row in rows} == dict(
        query(path, "select coalesce(data_type, 'N/A'), count(*) from samples group by 1"))


def test_a_reference_count_is_one_field(shop):
    _, path, _ = shop("C++", compiler=None)
    assert values(path, "data_field", "inlined glob '*_and_add' or inlined glob '*atomic_add'"
                  ) <= {"_M_use_count", "_M_weak_count"}
    assert "_M_use_count" in values(path, "data_field")


@pytest.mark.parametrize("compiler", RUSTS)
def test_rust_enums_and_closures(shop, compiler):
    _, path, _ = shop("Rust", compiler=compiler)
    assert "0 of them unused" in memrep("-i", path, "--layout", "Order").stdout
    fields = dict(query(path, "select offset, data_field from layouts "
                              "where data_type = 'struct shop::Order'"))
    assert [fields[offset] for offset in (8, 16, 24, 48)] == [
        "limit.(tag)", "limit.Some", "delivery.(tag)", "gift"]
    function, = commonest(path, "sym", "tid != pid")
    assert re.fullmatch(r"shop::main::.*closure.*", function)


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",), ("-ldflags=-s -w", "-buildmode=pie")],
                         ids=["plain", "stripped", "stripped-pie"])
def test_go_functions_lines_and_callers(shop, flags):
    _, path, _ = shop("Go", *flags, compiler=None)
    assert commonest(path, "srcline, caller", "sym = 'main.bump'") == (
        known_languages.marks("Go", "line")["bump"], "main.serve")
    assert values(path, "caller", "sym = 'main.revenue'") == {"main.main"}


def test_go_lines_agree_with_the_toolchain(shop):
    program, path, _ = shop("Go", "-ldflags=-s -w", compiler=None)
    rows = query(path, "select distinct ip, sym, srcline from samples where dso = 'shop'")
    theirs = run("go", "tool", "addr2line", program,
                 input="".join(f"{ip:x}\n" for ip, _, _ in rows)).stdout.splitlines()
    assert len(rows) > 20 and [row[1:] for row in rows] == [
        (name, line.split("/")[-1]) for name, line in zip(theirs[::2], theirs[1::2])]


def test_a_damaged_go_table_costs_only_names(shop, tmp_path):
    program, path, _ = shop("Go", "-ldflags=-s -w", compiler=None)
    start, size = (int(word, 16) for word in re.search(
        r"\.gopclntab +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).stdout).groups())
    copy = shutil.copy(path, tmp_path)
    whole, chance = program.read_bytes(), random.Random(1)
    for reach in (72, 72, 72, size, size):
        damaged = bytearray(whole)
        for _ in range(reach // 20):
            damaged[start + chance.randrange(8, reach)] = chance.randrange(256)
        place = tmp_path / program.relative_to("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(damaged)
        memrec("--resolve", copy, "--symfs", tmp_path)
    count = "select count(*) from samples"
    assert scalar(copy, count) == scalar(path, count)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="interfaces are followed on x86-64")
def test_go_values_behind_interfaces(tmp_path):
    path, program = tmp_path / "go.db", tmp_path / "assertions"
    run(need_program("go"), "build", "-o", program, WORKLOADS / "assertions.go",
        env={**os.environ, "GOCACHE": str(ROOT / "build" / "workloads" / "go")})
    memrec(*TIMER, "-o", path, program)

    def fields(function):
        return values(path, "data_type || '.' || data_field",
                      f"sym = 'main.{function}' and data_type glob '* main.*' and "
                      "data_region is not 'stack'") - {None}

    circle, square = "struct main.circle.radius", "struct main.square.side"
    assert fields("both") == {circle, square}
    assert fields("measure") - {"struct main.circle.centre"} == {circle, square}
    assert circle in fields("(*circle).sides") <= {circle, "struct main.circle.centre"}


def test_go_has_no_sites_and_says_why(shop, tmp_path):
    program, _, _ = shop("Go", compiler=None)
    said = memrec("--source=timer", "--heap", "-o", tmp_path / "go.db", program, 8).stderr
    assert "is a Go program" in said and "link it" not in said


def test_fortran_names_and_descriptors(shop):
    _, path, _ = shop("Fortran", compiler=None)
    assert commonest(path, "sym, data_sym, data_field", "data_type = 'struct stats'")[1:] == (
        "books::shelves", "hits")
    assert commonest(path, "data_type", "sym = 'books::restock'") == ("real(kind=8) :: stock",)
    allow_for_a_lost_descriptor(path)
    assert "0 of them unused" in memrep("-i", path, "--layout", "order").stdout


@pytest.mark.parametrize("language", ["Rust", "Go", "Fortran"])
def test_advice_has_no_words_of_c(shop, language):
    _, path, _ = shop(language, compiler=RUSTS[0] if language == "Rust" else None)
    shares = [float(row["percent"]) for row in report(path, "--waiting")]
    assert sum(shares) == pytest.approx(100, abs=1)
    advice = " ".join(row["advice"] for row in report(path, "--advise"))
    assert not re.search(r"alignas|__builtin|/\*|from malloc", advice)
    assert language != "Go" or not re.search("malloc|--heap", advice)


def test_java_methods_are_named_for_the_times_at_which_they_run(tmp_path):
    need_program("javac")
    path = tmp_path / "java.db"
    printed = memrec(*TIMER, "-o", path, *known_languages.build_java(tmp_path), 19).stdout
    checks = known_languages.judge_java(path, printed)
    right, wrong = (sum(cost for is_right, cost in checks if is_right == each)
                    for each in (True, False))
    assert wrong < 0.05 * right, checks
