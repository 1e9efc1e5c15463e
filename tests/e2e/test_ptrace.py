"""The ptrace source: what it measures, and that the program behaves as it does alone."""
import os
import platform
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (MEMREC, MEMREP, committed_samples, memrec, meta, need_program, need_root,
                     ordinary_user, query, report, run, scalar, wait_until, workload)
from known_answers import MISSING, score, worst_share_error
from stretches import marked_lines, stretches

pytestmark = [pytest.mark.usefixtures("in_folder"),
              pytest.mark.skipif(platform.machine() != "x86_64",
                                 reason="stops are hidden from system calls only on x86-64")]
PTRACE = "--source=ptrace"
DB = "memrec.db"


def record(*arguments, **options):
    return memrec(PTRACE, "-F", 4000, *arguments, **options)


def start(*arguments):
    return subprocess.Popen([MEMREC, PTRACE, *map(str, arguments)], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, text=True)


def status_of(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(name + ":"))


def waiting():
    return {row["kind"]: float(row["percent"]) for row in report(DB, "--waiting")}


def test_a_container_falls_back_to_it():
    no_perf = workload("no_perf.c")
    said = run(no_perf, MEMREC, workload("family.c"), "spin", 200).stderr
    assert said.count("using the ptrace source: perf_event_open is blocked") == 1
    assert meta(DB)["source"] == "ptrace" and scalar(DB, "select count(*) from samples") > 0
    check = run(no_perf, MEMREC, "--check").stdout
    assert "Source to be used        ptrace" in check
    assert "PERFMON" in check and "SYS_ADMIN" not in check
    for option in "--source=timer", "-a", "-K", "-epage-faults":
        assert "PERFMON" in run(no_perf, MEMREC, option, "true", status=1).stderr


@pytest.mark.parametrize("flags", [("-O2",), ("-O0", "-static")])
def test_shares_and_addresses(flags):
    program = workload("access_patterns.c", *flags)
    patterns = score(DB, record(program, 450).stdout, program)
    # On a crowded CPU a thread can be stopped only once in each of its time slices.
    ticks = scalar(DB, "select count(*) from samples")
    assert worst_share_error(patterns) < max(5, 200 / ticks ** 0.5)
    missing = [patterns[name] for name in MISSING]
    assert sum(p.with_address for p in missing) >= 0.9 * sum(p.samples for p in missing) > 0
    everything = patterns.values()
    assert sum(p.wrong for p in everything) <= 0.001 * sum(p.with_address for p in everything)


def test_cost_is_cpu_time_and_sleep_costs_nothing():
    # Each thread may lose its last time slice, and 10 ms that are put down to the kernel.
    record("sh", "-c", f"sleep 0.3; {workload('family.c')} threads 4 200")
    assert meta(DB)["cpu_ns"] == pytest.approx(800e6, rel=0.25)
    ticked = scalar(DB, "select total(ns) from ticks")
    assert 0.5 * meta(DB)["cpu_ns"] < ticked <= meta(DB)["cpu_ns"]
    assert scalar(DB, "select total(cost) from samples where comm = 'sleep'") < 10e6


def test_system_calls_and_faults_are_kernel_time():
    # dd alone may give no tick at all, and then there is no split of the time.
    record("sh", "-c", f"{workload('family.c')} spin 60; dd if=/dev/zero of=/dev/null bs=1M "
                       "count=60000")
    assert scalar(DB, "select total(cost) from samples") < 0.25 * meta(DB)["cpu_ns"]
    said = run(MEMREP, DB, "--waiting")
    assert "memrec --check" in said.stdout + said.stderr
    record(workload("fixed_work.c"), "fault")
    assert waiting()["page faults"] > 40 and waiting()["memory"] < 25


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_call_chains(method):
    record("--call-graph", method, workload("calls.c", "-O2", "-g", "-fno-omit-frame-pointer"))
    callers = query(DB, "select distinct caller from samples where sym = 'walk'")
    assert sorted(callers) == [("descend",), ("shared",)]


@pytest.mark.parametrize("case", ["family", "forks"])
def test_allocation_sites(case):
    lines = marked_lines("allocations.c")
    output = record("--heap", workload("allocations.c"), case).stdout
    # On a crowded CPU a stretch may pass without a stop.
    found = {(lines.get(stretch.mark), site and site.rsplit(" ", 1)[-1])
             for stretch in stretches(output)
             for (site,) in query(DB, "select distinct alloc_site from samples where pid = ? and "
                                  "time_ns between ? and ? and addr - ? between 0 and ? - 1",
                                  *stretch[1:])}
    assert found and all(expected == site for expected, site in found)


def test_nothing_is_sampled_before_the_delay_is_over():
    record("--delay", 60000, workload("family.c"), "spin", 50)
    assert scalar(DB, "select count(*) from ticks") == meta(DB)["cpu_ns"] == 0


