"""Records tests/workloads/access_patterns.c, and scores the samples against what it says it did."""
import bisect
from dataclasses import dataclass
from pathlib import Path

from harness import memrec, query, run

# The patterns whose time goes to waiting for memory.
MISSING = ("chase", "gather", "stream", "stores", "update")

# How far below main's variables those of the loops can be.
STACK_REACH = 4096
# How far from its code a loop's vector constants can be.
CONSTANT_REACH = 16384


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
    wrong: int = 0

    def step_of(self, address):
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


def function_sizes(program):
    rows = (line.split() for line in run("nm", "-S", program).stdout.splitlines())
    return {row[3]: int(row[1], 16) for row in rows if len(row) == 4}


def parse(output, sizes):
    """Returns the patterns by name, the slices, and an address near the loops' stack frames."""
    patterns, slices, stack = {}, [], None
    for kind, name, *words in map(str.split, output.splitlines()):
        numbers = [int(word) for word in words]
        if kind == "pattern":
            code = range(numbers[0], numbers[0] + sizes[name])
            patterns[name] = Pattern(name, code, *numbers[1:5])
        elif kind == "slice":
            slices.append((*numbers, name))
        else:
            stack = numbers[0]
    return patterns, slices, stack


def was_due(pattern, slices, time, address):
    """Whether the address is among those of the slice that ran at that time, or the very next."""
    _, end, first, steps, name = slices[bisect.bisect(slices, (time + 1,)) - 1]
    step = pattern.step_of(address)
    return (name == pattern.name and time <= end and step is not None
            and (step - first) % pattern.elements <= steps)


def score(path, program, milliseconds, *names, options=(), stripped=False):
    """Records the program into `path`, and returns its patterns with their samples counted."""
    sizes = function_sizes(program)
    if stripped:
        copy = Path(path).with_name("stripped")
        run("strip", "-o", copy, program)
        program = copy
    output = memrec("--source", "timer", "-o", path, *options, "--", program, milliseconds, *names)
    patterns, slices, stack = parse(output.stdout, sizes)
    for time, ip, address, cost in query(path, "select time_ns, ip, addr, cost from samples"):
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
        elif abs(address - ip) > CONSTANT_REACH and not was_due(pattern, slices, time, address):
            pattern.wrong += 1
    return patterns


def share_errors(patterns):
    """For each of MISSING: its share of their cost less its share of their time, in points."""
    chosen = [patterns[name] for name in MISSING]
    cost, time = sum(p.cost for p in chosen), sum(p.cpu_ns for p in chosen)
    return {p.name: 100 * (p.cost / cost - p.cpu_ns / time) for p in chosen}
