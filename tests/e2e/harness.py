"""Runs the built commands and the workloads for the end-to-end tests."""
import contextlib
import csv
import fcntl
import functools
import hashlib
import io
import os
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMREC_BUILD", ROOT / "build")).resolve()
MEMREC = BUILD / "memrec"
MEMREP = BUILD / "memrep"
FIXTURES = ROOT / "tests" / "fixtures"
WORKLOADS = ROOT / "tests" / "workloads"
PUBLIC_CORPUS = ROOT.parent / "shared" / "corpus" / "public"


def run(*command, status=0, timeout=300, **options):
    """Runs a command and checks its exit status; status=None accepts any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                            encoding="utf-8", errors="backslashreplace", **options)
    # Not assertions, which scripts/test gives a second try: these are never bad luck in sampling.
    if "Sanitizer" in result.stderr or "runtime error" in result.stderr:
        pytest.fail(result.stderr)
    if status is not None and result.returncode != status:
        pytest.fail(f"exit status {result.returncode}, not {status}: {result.stderr}")
    return result


def memrec(*arguments, **options):
    return run(MEMREC, *arguments, **options)


def memrep(*arguments, **options):
    return run(MEMREP, *arguments, **options)


def report(path, *arguments):
    """A report's rows, as dictionaries keyed by CSV column."""
    return list(csv.DictReader(io.StringIO(memrep("-i", path, "--format=csv", *arguments).stdout)))


def query(path, sql, *parameters):
    with contextlib.closing(sqlite3.connect(Path(path).resolve().as_uri() + "?mode=ro",
                                            uri=True)) as db:
        return db.execute(sql, parameters).fetchall()


def scalar(path, sql, *parameters):
    return query(path, sql, *parameters)[0][0]


def meta(path):
    return dict(query(path, "select key, value from meta"))


def need_program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}, which is not installed")


def need_root(why):
    if os.geteuid() != 0:
        pytest.skip(f"needs root: {why}")


def need_timer():
    """Skips a test of live recording where the kernel lets this user sample nothing."""
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if paranoid > 2 and os.geteuid() != 0:
        pytest.skip(f"needs the timer source, and perf_event_paranoid is {paranoid}")


def is_up_to_date(program, compiler):
    """Whether it is newer than its compiler, and than all that its dependency file lists."""
    try:
        inputs = shlex.split(Path(f"{program}.d").read_text().replace("\\\n", " "))[1:]
        return all(os.path.getmtime(path) < program.stat().st_mtime for path in [compiler, *inputs])
    except FileNotFoundError:
        return False


@functools.lru_cache(maxsize=None)
def workload(source, *flags, compiler="gcc"):
    """Compiles a file of tests/workloads (with -O2 -g unless flags are given); returns its path.
    Test modules, runs and builds share the result, so a test must not change it."""
    flags = flags or ("-O2", "-g")
    variant = hashlib.sha1(repr((compiler, source, flags)).encode()).hexdigest()[:10]
    program = ROOT / "build" / "workloads" / variant / Path(source).stem
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = need_program(compiler)
    # The dependency file does not cover a second source, a library or a second output.
    names_files = any("/" in str(flag) for flag in flags)
    with open(f"{program}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if names_files or not is_up_to_date(program, compiler):
            # The folder goes into the build id, and another test may be recording an earlier copy.
            run(compiler, "-D_GNU_SOURCE", f"-I{ROOT}", WORKLOADS / source, "-MD", "-MF",
                f"{program}.d", "-o", f"{program}.new", "-pthread", *flags, cwd=ROOT)
            os.replace(f"{program}.new", program)
    return program


def start_memrec(*arguments, **options):
    """Starts memrec in a session of its own, with the timer source and piped output."""
    options.setdefault("stdin", subprocess.DEVNULL)
    command = [str(word) for word in (MEMREC, "--source=timer", *arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                            start_new_session=True, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def stolen_ns():
    """How long the host has held back this virtual machine's CPUs. perf's clocks count that time
    for the thread that it hit, but the thread's own clock does not, and no tick can fall in it."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


def committed_samples(path):
    """How many samples a recording in progress shows; -1 before it has begun."""
    try:
        return scalar(path, "select count(*) from samples") if meta(path)["arch"] else -1
    except sqlite3.Error:
        return -1


@contextlib.contextmanager
def ordinary_user(*programs):
    """Gives a folder that holds copies of the programs, and `run` options for a user without
    privileges who works there. Root's own folders may be closed to that user."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for program in programs:
            shutil.copy(program, name)
        options = {"cwd": name, "env": {**os.environ, "HOME": name}}
        if os.geteuid() == 0:
            options.update(user=65534, group=65534, extra_groups=[])
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            pytest.skip("needs kernel.perf_event_paranoid to be 2")
        yield Path(name), options
