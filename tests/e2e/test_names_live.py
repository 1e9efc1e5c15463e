"""Names in live recordings, against what the programs print about themselves."""
import contextlib
import os
import platform
import random
import re
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import (MEMREC, committed_samples, memrec, need_program, need_root, need_timer,
                     ordinary_user, query, run, scalar, start_memrec, wait_until, workload)

NO_ID = ("-O2", "-g", "-Wl,--build-id=none")


@pytest.fixture(autouse=True)
def timer(in_folder):
    need_timer()


def library(*flags, compiler="gcc"):
    return workload("named_library.c", *(flags or ["-O2", "-g"]), "-shared", "-fPIC",
                    compiler=compiler)


def wait_for(sql):
    def answered():
        with contextlib.suppress(sqlite3.Error):
            return scalar("memrec.db", sql)
    wait_until(answered)


@contextlib.contextmanager
def held_until_recorded(*command, printed=None):
    """Runs named_data. The block runs once both threads' samples are in, before the threads end."""
    with start_memrec("--no-probe", *command, stdin=subprocess.PIPE) as process:
        try:
            wait_for("select count(distinct tid) = 2 from samples where sym = 'library_work'")
            yield
        finally:
            output, errors = process.communicate("", timeout=120)
    assert process.returncode == 0, errors
    if printed is not None:
        printed += output.splitlines()


def lines_of(function, path="memrec.db"):
    return {row[0] for row in query(
        path, "select substr(outer_srcline, 1, instr(outer_srcline, ':') - 1) from samples "
        "where sym = ? and inlined = 'burn'", function)}


def assert_fully_named(path="memrec.db"):
    assert lines_of("visit", path) == {"named_data.c"}
    assert lines_of("library_work", path) == {"named_library.c"}
    variables = {row[0] for row in query(path, "select data_sym from samples")}
    assert {"large_zeros", "library_zeros"} <= variables


@pytest.mark.parametrize("build", [("gcc",), ("gcc", "-ftls-model=initial-exec"),
                                   ("clang", "-fuse-ld=lld")], ids=" ".join)
