"""A launched command behaves as it would without memrec."""
import os
import pty
import signal
import subprocess
import sys

import pytest

from harness import (MEMREC, committed_samples, memrec, meta, need_timer, run, scalar,
                     start_memrec, wait_until, workload)

pytestmark = pytest.mark.usefixtures("in_folder")


def setup_module():
    need_timer()


@pytest.mark.parametrize("status", [0, 1, 42, 127, 255])
def test_exit_status_is_the_commands(status):
    memrec("--source=timer", "sh", "-c", f"exit {status}", status=status)
    assert meta("memrec.db")["complete"] == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGPIPE, signal.SIGSEGV])
def test_death_by_signal_is_repeated(number):
    memrec("--source=timer", "sh", "-c", f"ulimit -c 0; kill -{number.value} $$", status=-number)
    assert meta("memrec.db")["complete"] == 1


def test_streams_pass_through():
    result = memrec("--source=timer", "-q", "sh", "-c", "cat; echo wrong >&2", input="in\n")
    assert (result.stdout, result.stderr) == ("in\n", "wrong\n")


def test_options_after_the_command_are_its_own():
    assert memrec("--source=timer", "printf", "%s,", "-o", "--help").stdout == "-o,--help,"


@pytest.mark.parametrize("setup", ["", "trap '' INT PIPE;", "ulimit -Sn 200;", "exec 0<&- 7>&1;"])
def test_inherits_what_memrec_was_given(setup):
    look = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/$$/fd; ulimit -a; env | grep -v ^_="

    def seen(*prefix):
        return run("bash", "-c", f'{setup} exec "$@"', "bash", *prefix, "sh", "-c", look).stdout
    assert seen(MEMREC, "--source=timer") == seen()


def test_closed_streams_do_not_damage_the_recording():
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", MEMREC, "--source=timer", workload("family.c"),
        "spin", 50)
    assert scalar("memrec.db", "pragma integrity_check") == "ok"
    assert committed_samples("memrec.db") > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signal_to_memrec_reaches_the_command(number):
    recorder = start_memrec(workload("family.c"), "spin", 60000)
    wait_until(lambda: committed_samples("memrec.db") > 0)
    recorder.send_signal(number)
    recorder.communicate(timeout=60)
    assert recorder.returncode == -number
    assert meta("memrec.db")["complete"] == 1
    assert os.listdir() == ["memrec.db"]


COUNT_INTERRUPTS = """
import signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print('ready', flush=True)
for _ in range(2):
    signal.sigwait([signal.SIGINT])
    print(2 if signal.sigtimedwait([signal.SIGINT], 0.4) else 1, flush=True)
"""


@pytest.mark.parametrize("senders", [(os.killpg, os.kill), (os.kill, os.killpg)])
def test_signal_to_the_group_or_to_memrec_comes_once(senders):
    recorder = start_memrec(sys.executable, "-c", COUNT_INTERRUPTS)
    assert recorder.stdout.readline() == "ready\n"
    for send in senders:
        send(recorder.pid, signal.SIGINT)
        assert recorder.stdout.readline() == "1\n"
    assert recorder.wait(timeout=60) == 0


def test_ctrl_c_reaches_the_command_once():
    ours, theirs = pty.openpty()
    recorder = subprocess.Popen(
        ["setsid", "-cw", MEMREC, "--source=timer", sys.executable, "-c", COUNT_INTERRUPTS],
        stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert recorder.stdout.readline() == b"ready\n"
    for _ in range(2):
        os.write(ours, b"\x03")
        assert recorder.stdout.readline() == b"1\n"
    assert recorder.wait(timeout=60) == 0
    assert meta("memrec.db")["complete"] == 1


@pytest.mark.parametrize("command, status, remedy", [
    ("no-such-program", 127, "PATH"), ("./data", 126, "may run"), ("local", 127, "./"),
    ("./orphan", 127, "interpreter"), ("record", 127, "subcommand")])
def test_command_that_cannot_start(in_folder, command, status, remedy):
    for name, text, mode in [("data", "", 0o644), ("local", "#!/bin/sh\n", 0o755),
                             ("orphan", "#!/no/such/shell\n", 0o755),
                             ("memrec.db", "earlier", 0o600)]:
        (in_folder / name).write_text(text)
        os.chmod(name, mode)
    message = memrec("--source=timer", command, status=status).stderr.splitlines()[-1]
    assert f"cannot run {command}" in message and remedy in message
    assert sorted(os.listdir()) == ["data", "local", "memrec.db", "orphan"]
    assert (in_folder / "memrec.db").read_text() == "earlier"


def test_a_closed_folder_in_path_does_not_hide_that_a_command_is_missing(in_folder):
    (in_folder / "closed").mkdir(mode=0)
    no_override = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (not os.geteuid())
    result = run(*no_override, "env", f"PATH={in_folder}/closed:/usr/bin", MEMREC, "--source=timer",
                 "no-such-program", status=127)
    assert "No such file" in result.stderr


def test_reports_say_that_the_kernel_was_left_out():
    memrec("--source=timer", "-U", workload("family.c"), "spin", 50)
    assert meta("memrec.db")["only_mode"] == "user"
    report = run(MEMREC.with_name("memrep"), "--sort=sym").stdout
    assert "# Only user code was sampled\n" in report and "Total weight" not in report


def test_a_stripped_program_takes_one_closing_line():
    run("strip", "-o", "bare", workload("family.c", "-O2", "-Wl,--build-id=none"))
    said = memrec("--source=timer", "-U", "./bare", "spin", 50).stderr.splitlines()
    assert said[-2].endswith("stripped; install debug symbols, then: memrec --resolve memrec.db")


@pytest.mark.parametrize("arguments, hint", [
    ([], "nothing to record"), (["--ouput=x", "true"], "--output"), (["-Z", "true"], "-Z"),
    (["-o"], "needs a value"), (["-t", "fetch", "true"], "load"),
    (["-F", "fast", "true"], "number"),
    (["-C", "1-0", "true"], "ranges"), (["--pid", "one"], "numbers"), (["--quiet=3"], "no value"),
    (["--import", "x", "true"], "records nothing"), (["-C", "9999", "true"], "no CPU 9999"),
    (["--pid", "2147483647"], "no process"), (["--pid", "1", "-a"], "choose one"),
    (["-G", "no/such/group"], "cgroup"), (["-p", "12,34", "sleep", "1"], "--pid 12,34"),
    (["-o", "-", "true"], "standard output"), (["-t", "load", "--import", "x"], "-t is about live"),
    (["--resolve", "x", "-U"], "-U is about live")])
def test_bad_options_get_one_line(arguments, hint):
    result = memrec(*arguments, status=None)
    assert result.returncode > 0 and hint in result.stderr
    assert len(result.stderr.splitlines()) == 1 and os.listdir() == []


def test_closing_line_says_what_to_type_next():
    result = memrec("--source=timer", "-o", "my file.db", workload("family.c"), "spin", 100)
    count = scalar("my file.db", "select count(*) from samples")
    lost = meta("my file.db")["lost_samples"]
    assert result.stderr.splitlines()[-1] == (
        f"memrec: {count:,} samples, {lost} lost, source timer, in my file.db. "
        "Next: memrep --overview -i 'my file.db'")
