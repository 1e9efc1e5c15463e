"""--heap names each sample's allocation, rightly or not at all."""
import ctypes.util
import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (BUILD, MEMREC, committed_samples, memrec, memrep, meta, need_program,
                     need_root, need_timer, ordinary_user, query, report, run,
                     start_memrec, wait_until, workload)
from stretches import TIMER, marked_lines, sampled, stretches

pytestmark = pytest.mark.usefixtures("in_folder")
LIBRARY = BUILD / "libmemrec-heap.so"


def setup_module():
    need_timer()


def jemalloc():
    return ctypes.util.find_library("jemalloc") or pytest.skip("needs libjemalloc")


def check(output, source="allocations.c", path="memrec.db"):
    lines = marked_lines(source)
    for stretch in stretches(output):
        found = sampled(path, stretch, "alloc_site, alloc_size, addr - alloc_offset")
        if stretch.mark == "none":
            assert found == [(None, None, None)], stretch
        else:
            assert [(site and site.rsplit(" ", 1)[-1], *rest) for site, *rest in found] == [
                (lines[stretch.mark], stretch.size, stretch.start)], stretch


def record(*command, **options):
    result = memrec(*TIMER, "--heap", *command, **options)
    assert "no allocation sites" not in result.stderr and meta("memrec.db")["heap_lost_events"] == 0
    return result.stdout


def sites(path="memrec.db"):
    return {site for site, in query(path, "select distinct alloc_site from samples") if site}


@pytest.mark.parametrize("case", ["family", "reuse", "maps", "threads", "forks", "short-threads"])
def test_sites_sizes_and_offsets(case):
    check(record(workload("allocations.c"), case))


@pytest.mark.parametrize("case", ["family", "reuse", "threads", "forks"])
def test_over_a_preloaded_jemalloc(case):
    # Not in memrec's own environment, where a sanitizer may need its own allocator.
    check(record("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{jemalloc()}" exec "$@"', "sh",
                 workload("allocations.c"), case))


def test_on_the_monotonic_clock():
    """As on machines without a trusted time-stamp counter."""
    check(record("sh", "-c", 'MEMREC_HEAP=${MEMREC_HEAP%,tsc} exec "$@"', "sh",
                 workload("allocations.c"), "forks"))


def test_the_users_preload_is_kept():
    result = memrec(*TIMER, "--heap", "sh", "-c", "echo $LD_PRELOAD",
                    env={**os.environ, "LD_PRELOAD": "libm.so.6",
                         "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert result.stdout.splitlines()[0] == f"{LIBRARY}:libm.so.6"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2"), ("clang++", "-O2"), ("g++", "-O0"), ("g++", "-O2 -static-libstdc++"),
    ("clang++", "-O2 -static-libstdc++ -fno-pie -no-pie"), ("clang++", "-O2 -DOWN_NEW")])
def test_new_and_containers_name_their_callers(compiler, flags):
    check(record(workload("containers.cpp", "-std=c++17", *flags.split(), "-g", compiler=compiler)),
          "containers.cpp")
    assert {site.split()[0] for site in sites() if "containers.cpp" in site} == {
        "run", "open_node", "small_objects"}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0 -DOLD_LIBC"), ("gcc", "-O2"), ("gcc", "-O2 -fexceptions -fno-omit-frame-pointer"),
    ("clang", "-O2")])
def test_the_librarys_unwinder_agrees_with_libgccs(compiler, flags):
    assert int(run(workload("frames.c", *flags.split(), compiler=compiler)).stdout) > 100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="switches stacks in x86 assembly")
def test_new_on_a_stack_that_the_unwind_tables_do_not_know_of():
    check(record(workload("switched_stack.cpp", "-O2", "-g", "-fomit-frame-pointer",
                          compiler="g++")), "switched_stack.cpp")


def test_new_over_a_linked_jemalloc():
    program = workload("containers.cpp", "-std=c++17", "-O2", "-g", "-Wl,--no-as-needed",
                       f"-l:{jemalloc()}", compiler="g++")
    check(record(program), "containers.cpp")


def test_new_over_jemalloc_behind_a_shell_is_explained():
    program = workload("containers.cpp", "-std=c++17", "-O2", "-g", "-Wl,--no-as-needed",
                       f"-l:{jemalloc()}", compiler="g++")
    assert "own operator new" in memrec(*TIMER, "--heap", "sh", "-c", program).stderr


