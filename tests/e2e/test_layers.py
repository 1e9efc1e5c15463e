"""scripts/layers.py, on small trees with one known fault each."""
import pytest

from harness import ROOT, run

PRIVATE = "#pragma once /* Private to this folder. */\n"
SOUND = {
    "util/text.h": "struct text {\n};\n",
    "schema/columns.def": "",
    "schema/columns.h": '#include "schema/columns.def"\n',
    "record/base/kernel/kernel.h": '#include "util/text.h"\nstruct text;\n',
    "record/sources/plan/plan.h": '#include "record/base/kernel/kernel.h"\n',
    "record/sources/timer/tick.h": PRIVATE + '#include "record/sources/plan/plan.h"\n',
    "record/sources/timer/timer.h": "",
    "record/sources/timer/replay/replay.c": '#include "record/sources/timer/tick.h"\n',
    "record/sources/probe/probe.h": '#include "record/sources/timer/timer.h"\n',
    "record/run/import/import.h": '#include "record/sources/plan/plan.h"\n',
    "analyze/views/views.h": "",
    "analyze/main.c": '#include "record/run/import/import.h"\n#include "analyze/views/views.h"\n',
}


def faults(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    result = run(ROOT / "scripts" / "layers.py", root, status=None)
    assert (result.returncode, result.stderr) == (1 if result.stdout else 0, "")
    return result.stdout.splitlines()


def test_a_sound_tree_passes(tmp_path):
    assert faults(tmp_path, SOUND) == []


@pytest.mark.parametrize("path, header, fault", [
    ("record/base/kernel/a.c", "record/sources/plan/plan.h", "record/base/ may not use"),
    ("util/a.c", "record/base/kernel/kernel.h", "util/ may not use"),
    ("analyze/engine/a.c", "analyze/views/views.h", "analyze/engine/ may not use"),
    ("analyze/views/a.c", "record/base/kernel/kernel.h", "analyze/views/ may not use"),
    ("record/main.c", "analyze/views/views.h", "record/ may not use"),
    ("record/sources/plan/a.c", "record/sources/timer/timer.h", "a cycle of folders"),
    ("record/sources/plan/a.c", "record/sources/probe/probe.h", "a cycle of folders"),
    ("record/sources/probe/a.c", "record/sources/timer/tick.h", "is private"),
    ("record/sources/probe/a.c", "../timer/tick.h", "from the top of the tree"),
])
def test_a_wrong_include_is_named(tmp_path, path, header, fault):
    [line] = faults(tmp_path, {**SOUND, path: f'#include "{header}"\n'})
    assert fault in line and path in line and header in line


def test_a_folder_outside_the_layers_is_named(tmp_path):
    [line] = faults(tmp_path, {**SOUND, "record/misc/a.c": ""})
    assert "record/misc/ is no layer" in line


@pytest.mark.parametrize("kind", ["struct", "enum", "static const struct"])
def test_two_types_of_one_name_are_named(tmp_path, kind):
    assert faults(tmp_path, {**SOUND, "arch/a.c": kind + " text {\n};\n"}) == [
        "several types are called text: arch/a.c, util/text.h"]
