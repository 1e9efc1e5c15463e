"""What memrec costs in the steady state, at the default rate, with every CPU busy. Two copies of a
program take turns of a quarter of a second. One is recorded; in the other's turns memrec is
switched off and stopped. Halfway they change places, since no two copies are equally fast. The
first seconds of each recording are left out. Each case takes 95 s; --only chooses among them.
"""
import contextlib
import dataclasses
import math
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

from benchlib import ROOT, Bench, Word, execute, output_of, print_table, verdict
from latencies import ask as ask_recording

from benchmarks._real_programs import ask, postgresql_server, redis_server, wait_until

CPUS = len(os.sched_getaffinity(0))
TURN_SECONDS, PAIRS_OF_TURNS, WARM_UP_SECONDS = 0.25, 48, 8
RUNNING_SECONDS = 2  # Before memrec attaches.
REDIS_KEYS = 500_000
MOST_OWN_SHARE, MOST_LOSS = 0.03, 0.05


@dataclasses.dataclass(frozen=True)
class Load:
    pids: list[int]  # The processes to record.
    drivers: list[int]  # The process groups that make the work. They are stopped between turns.
    count: Callable[[], int]  # Of the operations so far.


@contextlib.contextmanager
def process_group(*command: Word, pass_fds: Sequence[int] = ()) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, start_new_session=True,
                          pass_fds=pass_fds) as leader:
        try:
            yield leader.pid
        finally:
            if leader.poll() is not None:
                raise SystemExit(f"{command[0]} ended too soon")
            os.killpg(leader.pid, signal.SIGKILL)


def send(groups: Sequence[int], number: signal.Signals) -> None:
    for group in groups:
        os.killpg(group, number)


@contextlib.contextmanager
def postgresql() -> Iterator[Load]:
    """pgbench's usual transactions. Unlogged tables keep the disk out of it."""
    clients = 2 * CPUS
    with postgresql_server() as server:
        execute(*server.pgbench, "--initialize", "--unlogged-tables", "--scale", max(clients, 10))
        with process_group(*server.pgbench, "-n", "-c", clients, "-j", CPUS, "-T", 3600) as driver:
            wait_until(lambda: clients == ask(server.shell, """select count(*) from pg_stat_activity
                       where application_name = 'pgbench';"""), "pgbench")
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text()
            yield Load([server.pid, *map(int, children.split())], [driver],
                       lambda: ask(server.shell, "select txid_current();"))


@contextlib.contextmanager
def redis() -> Iterator[Load]:
    """A server for each CPU, since one uses only one."""
    def commands(path: Path) -> int:
        stats = output_of("redis-cli", "-s", path, "info", "stats")
        return int(re.findall(r"total_commands_processed:(\d+)", stats)[0])

    with contextlib.ExitStack() as stack:
        pids, sockets = zip(*(stack.enter_context(redis_server(REDIS_KEYS)) for _ in range(CPUS)))
        drivers = [stack.enter_context(process_group(
            "redis-benchmark", "-s", path, "-q", "-l", "-c", 16, "-P", 16, "-n", 2_000_000_000,
            "-r", REDIS_KEYS, "get", "key:__rand_int__")) for path in sockets]
        yield Load(list(pids), drivers, lambda: sum(map(commands, sockets)))


@contextlib.contextmanager
def build() -> Iterator[Load]:
    """A small file, compiled again and again: three short processes each time."""
    source = ROOT / "tests" / "workloads" / "sort_and_search.c"
    script = 'cd "$0"; while cc -O2 -D_GNU_SOURCE -I"$1" -c "$2" -o $$.o; do echo >>done; done'
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        done = Path(folder) / "done"
        done.touch()
        shells = [stack.enter_context(process_group("sh", "-c", script, folder, ROOT, source))
                  for _ in range(CPUS)]
        yield Load(shells, shells, lambda: done.stat().st_size)


@dataclasses.dataclass(frozen=True)
class Case:
    start: Callable[[], ContextManager[Load]]
    options: Sequence[str] = ()
    is_idle_at_first: bool = False  # So memrec starts with the threads' clocks, as for a command.


CASES = {"postgresql": Case(postgresql), "redis": Case(redis), "build": Case(build),
         "idle_at_first": Case(redis, is_idle_at_first=True),
         "thread_clocks": Case(redis, ["--ticks-per=thread", "--no-probe"])}  # As without root.


def cpu_ticks(pids: Sequence[int]) -> int:
    """With those of their children that have ended."""
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for each in fields for ticks in each[11:15])


def idle_ticks() -> int:
    lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    names = {f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}
    return sum(int(words[4]) + int(words[5]) for words in lines if words[0] in names)


@dataclasses.dataclass(frozen=True)
class Turn:
    operations: int
    rate: float  # Operations a second.
    idle: float  # The share of all the CPUs' time.


