"""The commands of docs/guide/tutorial.md run, and point at each problem of examples/bank.c."""
import os
import re
import sys

import pytest

from harness import BUILD, ROOT, need_program, need_timer

sys.path.append(str(ROOT / "scripts"))
import tutorial  # noqa: E402

# The auditors contend only if they run at once.
pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """Gives what the one command that holds these words printed."""
    need_timer()
    need_program("patch")
    # The page's findings are those of the timer, also on a machine that has a PMU.
    commands = tmp_path_factory.mktemp("commands")
    (commands / "memrep").symlink_to(BUILD / "memrep")
    (commands / "memrec").write_text(f'#!/bin/sh\nexec "{BUILD}/memrec" --source=timer "$@"\n')
    (commands / "memrec").chmod(0o755)
    results = tutorial.run_page(commands)

    def find(words):
        text, = (text for command, text in results if words in command)
        return text
    return find


def test_the_first_line_says_that_the_program_waits(output):
    assert re.match(r"(Bound|Partly bound|At least partly bound) by", output("slow.db --advise"))


def test_the_struct_is_split_into_the_fields_of_the_patch(output):
    text = output("slow.db --advise")
    declaration = re.search(r"struct account \{(.*)\}", text)[1]
    assert sorted(re.findall(r"(\w+);", declaration)) == ["balance", "fees", "limit", "payments"]
    assert "struct account {" not in output("fast.db --advise")


def test_the_auditors_share_a_line_falsely_until_the_fix(output):
    assert "pad auditors" not in output("fast.db --advise")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs, to run the auditors at once")
    assert re.search(r"pad auditors .* audit  bank.c", output("slow.db --advise"))


def test_the_column_walk_is_found_and_its_fix_is_seen(output):
    line = int(re.search(r"swap two loops .* bank.c:(\d+)", output("slow.db --advise"))[1])
    source = (ROOT / "examples" / "bank.c").read_text().splitlines()
    assert "+= turnover[day][branch]" in source[line - 1]
    assert re.search(r"better .* sum_turnover", output("--diff"))
    assert "swap two loops" not in output("fast.db --advise")


def test_the_fixes_keep_the_results(output):
    before, after = (re.findall(r"^(\w+) +(\d+) ", output(f"-o {name}.db"), re.M)
                     for name in ("slow", "fast"))
    assert before == after and len(before) == 3
