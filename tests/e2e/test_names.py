"""Names of code and data in imported samples, against nm, objdump, addr2line and perf."""
import os
import platform
import random
import re
import shutil
from pathlib import Path

import pytest

from elf_facts import (BASE, PAGE, address_of, build_id, imported, instructions, load, sampling,
                       symbols)
from harness import memrec, need_program, need_timer, query, run, workload
from perfdata_writer import PID, PerfData

pytestmark = pytest.mark.usefixtures("in_folder")
HERE = dict(arch=platform.machine())
BUILDS = [("g++", "-g"), ("g++", "-gdwarf-4", "-no-pie"), ("g++", "-g", "-gz", "-fcf-protection"),
          ("g++", "-g", "-fuse-ld=lld", "-ffunction-sections", "-Wl,--gc-sections"),
          ("clang++", "-g", "-fuse-ld=lld"), ("clang++", "-gdwarf-4", "-Wl,-z,noseparate-code")]


def code_workload(compiler="g++", *flags):
    return workload("named_code.cpp", "-O2", *(flags or ["-g"]), compiler=compiler)


def at_code(path, addresses, columns):
    return imported(sampling(path, addresses, machine=HERE), columns)


def demangled(names):
    return run("c++filt", "-p", "-i", input="\n".join(names)).stdout.splitlines()


def compile_source(text, *flags, name="program", suffix=".c"):
    Path(name + suffix).write_text(text)
    run("gcc", name + suffix, "-o", name, *flags)
    return Path(name).resolve()


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_functions_are_those_of_nm(build):
    program = code_workload(*build)
    functions = symbols(program, "TtWw")
    names = demangled(name for _, _, name in functions)
    assert "bank::total" in names
    assert at_code(program, [address for address, _, _ in functions], "sym") == names
    assert at_code(program, [start + size - 1 for start, size, _ in functions], "sym") == names


def inline_stacks(program, addresses):
    """For each address, (mangled function, file, line) from the innermost call outwards."""
    text = run(need_program("llvm-addr2line"), "-aife", program,
               input="\n".join(map(hex, addresses))).stdout
    return [re.findall(r"(.*)\n(.*):(\d+)", part)
            for part in re.split(r"^0x\w+\n", text, flags=re.MULTILINE)[1:]]


def short(frame):
    return f"{Path(frame[1]).name}:{frame[2]}" if frame[2] != "0" else None


def check_lines(program, reference=None):
    addresses = instructions(program)
    stacks = inline_stacks(reference or program, addresses)
    rows = at_code(program, addresses, "srcline, outer_srcline, inlined, srcfile")
    innermost = demangled(stack[0][0] for stack in stacks)
    assert "bank::account::interest" in [row[2] for row in rows]
    for row, stack, function in zip(rows, stacks, innermost):
        assert row[:2] == (short(stack[0]), short(stack[-1]))
        assert row[2] == (function if len(stack) > 1 else None)
        assert not row[0] or os.path.samefile(row[3], stack[0][1])


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_lines_and_inlined_functions_are_those_of_addr2line(build):
    check_lines(code_workload(*build))


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_split_dwarf(version):
    source = Path(__file__).parents[1] / "workloads" / "named_code.cpp"
    run("g++", "-O2", version, "-gsplit-dwarf", source, "-o", "program")
    check_lines(Path("program").resolve(), code_workload("g++", version))


def test_dwarf_shared_by_dwz():
    original = code_workload("g++", "-gdwarf-4")
    for name in ("one", "two"):
        shutil.copy(original, name)
    run(need_program("dwz"), "-m", "common.debug", "one", "two")
    check_lines(Path("one").resolve(), original)


@pytest.mark.parametrize("flags", [(), ("-fcf-protection", "-Wl,-z,ibtplt"), ("-fuse-ld=lld",),
                                   ("-Wl,-z,now",)], ids=" ".join)
