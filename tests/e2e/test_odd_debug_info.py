"""Debug information that linkers have rearranged, or that is damaged."""
import platform
import random
import re
from pathlib import Path

import pytest

from elf_facts import imported, instructions, load, sampling, symbols
from harness import memrec, need_program, need_timer, query, run, scalar, workload
from perfdata_writer import PerfData

pytestmark = pytest.mark.usefixtures("in_folder")
HERE = dict(arch=platform.machine())


def build(compiler, sources, *flags):
    for name, text in sources.items():
        Path(name).write_text(text)
    run(need_program(compiler), "-O2", "-g", *sources, "-o", "app", *flags)
    return Path("app").resolve()


def across(program, function, columns):
    """The distinct names that the function's bytes get."""
    start, size = next(entry[:2] for entry in symbols(program, "Tt") if function in entry[2])
    return set(imported(sampling(program, range(start, start + size), machine=HERE), columns))


@pytest.mark.parametrize("way", ["zlib", "zlib-gnu"])
def test_compressed_sections_give_the_same_names(way):
    body = "pairs[n].b += 1;\n" * 60
    app = build("gcc", {"app.c": "volatile struct pair { long a, b; } pairs[9];\n"
                                 "int main(int n, char **w) {\n" + body + "}"})
    plain = across(app, "main", "srcline, data_field")
    run("objcopy", f"--compress-debug-sections={way}", app)
    assert across(app, "main", "srcline, data_field") == plain and len(plain) > 50


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_nameless_struct_in_split_dwarf(compiler, version):
    need_timer()
    Path("app.c").write_text("""
        volatile struct { long misses, hits; } stats;
        int main(void) { for (long i = 0; i < 10000000; i++) __sync_add_and_fetch(&stats.hits, 1); }
        """)
    run(need_program(compiler), "-O2", version, "-gsplit-dwarf", "-c", "app.c")
    run(compiler, "app.o", "-o", "app")
    memrec("--source=timer", "--no-probe", "./app")
    assert query("memrec.db", "select distinct data_type, data_field from samples "
                 "where data_sym = 'stats'") == [("struct (anonymous at app.c:2)", "hits")]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_allocation_in_split_dwarf(compiler):
    Path("app.c").write_text("""#include <stdlib.h>
        struct node { long key, value; } *volatile kept;
        int main(int count, char **words) {
            struct node *node = malloc(sizeof *node);
            node->value = count;
            kept = node;
        }""")
    run(need_program(compiler), "-O2", "-g", "-gsplit-dwarf", "-c", "app.c")
    run(compiler, "app.o", "-o", "app")
    names = across(Path("app").resolve(), "main", "data_type, data_field")
    assert ("struct node", "value") in names
    assert scalar("memrec.db", "select count(problem) from binaries") == 0


@pytest.mark.parametrize("compiler, linker", [("gcc", "bfd"), ("gcc", "gold"), ("gcc", "lld"),
                                              ("clang", "bfd"), ("clang", "lld")])
def test_a_discarded_function_lends_no_lines(compiler, linker):
    need_program(f"ld.{linker}")
    body = "".join(f"step(p, {index});\n" for index in range(900))
    source = f"""
        __attribute__((noinline)) long hot(long **p, long n) {{ while (n--) p = (long **)*p; \
return **p; }}
        int main(int count, char **words) {{ return hot((long **)words, count); }}
        static inline void step(volatile long *p, int at) {{ p[at] += p[at + 1] * p[0]; }}
        void unused(volatile long *p) {{ {body} }}"""
    program = build(compiler, {"app.c": source}, "-fPIE", "-pie", "-ffunction-sections",
                    "-Wl,--gc-sections", f"-fuse-ld={linker}")
    assert across(program, "hot", "srcline, inlined") - {(None, None)} == {("app.c:2", None)}


def list_walker(name):
    return f"""struct {name} {{ long id; struct {name} *next; }};
        __attribute__((noinline)) long last_{name}(struct {name} *p, long n) {{
            while (n--) p = p->next;
            return p->id;
        }}\n"""


@pytest.mark.parametrize("compiler, linker, apart", [
    ("gcc", "lld", False), ("gcc", "lld", True), ("gcc", "gold", False), ("clang++", "lld", True)])
def test_folded_functions_are_both_named_and_have_no_lines(compiler, linker, apart):
    need_program(f"ld.{linker}")
    suffix = ".c" if compiler == "gcc" else ".cpp"
    main = list_walker("user") + """struct order; long last_order(struct order *, long);
        int main(int n, char **p) {
            return last_user((struct user *)p, n) + last_order((struct order *)p, n); }\n"""
    sources = ({f"a{suffix}": main, f"b{suffix}": list_walker("order")} if apart
               else {f"a{suffix}": main + list_walker("order")})
    program = build(compiler, sources, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")
    assert across(program, "last_user", "sym, srcline, data_type") == {
        ("last_order or last_user", None, None)}
    assert None not in across(program, "main", "srcfile")


def test_an_alias_is_no_folded_function():
    program = build("gcc", {"app.c": """int work(int *p) { return *p; }
        int __work(int *) __attribute__((alias("work"))); int main(void) {}"""})
    assert across(program, "work", "sym, srcline") == {("work", "app.c:1")}


def sections(program, pattern):
    table = run(need_program("readelf"), "-SW", program).stdout
    return [(int(offset, 16), int(size, 16)) for offset, size in
            re.findall(rf"\] {pattern} +\w+ +\w+ (\w+) (\w+)", table)]


def mutated(program, places, rng):
    content = bytearray(program.read_bytes())
    offset, size = rng.choice(places)
    for _ in range(rng.choice([1, 5, 50])):
        content[offset + rng.randrange(size)] = rng.choice([0, 255, rng.randrange(256)])
    return content


def test_damaged_dwarf_costs_only_its_own_binarys_lines():
    program = workload("named_code.cpp", "-O2", "-g", compiler="g++")
    places, addresses = sections(program, r"\.debug_\w+"), instructions(program)[::3]
    data, rng = PerfData(**HERE), random.Random(5)
    event = data.add_event()
    for pid in range(1, 101):
        copy = Path(f"copy{pid}").resolve()
        copy.write_bytes(mutated(program, places, rng) if pid < 100 else program.read_bytes())
        bias = load(data, program, copy, pid=pid)
        for address in addresses:
            data.sample(event, ip=bias + address, pid=pid)
    rows = imported(data, "sym, srcline")
    expected = imported(sampling(program, addresses, machine=HERE), "sym, srcline")
    assert [row[0] for row in rows] == [row[0] for row in expected] * 100
    assert rows[-len(addresses):] == expected


@pytest.mark.parametrize("fault", ["abort()", "*(volatile int *)0 = 0"])
def test_a_crash_in_libdw_costs_only_lines_and_types(fault, monkeypatch):
    need_timer()
    Path("fault.c").write_text(f"#include <stdlib.h>\nvoid dwarf_get_units(void) {{ {fault}; }}")
    run("gcc", "-shared", "-fPIC", "fault.c", "-o", "fault.so")
    build("gcc", {"app.c": "volatile int n; int main(void) { while (++n < 100000000); }"})
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(Path("fault.so").resolve()))
        patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
        for arguments in (["--source=timer", "--no-probe", "./app"], ["--resolve", "memrec.db"]):
            assert "its debug information could not be read" in memrec(*arguments).stderr
    lines = "select distinct srcline from samples where sym = 'main'"
    assert query("memrec.db", lines) == [(None,)]
    assert "could not be read" not in memrec("--resolve", "memrec.db").stderr
    assert scalar("memrec.db", lines) == "app.c:1"
