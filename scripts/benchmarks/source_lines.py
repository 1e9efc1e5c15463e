"""Source lines from a C++ program with over 100 MB of DWARF, beside `perf mem report`.
The program is many copies of one compiled unit, and is never run: its samples are synthetic, and
fall in a tenth of its units. memrep's time includes the import and all naming. perf may need many
minutes, so it is stopped at a time limit, and the ratio is then a lower bound.
"""
import math
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Optional

from benchlib import ROOT, Bench, execute, print_table

sys.path.append(str(ROOT / "tests" / "e2e"))
import perfdata_writer as writer  # noqa: E402

DWARF_BYTES, LEAST_DWARF_BYTES = 105_000_000, 100_000_000
SAMPLES, INSTRUCTIONS = 100_000, 2000
PATIENCE_SECONDS, TIMED_OUT = 20, 124
UNIT = """
#include <map>
#include <regex>
long count_words(const std::string &text, const std::string &pattern)
{
    std::map<std::string, long> counts;
    std::regex word(pattern);
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        counts[at->str()]++;
    return counts.size();
}
"""


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def dwarf_size(path: Path) -> int:
    return sum(map(int, re.findall(r"^\.debug_\w+ +(\d+)", output("size", "-A", path), re.M)))


def compiled_unit(bench: Bench) -> Path:
    source, unit = bench.folder / "unit.cpp", bench.inputs / "large-unit.o"
    if not unit.exists():
        source.write_text(UNIT)
        execute("c++", "-O2", "-g", "-fno-pie", "-c", source, "-o", unit)
    return unit


def large_program(bench: Bench) -> Path:
    """Made once. Each function's name ends in its unit's number."""
    unit, renames = compiled_unit(bench), bench.folder / "renames"
    program, draft = bench.inputs.resolve() / "large", bench.inputs / "large.draft"
    if program.exists():
        return program
    defined = output("nm", "--defined-only", "--just-symbols", unit).split()
    # The linker keeps one copy of the strings.
    sizes = dict(re.findall(r"^(\.debug_\w+) +(\d+)", output("size", "-A", unit), re.M))
    count = DWARF_BYTES // (dwarf_size(unit) - int(sizes[".debug_str"])) + 1
    copies = [bench.folder / f"unit{number}.o" for number in range(count)]
    for number, copy in enumerate(copies):
        renames.write_text("".join(f"{name} {name}.{number}\n" for name in set(defined)))
        execute("objcopy", f"--redefine-syms={renames}", unit, copy)
    execute("c++", "-no-pie", "-nostartfiles", "-Wl,-e,0,--defsym=__dso_handle=0", *copies, "-o",
            draft)
    for copy in copies:
        copy.unlink()
    if dwarf_size(draft) < LEAST_DWARF_BYTES:
        sys.exit(f"{draft} has less than {LEAST_DWARF_BYTES} bytes of DWARF")
    return draft.rename(program)


def accesses(bench: Bench, program: Path) -> list[int]:
    """The instructions of every tenth unit that access memory through a register."""
    starts = re.findall(r"^(\w+) [TW] (.*)\.\d*0$", output("nm", program), re.M)
    offsets = {}
    for start, name, code in re.findall(r"^0*(\w+) <(.*)>:\n((?: .*\n)*)",
                                        output("objdump", "-d", compiled_unit(bench)), re.M):
        offsets[name] = [int(address, 16) - int(start, 16) for address in re.findall(
            r"^ *(\w+):\t.*\t(?!lea|.*nop).*[(\[](?!%rip)", code, re.M)]
    return [int(start, 16) + offset for start, name in starts for offset in offsets.get(name, [])]


def write_samples(bench: Bench, program: Path) -> Path:
    chance = random.Random(bench.seed)
    ips = chance.sample(accesses(bench, program), INSTRUCTIONS)
    data = writer.PerfData()
    event = data.add_event()
    data.comm("large")
    for offset, start, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E",
                                          output("readelf", "-lW", program)):
        data.mmap(int(start, 16), int(size, 16), program, int(offset, 16))
    for ip in chance.choices(ips, [1 / rank for rank in range(1, len(ips) + 1)], k=SAMPLES):
        data.sample(event, ip=ip, weight=chance.randrange(5, 300), data_src=writer.L1_LOAD)
    return data.write(bench.folder / "large.data")


def perf_seconds(perf: str, samples: Path, key: str) -> Optional[float]:
    """Infinite if perf had to be stopped. None if it crashed, which says nothing of its speed."""
    start = time.perf_counter()
    status = subprocess.run(["timeout", str(PATIENCE_SECONDS), perf, "mem", "report", "-i",
                             str(samples), "--stdio", f"--sort={key}"],
                            stdin=subprocess.DEVNULL, capture_output=True).returncode
    if status == TIMED_OUT:
        return math.inf
    if status > 0:
        sys.exit(f"{perf} failed with status {status}")
    return None if status < 0 else time.perf_counter() - start


def perf_cells(ours: float, runs: list[Optional[float]]) -> list[str]:
    """The fastest perf's seconds, and our speed-up over it."""
    theirs = min((seconds for seconds in runs if seconds is not None), default=None)
    if theirs is None:
        return ["crashed" if runs else "N/A", "N/A"]
    if theirs == math.inf:
        return [f"stopped after {PATIENCE_SECONDS}", f"over {PATIENCE_SECONDS // ours:.0f}"]
    return [f"{theirs:.2f}", f"{theirs / ours:.0f}"]


def compare(bench: Bench, key: str, perfs: list[str]) -> None:
    program = large_program(bench)
    samples = write_samples(bench, program)
    ours = bench.measure(bench.memrep, "-i", samples, f"--sort={key}")
    print_table(["DWARF MB", "memrep s", "Peak MB", "perf s", "Times faster"], [[
        dwarf_size(program) // 1000000, f"{ours.seconds:.2f}", f"{ours.peak_mb:.0f}",
        *perf_cells(ours.seconds, [perf_seconds(perf, samples, key) for perf in perfs])]])


def run(bench: Bench) -> None:
    compare(bench, "srcline", bench.perfs)
