"""--switch-output: a run's files are each complete, and together hold all of it."""
import os
from pathlib import Path

import pytest

from harness import (committed_samples, memrec, memrep, meta, need_timer, query, report, scalar,
                     start_memrec, stolen_ns, wait_until, workload)


@pytest.fixture(autouse=True)
def live(in_folder):
    need_timer()


def files():
    return sorted(Path().glob("memrec.db.*[0-9]"))


def record_until(condition, *options):
    recorder = start_memrec(*options, workload("laps.c"))
    try:
        wait_until(condition)
    finally:
        recorder.terminate()
        printed, messages = recorder.communicate(timeout=120)
    assert recorder.returncode == 0 and "warning" not in messages, messages
    return dict(zip(("laps", "cpu_ns"), map(int, printed.split())))


def test_nothing_is_lost_or_repeated_at_a_switch():
    stolen_before = stolen_ns()
    truth = record_until(lambda: len(files()) > 3,
                         "--switch-output=400ms", "-F", "1000", "--no-probe")
    assert len(os.listdir()) == len(files())
    ticks = ("(select time_ns, period from raw_sample"
             " union all select time_ns, period from raw_tick)")
    end = ticked = 0
    for path in files():
        assert meta(path)["complete"] == 1 and meta(path)["lost_samples"] == 0
        assert query(path, "select count(*), total(cost) from samples") == query(
            path, "select total(samples), total(cost) from raw_site")
        first, last, periods = query(
            path, f"select min(time_ns), max(time_ns), total(period) from {ticks}")[0]
        assert first is None or first > end
        end, ticked = last or end, ticked + periods
    cpu_ns = pytest.approx(truth["cpu_ns"],
                           abs=0.15 * truth["cpu_ns"] + stolen_ns() - stolen_before)
    assert ticked == cpu_ns and sum(meta(path)["cpu_ns"] for path in files()) == cpu_ns
    # The program counts its laps, so one lost marker would show.
    laps = sum(scalar(path, "select total(count) from raw_region") for path in files())
    assert laps == truth["laps"]
    for path in files()[1:-1]:
        top = report(path, "--sort=sym,data_type,data_field,srcline")[0]
        assert (top["sym"], top["data_field"]) == ("run_lap", "next") and "laps.c" in top["srcline"]
    assert sum(int(row["samples"]) for row in report(*files(), "--sort=comm")) == sum(
        scalar(path, "select count(*) from samples") for path in files())


def test_only_the_newest_files_are_kept():
    Path("memrec.db.1").touch()
    seen = set()
    record_until(lambda: seen.update(files()) or len(seen) > 5,
                 "--switch-output=100ms", "--switch-max-files=2")
    *kept, other = sorted(Path().iterdir(), reverse=True)
    assert other.name == "memrec.db.1" and len(kept) == 2 and kept[-1] >= sorted(seen)[-2]


def test_a_switch_by_size_keeps_registers_with_their_samples():
    record_until(lambda: len(files()) > 1 and committed_samples(files()[1]) > 0,
                 "--switch-output", "100 KB", "-F", "8000", "-U", "--user-regs=ip")
    assert files()[0].stat().st_size >= 100 << 10
    for path in files():
        assert scalar(path, "select count(*) from samples") == scalar(
            path, "select count(*) from samples join raw_registers on sample_id = id")


def test_a_killed_run_can_be_read_by_wildcard():
    recorder = start_memrec("--switch-output=200ms", "--pid", os.getpid())
    wait_until(lambda: len(files()) > 1 and committed_samples(files()[-1]) > 0)
    recorder.kill()
    recorder.communicate()
    assert "python" in memrep(*Path().glob("memrec.db.*"), "--sort=dso").stdout


@pytest.mark.parametrize("options, message", [
    (["--switch-output=10"], "expected a time"), (["--switch-output=0s"], "expected a time"),
    (["--switch-output=-1G"], "expected a time"), (["--switch-max-files=2"], "give that too"),
    (["--switch-output=1s", "--top"], "does not go with")])
def test_bad_options(options, message):
    assert message in memrec(*options, "true", status=2).stderr