def test_plt_entries(flags):
    if platform.machine() != "x86_64":
        pytest.skip("the linker flags are x86-64's")
    program = code_workload("g++", "-g", *flags)
    entries = re.findall(r"^(\w+) <(\w+)@plt>:", run("objdump", "-d", program).stdout, re.MULTILINE)
    assert "strlen" in dict(entries).values()
    assert at_code(program, [int(address, 16) + 5 for address, _ in entries], "sym") == [
        name + "@plt" for name in demangled(name for _, name in entries)]


def test_plt_entries_of_aarch64():
    Path("library.c").write_text("void one(void), two(void); void call(void) { one(); two(); }")
    run(need_program("clang"), "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared",
        "library.c", "-o", "library.so")
    library = Path("library.so").resolve()
    plt = int(re.search(r" \.plt +\w+ +(\w+)", run("readelf", "-SW", library).stdout)[1], 16)
    data = sampling(library, [plt + 32, plt + 44, plt + 48], machine=dict(arch="aarch64"))
    assert imported(data, "sym") == ["one@plt", "one@plt", "two@plt"]


def test_rust_names_lose_their_hashes():
    names = {"_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
             "_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h8f3a51c2d90b47e6E":
                 "<T as core::any::Any>::type_id",
             "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar"}
    program = compile_source("int main(void) {}" + "".join(
        f'void f{n}(void) __asm__("{name}"); void f{n}(void) {{}}' for n, name in enumerate(names)))
    assert at_code(program, [address_of(program, name) for name in names], "sym") == [
        *names.values()]


def test_aliases_are_chosen_as_perf_chooses():
    """Strong before weak, global before local, few underscores, then the longest."""
    program = compile_source("""
        #define ALIAS(name, of, ...) void name(void) __attribute__((alias(#of), ##__VA_ARGS__));
        void __a(void) {}
        ALIAS(a_weak, __a, weak)
        static void b_local(void) {}
        ALIAS(__b, b_local)
        void __c_long(void) {}
        ALIAS(_c, __c_long)
        void d(void) {}
        ALIAS(d_long, d)
        int main(void) {}""")
    chosen = ["__a", "__b", "_c", "d_long"]
    assert at_code(program, [address_of(program, name) for name in chosen], "sym") == chosen


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",), ("-static",),
                                   ("-Wl,-z,noseparate-code",)], ids=" ".join)
def test_variables_are_those_of_nm(flags):
    program = compile_source("""
        char zeros[1 << 24], small[3], filled[10000] = {1};
        const char constant[5000] = {1};
        int main(void) { static int counter; return counter++; }""", *flags)
    wanted = [row for row in symbols(program, "BbDdRr")
              if row[2].split(".")[0] in ("zeros", "small", "filled", "constant", "counter")]
    addresses = [address for start, size, _ in wanted for address in (start, start + size - 1)]
    data = sampling(program, variables=addresses + [address_of(program, "main")], machine=HERE)
    assert imported(data, "data_sym") == [
        name.split(".")[0] for _, _, name in wanted for _ in range(2)] + [None]
    assert query("memrec.db", "select count(*) from raw_variable") == [(5,)]


def test_a_cpp_variable_is_demangled():
    program = code_workload()
    data = sampling(program, variables=[address_of(program, "_ZN4bank6ledgerE")], machine=HERE)
    assert imported(data, "data_sym") == ["bank::ledger"]


def test_processes_share_instructions_and_keep_their_addresses():
    program = code_workload()
    main = address_of(program, "main")
    data = PerfData(**HERE)
    event = data.add_event()
    for pid in (1, 2, 3):
        bias = load(data, program, base=BASE + (pid << 30), pid=pid)
        data.sample(event, ip=bias + main, pid=pid)
    assert imported(data, "ip, sym") == [(BASE + (pid << 30) + main, "main") for pid in (1, 2, 3)]
    assert query("memrec.db", "select count(*) from raw_instruction") == [(1,)]


