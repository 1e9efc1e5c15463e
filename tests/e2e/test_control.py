"""--delay, --duration and --control."""
import contextlib
import os
import signal
import subprocess
import time

import pytest
from harness import (memrec, meta, need_timer, query, scalar, start_memrec, wait_until, workload)


@pytest.fixture(autouse=True)
def timer(in_folder):
    need_timer()


def spin(process, function):
    print(function, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@contextlib.contextmanager
def phases(*options, **more):
    with start_memrec(*options, workload("known_events.c"), "phases", stdin=subprocess.PIPE,
                      **more) as process:
        try:
            process.began = int(process.stdout.readline())
            yield process
            process.errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.fixture(params=["fifo", "fd"])
def channel(request):
    """Gives memrec's options, Popen's, and a function that sends a command and awaits its ack."""
    for name in ("control", "ack"):
        os.mkfifo(name)
    control, ack = (os.open(name, os.O_RDWR) for name in ("control", "ack"))

    def send(command):
        os.write(control, command)
        assert os.read(ack, 5) == b"ack\n\0"

    where = "fifo:control,ack" if request.param == "fifo" else f"fd:{control},{ack}"
    yield ["--control", where], {"pass_fds": (control, ack)}, send
    os.close(control)
    os.close(ack)


def sampled_functions():
    return {sym for sym, in query("memrec.db", "select sym from samples")} & {"first", "second"}


def test_only_the_enabled_part_is_sampled(channel):
    options, more, send = channel
    with phases("-D", "-1", *options, **more) as process:
        for enable in (b"enable\n", b" Enable cpu-clock\r\n", b"enable"):
            spin(process, "first")
            send(enable)
            spin(process, "second")
            send(b"disable\0")
        send(b"ping\n")
        send(b"enable nothing\n")
        send(b"dance\n")
        spin(process, "first")
    assert process.returncode == 0 and sampled_functions() == {"second"}
    assert "no event is named nothing" in process.errors and "'dance'" in process.errors
    assert 150e6 <= meta("memrec.db")["sampled_ns"]


def test_stop_finishes_the_file_and_ends_the_command(channel):
    options, more, send = channel
    with phases(*options, **more) as process:
        spin(process, "first")
        send(b"stop\n")
        assert process.wait(60) == -signal.SIGTERM
    assert meta("memrec.db")["complete"] == 1 and sampled_functions() == {"first"}


def test_control_of_a_running_process(channel):
    options, more, send = channel
    with subprocess.Popen([workload("known_events.c"), "phases"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as target:
        target.stdout.readline()
        with start_memrec("--pid", target.pid, "--delay=-1", *options, **more) as recorder:
            send(b"ping\n")
            spin(target, "first")
            send(b"enable\n")
            spin(target, "second")
            send(b"stop\n")
        assert recorder.returncode == 0 and target.poll() is None
        target.kill()
    assert sampled_functions() == {"second"}


def test_the_fast_first_second_begins_with_sampling():
    with phases("--ticks-per=thread", "--delay", "1.2s") as process:
        while time.monotonic_ns() < process.began + 3e9:
            spin(process, "first")
    (fast, start), (slow, change) = query(
        "memrec.db", "select period, min(time_ns) from samples group by 1")
    assert (fast, slow) == (250_000, 1_000_000)
    # The command reads its clock some time after it has been started.
    assert start - process.began > 0.7e9 and change - process.began > 1.7e9


def test_ranges():
    with phases("-D", "0-200,900-1000") as process:
        while time.monotonic_ns() < process.began + 1.5e9:
            spin(process, "first")
    assert scalar("memrec.db", "select count(*) from samples where time_ns - ? between 4e8 and 6e8"
                  " or time_ns - ? > 1.3e9", process.began, process.began) == 0
    assert meta("memrec.db")["sampled_ns"] == pytest.approx(0.3e9, abs=0.15e9)


def test_duration_finishes_the_file_and_leaves_the_command_running():
    with phases("--duration", "0.3") as process:
        spin(process, "first")
        wait_until(lambda: not os.path.exists("memrec.db-wal") and meta("memrec.db")["complete"])
        spin(process, "second")
    assert process.returncode == 0 and "runs on" in process.errors
    assert sampled_functions() == {"first"} and meta("memrec.db")["sampled_ns"] >= 0.3e9


def test_a_run_that_ends_during_the_delay_says_so():
    assert "before sampling was enabled" in memrec("--source=timer", "-D", "1m", "true").stderr


@pytest.mark.parametrize("options, status, message", [
    ("-D -1", 2, "give --control too"),
    ("-D 30-20", 2, "ascending ranges"),
    ("-D 10,20", 2, "ascending ranges"),
    ("-D nan", 2, "expected milliseconds"),
    ("--duration 0", 2, "above 0"),
    ("--duration 1,5", 2, "expected seconds"),
    ("--control pipe:x", 1, "expected fifo:"),
    ("--control fifo:missing", 1, "mkfifo"),
    ("--control fifo:/dev/null", 1, "is not a FIFO"),
    ("--control fd:4", 1, "not a descriptor that memrec was given"),
])
def test_refusals(options, status, message):
    assert message in memrec(*options.split(), "touch", "ran", status=status).stderr
    assert os.listdir() == []
