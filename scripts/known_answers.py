"""Scores a recording of tests/workloads/access_patterns.c against what the program says it did."""
import bisect
import contextlib
import sqlite3
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Optional

# The patterns whose time goes to waiting for memory.
MISSING = ("chase", "gather", "stream", "stores", "update")

# How far below main's variables those of the loops can be.
STACK_REACH = 4096
# How far from its code a loop's vector constants can be.
CONSTANT_REACH = 16384


class Slice(NamedTuple):
    begin_ns: int
    end_ns: int
    first: int
    steps: int
    name: str


@dataclass
class Pattern:
    name: str
    code: range
    array: int
    element_bytes: int
    elements: int
    cpu_ns: int
    samples: int = 0
    cost: int = 0
    with_address: int = 0
    on_stack: int = 0
    wrong: int = 0  # The latency probe's addresses are of other moments, and are not judged.

    def step_of(self, address: int) -> Optional[int]:
        """The number, modulo `elements`, of the step that touches an address; None if none does."""
        index, rest = divmod(address - self.array, self.element_bytes)
        if rest or not 0 <= index < self.elements:
            return None
        if self.name == "stream":
            return index
        mixed = folded = index * pow(0x85EBCA6B, -1, self.elements) % self.elements
        for shift in range(7, self.elements.bit_length(), 7):
            mixed ^= folded >> shift
        return mixed * pow(0x9E3779B1, -1, self.elements) % self.elements

    def was_due(self, slices: list[Slice], time: int, address: int) -> bool:
        """Whether the address is among those of the slice running at that time, or the next one."""
        running = slices[bisect.bisect(slices, (time + 1,)) - 1]
        step = self.step_of(address)
        return (running.name == self.name and time <= running.end_ns and step is not None
                and (step - running.first) % self.elements <= running.steps)


def function_sizes(program: Path) -> dict[str, int]:
    rows = map(str.split, subprocess.check_output(["nm", "-S", program], text=True).splitlines())
    return {row[3]: int(row[1], 16) for row in rows if len(row) == 4}


def parse(output: str, sizes: dict[str, int]) -> tuple[dict[str, Pattern], list[Slice], int]:
    """Returns the patterns by name, the slices, and an address above the loops' stack frames."""
    patterns, slices, stack = {}, [], 0
    for kind, name, *words in map(str.split, output.splitlines()):
        numbers = [int(word) for word in words]
        if kind == "pattern":
            code = range(numbers[0], numbers[0] + sizes[name])
            patterns[name] = Pattern(name, code, *numbers[1:5])
        elif kind == "slice":
            slices.append(Slice._make([*numbers, name]))
        else:
            stack = numbers[0]
    return patterns, slices, stack


def score(recording: Path, output: str, program: Path) -> dict[str, Pattern]:
    """Counts each pattern's samples. `program` has symbols, even if the copy that ran had none."""
    patterns, slices, stack = parse(output, function_sizes(program))
    with contextlib.closing(sqlite3.connect(recording)) as db:
        samples = db.execute("select time_ns, ip, addr, addr_origin, cost from samples").fetchall()
    for time, ip, address, origin, cost in samples:
        pattern = next((p for p in patterns.values() if ip in p.code), None)
        if not pattern:
            continue
        pattern.samples += 1
        pattern.cost += cost
        if address is None:
            continue
        pattern.with_address += 1
        if 0 < stack - address < STACK_REACH:
            pattern.on_stack += 1
        elif origin != "probe" and abs(address - ip) > CONSTANT_REACH:
            pattern.wrong += not pattern.was_due(slices, time, address)
    return patterns


def worst_share_error(patterns: dict[str, Pattern]) -> float:
    """Among MISSING, the widest gap between a share of cost and a share of time, in points."""
    chosen = [patterns[name] for name in MISSING]
    cost, time = sum(p.cost for p in chosen), sum(p.cpu_ns for p in chosen)
    return max(100 * abs(p.cost / cost - p.cpu_ns / time) for p in chosen)