def test_children_without_the_allocator_do_not_get_its_operators():
    launcher = workload("restricted.c", "-Wl,--no-as-needed", f"-l:{jemalloc()}")
    assert record(launcher, "exec", "/bin/sh", "-c", "echo $LD_PRELOAD") == f"{LIBRARY}\n"


def test_new_in_plugins_that_a_c_program_loads_in_turn():
    plugins = [workload("containers.cpp", "-std=c++17", level, "-g", "-shared", "-fPIC",
                        "-fno-gnu-unique", compiler="g++") for level in ("-O2", "-O1")]
    script = ("import ctypes, _ctypes, sys\n"
              "for path in sys.argv[1:]:\n"
              "    plugin = ctypes.CDLL(path)\n"
              "    assert plugin.run() == 0\n"
              "    _ctypes.dlclose(plugin._handle)")
    check(record("python3", "-c", script, *plugins), "containers.cpp")


def test_without_debug_information_or_symbols():
    record(workload("allocations.c", "-O0"), "family")
    assert "family" in sites()
    record(workload("allocations.c", "-O0", "-s"), "family")
    assert len([site for site in sites() if re.fullmatch(r"allocations\+0x[0-9a-f]+", site)]) == 9


def test_probed_addresses_keep_the_object_of_their_time():
    output = memrec("--source=timer", "--heap", workload("allocations.c"), "hidden").stdout
    if meta("memrec.db").get("weight_note"):
        pytest.skip("needs the latency probe")
    lines = marked_lines("allocations.c")
    probed = query("memrec.db", "select time_ns - 1000 * coalesce(age_us, 0), alloc_site "
                                "from samples left join raw_address_age on sample_id = id "
                                "where addr_origin = 'probe' and sym glob 'look_up_twice*'")
    for time, site in probed:
        mark = [stretch.mark for stretch in stretches(output) if stretch.end < time][-1]
        assert site == f"hidden_addresses {lines[mark]}"
    assert len(probed) > 50


@pytest.mark.parametrize("options", [TIMER, ["--source=timer"]], ids=["ticks", "probe"])
def test_addresses_that_threads_reuse_within_a_microsecond(options):
    memrec(*options, "--heap", workload("allocations.c"), "race")
    lines = marked_lines("allocations.c")
    found = query("memrec.db", "select sym, alloc_site from samples where sym glob 'walk_*' and "
                               "addr is not null and data_region not glob '*stack*'")
    assert {(sym, site) for sym, site in found if site} == {
        ("walk_left", "racer " + lines["left"]), ("walk_right", "racer " + lines["right"])}
    # A sample whose interrupt is held up while other threads make 1,024 objects gets no name.
    assert sum(site is None for _, site in found) < len(found) / 20


def test_report_agrees_with_sql():
    record(workload("allocations.c"), "family")
    rows = report("memrec.db", "--sort=alloc_site,alloc_size,alloc_offset")
    grouped = query("memrec.db", "select count(*), alloc_site, alloc_size, alloc_offset "
                                 "from samples group by 2, 3, 4")
    assert sorted(list(row.values())[1:] for row in rows) == sorted(
        ["N/A" if value is None else str(value) for value in row] for row in grouped)
    large, = report("memrec.db", "--sort=alloc_site", "--filter=alloc_size>1000000")
    assert large["alloc_site"] == "family " + marked_lines("allocations.c")["large"]
    assert "family allocations.c:" in memrep("--overview").stdout


def test_without_the_option_nothing_is_named():
    memrec(*TIMER, workload("allocations.c"), "reuse")
    assert sites() == set() and "memrec --heap" in memrep("--sort=alloc_site").stdout


def start_flood():
    recorder = start_memrec(*TIMER[1:], "--heap", workload("allocations.c"), "flood",
                            stdin=subprocess.PIPE)
    output = recorder.stdout.readline()
    wait_until(lambda: committed_samples("memrec.db") > 0)
    return recorder, output, stretches(output)[0].pid


