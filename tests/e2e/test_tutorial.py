"""The commands of docs/guide/tutorial.md run, and point at each problem of examples/bank.c."""
import re
import sys

import pytest

from harness import BUILD, ROOT, need_program, need_timer

sys.path.append(str(ROOT / "scripts"))
import tutorial  # noqa: E402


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


def test_the_three_jobs_lead_the_profile(output):
    assert set(re.findall(r"\[\.\] (\w+) +(\w+)", output("--sort=sym,data_sym"))) == {
        ("settle_payments", "accounts"), ("audit", "auditors"), ("sum_turnover", "turnover")}


def test_the_layout_shows_the_scattered_fields(output):
    assert re.search(r"hot fields \(balance.*would fit in 1", output("--layout"))


def test_the_auditors_share_a_line_falsely_until_the_fix(output):
    assert "No contended cache lines" in output("fast.db --sharing")
    text = output("slow.db --sharing")
    if "No contended" in text and "never at once" in text:
        pytest.skip("needs two CPUs that are free enough to run the auditors at once")
    assert re.search(r"^1\. .*false sharing  auditors", text, re.M)
    assert re.search(r"Move apart: struct auditor.checked .*\| struct auditor.checked", text)


def test_the_column_walk_is_found_and_its_fix_is_seen(output):
    line = int(re.search(r"bank.c:(\d+) +turnover", output("--sort=srcline"))[1])
    source = (ROOT / "examples" / "bank.c").read_text().splitlines()
    assert "+= turnover[day][branch]" in source[line - 1]
    assert re.search(r"better .* sum_turnover", output("--diff"))


def test_the_fixes_keep_the_results(output):
    before, after = (re.findall(r"^(\w+) +(\d+) ", output(f"-o {name}.db"), re.M)
                     for name in ("slow", "fast"))
    assert before == after and len(before) == 3
