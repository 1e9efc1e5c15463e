"""data_type and data_field, against workloads that say what they access."""
import functools
import os
import random
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from elf_facts import address_of, imported, load, sampling, stored, symbols
from harness import (ROOT, WORKLOADS, memrec, memrep, need_program, need_timer, query, report, run,
                     scalar, workload)
from perfdata_writer import KERNEL, PerfData

sys.path.append(str(ROOT / "scripts"))
from known_types import (COMPILERS, UNTRACEABLE, judge, percent, read_expected,  # noqa: E402
                         traceable)

pytestmark = pytest.mark.usefixtures("in_folder")
NAMES = "data_type, data_field"
MATRIX = [(source, compiler, version) for source, compilers in COMPILERS.items()
          for compiler in compilers for version in "45"]
CROSS = {"aarch64": "aarch64-linux-gnu-gcc-12", "ppc64le": "powerpc64le-linux-gnu-gcc-12"}


@functools.lru_cache(maxsize=None)
def expected_of(source):
    return read_expected(run(workload(source, compiler=COMPILERS[source][0]), 0).stdout)


def everywhere(program, functions, step=1, **machine):
    """A sample at every byte of some functions: no disassembler need say where accesses are."""
    return sampling(program, [start + offset for start, size, name in symbols(program, "TtW", "-C")
                              if re.split(r"[.(]", name)[0] in functions
                              for offset in range(0, size, step)], machine=machine)


def check_every_access(program, source, arch="x86_64"):
    """No access has a name that its function does not use, and nearly every field is found."""
    expected = expected_of(source)
    data = everywhere(program, {one.function for one in expected}, 1 if arch == "x86_64" else 4,
                      arch=arch)
    named = {row for row in imported(data, "sym, " + NAMES) if row[1]}
    found = set()
    for sym, data_type, field in named:
        typed = {one for one in expected
                 if one.function == sym.split(".")[0] and one.has_type(data_type)}
        fits = {one for one in typed if one.has_name(data_type, field)}
        assert fits or (typed and not field), (sym, data_type, field)
        found |= fits
    missed = {one.function for one in expected} - {one.function for one in found} - UNTRACEABLE
    # A field that is right under several names is found under any of them.
    wanted, named = ({(one.function, one.first or one.field) for one in some}
                     for some in (expected, found))
    assert len(missed) <= 1 and len(named) >= 0.8 * len(wanted), wanted - named


@pytest.mark.parametrize("source, compiler, version", MATRIX)
def test_timer_samples_are_named_rightly(source, compiler, version):
    need_timer()
    program = workload(source, "-O2", f"-gdwarf-{version}", compiler=compiler)
    costs = judge(Path("memrec.db"), read_expected(memrec("--source=timer", program).stdout))
    assert percent(traceable(costs), "right") >= 90 and percent(costs, "wrong") < 1, costs


@pytest.mark.parametrize("source, compiler, version", MATRIX)
def test_every_instruction(source, compiler, version):
    check_every_access(workload(source, "-O2", f"-gdwarf-{version}", compiler=compiler), source)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O1"), ("gcc", "-O2 -no-pie -fno-pie"), ("gcc", "-Os"), ("gcc", "-O2 -flto"),
    ("gcc", "-O2 -gz -fno-omit-frame-pointer"), ("gcc", "-O2 -gsplit-dwarf"),
    ("gcc", "-O2 -fPIC -shared"), ("clang", "-O3"), ("g++", "-O2 -fdebug-types-section")])
def test_other_builds(compiler, flags):
    source = "typed_classes.cpp" if "++" in compiler else "typed_data.c"
    run(need_program(compiler), "-g", *flags.split(), WORKLOADS / source, "-o", "program")
    check_every_access(Path("program").resolve(), source)


@pytest.mark.parametrize("source", ["typed_data.c", "typed_idioms.c"])
@pytest.mark.parametrize("arch", CROSS)
def test_other_architectures(arch, source):
    check_every_access(workload(source, compiler=CROSS[arch]), source, arch)