@pytest.mark.parametrize("case", ["waits", "signals", "devices", "pipe", "socket", "messages",
                                  "splice", "splice-terminal", "sandbox", "thread-execs"])
def test_system_calls_are_undisturbed(case):
    record(workload("undisturbed.c"), case, timeout=60)


@pytest.mark.parametrize("case", ["epoll_pwait2", "sigtimedwait", "semtimedop", "sockets", "aio",
                                  "io_uring", "one-signal"])
def test_ignored_signals_neither_shorten_nor_lengthen_waits(case):
    program = workload("undisturbed_waits.c")
    alone = run(program, case, status=None, timeout=60)
    if alone.returncode == 77:
        pytest.skip(f"the kernel refuses a call: {alone.stderr}")
    assert alone.returncode == 0, alone.stderr
    memrec(PTRACE, program, case, timeout=60)


def program_of_32_bits():
    program = workload("undisturbed_32.c", "-O2", "-m32", "-ffreestanding", "-nostdlib", "-static",
                       "-fno-pie", "-fno-stack-protector")
    try:
        run(program, "group", status=None)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    return program


def test_a_32_bit_program_is_undisturbed():
    run(program_of_32_bits(), timeout=60)
    record(program_of_32_bits(), timeout=60)


def test_a_32_bit_setgid_program_keeps_its_group():
    need_root("to make a setgid program")
    with ordinary_user(MEMREC, program_of_32_bits()) as (folder, options):
        os.chown(folder / "undisturbed_32", 0, 123)
        os.chmod(folder / "undisturbed_32", 0o2755)
        if run("./undisturbed_32", "group", status=None, **options).returncode != 123:
            pytest.skip("needs a temporary folder in which setgid works")
        run("./memrec", PTRACE, "./undisturbed_32", "group", status=123, **options)


def test_exit_status_and_signals():
    record("sh", "-c", "exit 7", status=7)
    record("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert record("sh", "-c", "trap 'echo got' TRAP; kill -TRAP $$").stdout == "got\n"
    record("./absent", status=127)


def test_the_program_runs_on_if_memrec_is_killed():
    recorder = start("sh", "-c", "echo $$; read line; echo $line")
    pid = int(recorder.stdout.readline())
    assert status_of(pid, "TracerPid") != "0"
    recorder.kill()
    wait_until(lambda: status_of(pid, "TracerPid") == "0")
    assert recorder.communicate("alive\n")[0] == "alive\n"


def test_attaching_and_leaving():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        need_root("Yama lets a user trace only descendants")
    with subprocess.Popen([workload("family.c"), "threads", "2", "60000"]) as program:
        try:
            recorder = start("--pid", program.pid)
            wait_until(lambda: committed_samples(DB) > 10)
            second = memrec(PTRACE, "--pid", program.pid, "-o", "second.db", status=1)
            assert "already" in second.stderr
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()
            assert recorder.returncode == 0
            wait_until(lambda: status_of(program.pid, "TracerPid") == "0")
            assert program.poll() is None
        finally:
            program.kill()
    assert scalar(DB, "select count(*) from samples where dso = 'family' and sym not null") > 10


def test_a_debugger_is_let_go():
    result = record("sh", "-c", f"{need_program('gdb')} -nx -batch -ex run /bin/true")
    assert "exited normally" in result.stdout and "uses ptrace itself" in result.stderr


def test_leak_sanitizer_is_let_go():
    program = workload("leaks.c", "-g", "-fsanitize=address")
    alone = subprocess.run([program], capture_output=True, text=True)
    traced = subprocess.run([MEMREC, PTRACE, program], capture_output=True, text=True)
    assert traced.returncode == alone.returncode
    assert "is not sampled" in traced.stderr and "fatal error" not in traced.stderr


def test_a_setgid_program_keeps_its_group():
    need_root("to make a setgid program")
    with ordinary_user(MEMREC, need_program("id")) as (folder, options):
        os.chown(folder / "id", 0, 12345)
        os.chmod(folder / "id", 0o2755)
        alone = run("./id", "-g", **options).stdout
        if alone != "12345\n":
            pytest.skip("needs a temporary folder in which setgid works")
        for command in ["./id", "-g"], ["sh", "-c", "./id -g; true"]:
            result = run("./memrec", PTRACE, *command, **options)
            assert result.stdout == alone and "could not gain privileges" in result.stderr


def test_a_stopped_process_stays_stopped():
    record(sys.executable, "-c", """if True:
        import os, signal, time
        child = os.fork()
        if not child:
            os.kill(os.getpid(), signal.SIGSTOP)
            os._exit(5)
        assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
        time.sleep(0.1)
        assert os.waitpid(child, os.WNOHANG) == (0, 0)
        os.kill(child, signal.SIGCONT)
        assert os.WEXITSTATUS(os.waitpid(child, 0)[1]) == 5""")
