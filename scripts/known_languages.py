"""Builds the programs of tests/workloads/languages, and judges what a recording names in them.

Each takes the logarithm of its number of orders. It prints a line for each array whose place it
knows: the type, the address, the number of elements, their size, and `field=offset` for each field.
A comment `site: Type` marks the line that allocates a type.
"""
import collections
import dataclasses
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Optional

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "workloads" / "languages"
BUILDS = {
    "C": ("shop.c", "gcc", "-O2", "-g", "-pthread"),
    "C++": ("shop.cpp", "g++", "-O2", "-g", "-pthread"),
    "Rust": ("shop.rs", "rustc", "--edition=2021", "-O", "-g"),
    "Go": ("shop.go", "go", "build"),
    "Fortran": ("shop.f90", "gfortran", "-O2", "-g"),
}
JAVA = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
# What each method of Shop.java runs. It may be inlined in main.
JAVA_CALLS = {"revenue": r"Shop\.(revenue|main)|Shop\$Order|ArrayList|Objects|Preconditions",
              "owed": r"Shop\.(owed|main)|Shop\$Customer|HashMap|Integer|Number|Object"}


@dataclasses.dataclass(frozen=True)
class Array:
    type: str
    start: int
    count: int
    size: int
    offsets: dict[str, int]

    def field_at(self, address: int) -> Optional[str]:
        """None outside the array."""
        if not 0 <= address - self.start < self.count * self.size:
            return None
        offset = (address - self.start) % self.size
        return [name for name, start in self.offsets.items() if start <= offset][-1]


def build(language: str, program: Path, *flags: str, compiler: Optional[str] = None) -> Path:
    source, usual, *options = BUILDS[language]
    cache = FOLDER.parents[2] / "build" / "workloads" / "go"
    subprocess.run([compiler or usual, *options, *flags, "-o", program, FOLDER / source],
                   cwd=program.parent, env={**os.environ, "GOCACHE": str(cache)}, check=True)
    return program


def marks(language: str, kind: str) -> dict[str, str]:
    """From the name in each comment `kind: name` to its `file:line`."""
    source = BUILDS[language][0]
    lines = enumerate((FOLDER / source).read_text().splitlines(), 1)
    return {found.group(1): f"{source}:{number}" for number, line in lines
            if (found := re.search(rf"{kind}: (\w+)", line))}


def read_arrays(printed: str) -> list[Array]:
    return [Array(name, int(start), int(count), int(size),
                  {field: int(offset) for field, offset in (each.split("=") for each in fields)})
            for name, start, count, size, *fields in map(str.split, printed.splitlines())]


def is_type(name: Optional[str], wanted: str) -> bool:
    return bool(name and re.fullmatch(rf"struct (\w+(::|\.))?{wanted}", name, re.IGNORECASE))


def judge(recording: Path, language: str, printed: str) -> "collections.Counter[tuple[str, str]]":
    """The cost by column ("type" or "site") and verdict ("right", "wrong" or "unknown"), of the
    samples that are in a printed array or have the type of one."""
    arrays, sites = read_arrays(printed), marks(language, "site")
    costs: collections.Counter[tuple[str, str]] = collections.Counter()

    def add(column: str, name: Optional[str], is_right: bool, cost: int) -> None:
        costs[column, "unknown" if not name else "right" if is_right else "wrong"] += cost

    with closing(sqlite3.connect(recording)) as db:
        rows = db.execute("select addr, data_type, data_field, alloc_site, cost from samples "
                          "where addr not null and data_region is not 'stack'").fetchall()
    for address, type_name, field, site, cost in rows:
        array = next((each for each in arrays if each.field_at(address)), None)
        typed = next((name for name in sites if is_type(type_name, name)), None)
        owner = array.type if array else typed
        if array:
            add("type", field, is_type(type_name, array.type)
                and str(field).split(".")[0] == array.field_at(address), cost)
        if owner in sites:
            add("site", site, str(site).endswith(" " + sites[owner]), cost)
    return costs


def build_java(folder: Path) -> list[str]:
    """Returns the command."""
    subprocess.run(["javac", "-d", folder, FOLDER / "Shop.java"], check=True)
    return ["java", *JAVA, "-cp", str(folder), "Shop"]


def judge_java(recording: Path, printed: str) -> list[tuple[bool, float]]:
    """Whether each compiled method that was sampled can run at that time, and its cost."""
    with closing(sqlite3.connect(recording)) as db:
        return [(bool(re.search(JAVA_CALLS[method], name)), cost)
                for method, start, end in map(str.split, printed.splitlines())
                for name, cost in db.execute(
                    "select sym, sum(cost) from samples where dso glob '?JIT*' and sym glob '*.*(*'"
                    " and time_ns between ? and ? group by 1", (int(start), int(end)))]