def build(source, *flags, compiler="gcc"):
    """Compiles C or C++ text, in which each line of dashes starts another unit."""
    units = [Path(f"unit{number}.{'cpp' if '++' in compiler else 'c'}")
             for number in range(source.count("----") + 1)]
    for unit, text in zip(units, source.split("----")):
        unit.write_text(text)
    run(need_program(compiler), "-O2", "-g", "-nostartfiles", "-Wl,-e,0", *flags, *units, "-o",
        "program")
    return Path("program").resolve()


def names_in(program, *functions):
    return {row for row in imported(everywhere(program, functions), NAMES) if row[0]}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("body, names", [
    ("return p->next->next->a;", {"next", "a"}),
    ("return find(n)->b;", {"b"}),
    ("return head->b;", {"b", None}),
    ("return p->text[(int)n - 'a'];", {"text"}),
    ("p->high = n; return 0;", {"high"}),
    ("p->low++; return 0;", {"low"}),
    ("p->low = 0; return 0;", {"low"}),
    ("p->high |= 2; return 0;", {"high"}),
    ("p->low = p->high = n; return 0;", {"low|high"}),
    ("return p->low;", {"low"}),
    ("return *(long *)((char *)p + n);", set()),
    ("return ((long *)(p + 1))[1];", set()),
    ("return *(long *)n;", set()),
])
def test_names_are_inferred_and_never_guessed(compiler, body, names):
    program = build(f"""
        struct s {{ long a, b; struct s *next; unsigned low : 3, high : 4; char text[26]; }} *head;
        __attribute__((noinline)) struct s *find(long n) {{ return head + n; }}
        long f(struct s *p, long n) {{ {body} }}""", compiler=compiler)
    fields = {field for _, field in names_in(program, "f")}
    assert fields <= names and (fields or not names or (compiler == "clang" and "find" in body))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("source", ["malloc(n * 24)", "map(n)",
                                    "malloc(n * 24); int *more = malloc(n); use(more)"])
def test_a_result_whose_variable_has_no_location(compiler, source):
    program = build(f"""#include <stdlib.h>
        struct s {{ long a, b; struct s *next; }};
        void use(void *);
        void *map(long n);
        static struct s *make(long n) {{
            struct s *made = {source};
            use(made);
            return made;
        }}
        long f(long n) {{
            struct s *all = make(n), *p = all;
            for (long i = 0; i < n; i++)
                p = p->next;
            return (long)p + all[n].b;
        }} ---- void use(void *p) {{}} void *map(long n) {{ return 0; }}""", compiler=compiler)
    assert names_in(program, "f") == {("struct s", "next"), ("struct s", "b")}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("parameter, body, names", [
    ("tree", "return p->values[n - 1];", {("struct tree", None)}),
    ("tree", "return p->values[n - 2];", {("struct tree", None)}),
    ("tree", "return p->keys[n + 1];", {("struct tree", "keys")}),
    ("tree", """long (*use)(long) = (void *)n;
                for (int i = 999; i >= 0; i--) n = use(n + p->values[i]);
                return n;""", {("struct tree", "values")}),
    ("head", "return p[n + 1].size;", set()),
    ("head", "return p[n + 1].size + p[n].kind;",
     {("struct head", "size"), ("struct head", "kind")}),
    ("head", "return ((struct head *)(p + 1))[n].size ? p->kind : 0;", {("struct head", "kind")}),
    ("tree", "return p[n + 1].keys[0];", {("struct tree", "keys")}),
    ("head", "return ((long *)(p + 1))[n];", set()),
    ("head", """double *items = (double *)(p + 1);
                while (n > 0) n = items[n] + p->size;
                return n;""",
     {("double", None), ("struct head", "size")}),
    ("head", """struct disc *d = (void *)p; struct box *b = (void *)p; struct rod *r = (void *)p;
                return p->kind == 1 ? d->radius : p->kind ? b->width * b->height : r->length;""",
     {("struct head", "kind"), ("struct box", "width"), ("struct box", "height")}),
])
def test_a_neighbour_is_not_named_instead(compiler, parameter, body, names):
    program = build(f"""
        struct tree {{ long keys[1000], values[1000]; }};
        struct head {{ int kind, size; }};
        struct disc {{ struct head head; double radius; }};
        struct box {{ struct head head; long width, height; }};
        struct rod {{ struct head head; short length; }};
        long f(struct {parameter} *p, long n) {{ {body} }}""", compiler=compiler)
    assert names_in(program, "f") == names


