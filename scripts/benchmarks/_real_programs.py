"""Programs that work on a little data or on much, when asked. The databases look up a few keys or
all keys of one large table, so that both kinds of look-up pass through as many levels of an index.
"""
import contextlib
import dataclasses
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Optional

from benchlib import Bench, Word, execute

FEW_KEYS, ALL_KEYS = 128, 2_000_000
START_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Worker:
    pid: int
    work: Callable[[bool], int]  # Takes whether the data is large, and returns its operations.


@contextlib.contextmanager
def started(*command: Word, user: Optional[str] = None) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True, user=user, cwd="/") as process:
        try:
            yield process
        finally:
            process.terminate()


def ask(process: "subprocess.Popen[str]", request: str) -> int:
    """Sends a request that is answered by one number."""
    assert process.stdin and process.stdout
    print(request, file=process.stdin, flush=True)
    return int(process.stdout.readline())


def wait_until(is_ready: Callable[[], bool], server: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not is_ready():
        if time.monotonic() > deadline:
            sys.exit(f"{server} did not start within {START_SECONDS} seconds")
        time.sleep(0.05)


def keys(is_large: bool) -> int:
    return ALL_KEYS if is_large else FEW_KEYS


@contextlib.contextmanager
def sqlite(bench: Bench) -> Iterator[Worker]:
    def series(count: int) -> str:
        return f"with recursive n(i) as (select 0 union all select i + 1 from n limit {count})"

    with started("sqlite3", "-batch", "-bail", "-init", os.devnull) as shell:
        ask(shell, f"""create table t(k integer primary key, v); {series(ALL_KEYS)}
                       insert into t select i, printf('%060d', i) from n; select 0;""")
        yield Worker(shell.pid, lambda is_large: ask(shell, f"""{series(1_000_000)}
            select count((select v from t where k = abs((i + random() / 2) % {keys(is_large)})))
            from n;"""))


@contextlib.contextmanager
def redis_server(key_count: int) -> Iterator[tuple[int, Path]]:
    """Gives its pid and its socket."""
    with tempfile.TemporaryDirectory(prefix="memrec-redis-") as folder:
        socket = Path(folder) / "socket"
        with started("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", "--dir",
                     folder, "--logfile", os.devnull) as server:
            wait_until(socket.exists, "Redis")
            execute("redis-cli", "-s", socket, "eval", f"""for i = 0, {key_count - 1} do
                    redis.call('set', string.format('key:%012d', i), 'some value') end""", 0)
            yield server.pid, socket


@contextlib.contextmanager
def redis(bench: Bench) -> Iterator[Worker]:
    requests = 1_000_000

    def get(is_large: bool) -> int:
        # A long pipeline keeps wake-ups rare: their cost varies with the scheduler, not the data.
        execute("redis-benchmark", "-s", socket, "-c", 1, "-P", 1000, "-n", requests, "-r",
                keys(is_large), "get", "key:__rand_int__")
        return requests

    with redis_server(ALL_KEYS) as (pid, socket):
        yield Worker(pid, get)


@dataclasses.dataclass(frozen=True)
class PostgreSQL:
    pid: int
    pgbench: list[Word]  # A command that lacks only its options.
    shell: "subprocess.Popen[str]"


@contextlib.contextmanager
def postgresql_server() -> Iterator[PostgreSQL]:
    # Debian keeps the server's programs out of the path, and they refuse to run as root.
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, user = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="memrec-postgresql-") as folder:
        if user:
            shutil.chown(folder, user)
        subprocess.run([programs / "initdb", "--no-sync", "--auth=trust", "--locale=C", "-U",
                        "postgres", folder], user=user, cwd="/", check=True,
                       stdout=subprocess.DEVNULL)
        address = ["-h", folder, "-p", "5432", "-U", "postgres"]
        settings = ["listen_addresses=", "shared_buffers=400MB", "work_mem=64MB", "jit=off",
                    "fsync=off", "autovacuum=off", "log_min_messages=panic", "port=5432",
                    f"max_connections={100 + 2 * (os.cpu_count() or 1)}"]
        with started(programs / "postgres", "-D", folder, "-k", folder,
                     *(f"--{setting}" for setting in settings), user=user) as server:
            wait_until(lambda: not subprocess.call([programs / "pg_isready", "-q", *address]),
                       "PostgreSQL")
            with started(programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", *address) as shell:
                yield PostgreSQL(server.pid, [programs / "pgbench", *address, "postgres"], shell)


@contextlib.contextmanager
def postgresql(bench: Bench) -> Iterator[Worker]:
    with postgresql_server() as server:
        backend = ask(server.shell, f"""
            create unlogged table t as select k, repeat('x', 40) as v
                from generate_series(0, {ALL_KEYS}) k;
            create unique index on t(k); vacuum analyze t; select pg_backend_pid();""")
        yield Worker(backend, lambda is_large: ask(server.shell, f"""
            select count((select v from t where k = abs(hashint4(i) % {keys(is_large)})))
            from generate_series(1, 500000) i;"""))


@contextlib.contextmanager
def sort_or_search(bench: Bench, job: str) -> Iterator[Worker]:
    with started(bench.workload("sort_and_search.c"), job) as program:
        yield Worker(program.pid, lambda is_large: ask(program, "large" if is_large else "small"))


PROGRAMS: dict[str, Callable[[Bench], ContextManager[Worker]]] = {
    "sqlite": sqlite,
    "redis": redis,
    "postgresql": postgresql,
    "qsort": lambda bench: sort_or_search(bench, "sort"),
    "graph": lambda bench: sort_or_search(bench, "graph"),
}
