#!/usr/bin/env python3
"""Usage: scripts/layers.py [ROOT]

Checks the structure of the C source: includes go down the layers, no folders form a cycle, private
headers stay in their folder, and no two structs, unions or enums share a name.
"""
import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

COMMON = ["include", "util", "schema", "arch"]
# Each layer may use those before it. A command's own folder holds its `main`.
RECORD = [*COMMON, "record/base", "record/symbols", "record/pipeline", "record/sources",
          "record/program", "record/run", "record"]
ANALYZE = [*COMMON, "analyze/store", "analyze/engine", "analyze/model", "analyze/findings",
           "analyze/views", "analyze/output", "analyze"]
# memrep reads a perf.data file by importing it, and otherwise knows only the database.
BRIDGES = {("analyze", "record/run"), ("analyze/store", "record/run")}

INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
DEFINITION = re.compile(r"^(?:\w+ )*(?:struct|union|enum) (\w+) \{", re.MULTILINE)
PRIVATE = "#pragma once /* Private to this folder. */"

Sources = dict[PurePosixPath, str]


def read_sources(root: Path) -> Sources:
    return {PurePosixPath(path.relative_to(root)): path.read_text()
            for top in sorted({layer.split("/")[0] for layer in RECORD + ANALYZE})
            for path in sorted((root / top).rglob("*")) if path.suffix in (".c", ".h", ".def")}


def includes(sources: Sources) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
    for path, text in sources.items():
        for header in INCLUDE.findall(text):
            yield path, PurePosixPath(header)


def layer_of(path: PurePosixPath) -> str:
    return path.parts[0] if path.parts[0] in COMMON else "/".join(path.parent.parts[:2])


def may_use(user: str, used: str) -> bool:
    return (user, used) in BRIDGES or any(
        user in layers and used in layers[:layers.index(user) + 1] for layers in (RECORD, ANALYZE))


def check_includes(sources: Sources) -> Iterator[str]:
    for path in sources:
        if layer_of(path) not in RECORD + ANALYZE:
            yield f"{path}: {layer_of(path)}/ is no layer; move it, or list it in scripts/layers.py"
    for path, header in includes(sources):
        if header not in sources:
            yield f"{path}: {header} is not a header's path from the top of the tree"
        elif not may_use(layer_of(path), layer_of(header)):
            yield f"{path}: {layer_of(path)}/ may not use {header}"
        elif PRIVATE in sources[header] and header.parent not in path.parents:
            yield f"{path}: {header} is private to its folder"


def check_cycles(sources: Sources) -> Iterator[str]:
    # For each folder, the others that it uses, with one include as the example.
    uses: dict[PurePosixPath, dict[PurePosixPath, str]] = defaultdict(dict)
    for path, header in includes(sources):
        # A cycle between layers has an include that goes up, which is reported already.
        if path.parent != header.parent and layer_of(path) == layer_of(header):
            uses[path.parent].setdefault(header.parent, f"{path} includes {header}")
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1]
            yield "a cycle of folders: " + "; ".join(
                uses[user].pop(used) for used, user in zip(cycle, cycle[1:]))


def check_names(sources: Sources) -> Iterator[str]:
    homes = defaultdict(list)
    for path, text in sources.items():
        for name in sorted(set(DEFINITION.findall(text))):
            homes[name].append(str(path))
    for name, paths in homes.items():
        if len(paths) > 1:
            yield f"several types are called {name}: {', '.join(paths)}"


def main() -> int:
    sources = read_sources(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
    faults = [*check_includes(sources), *check_cycles(sources), *check_names(sources)]
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