def take_turn(load: Load, seconds: float = TURN_SECONDS) -> Turn:
    count, idle, begin = load.count(), idle_ticks(), time.monotonic()
    send(load.drivers, signal.SIGCONT)
    time.sleep(seconds)
    send(load.drivers, signal.SIGSTOP)
    seconds, idle = time.monotonic() - begin, idle_ticks() - idle
    count = load.count() - count
    return Turn(count, count / seconds, idle / os.sysconf("SC_CLK_TCK") / CPUS / seconds)


@dataclasses.dataclass(frozen=True)
class Half:
    pairs: list[tuple[Turn, Turn]]  # Recorded, and alone.
    own_ticks: int
    target_ticks: int
    alone_ticks: int
    has_probe: bool
    is_per_cpu: bool

    def cpu_ratio(self) -> float:
        """Of the program's own CPU time for each operation. Other work disturbs it less."""
        on, off = (sum(turn.operations for turn in turns) for turns in zip(*self.pairs))
        return float(self.target_ticks / on / (self.alone_ticks / off))

    def ratio(self) -> float:
        return sum(on.rate for on, _ in self.pairs) / sum(off.rate for _, off in self.pairs)

    def relative_error(self) -> float:
        """The standard error of the ratio, as a share of it."""
        ratio, mean = self.ratio(), statistics.mean(on.rate for on, _ in self.pairs)
        residuals = [on.rate - ratio * off.rate for on, off in self.pairs]
        return statistics.stdev(residuals) / math.sqrt(len(self.pairs)) / mean


def measure_half(bench: Bench, case: Case, recorded: Load, alone: Load) -> Half:
    def switch(verb: bytes) -> None:
        channel.sendall(verb + b"\n")
        if not channel.recv(16):
            raise SystemExit("memrec ended too soon")

    def pause() -> None:
        switch(b"disable")
        send([memrec], signal.SIGSTOP)

    def take_turns() -> tuple[Turn, Turn]:
        off = take_turn(alone)
        send([memrec], signal.SIGCONT)
        switch(b"enable")
        on = take_turn(recorded)
        pause()
        return on, off

    path, (channel, theirs) = bench.folder / "server.db", socket.socketpair()
    fd = theirs.fileno()
    take_turn(alone, RUNNING_SECONDS + WARM_UP_SECONDS)  # A database ages with use.
    take_turn(recorded, RUNNING_SECONDS)
    if not case.is_idle_at_first:
        send(recorded.drivers, signal.SIGCONT)  # memrec looks at how the program behaves.
    with channel, process_group(bench.memrec, "--source=timer", "-q", "-o", path, *case.options,
                                f"--control=fd:{fd},{fd}", "--pid",
                                ",".join(map(str, recorded.pids)), pass_fds=[fd]) as memrec:
        theirs.close()
        switch(b"ping")
        take_turn(recorded, WARM_UP_SECONDS)
        pause()
        watched = [[memrec], recorded.pids, alone.pids]
        before = [cpu_ticks(pids) for pids in watched]
        pairs = [take_turns() for _ in range(PAIRS_OF_TURNS)]
        own, target, other = (cpu_ticks(pids) - ticks for pids, ticks in zip(watched, before))
    has_probe, is_per_cpu = ask_recording(path, """select count(weight), (select count(*) from meta
                                          where key = 'ticks_per_cpu') from raw_latency""")[0]
    for file in bench.folder.glob(f"{path.name}*"):
        file.unlink()
    return Half(pairs, own, target, other, has_probe > 0, is_per_cpu > 0)


def measure(bench: Bench, name: str) -> Sequence[object]:
    with contextlib.ExitStack() as stack:
        copies = []
        for _ in range(2):
            copies.append(stack.enter_context(CASES[name].start()))
            send(copies[-1].drivers, signal.SIGSTOP)
        halves = [measure_half(bench, CASES[name], *order) for order in (copies, copies[::-1])]
    share = sum(half.own_ticks for half in halves) / sum(half.target_ticks for half in halves)
    ratio = statistics.geometric_mean(half.ratio() for half in halves)
    error = ratio * math.hypot(*(half.relative_error() for half in halves)) / 2
    alone = [off for half in halves for _, off in half.pairs]
    return [name, "yes" if all(half.has_probe for half in halves) else "**no**",
            " and ".join({"CPU" if half.is_per_cpu else "thread" for half in halves}),
            f"{statistics.mean(turn.rate for turn in alone):,.0f}",
            f"{1 - statistics.mean(turn.idle for turn in alone):.0%}",
            f"{share:.1%}", verdict(f"{MOST_OWN_SHARE:.0%}", share < MOST_OWN_SHARE),
            f"{statistics.geometric_mean(half.cpu_ratio() for half in halves) - 1:.1%}",
            f"{1 - ratio:.1%}", f"{error:.1%}", verdict(f"{MOST_LOSS:.0%}", 1 - ratio <= MOST_LOSS)]


def run(bench: Bench) -> None:
    print_table(["Program", "Probe", "Ticks per", "Operations a second, alone", "CPUs busy",
                 "memrec's CPU time, of the program's", "Target",
                 "The program's CPU time, added", "Throughput lost",
                 "Its standard error", "Target"],
                (measure(bench, name) for name in CASES if bench.wants(name)))