def test_every_kind_of_data(build, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=100000")
    compiler, *flags = build
    printed = []
    with held_until_recorded(workload("named_data.c", "-O2", "-g", *flags, compiler=compiler),
                             library("-O2", "-g", *flags, compiler=compiler), printed=printed):
        pass
    assert len(printed) == 24
    for name, region, start, size in map(str.split, printed):
        (variable, found, place, _), *others = query(
            "memrec.db", "select data_sym, data_region, data_map, count(*) from samples where "
            "inlined = 'burn' and addr between ?1 and ?1 + ?2 - 1 group by 1, 2, 3 order by 4 desc",
            int(start, 16), int(size))
        # clang calls a function's static variable function.variable.
        assert (variable or "-").split(".")[-1] == name
        assert place == "[tls]" if region == "tls" else found == region.replace("moved", "anon")
        assert not others or region in ("tls", "moved")


def compile_text(name, text, *flags):
    Path(f"{name}.c").write_text(text)
    run("gcc", "-O2", "-g", f"{name}.c", "-o", name, *flags)


TWO_STAGES = """#include <time.h>
    #include <utime.h>
    volatile long counter;
    #define STAGE(name) __attribute__((noipa)) void name(void)
    STAGE(early) { for (int i = 0; i < 1000000; i++) counter++; }
    STAGE(late) { for (int i = 0; i < 1000000; i++) counter--; }
    int main(int argc, char **argv) {
    #ifdef AT_ONCE
        for (int i = 0; i < 1000; i++) utime(argv[0], 0);
    #endif
        while (clock() < CLOCKS_PER_SEC / 4) early();
    #ifdef MIDWAY
        utime(argv[0], 0);
    #endif
        while (clock() < CLOCKS_PER_SEC / 3) late();
    }"""


SPINNING_LIBRARY = """
    static __thread volatile long mine[512];
    long spin(long steps) {
        volatile long *volatile found = mine, *all = found;
        while (steps--)
            all[steps & 511]++;
        return 0;
    }"""


def variables_of_spin():
    return dict(query("memrec.db", "select data_sym, count(*) from samples "
                                   "where sym = 'spin' and addr not null group by 1"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other layouts are not worked out")
@pytest.mark.parametrize("dialect", ["gnu", "gnu2"])
def test_a_librarys_variable_in_threads_that_are_gone_at_once(dialect):
    compile_text("lib.so", SPINNING_LIBRARY, "-shared", "-fPIC",
                 f"-mtls-dialect={dialect}")
    compile_text("app", """#include <pthread.h>
        #include <stdio.h>
        long spin(long);
        static void *work(void *unused) { return (void *)spin(1000000); }
        int main(void) {
            for (int i = 0; i < 200; i++) {
                pthread_t thread;
                pthread_create(&thread, NULL, work, NULL);
                pthread_join(thread, NULL);
            }
            return getchar() != EOF;
        }""", "./lib.so", "-pthread")
    with start_memrec("--no-probe", "./app", stdin=subprocess.PIPE) as process:
        wait_for("select count(*) >= 20 from samples where sym = 'spin' and addr not null")
        variables = variables_of_spin()
        process.communicate("", timeout=120)
    assert variables["mine"] >= 0.9 * sum(variables.values()), variables


def test_a_loaded_library_with_descriptors_for_its_thread_locals():
    dialect = {"x86_64": "gnu2", "aarch64": "desc"}.get(platform.machine())
    if not dialect:
        pytest.skip("this architecture has no TLS descriptors")
    compile_text("lib.so", SPINNING_LIBRARY, "-shared", "-fPIC",
                 f"-mtls-dialect={dialect}")
    compile_text("app", """#include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            ((long (*)(long))dlsym(dlopen("./lib.so", RTLD_NOW), "spin"))(200000000);
            return getchar() != EOF;
        }""", "-ldl")
    with start_memrec("--no-probe", "./app", stdin=subprocess.PIPE) as process:
        wait_for("select count(*) >= 20 from samples where sym = 'spin' and addr not null")
        process.communicate("", timeout=120)
    variables = variables_of_spin()
    assert variables["mine"] >= 0.9 * sum(variables.values()), variables


def build_app_that_maps_thousands():
    compile_text("first.so", SPINNING_LIBRARY, "-shared", "-fPIC")
    shutil.copy("first.so", "last.so")
    compile_text("app", """#include <dlfcn.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        static void use(const char *path) {
            void *library = dlopen(path, RTLD_NOW);
            ((long (*)(long))dlsym(library, "spin"))(100000000);
            dlclose(library);
        }
        int main(void) {
            use("./first.so");
            for (int i = 0; i < 10000; i++) {
                char name[32];
                sprintf(name, "copy%d", i);
                int fd = link("last.so", name) ? -1 : open(name, O_RDONLY);
                munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
                close(fd);
                usleep(20);
            }
            use("./last.so");
        }""", "-ldl")


def test_a_binary_keeps_its_lines_when_thousands_come_after_it():
    build_app_that_maps_thousands()
    memrec("--source=timer", "--no-probe", "./app")
    assert query("memrec.db", "select dso, max(srcline not null) from samples "
                              "where sym = 'spin' group by 1") == [("first.so", 1), ("last.so", 1)]


def test_so_does_one_under_another_root():
    need_root("to change the root directory")
    build_app_that_maps_thousands()
    os.mkdir("root")
    compile_text("root/inside", """#include <stdio.h>
        volatile long steps;
        int main(void) { while (++steps < 200000000); return getchar() != EOF; }""", "-static")
    if run(need_program("chroot"), "/", "true", status=None).returncode:
        pytest.skip("needs chroot, which is refused here")
    # The recorder forgets a process a second after its exit.
    with start_memrec("--no-probe", "sh", "-c", "chroot root /inside; sleep 1.1; ./app",
                      stdin=subprocess.PIPE) as process:
        wait_for("select count(*) from samples where dso = 'inside' and sym = 'main'")
        process.communicate("", timeout=120)
    assert ("inside.c:3",) in query("memrec.db", "select srcline from samples where dso = 'inside'")


def test_a_debug_file_without_symbols():
    compile_text("app", """#include <stdlib.h>
        struct counter { long unused, steps; };
        long limit = 200000000;
        __attribute__((noinline)) void count(volatile struct counter *counter) {
            for (long left = limit; left; left--)
                counter->steps++;
        }
        int main(void) { count(calloc(1, sizeof(struct counter))); }""", "-rdynamic")
    run("strip", "--keep-section=.debug_*", "-o", "app.debug", "app")
    run("strip", "app")
    memrec("--source=timer", "--no-probe", "./app")
    memrec("--resolve", "memrec.db")
    assert ("steps",) in query("memrec.db", "select data_field from samples where sym = 'count'")


@pytest.mark.parametrize("flags", [("-O2", "-g"), NO_ID], ids=["build id", "none"])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_goes_away_keeps_its_names(flags, fate):
    shutil.copy(workload("named_data.c", *flags), "app")
    shutil.copy(library(*flags), "lib.so")
    with held_until_recorded("./app", "./lib.so"):
        for name in ("app", "lib.so"):
            os.unlink(name)
            if fate == "replaced":
                shutil.copy(workload("named_code.cpp", *flags, compiler="g++"), name)
    assert_fully_named()


@pytest.mark.parametrize("how", ["mremap", "mmap"])
def test_memory_in_the_place_of_an_unmapped_file(how):
    memrec("--source=timer", "--no-probe", "-U", "-F", 2000, workload("moved_over_file.c"), how)

    def regions(function):
        return [region for region, in query("memrec.db", """
            select data_region from samples
            where sym = ? and data_region in ('file', 'anon') order by time_ns""", function)]
    assert set(regions("read_file")) == {"file"}
    later = regions("read_anonymous")
    assert set(later[len(later) // 2 if how == "mremap" else 0:]) == {"anon"}


def test_a_path_that_is_reused_gives_each_binary_its_own_names():
    first, second = (workload("named_data.c", *NO_ID, f"-Dvisit={name}") for name in ("one", "two"))
    memrec("--source=timer", "sh", "-c", f"for from in {first} {second} {first}; do cp $from app; "
           f"./app {library()}; done")
    rows = query("memrec.db", "select group_concat(distinct sym) from samples where dso = 'app' "
                 "and sym in ('one', 'two') group by pid order by min(id)")
    assert rows == [("one",), ("two",), ("one",)]


def test_a_truncated_library_costs_only_its_lines():
    shutil.copy(library(), "lib.so")
    memrec("--source=timer", "sh", "-c", f"{workload('named_data.c')} ./lib.so; : > lib.so")
    assert lines_of("visit") == {"named_data.c"}
    assert scalar("memrec.db", "select count(srcline) from samples where dso = 'lib.so'") == 0


def test_a_stripped_program_is_sampled_by_its_unwind_tables():
    run("strip", "-o", "app", workload("named_data.c"))
    said = memrec("--source=timer", "./app", library()).stderr
    assert "app: stripped" in said
    assert scalar("memrec.db", "select count(addr) from samples where dso = 'app'") > 100
    shutil.copy(workload("named_data.c"), "app.debug")
    memrec("--resolve", "memrec.db")
    assert_fully_named()


def test_more_binaries_than_descriptors():
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

    limit = 48 + 8 * os.cpu_count()
    for number in range(2 * limit):
        shutil.copy(shutil.which("true"), f"true{number}")
    work = f"{workload('named_data.c', *NO_ID)} {library(*NO_ID)}"
    memrec("--source=timer", "sh", "-c", f"{work}; for each in ./true*; do $each; done; {work}",
           preexec_fn=few_descriptors)
    assert_fully_named()
    assert query("memrec.db", "select count(*) from binaries where dso = 'named_data'") == [(1,)]


def test_an_ordinary_user_gets_names():
    with ordinary_user(MEMREC, workload("named_data.c"), library()) as (folder, options):
        run("./memrec", "--source=timer", "./named_data", "./named_library", **options)
        assert_fully_named(folder / "memrec.db")


def test_attaching_to_a_deleted_program():
    Path("spin.c").write_text("volatile long counter; int main(void) { for (;;) counter++; }")
    run("gcc", "-O2", "-g", "spin.c", "-o", "app")
    with subprocess.Popen("./app") as program:
        try:
            os.unlink("app")
            with start_memrec("--pid", program.pid) as recorder:
                wait_until(lambda: committed_samples("memrec.db") > 10)
                recorder.terminate()
                recorder.communicate(timeout=120)
        finally:
            program.kill()
    assert query("memrec.db", "select distinct srcline, data_sym from samples where sym = 'main' "
                 "and addr not null") == [("spin.c:1", "counter")]


def in_container(script):
    """A command that runs `script` with private pids, and a private /tmp that holds ./files."""
    need_root("to make namespaces")
    unshare = [need_program("unshare"), "--mount", "--pid", "--fork"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("needs namespaces, which cannot be made here")
    return [*unshare, "sh", "-ec", f"mount -t tmpfs none /tmp; cp files/* /tmp; {script}"]


def test_a_program_in_a_container():
    os.mkdir("files")
    shutil.copy(workload("named_data.c", *NO_ID), "files/contained")
    shutil.copy(library(*NO_ID), "files/contained.so")
    with held_until_recorded(*in_container("/tmp/contained /tmp/contained.so")):
        pass
    assert_fully_named()


@pytest.mark.parametrize("contained", [False, True], ids=["plain", "in a container"])
def test_compiled_code(contained):
    if platform.machine() != "x86_64":
        pytest.skip("the workload writes x86-64 code")
    os.mkdir("files")
    shutil.copy(workload("compiled_code.c"), "files/compiler")
    command = in_container("/tmp/compiler") if contained else ["files/compiler"]
    with start_memrec("--no-probe", *command, stdin=subprocess.PIPE) as process:
        try:
            for version in (1, 2):
                wait_for(f"select count(addr) from samples where sym = 'JS:*sum version {version}'")
                print(file=process.stdin, flush=True)
        finally:
            process.communicate(timeout=120)
    assert query("memrec.db", "select distinct data_sym from samples where dso like '[JIT]%' "
                 "and addr not null") == [("value",)]


def test_javascript_in_node():
    Path("sum.js").write_text("""
        function total(values) {
            let sum = 0;
            for (let at = 0; at < values.length; at += 16) sum += values[at];
            return sum;
        }
        const values = new Float64Array(1 << 22).fill(1);
        while (process.cpuUsage().user < 500000) total(values);
        console.log(process.pid);""")
    pid = memrec("--source=timer", need_program("node"), "--perf-basic-prof", "sum.js").stdout
    Path(f"/tmp/perf-{int(pid)}.map").unlink()
    assert scalar("memrec.db", "select count(addr) from samples where sym like '%total %sum.js:2%' "
                  "and dso like '[JIT]%'") > 20


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_an_ordinary_user_gets_callers(method):
    compile_text("app", TWO_STAGES, "-fno-omit-frame-pointer")
    with ordinary_user(MEMREC, "app") as (folder, options):
        run("./memrec", "--source=timer", f"--call-graph={method}", "./app", **options)
        assert query(folder / "memrec.db",
                     "select distinct caller from samples where sym = 'late'") == [("main",)]


def assert_both_stages_named():
    assert {("early", "app.c:5"), ("late", "app.c:6")} <= set(
        query("memrec.db", "select sym, srcline from samples"))


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
@pytest.mark.parametrize("when", ["AT_ONCE", "MIDWAY"])
def test_a_binary_that_is_touched_keeps_its_ticks(when, flags):
    compile_text("app", TWO_STAGES, f"-D{when}", *flags)
    memrec("--source=timer", "--no-probe", "./app")
    assert_both_stages_named()


def test_a_touched_program_too_large_to_checksum_keeps_its_ticks():
    compile_text("app", TWO_STAGES.replace("CLOCKS_PER_SEC / 3", "CLOCKS_PER_SEC * 3 / 4"),
                 "-DMIDWAY", "-Wl,--build-id=none")
    os.truncate("app", 65 << 20)
    memrec("--source=timer", "--no-probe", "./app")
    assert_both_stages_named()


@pytest.mark.parametrize("rounds, message", [
    (0, r"warning: \d+% of the program's ticks are missing, .* could not be read \(in /.*/brief\)"),
    (1, r"memrec: \d+ ticks are missing, because their file was changed.*\(/.*/brief\)")])
def test_ticks_are_said_to_be_missing_if_a_binary_changed_before_it_was_read(rounds, message):
    """memrec is stopped until `brief` has run and been touched."""
    spin = "#include <time.h>\nvolatile long n; int main() { while (clock() < %d)" \
           " for (int i = 0; i < 1000000; i++) n++; }"
    compile_text("brief", spin % 30000)
    compile_text("long", spin % (400000 * rounds))
    script = "./long; kill -STOP $PPID; ./brief; touch brief; kill -CONT $PPID"
    assert re.search(message, memrec("--source=timer", "--no-probe", "sh", "-c", script).stderr)


def test_a_new_binary_keeps_its_ticks_in_a_time_namespace():
    need_root("to make a time namespace")
    compile_text("app", TWO_STAGES)
    run(need_program("unshare"), "-T", "--monotonic=1000", "-f", MEMREC, "--source=timer",
        "--no-probe", "./app")
    assert_both_stages_named()


def test_callers_stay_right_when_thousands_of_binaries_come_and_go():
    """The libraries have the same code at the same offset, in frames of different sizes."""
    variants = []
    for size in (256, 288, 320, 352):
        compile_text("lib", f"""void spin(long n) {{
            volatile long room[{size // 8}]; while (n--) room[0]++; }}""", "-shared", "-nostdlib")
        variants.append(Path("lib").read_bytes())
    for number in range(5000):
        Path(f"{number}.so").write_bytes(random.Random(number).choice(variants))
    compile_text("app", """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            for (int number = 0; number < 5000; number++) {
                char path[32];
                sprintf(path, "./%d.so", number);
                void *library = dlopen(path, RTLD_NOW);
                ((void (*)(long))dlsym(library, "spin"))(200000);
                dlclose(library);
            }
        }""")
    memrec("--source=timer", "--no-probe", "-F4000", "--call-graph=dwarf,1024", "./app")
    assert query("memrec.db", "select distinct caller from samples where sym = 'spin'") == [
        ("main",)]