def test_regions():
    data = PerfData()
    event = data.add_event()
    stack, guard, top = 0x7FFC00000000, BASE + (1 << 30), BASE + (1 << 30) + PAGE + (8 << 20)
    data.mmap(0x10000000, 1 << 20, "[heap]", protection="rw-")
    data.mmap(BASE, PAGE, "/data/table.db", 5 * PAGE, "rw-", shared=True)
    data.mmap(BASE + PAGE, PAGE, "/dev/shm/pool", 0, "rw-", shared=True)
    data.mmap(BASE + 2 * PAGE, PAGE, "/SYSV00000000 (deleted)", 0, "rw-", shared=True)
    data.mmap(stack, 1 << 17, "[stack]", protection="rw-")
    # A thread's stack that the kernel has merged with a buffer above it.
    data.mmap(guard, top - guard, "//anon", guard, "---")
    data.mmap(guard + PAGE, 40 << 20, "//anon", guard + PAGE, "rw-")
    expected = {
        0x10000010: ("heap", "[heap]", 0x10), 0x10200000: ("heap", "[heap]", 0x200000),
        BASE + 8: ("file", "table.db", 5 * PAGE + 8), BASE + PAGE: ("shared", "pool", 0),
        BASE + 2 * PAGE: ("shared", "SYSV00000000 (deleted)", 0),
        stack + 8: ("stack", "[stack]", 8), stack - 8: ("stack", "[stack]", PAGE - 8),
        top - 8: ("stack", "anon", (8 << 20) - 8), top + 8: ("anon", "anon", 8),
        top - 16: ("stack", "anon", (8 << 20) - 16), 0x600000000000: (None, None, None),
        0xFFFF888000001000: ("kernel", "[kernel]", 0xFFFF888000001000 - (1 << 64))}
    for address in expected:
        data.sample(event, ip=1, addr=address)
    assert imported(data, "data_region, data_map, data_offset") == [*expected.values()]


@pytest.mark.parametrize("guard_is_a_map", [False, True])
def test_stacks_are_told_from_blocks_of_their_size(guard_is_a_map):
    data = PerfData()
    event = data.add_event()
    size, top = (8 << 20) + PAGE, BASE + (1 << 30)
    before, after = top + (1 << 28), top + (1 << 29)
    data.mmap(before, size, "//anon", before, "rw-", time=10)
    for count in 1, 2:
        start, time = top - count * size, 100 * count
        if guard_is_a_map:
            data.mmap(start, size, "//anon", start, "---", time=time)
            data.mmap(start + PAGE, size - PAGE, "//anon", start + PAGE, "rw-", time=time + 1)
        else:
            data.mmap(start, count * size, "//anon", start, "rw-", time=time)
        data.fork(PID, PID + count, time=time + 2)
    data.mmap(after, size if guard_is_a_map else (4 << 20) + PAGE, "//anon", after, "rw-", time=300)
    data.fork(PID, PID + 3, time=301)  # It reuses a stack.
    for number, address in enumerate([top - 8, top - size - 8, before + 8, after + 8]):
        data.sample(event, ip=1, addr=address, time=1000 + number)
    near_top = size - 8 - guard_is_a_map * PAGE
    assert imported(data, "data_region, data_offset") == [
        ("stack", near_top), ("stack", near_top), ("anon", 8), ("anon", 8)]


def test_sums_in_the_views_never_overflow():
    """SQLite would turn such a sum into a floating-point number."""
    rng = random.Random(1)
    edges = [0, 1 << 32, 1 << 47, 1 << 60, 1 << 62, (1 << 63) - PAGE, 1 << 63, (1 << 64) - 2 * PAGE]
    data = PerfData(**HERE)
    event = data.add_event()
    ips = []
    for pid in range(1, 500):
        start, size = rng.choice(edges), rng.choice(edges[1:] + [PAGE])
        data.mmap(start, size, rng.choice([code_workload(), "//anon"]), rng.choice(edges), pid=pid)
        ips.append((start + rng.randrange(size)) % (1 << 64))
        data.sample(event, ip=ips[-1], addr=ips[-1], pid=pid)
    rows = imported(data, "ip, data_offset")
    assert [ip % (1 << 64) for ip, _ in rows] == ips
    assert {type(offset) for _, offset in rows} == {int, type(None)}


