"""Code that no symbol names, against the same code with its symbols."""
import re
import shutil

import pytest

from harness import memrec, memrep, need_timer, query, run, scalar, workload

pytestmark = pytest.mark.usefixtures("in_folder")

HOTTEST_PATTERN = "select sym, pattern from patterns order by cpu_time desc limit 1"


def test_a_stripped_program_is_ranked_by_whole_functions():
    need_timer()
    program = workload("unnamed_code.c", "-O2", "-g")
    run("strip", "-o", "app", program)
    memrec("--source=timer", "--no-probe", "-g", "./app")
    sizes = "select count(*) from samples where dso = 'app' group by {} order by min(id)"
    by_bounds = query("memrec.db", sizes.format("function"))
    hot = scalar("memrec.db", "select function from samples where dso = 'app' and sym is null "
                              "group by 1 order by count(*) desc")
    assert re.fullmatch(r"app\+0x[0-9a-f]+", hot)
    for view in (["--overview"], ["--children"], ["--annotate", hot]):
        assert hot in memrep(*view).stdout
    assert f"{hot},pointer chase" in memrep("--format=csv", "--sql", HOTTEST_PATTERN).stdout

    shutil.copy(program, "app.debug")
    memrec("--resolve", "memrec.db")
    assert query("memrec.db", sizes.format("sym")) == by_bounds
    assert "follow,pointer chase" in memrep("--format=csv", "--sql", HOTTEST_PATTERN).stdout


def test_shared_anonymous_memory_is_called_that():
    need_timer()
    memrec("--source=timer", "--no-probe", workload("unnamed_code.c", "-O2", "-g"))
    assert scalar("memrec.db", "select data_map from samples where sym = 'follow' "
                               "group by 1 order by count(*) desc") == "shared anon"


def test_text_that_was_copied_to_anonymous_memory_keeps_its_names():
    need_timer()
    memrec("--source=timer", "--no-probe", workload("unnamed_code.c", "-O2", "-g"), "remapped")
    assert query("memrec.db", "select sym, srcline like 'unnamed_code.c:%' from samples where "
                              "data_map = 'shared anon' group by 1, 2 order by count(*) desc "
                              "limit 1") == [("follow", 1)]
