"""The share of waiting that has each kind of name, by language; in brackets, how much is wrong.
Functions and lines are held against llvm-symbolizer, types and sites against what the programs of
tests/workloads/languages print and mark. A wrong address is one in no mapping. "Unknown" is the CPU
time of which --waiting cannot tell. $PROGRAMS may name a file of more programs, one a line:
language, name and command, with tabs between.
"""
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Iterator, Optional

import known_languages
from benchlib import Bench, Word, output_of, print_table

ORDER_BITS = 20
JAVA = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
KEYS = {"Function": "sym", "Line": "srcline", "Address": "data_region",
        "Type and field": "data_field", "Site": "alloc_site"}
INSTRUCTIONS = """
select b.path, i.offset, y.name, i.srcline, sum(x.cost) from raw_site x
join raw_instruction i on i.id = x.instruction_id join raw_binary b on b.id = i.binary_id
left join raw_symbol y on y.id = i.symbol_id where x.samples and b.path glob '/*' group by i.id
"""
Checks = dict[str, list[tuple[bool, float]]]  # By key: whether a name is right, and its cost.


def link_addresses(path: str, offsets: list[int]) -> list[str]:
    segments = [[int(word, 16) for word in words] for words in re.findall(
        r"LOAD +(\S+) (\S+) \S+ (\S+)", output_of("readelf", "-lW", path))]
    return [hex(next((offset - start + address for start, address, size in segments
                      if 0 <= offset - start < size), 0)) for offset in offsets]


def is_function(name: str, frames: list[dict[str, str]]) -> bool:
    """Tools spell names differently, and pick different aliases in the C library."""
    def words(text: str) -> set[str]:
        bare = re.sub(r"\.(isra|part|constprop|cold)\b|@\S*", "", text)
        return set(re.findall(r"[A-Za-z]\w*", bare.replace("memmove", "memcpy")))

    theirs = words(" ".join(frame["FunctionName"] for frame in frames))
    return all(any(word in other or other in word for other in theirs) for word in words(name))


def check_code(db: sqlite3.Connection, checks: Checks) -> None:
    rows = db.execute(INSTRUCTIONS).fetchall()
    for path in {row[0] for row in rows if Path(row[0]).is_file() and row[0][-4:] != ".map"}:
        own = [row for row in rows if row[0] == path]
        answers = json.loads(output_of("llvm-symbolizer", "--output-style=JSON", f"--obj={path}",
                                       *link_addresses(path, [row[1] for row in own])))
        for (_, _, name, line, cost), answer in zip(own, answers):
            frames = answer["Symbol"]
            if name and frames[0]["Line"]:
                checks["sym"].append((is_function(name, frames), cost))
            if line and frames[0]["Line"]:
                theirs = f"{Path(frames[0]['FileName']).name}:{frames[0]['Line']}"
                checks["srcline"].append((line == theirs, cost))


def wrong_share(checks: list[tuple[bool, float]]) -> str:
    total = sum(cost for _, cost in checks)
    return f" ({100 * sum(cost for ok, cost in checks if not ok) / total:.1f}%)" if total else ""


def measure(bench: Bench, language: str, name: str, *command: Word,
            has_answers: bool = False) -> list[str]:
    recording = bench.kept("languages", f"{language}-{name}.db")
    heap = ["--heap"] * (language not in ("Go", "Java"))
    printed = output_of(bench.memrec, "-q", "--source=timer", *heap, "-o", recording, *command)
    checks: Checks = {key: [] for key in KEYS.values()}
    with closing(sqlite3.connect(recording)) as db:
        structs = {name for name, in db.execute("select data_type from layouts")}
        check_code(db, checks)
        checks["data_region"] = db.execute("select data_map not null, sum(cost) from samples "
                                           "where addr not null group by 1").fetchall()
    if has_answers:
        costs = known_languages.judge(recording, language, printed)
        for key, column in (("data_field", "type"), ("alloc_site", "site")):
            checks[key] = [(True, costs[column, "right"]), (False, costs[column, "wrong"])]

    def named(row: dict[str, str], key: str) -> Optional[str]:
        if key == "data_field" and row["data_type"] not in structs:
            key = "data_type"  # A scalar has no fields.
        is_bare = re.search(r"^(N/A|\[unknown\]|\(unknown\)|)$|^0x|\+0x[0-9a-f]+$", row[key])
        return None if is_bare else row[key]

    rows = [row for row in bench.report(recording, "-F", "+wait", "--percent-limit=0",
                                        f"--sort=data_type,{','.join(KEYS.values())}")
            if row["wait"] not in ("", "N/A")]
    total = sum(float(row["wait"]) for row in rows)
    shares = [sum(float(row["wait"]) for row in rows if named(row, key)) / (total or 1)
              for key in KEYS.values()]
    unknown = sum(float(row["percent"]) for row in bench.report(recording, "--waiting")
                  if row["kind"] == "unknown")
    return [language, name, f"{total:.0f}%", f"{unknown:.0f}%",
            *(f"{100 * share:.0f}%{wrong_share(checks[key])}"
              for share, key in zip(shares, KEYS.values()))]


def programs(bench: Bench) -> Iterator[list[str]]:
    for language in filter(bench.wants, known_languages.BUILDS):
        program = known_languages.build(language, bench.kept("languages", f"shop-{language}"))
        yield measure(bench, language, "shop", program, ORDER_BITS, has_answers=True)
    if bench.wants("Java") and shutil.which("javac"):
        subprocess.run(["javac", "-d", bench.folder, known_languages.FOLDER / "Shop.java"],
                       check=True)
        yield measure(bench, "Java", "shop", "java", *JAVA, "-cp", bench.folder, "Shop", ORDER_BITS)
    for line in Path(os.environ.get("PROGRAMS", os.devnull)).read_text().splitlines():
        language, name, command = line.split("\t")
        if bench.wants(name):
            yield measure(bench, language, name, *shlex.split(command))


def run(bench: Bench) -> None:
    print_table(["Language", "Program", "Waiting", "Unknown", *KEYS], programs(bench))