def test_damaged_binaries_cost_names_only():
    program = code_workload()
    content, addresses, rng = program.read_bytes(), instructions(program)[::5], random.Random(2)
    data = PerfData(**HERE)
    event = data.add_event()
    for pid in range(1, 151):
        damaged = bytearray(content[:rng.randrange(len(content))] if pid % 10 == 0 else content)
        low, high = rng.choice([(0, 4096), (0, len(damaged)), (len(damaged) - 9000, len(damaged))])
        for _ in range(rng.choice([2, 20, 200])):
            position = rng.randrange(low, high) % len(damaged)
            damaged[position] = rng.choice([0, 255, rng.randrange(256)])
        Path(f"copy{pid}").write_bytes(damaged)
        bias = load(data, program, Path(f"copy{pid}").resolve(), pid=pid)
        for address in addresses:
            data.sample(event, ip=bias + address, addr=bias + 4 * address, pid=pid)
    assert len(imported(data, "sym")) == 150 * len(addresses)


def test_mini_debug_info():
    program = code_workload()
    run("objcopy", "--only-keep-debug", program, "mini")
    run(need_program("xz"), "mini")
    run("objcopy", "-S", "--add-section", ".gnu_debugdata=mini.xz", program, "stripped")
    assert at_code(Path("stripped").resolve(), [address_of(program, "main")], "sym") == ["main"]


def test_page_faults_recorded_by_perf():
    need_timer()
    program = workload("named_data.c")
    library = workload("named_library.c", "-O2", "-g", "-shared", "-fPIC")
    perf = [need_program("perf"), "--buildid-dir", Path("cache").resolve()]
    printed = run(*perf, "record", "-e", "page-faults:u", "-c1", "-d", "--no-bpf-event", "-o",
                  "perf.data", program, library).stdout
    memrec("--import", "perf.data")

    theirs = run(*perf, "script", "-F", "ip,sym,dso").stdout.splitlines()
    ours = query("memrec.db", "select sym, dso from samples order by id")
    assert len(theirs) == len(ours)
    for line, (function, binary) in zip(theirs, ours):
        their_function, path = re.fullmatch(r" *\w+ (.*) \((.*)\)", line).groups()
        assert Path(path).name == binary
        # Some versions of perf give PLT entries the wrong names, or none.
        assert their_function in (function, "[unknown]") or function.endswith("@plt")

    checked = set()
    for name, region, start, size in map(str.split, printed.splitlines()):
        found = set(query("memrec.db", "select data_sym, data_region from samples where "
                          "addr between ?1 and ?1 + ?2 - 1 and sym = 'visit'",
                          int(start, 16), int(size)))
        if region not in ("tls", "moved"):
            assert found <= {(None if name == "-" else name, region)}
            checked |= found
    assert {("large_zeros", "anon"), ("library_zeros", "anon"), ("initialised", "file"),
            (None, "heap"), (None, "stack"), (None, "shared")} <= checked

    # The creator takes these faults. From glibc 2.42 on, the stack is not yet known as one then.
    glibc = [int(part) for part in platform.libc_ver()[1].split(".")]
    if platform.machine() == "x86_64" and glibc < [2, 42]:
        (start, size), = query("memrec.db", "select m.bias + v.address, v.size from raw_mapping m "
                               "join raw_variable v using (binary_id) where m.region = 'stack' and "
                               "v.name = 'thread_local_array'")
        assert f"thread_local_array tls {start:#x} {size}" in printed
    assert (build_id(program),) in query("memrec.db", "select build_id from binaries")
