"""Scores a recording's types against what a typed_* workload says that it accessed."""
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Optional

COMPILERS = {"typed_data.c": ("gcc", "clang"), "typed_idioms.c": ("gcc", "clang"),
             "typed_classes.cpp": ("g++", "clang++"), "typed_containers.cpp": ("g++", "clang++")}
# Functions that only reach their data through casts of which the binary keeps no trace.
UNTRACEABLE = {"payload_cast", "payload_words", "generic"}


@dataclass(frozen=True)
class Expected:
    function: str
    type: str
    field: str
    first: int
    distance: int
    count: int
    size: int

    def has_type(self, data_type: str) -> bool:
        data_type = data_type.replace("long int const", "const long").replace("long int", "long")
        return fnmatchcase(data_type, self.type) if self.is_pattern() else data_type == self.type

    def has_name(self, data_type: str, field: Optional[str]) -> bool:
        return self.has_type(data_type) and fnmatchcase(field or "", self.field)

    def is_pattern(self) -> bool:
        """Compilers spell C++ types differently, so a * in one stands for anything."""
        return "<" in self.type or "::" in self.type

    def holds(self, address: Optional[int]) -> bool:
        if address is None or not self.count:
            return True
        index, within = divmod(address - self.first, self.distance)
        return 0 <= index < self.count and within < self.size


def read_expected(printed: str) -> list[Expected]:
    rows = [line.split("|") for line in printed.splitlines()]
    return [Expected(row[0], row[1], row[2], *map(int, row[3:])) for row in rows]


def judge(recording: Path, expected: list[Expected]) -> Counter[tuple[str, str, str]]:
    """The cost in the expected functions, by verdict (right, wrong or unknown), function and name.

    A name is right if the function accesses that field, and the sample's address, where it has
    one, lies in it. The right type without a field counts as unknown.
    """
    costs: Counter[tuple[str, str, str]] = Counter()
    with closing(sqlite3.connect(recording)) as db:
        rows = db.execute("select sym, data_type, data_field, addr, cost from samples").fetchall()
    for sym, data_type, field, address, cost in rows:
        own = [one for one in expected if one.function == (sym or "").split(".")[0]]
        if not own:
            continue
        typed = [one for one in own if data_type and one.has_type(data_type) and one.holds(address)]
        verdict = ("right" if any(one.has_name(data_type, field) for one in typed)
                   else "unknown" if not data_type or (typed and not field) else "wrong")
        costs[verdict, own[0].function, f"{data_type}.{field}"] += cost
    return costs


def percent(costs: Counter[tuple[str, str, str]], verdict: str) -> float:
    return 100 * sum(cost for key, cost in costs.items() if key[0] == verdict) / sum(costs.values())


def traceable(costs: Counter[tuple[str, str, str]]) -> Counter[tuple[str, str, str]]:
    return Counter({key: cost for key, cost in costs.items() if key[1] not in UNTRACEABLE})