def shared_kib(pid):
    return int(re.search(r"RssShmem:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


def go_on(recorder):
    recorder.stdin.write("\n")
    recorder.stdin.flush()


def test_lost_events_cost_only_the_small_objects_of_their_time():
    recorder, output, _ = start_flood()
    recorder.send_signal(signal.SIGSTOP)
    go_on(recorder)
    during = recorder.stdout.readline()
    assert recorder.stdout.readline() == "flooded\n"
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: meta("memrec.db")["heap_lost_events"] > 0)
    rest, messages = recorder.communicate("\n", timeout=60)
    check(output + rest)
    address = stretches(during)[0]
    assert query("memrec.db", "select alloc_site from samples where addr - ? between 0 and 999 and "
                 "time_ns > ? and alloc_size = 1000", address.start, address.begin) == []
    assert "were lost" in messages and "were lost" in memrep("--sort=alloc_site").stderr


def test_the_program_outlives_a_killed_memrec_and_takes_its_memory_back():
    recorder, _, pid = start_flood()
    recorder.kill()
    recorder.wait()
    go_on(recorder)
    recorder.stdout.readline()
    assert recorder.stdout.readline() == "flooded\n" and shared_kib(pid) < 1024
    go_on(recorder)
    assert [stretch.mark for stretch in stretches(recorder.stdout.read())] == ["steady", "after"]


def test_static_program_is_explained_and_recorded():
    program = workload("allocations.c", "-O2", "-g", "-static")
    messages = memrec(*TIMER, "--heap", program, "reuse").stderr
    assert messages.count("no allocation sites") == 1 and "statically linked" in messages
    assert committed_samples("memrec.db") > 0 and sites() == set()
    messages = memrec(*TIMER, "--heap", "sh", "-c", f"{program} reuse").stderr
    assert "no allocation sites for allocations: static" in messages


def test_setuid_program_is_explained(in_folder):
    need_root("to give a file away")
    program = shutil.copy(workload("allocations.c"), in_folder)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("needs a file system that honours setuid")
    result = memrec(*TIMER, "--heap", program, "slow")
    assert result.stderr.count("no allocation sites") == 1 and "setuid" in result.stderr
    assert meta("memrec.db")["complete"] == 1 and sites() == set()
    stretch = stretches(result.stdout)[-1]
    sampled("memrec.db", stretch, "sym")
    assert query("memrec.db", "select distinct comm from samples where comm != 'memrec'") == [
        ("allocations",)]


def test_an_ordinary_user_is_not_told_to_record_a_setuid_program_for_longer():
    need_root("to give a file away")
    with ordinary_user(MEMREC, shutil.which("true")) as (folder, options):
        if os.statvfs(folder).f_flag & os.ST_NOSUID:
            pytest.skip("needs a file system that honours setuid")
        os.chown(folder / "true", 65533, 65533)
        os.chmod(folder / "true", 0o4755)
        said = run("./memrec", *TIMER, "./true", **options).stderr
        assert "only root can sample" in said and "longer" not in said


def test_running_process_is_explained_and_recorded():
    with subprocess.Popen([workload("family.c"), "spin", "60000"]) as process:
        try:
            result = memrec(*TIMER, "--heap", "--pid", process.pid, "sleep", "0.3")
        finally:
            process.kill()
    assert "running process" in result.stderr and committed_samples("memrec.db") > 0
    assert f"memrec.db: pid {process.pid}\n" in memrep("--overview").stdout


def test_file_size_limit_does_not_kill_the_program():
    script = f"ulimit -f 1000; {workload('allocations.c')} reuse"
    result = memrec(*TIMER, "--heap", "sh", "-c", script)
    assert stretches(result.stdout) and "no allocation sites for allocations" in result.stderr


def test_program_built_with_address_sanitizer_runs():
    assert stretches(record(workload("allocations.c", "-O1", "-g", "-fsanitize=address"), "family",
                            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}))


@pytest.mark.alone
def test_a_recorder_of_all_processes_takes_nothing_away():
    need_root("CPU-wide events")
    everything = start_memrec("--no-probe", "-a", "-o", "all.db")
    try:
        wait_until(lambda: committed_samples("all.db") >= 0)
        check(record(workload("allocations.c"), "forks"))
    finally:
        everything.terminate()
        everything.communicate()


def test_as_an_ordinary_user():
    with ordinary_user(MEMREC, LIBRARY, workload("allocations.c")) as (folder, options):
        output = run("./memrec", *TIMER, "--heap", "./allocations", "forks", **options).stdout
        check(output, path=folder / "memrec.db")


def test_installed_memrec_finds_its_library(in_folder):
    run(need_program("cmake"), "--install", BUILD, "--prefix", in_folder / "prefix")
    program = in_folder / "prefix" / "bin" / "memrec"
    check(run(program, *TIMER, "--heap", workload("allocations.c"), "maps").stdout)
    assert (in_folder / "prefix" / "include" / "memrec.h").exists()
    shutil.copy(program, "alone")
    assert "libmemrec-heap.so" in run("./alone", "--heap", "true", status=1).stderr
