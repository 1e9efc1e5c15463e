"""Types and fields: how much of the cost they name rightly, and how long that takes.
First, workloads with known answers under the timer source, built with -O2. Then real programs:
memrep as built, and Debian's python3 if its debug symbols (python3-dbg) are installed. Last,
`--sort=typeoff` on the program and samples of source_lines, beside a perf that has that key.
"""
import re
import sqlite3
import subprocess
from contextlib import closing
from typing import Iterator

from benchlib import ROOT, Bench, Word, execute, print_table
from benchmarks import source_lines
from known_types import COMPILERS, judge, percent, read_expected, traceable

SECONDS_EACH = "0.05"
PYTHON_WORK = """
import json, random, re
table = {str(n): [n, float(n), {"a": n}] for n in range(300000)}
text = json.dumps(table)
keys = list(json.loads(text))
random.Random(1).shuffle(keys)
print(sum(table[key][2]["a"] for key in keys), sorted(keys)[0])
print(len(re.findall(r"\\d+\\.\\d", text)))
"""
SHARES = """
select sum(cost), total(iif(data_type is null, 0, cost)),
    total(iif(data_type is null and data_region = 'stack', cost, 0))
from samples where dso glob ?
"""


def known_answers(bench: Bench) -> Iterator[list[str]]:
    program, recording = bench.folder / "typed", bench.folder / "typed.db"
    for source, compilers in COMPILERS.items():
        for compiler in compilers:
            for version in "45":
                execute(compiler, "-O2", f"-gdwarf-{version}", "-o", program,
                        ROOT / "tests" / "workloads" / source)
                printed = source_lines.output(bench.memrec, "-q", "--source=timer", "-o", recording,
                                              program, SECONDS_EACH)
                costs = judge(recording, read_expected(printed))
                shares = [percent(costs, verdict) for verdict in ("right", "wrong", "unknown")]
                shares.append(percent(traceable(costs), "right"))
                yield [source, compiler, version, *(f"{share:.1f}%" for share in shares)]


def named_share(bench: Bench, name: str, *command: Word) -> list[str]:
    recording = bench.folder / "real.db"
    execute(bench.memrec, "-q", "--source=timer", "-o", recording, *command)
    with closing(sqlite3.connect(recording)) as db:
        cost, named, on_stack = db.execute(SHARES, (name + "*",)).fetchone()
    return [name, *(f"{100 * part / cost:.0f}%" if named else "N/A"
                    for part in (named, on_stack, cost - named - on_stack))]


def has_types(perf: str) -> bool:
    version = subprocess.run([perf, "--version"], capture_output=True, text=True).stdout
    return [int(number) for number in re.findall(r"\d+", version)[:2]] >= [6, 8]


def run(bench: Bench) -> None:
    print_table(["Workload", "Compiler", "DWARF", "Right", "Wrong", "Unknown",
                 "Right, without traceless casts"], known_answers(bench))
    print_table(["Cost in", "Has a type", "None, on the stack", "None, elsewhere"], [
        named_share(bench, "memrep", bench.memrep, "-i", bench.perf_data(max(bench.sizes)),
                    "--sort=dcacheline,sym"),
        named_share(bench, "python3", "/usr/bin/python3", "-c", PYTHON_WORK)])
    source_lines.compare(bench, "typeoff", [perf for perf in bench.perfs if has_types(perf)])
