"""The share of waiting that has each kind of name, by language; in brackets, how much is wrong.
Functions and lines are held against llvm-symbolizer, types and sites against what the programs of
tests/workloads/languages print and mark, and Java's names against the times that it prints. In
other programs a type is held against the access's size and its place in its heap object, and a
site against llvm-symbolizer. A wrong address is one in no mapping. "Unknown" is the CPU time of
which --waiting cannot tell. The last two columns are the waiting that can have no site, in static
variables, and neither site nor type, in the kernel. $PROGRAMS may name a file of more programs,
one a line: language, name and command, with tabs between.
"""
import json
import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator, Optional

import known_languages
from benchlib import Bench, Word, output_of, print_table

ORDER_BITS = 20
KEYS = {"Function": "sym", "Line": "srcline", "Address": "data_region",
        "Type and field": "data_field", "Site": "alloc_site"}
INSTRUCTIONS = """
select b.path, i.offset, y.name, i.srcline, sum(x.cost) from raw_site x
join raw_instruction i on i.id = x.instruction_id join raw_binary b on b.id = i.binary_id
left join raw_symbol y on y.id = i.symbol_id where x.samples and b.path glob '/*' group by i.id
"""
SITES = """
select b.path, i.offset, coalesce(user_srcline, srcline), sum(cost) from (
    select s.object_id, sum(v.cost) as cost from raw_sample s join samples v using (id) group by 1)
join raw_object o on o.id = object_id join raw_instruction i on i.id = o.instruction_id
join raw_binary b on b.id = i.binary_id where srcline not null group by i.id
"""
# Of the types that instructions gave, in objects that could be arrays of them. A field that is an
# array has the offset of its first element.
TYPE_FITS = """
select (alloc_offset - a.offset) % t.size = 0 and (a.field not null or access_size % t.size = 0),
    sum(cost) from samples v join raw_sample s using (id)
join raw_access a on a.site_id = s.site_id join raw_type t on t.id = a.type_id
where alloc_size % t.size = 0 and a.offset not null and access_size and not exists (
    select 1 from raw_field where type_id = t.id and (type glob '*[[]*' or element_id))
group by 1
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


def with_frames(rows: list[Any]) -> Iterator[tuple[Any, list[dict[str, Any]]]]:
    """Each row of a path and an offset, with llvm-symbolizer's frames if it has a line."""
    for path in {row[0] for row in rows if Path(row[0]).is_file() and row[0][-4:] != ".map"}:
        own = [row for row in rows if row[0] == path]
        answers = json.loads(output_of("llvm-symbolizer", "--output-style=JSON", f"--obj={path}",
                                       *link_addresses(path, [row[1] for row in own])))
        yield from ((row, answer["Symbol"]) for row, answer in zip(own, answers)
                    if answer["Symbol"][0]["Line"])


def line_of(frame: dict[str, Any]) -> str:
    return f"{Path(frame['FileName']).name}:{frame['Line']}"


def check_code(db: sqlite3.Connection, checks: Checks) -> None:
    for (_, _, name, line, cost), frames in with_frames(db.execute(INSTRUCTIONS).fetchall()):
        if name:
            checks["sym"].append((is_function(name, frames), cost))
        if line:
            checks["srcline"].append((line == line_of(frames[0]), cost))
    for (_, _, line, cost), frames in with_frames(db.execute(SITES).fetchall()):
        checks["alloc_site"].append((line in map(line_of, frames), cost))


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
        checks["data_field"] = db.execute(TYPE_FITS).fetchall()
    if has_answers and language == "Java":
        checks["sym"] += known_languages.judge_java(recording, printed)
    elif has_answers:
        costs = known_languages.judge(recording, language, printed)
        for key, column in (("data_field", "type"), ("alloc_site", "site")):
            checks[key] = [(True, costs[column, "right"]), (False, costs[column, "wrong"])]

    def named(row: dict[str, str], key: str) -> Optional[str]:
        if key == "data_field" and row["data_type"] not in structs:
            key = "data_type"  # A scalar has no fields.
        is_bare = re.search(r"^(N/A|\[unknown\]|\(unknown\)|)$|^0x|\+0x[0-9a-f]+$", row[key])
        return None if is_bare else row[key]

    rows = [row for row in bench.report(recording, "-F", "+wait", "--percent-limit=0",
                                        f"--sort=data_type,data_sym,{','.join(KEYS.values())}")
            if row["wait"] not in ("", "N/A")]
    total = sum(float(row["wait"]) for row in rows)
    shares = [sum(float(row["wait"]) for row in rows if named(row, key)) / (total or 1)
              for key in KEYS.values()]
    apart = [sum(float(row["wait"]) for row in rows if is_apart(row)) / (total or 1)
             for is_apart in (lambda row: named(row, "data_sym") and row["data_region"] != "kernel",
                              lambda row: row["data_region"] == "kernel")]
    unknown = sum(float(row["percent"]) for row in bench.report(recording, "--waiting")
                  if row["kind"] == "unknown")
    return [language, name, f"{total:.0f}%", f"{unknown:.0f}%",
            *(f"{100 * share:.0f}%{wrong_share(checks[key])}"
              for share, key in zip(shares, KEYS.values())),
            *(f"{100 * share:.0f}%" for share in apart)]


def programs(bench: Bench) -> Iterator[list[str]]:
    for language in filter(bench.wants, known_languages.BUILDS):
        program = known_languages.build(language, bench.kept("languages", f"shop-{language}"))
        yield measure(bench, language, "shop", program, ORDER_BITS, has_answers=True)
    if bench.wants("Java") and shutil.which("javac"):
        yield measure(bench, "Java", "shop", *known_languages.build_java(bench.folder), ORDER_BITS,
                      has_answers=True)
    for line in Path(os.environ.get("PROGRAMS", os.devnull)).read_text().splitlines():
        language, name, command = line.split("\t")
        if bench.wants(name):
            yield measure(bench, language, name, *shlex.split(command))


def run(bench: Bench) -> None:
    print_table(["Language", "Program", "Waiting", "Unknown", *KEYS, "Static", "Kernel"],
                programs(bench))