CASTS = """
    #include <stddef.h>
    #define OUTER(p, type) ((struct type *)((char *)(p) - offsetof(struct type, link)))
    struct link { struct link *next; };
    struct job { long slots[8]; int id, state; struct link link; long time; };
    struct queue { long length; struct link link; long limit; } *queue;
    struct point { int x, y; };
    struct line { struct point from, to; } *line;
    struct tuple { int born, died; long value; };
    struct same { long a, b, c; };
    struct page { short count, slots[]; };
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("parameter, body, names", [
    ("struct link", "return OUTER(p, job)->state;", {"struct job.state"}),
    ("struct link", "return OUTER(p, job)->time;", set()),  # Or a queue's limit.
    ("struct link", "return OUTER(p, job)->time * OUTER(p, job)->state;",
     {"struct job.time", "struct job.state"}),
    ("struct link", "return OUTER(p, job)->slots[n];", set()),
    ("struct link", "return ((struct link **)(p + 1))[n]->next != 0;", set()),
    ("struct point", "return p[1].y;", set()),
    ("long", "return ((struct same *)p)[-1].a;", set()),
    ("char", "struct tuple *t = (void *)(p + n); return t->died * t->value;",
     {"struct tuple.died", "struct tuple.value"}),
    ("struct page", "struct tuple *t = (void *)((char *)p + n); return t->died * t->value;",
     {"struct tuple.died", "struct tuple.value"}),
])
def test_casts(compiler, parameter, body, names):
    program = build(f"{CASTS} long f({parameter} *p, long n) {{ {body} }}", compiler=compiler)
    assert {f"{data_type}.{field}" for data_type, field in names_in(program, "f")} == names


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("function, names", [
    ("int f(struct point *p) { return p[1].x * p->y; }", {"struct point.y"}),
    ("int f(struct point *p) { return p[-1].y; }", set()),
    ("long f(struct head *p) { return ((struct same *)(p + 1))->a; }", set()),
    ("""long f(struct link *p) { struct local { struct link link; long own; };
                                 return ((struct local *)p)->own; }""", set()),
    ("""long f(void *p) { struct tuple *t = &one;
                          return t->born + ((struct twin *)p)->a * ((struct twin *)p)->b; }""",
     {"struct tuple.born"}),
    ("""long f(char *p, long n) { struct tuple *t = 0; p += n;
                                  return (long)t + ((struct twin *)p)->a * ((struct twin *)p)->b; }
     """, set()),
    ("void f(long n) { handlers[n - 1](); }", set()),
])
def test_what_only_looks_like_a_cast_or_a_switch(compiler, function, names):
    program = build("""
        struct point { int x, y; };
        struct body { int id; struct point at; int mass; } *body;
        struct head { long kind; };
        struct message { struct head head; long serial; } *message;
        struct same { long a, b, c; };
        struct link { struct link *next; };
        struct queue { struct link link; long length; } *queue;
        struct tuple { int born, died; long value; } one;
        struct twin { int a; long b; };
        void (*handlers[8])(void);
        """ + function, "-fno-pie", "-no-pie", compiler=compiler)
    assert {f"{data_type}.{field}" for data_type, field in names_in(program, "f")} == names


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_pointer_from_an_array_whose_loop_starts_past_its_first_element(compiler):
    program = build("""struct s { long a, b; struct s *next; long c; };
        void f(struct s *all) {
            for (unsigned long i = 7; i < 1000000; i += 5) {
                struct s *next = all[i & 1023].next;
                if (next)
                    next->b = i;
            }
        }""", compiler=compiler)
    assert names_in(program, "f") == {("struct s", "next"), ("struct s", "b")}


def test_a_cast_from_a_link_is_not_taken_for_an_index_into_buckets():
    program = build(CASTS + """long f(struct link *p, struct link *buckets, long n) {
        return OUTER(p, job)->time + (long)buckets[n].next; }""")
    named = imported(everywhere(program, {"f"}), "ip, " + NAMES)
    assert len({ip for ip, data_type, _ in named if data_type == "struct link"}) == 1


def test_a_link_that_thousands_of_types_hold():
    holders = "".join(f"struct s{n} {{ struct link link; long count; }} *v{n};"
                      for n in range(8000))
    program = build(f"""struct link {{ struct link *next; }}; {holders}
        long f(volatile struct link *p) {{
            {"((volatile long *)p)[1] = 0;" * 50}
            return !p->next;
        }}""")
    assert names_in(program, "f") == {("struct link", "next")}


def test_a_pointer_to_a_global_is_not_taken_for_one_into_a_pool():
    program = build(CASTS + """struct tuple one; struct twin { int a; long b; };
        long f(char *p, long n) {
            struct tuple *t = &one;
            return t->born + ((struct twin *)(p + n))->a * ((struct twin *)(p + n))->b; }""")
    assert names_in(program, "f") == {("struct tuple", "born")}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_folded_offset_does_not_move_a_name_to_the_next_field(compiler):
    program = build(CASTS + """long f(char *p, long n) {
        struct same *s = (void *)(p + 8 + n);
        return s->a * s->b; }""", compiler=compiler)
    assert ("struct same", "c") not in names_in(program, "f")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_downcast_may_be_to_a_class_that_only_another_unit_describes(compiler):
    classes = """struct Base { virtual void f(); }; struct Far : Base { void f(); long far; };"""
    program = build(classes + """struct Near : Base { void f(); long near; };
        void Near::f() {} void Base::f() {}
        long get(Base *base) { return static_cast<Far *>(base)->far; }
        ----""" + classes + "void Far::f() {}", compiler=compiler)
    assert names_in(program, "get") == set()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"]])
def test_a_switch(compiler, flags):
    cases = "".join(f"case {n}: return g({n * n}) + {n};" for n in range(9))
    program = build(f"long g(long); long f(long n) {{ switch (n) {{ {cases} }} return 0; }}"
                    "---- long g(long n) { return n; }", *flags, compiler=compiler)
    assert names_in(program, "f") == {("(jump table)", None)}


def test_an_unused_parameter_does_not_type_its_register():
    program = build("""long get();
        long f(long n, char **) { long p = get(); asm("" : "+S"(p)); return *(long *)p; }
        ---- long get() { return 0; }""", "-fcf-protection=none", compiler="g++")
    assert names_in(program, "f") == set()


def test_unoptimised_code():
    program = build("struct s { long a, b; }; long f(struct s *p) { return p->b; }", "-O0")
    assert names_in(program, "f") == {("struct s", "b"), ("struct s *", None)}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_class_that_another_unit_describes(compiler):
    declaration = "namespace n { struct Shape { virtual void draw(); long area; }; }"
    program = build(f"{declaration} long f(n::Shape *shape) {{ return shape->area; }} ----"
                    f"{declaration} void n::Shape::draw() {{}}", compiler=compiler)
    assert names_in(program, "f") == {("struct n::Shape", "area")}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_virtual_call(compiler):
    program = build("struct Shape { virtual long draw(); virtual long area(); };"
                    "long f(Shape *shape) { return shape->area() + 1; }"
                    "long Shape::draw() { return 1; }", "-shared", "-fPIC", compiler=compiler)
    assert names_in(program, "f") == {("struct Shape", "_vptr"), ("(virtual table)", None)}


def test_a_pointer_that_a_library_finds_through_its_table_of_addresses():
    program = build("struct s { long a, b; } *head; long f(void) { return head->b; }", "-shared",
                    "-fPIC")
    assert names_in(program, "f") == {("struct s *", None), ("struct s", "b")}


def test_only_exact_samples_are_typed_by_their_instruction():
    program = build("struct s { long a, b; } one; long f(struct s *p) { return p->b; }",
                    "-fcf-protection=none")
    data = PerfData()
    event, bias = data.add_event(), load(data, program)
    code, variable = (bias + address_of(program, name) for name in ("f", "one"))
    data.sample(event, ip=code)
    data.sample(event, ip=code, exact=False)
    data.sample(event, ip=code, exact=False, addr=variable)
    assert imported(data, NAMES) == [("struct s", "b"), (None, None), ("struct s", "a")]


GLOBALS = """
    typedef struct { char tag; int value; } cell;
    struct row { long sum; cell cells[3]; };
    struct sheet { short id; struct row rows[4]; union { int i; float f; } as; } sheets[5];
    char arena[64];
    double weights[2][3];
    __attribute__((used)) static struct row *first;
    int count(void) { static struct row hidden; return hidden.cells[1].value++; }
"""


def in_sheet(offset):
    offset %= 8 + 4 * 32 + 8
    if not 8 <= offset < 136:
        return "struct sheet", "id" if offset < 2 else "as" if 136 <= offset < 140 else None, offset
    offset = (offset - 8) % 32
    if offset < 8:
        return "struct row", "sum", offset
    return "cell", ["tag", None, None, None, *["value"] * 4][offset % 8], offset % 8


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_byte_of_an_array_of_nested_structs(compiler):
    program = build(GLOBALS, compiler=compiler)
    start, offsets = address_of(program, "sheets"), range(5 * 144)
    data = sampling(program, variables=[start + offset for offset in offsets])
    answers = [in_sheet(offset) for offset in offsets]
    assert imported(data, NAMES + ", data_type_offset") == answers
    for path in ("memrec.db", "perf.data"):
        rows = report(path, "--sort=data_type,data_field,data_type_offset")
        assert {(row["data_type"], row["data_field"], int(row["data_type_offset"])):
                int(row["samples"]) for row in rows} == Counter(
                    (data_type, field or "N/A", offset) for data_type, field, offset in answers)
    assert query("memrec.db", "select data_field, offset, size, field_type from layouts "
                              "where data_type = 'struct sheet' order by offset") == [
        ("id", 0, 2, "short int" if compiler == "gcc" else "short"),
        ("rows", 8, 128, "struct row[4]"), ("as", 136, 4, None)]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_other_variables(compiler):
    program = build(GLOBALS, compiler=compiler)
    hidden = next(start for start, _, name in symbols(program, "bd") if "hidden" in name)
    places = [address_of(program, name) for name in ("weights", "first", "arena")]
    names = imported(sampling(program, [address_of(program, "count")], places + [hidden]), NAMES)
    assert names[1:4] == [("double", None), ("struct row *", None), (None, None)]
    # clang splits it up.
    assert names[4] == (("struct row", "sum") if compiler == "gcc" else (None, None))


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_a_library_that_is_sampled_only_as_data(compiler):
    library = build("""int other(void) { return 1; } ----
        struct tally { long unused, hits; } outer;
        struct tally *find(void) { static struct tally inner; return &inner; }""",
                    "-shared", "-fPIC", compiler=compiler)
    places = [start + 8 for start, _, name in symbols(library, "BbDd")
              if "outer" in name or "inner" in name]
    assert imported(sampling(library, variables=places), NAMES) == [("struct tally", "hits")] * 2


def test_a_thread_local_struct():
    need_timer()
    Path("local.c").write_text("""__thread struct tally { long unused; volatile long hits[512]; } t;
        int main(void) { for (long i = 0; i < 200000000; i++) t.hits[i * 8 % 512]++; }""")
    run("gcc", "-O2", "-g", "local.c", "-o", "local")
    memrec("--source=timer", "./local")
    assert query("memrec.db", f"select distinct {NAMES} from samples where data_sym = 't'") == [
        ("struct tally", "hits")]


def test_ranges_give_their_element_type():
    program = build(GLOBALS + "unsigned long total;")
    data = sampling(program, [address_of(program, "count")])
    for address in (0x10000 + 3 * 32, 0x10000 + 3 * 32 + 12, 0x20004, 0x30008, 0x40000, 0x50000):
        data.sample(data.events[0], ip=1, addr=address)
    Path("ranges").write_text("0x10000 +4k a struct  row\n0x20000 +4k b cell\n"
                              "0x30000 +4k c unsigned long\n0x40000 +4k d cell *\n"
                              "0x50000 +4k e struct missing\n")
    said = memrec("--import", data.write("perf.data"), "--ranges", "ranges").stderr
    assert "no debug information defines struct missing;" in said
    assert stored(NAMES)[1:] == [("struct row", "sum"), ("cell", "value"), ("cell", "value"),
                                 ("long unsigned int", None), ("cell *", None), (None, None)]
    assert len(report("memrec.db", "--sort=data_field", "--filter=data_type=cell")) == 1


def test_debug_files_that_come_later_and_a_second_resolve():
    program = Path(shutil.copy(workload("typed_data.c"), "program")).resolve()
    data = everywhere(program, {"chase", "inlined", "bit_field"})
    wanted = imported(data, NAMES)
    run("objcopy", "--only-keep-debug", program, "kept")
    shutil.copy("kept", "twin")
    run(need_program("dwz"), "-m", Path("common").resolve(), "kept", "twin")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=kept", program)
    os.rename("kept", "away")
    assert set(imported(data, NAMES)) == {(None, None)}
    os.rename("away", "kept")
    for _ in range(2):
        memrec("--resolve", "memrec.db")
        assert stored(NAMES) == wanted and ("struct account", "next") in wanted
        assert scalar("memrec.db", "select count(*) - count(distinct name) from raw_type") == 0


def test_kernel_types_come_from_vmlinux():
    text, shift = 0xFFFFFFFF81000000, 0x1E00000
    program = build("struct task { long pid, state; } init_task; void _text(void) {}"
                    "long peek(struct task *task) { return task->state; }",
                    "--target=x86_64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-static", "-fno-pie",
                    "-mcmodel=kernel", f"-Wl,--image-base={text:#x}", compiler="clang")
    start, code, variable = (address_of(program, name) + shift
                             for name in ("_text", "peek", "init_task"))
    data = PerfData()
    event = data.add_event()
    data.kernel_mmap(start, 1 << 24)
    data.sample(event, ip=code, mode=KERNEL)
    data.sample(event, ip=start, addr=variable, mode=KERNEL)
    assert imported(data, NAMES, "--vmlinux", program) == [("struct task", "state"),
                                                           ("struct task", "pid")]
    assert "mov 0x8(%rdi), %rax" in memrep("--annotate=peek").stdout


@pytest.mark.parametrize("source", COMPILERS)
def test_damaged_debug_information_costs_only_names(source):
    original = workload(source, compiler=COMPILERS[source][0])
    program = Path(shutil.copy(original, "program")).resolve()
    data = everywhere(program, {one.function for one in expected_of(source)})
    wanted = imported(data, "sym")
    sections = [(int(start, 16), int(size, 16)) for start, size in re.findall(
        r"\.debug_(?:info|abbrev|loclists|rnglists|line) +\w+ +\w+ (\w+) (\w+)",
        run("readelf", "-SW", program).stdout)]
    for seed in range(int(os.environ.get("MEMREC_DAMAGE_ROUNDS", 15))):
        chance, damaged = random.Random(seed), bytearray(original.read_bytes())
        start, size = sections[seed % len(sections)]
        for _ in range(1 + size // chance.choice([50, 500, 5000])):
            damaged[start + chance.randrange(size)] = chance.choice([0, 255, chance.randrange(256)])
        program.write_bytes(damaged)
        assert imported(data, "sym", timeout=60) == wanted, seed
