"""The terminal view, in tmux at 80x24. Rows are checked against SQL and against memrep's text."""
import os
import re
import shlex
import shutil
import signal
import termios

import pytest
from harness import (FIXTURES, memrec, memrep, need_timer, query, report,
                     scalar, start_memrec, committed_samples, wait_until, workload)
from report_inputs import edit, write_recording
from screens import answer, command_of, counted, current, go, rows, start, status

# A query that never ends, so that only cancelling it can.
ENDLESS = "weight < (with recursive n(i) as (select 1 union all select i + 1 from n) " \
          "select max(i) from n)"


@pytest.fixture
def db(tmp_path):
    write_recording(tmp_path / "memrec.db", seed=1, samples=3000)
    return tmp_path / "memrec.db"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A recording of a program with types, source, callers and a contended line."""
    need_timer()
    path = tmp_path_factory.mktemp("tui") / "memrec.db"
    memrec("--source=timer", "-U", "-g", "-o", path,
           workload("explored.c", "-O2", "-g", "-fno-omit-frame-pointer"), "1")
    return path


def test_narrowing_stacks_and_escape_goes_back(terminal, db):
    start(terminal)
    code = go(terminal, "2", "Code of")
    first = rows(code)[0]
    sym, dso = " ".join(first[2:-1]), first[-1]
    chosen = "event = 'loads' and sym = ? and dso = ?"
    assert int(first[1]) == scalar(db, f"select count(*) from samples where {chosen}", sym, dso)
    assert counted(go(terminal, "Enter", "Data of")) == int(first[1])

    thread = rows(go(terminal, "6", "Threads of"))[0][2]
    go(terminal, "Enter", f"Data of .* > tid={thread}")
    assert counted(go(terminal, "7", "Levels of")) == scalar(
        db, f"select count(*) from samples where {chosen} and tid = ?", sym, dso, int(thread))
    go(terminal, "Escape", "Threads of")
    assert go(terminal, "Escape", "Code of") == code


@pytest.mark.parametrize("keys", ["sym,dso", "mem,snoop", "pid", "cpu,op", "srcline", "time",
                                  "dcacheline,tgid", "data_sym,data_map", "local_weight"])
def test_enter_chooses_just_the_samples_of_a_row(terminal, db, keys):
    edit(db, "update raw_symbol set name = 'w*' where name = 'main';"
             "update raw_symbol set name = 'walk, Walk' where name = 'zero'")
    table = rows(start(terminal, f"memrep --tui --sort={keys}", "Table of"))
    for row in table[:9 if keys == "sym,dso" else 2]:
        terminal.press("Enter", "6")
        assert counted(terminal.wait("^Threads of")) == int(row[1]), row
        go(terminal, "Escape", "Table of")
        terminal.press("Down")


def known(table):
    """A screen leaves out the columns that are N/A throughout."""
    return [[word for word in row if word != "N/A"] for row in table]


@pytest.mark.parametrize("steps", [
    ["2"], ["2", "Tab"], ["2", "Enter", "F"], ["4", "Down", "Enter", "6"], ["9", "Enter", "7"],
    ["7", "o", "Down", "Down", "Enter"], ["2", "/", "WALK", "Enter"], ["s", "cpu", "Enter"],
    ["6", "x", "p99", "Enter", "L", "20", "Enter"], ["7", "=", "weight>=30", "Enter"]])
def test_the_command_of_a_screen_prints_its_rows(terminal, db, steps):
    start(terminal)
    terminal.press(*steps)
    command = command_of(terminal)
    screen = terminal.wait(rows)
    terminal.press("q")
    assert status(terminal) == 0
    terminal.enter(f"({command}) > printed; echo done=$?")
    terminal.wait("^done=0")
    printed = rows((db.parent / "printed").read_text())
    assert known(rows(screen)) == known(printed)[:20]


def test_a_limit_on_rows_stays_in_sight(terminal, db):
    start(terminal)
    terminal.press("6", "L", "20", "Enter")
    go(terminal, "9", "Time of.* rows of 20% or more$")


def test_tab_changes_the_event_and_o_the_order(terminal, db):
    start(terminal)
    for event in ("loads", "stores"):
        screen = go(terminal, "6" if event == "loads" else "Tab", f"Threads of.* {event}$")
        assert counted(screen) == scalar(db, "select count(*) from samples where event = ?", event)
    for descending in (False, True):
        terminal.press("o", "Down", "Down", "Enter")
        terminal.wait(lambda screen: "Order by" not in screen and [
            row[2] for row in rows(screen)] == sorted(["10", "11", "20", "30"], reverse=descending))


def test_a_time_range_is_typed_or_marked(terminal, db):
    start(terminal, "memrep --tui --sort=op", "Table of")
    assert counted(answer(terminal, "T", "0.05,0.2", r"Table of \+0.05")) == scalar(
        db, "select count(*) from samples where event = 'loads' and "
            "time_ns - (select min(time_ns) from samples) between 5e7 and 2e8")
    go(terminal, "Escape", "Table of memrec.db")
    steps = rows(go(terminal, "9", "Time of"))
    go(terminal, "Down Down T Up Enter", "Code of")
    assert counted(go(terminal, "6", "Threads of")) == int(steps[1][1]) + int(steps[2][1])


def test_rows_beyond_the_first_thousand_can_be_reached_and_searched(terminal, db):
    times = [time for time, in query(db, "select time_ns from samples order by id")]
    assert start(terminal, "memrep --tui -D", "Samples of").rstrip().endswith("1/1000+")
    terminal.press("End")
    terminal.wait("1000/3000$")
    terminal.press("End")
    terminal.wait("3000/3000$")
    assert str(times[-1]) in current(terminal)
    sample, value = query(db, "select time_ns, ax from samples join registers on sample_id = id "
                              "where ax > 0 and time_ns not null order by id desc")[0]
    answer(terminal, "/", str(sample), "Samples of.*with")
    terminal.press("Enter")
    terminal.wait(f"^ax +{value:#x}$")


def test_a_large_recording_shows_its_code_until_the_advice_is_ready(terminal, db):
    edit(db, "with recursive n(i) as (select 1 union all select i + 1 from n where i < 170) "
             "insert into raw_sample (site_id, latency_id, context_id, period) "
             "select site_id, latency_id, context_id, period from raw_sample, n")
    assert rows(start(terminal))
    terminal.wait(re.escape(memrep("-i", db, "--advise").stdout[:30]))


def test_a_mistake_is_explained_and_the_screen_stays(terminal, db):
    start(terminal)
    code = rows(go(terminal, "2", "Code of"))
    assert rows(answer(terminal, "s", "symbl", "unknown key 'symbl'; did you mean sym")) == code
    go(terminal, "c", "memrec.db has no call chains; record with -g")
    go(terminal, "l", "none of these samples has a known struct")
    assert "Callers" in go(terminal, "?", "Keys")


def test_text_from_the_recording_stays_text(terminal, db):
    edit(db, "update raw_symbol set name = 'a' || char(27) || ']2;b' || char(7, 10, 155) || '%s漢'"
             " || cast(x'ff' as text)")
    title = terminal.ask("pane_title")
    start(terminal)
    assert r"a\x1b]2;b\x07\x0a" in go(terminal, "2", "Code of")
    terminal.press("m")
    terminal.wait(r"^a\\x1b.*%s漢\\xff")
    go(terminal, "Escape", "Enter narrow")
    go(terminal, "Enter", r"Data of a\\x1b")
    assert r"\x1b]2;b" in command_of(terminal) and terminal.ask("pane_title") == title


def test_any_size_and_no_colour(terminal, db):
    edit(db, "update raw_symbol set name = printf('%.100c', 'x') || id")
    start(terminal, "memrep --no-color")
    narrow = go(terminal, "2", "Code of")
    assert len({row[2] for row in rows(narrow)}) == len(rows(narrow))
    assert not re.search(r"\x1b\[([\d;]*;)?3[0-8]", terminal.screen("-e"))
    for width, height in [(5, 2), (1, 1), (30, 5), (160, 50)]:
        terminal.tmux("resize-window", "-x", str(width), "-y", str(height))
        terminal.press("Down", "Up")
    terminal.wait("x{100}")
    terminal.tmux("resize-window", "-x", "80", "-y", "24")
    terminal.wait(lambda screen: screen == narrow)


def terminal_state(terminal):
    with open(os.open(terminal.ask("pane_tty"), os.O_RDONLY | os.O_NOCTTY)) as device:
        modes = termios.tcgetattr(device)
    return modes, [terminal.ask(name) for name in ("alternate_on", "cursor_flag", "keypad_flag")]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "ABRT", "RTMIN"])
def test_a_signal_leaves_the_terminal_as_it_was(terminal, db, name):
    # Unlike bash, the `sh` that follows memrep here mends nothing.
    terminal.enter("ulimit -c 0; sh -c 'echo first; read x; "
                   "sh -c \"echo \\$\\$ > pid; exec memrep\"; echo ended $?; read x'")
    terminal.wait("^first")
    before = terminal_state(terminal)
    go(terminal, "Enter", "Advice of")
    assert terminal_state(terminal) != before
    number = getattr(signal, f"SIG{name}")
    os.kill(int((db.parent / "pid").read_text()), number)
    terminal.wait(f"ended {128 + number}")
    assert terminal_state(terminal) == before


def test_it_can_be_suspended(terminal, db):
    start(terminal)
    code = go(terminal, "2", "Code of")
    terminal.press("C-z")
    terminal.wait("Stopped")
    assert start(terminal, "fg", "Code of") == code


def test_long_work_shows_progress_and_is_cancelled(terminal, db):
    terminal.enter(f"memrep --tui --sort=op --where {shlex.quote(ENDLESS)}")
    wait_until(lambda: re.search(r"Working: .* s, \d+% .*Esc cancels", terminal.screen()))
    terminal.press("Escape")
    assert status(terminal) == 0


@pytest.mark.parametrize("command", [
    "memrep --overview", "memrep --no-pager", "TERM=dumb memrep", "TERM=unheard-of memrep",
    "memrep < /dev/null"])
def test_the_overview_is_printed_where_the_view_is_not_wanted(terminal, db, command):
    terminal.enter(f"PAGER=cat {command}; echo done=$?")
    assert "1 Advice" not in terminal.wait("^done=0")
    assert "memrec.db" in terminal.screen("-S", "-")


@pytest.mark.parametrize("options, message", [
    ([], "needs a terminal"), (["--stdio"], "--stdio does not go with --tui"),
    (["--format=csv"], "does not go with --tui")])
def test_what_cannot_be_shown_is_refused(db, options, message):
    assert message in memrep("-i", db, "--tui", *options, status=2).stderr


def test_a_perf_data_file_opens(terminal):
    path = next((FIXTURES / "power10-guest").glob("*.data"))
    start(terminal, f"memrep -i {path}")
    assert rows(go(terminal, "2", "Code of"))[0][1] in [
        row["samples"] for row in report(path, "--sort=function,dso")]


def test_advice_leads_to_its_source(terminal, program):
    screen = start(terminal, f"memrep -i {program}")
    assert memrep("-i", program, "--advise").stdout.split()[:3] == screen.split("\n")[2].split()[:3]
    first = report(program, "--advise")[0]
    assert current(terminal).startswith("1. ")
    assert first["srcline"] in go(terminal, "Enter", f"Source of {first['sym']}")


def test_inlined_library_code_leads_to_the_users_own_line(terminal, program, tmp_path):
    path = shutil.copy(program, tmp_path / "memrec.db")
    edit(path, "update raw_instruction set user_srcline = srcline, srcline = 'vector.h:9' "
               "where srcline like 'explored.c:%'")
    own = report(program, "--sort=srcline", "--filter=sym=chase")[0]["srcline"]
    start(terminal)
    assert "vector.h" not in go(terminal, "3", "Lines of")
    answer(terminal, "/", own, f"Lines of.*with '{own}'")
    headings = rf"{own} +node = node->next;\n *vector.h:9\n"
    assert re.search(headings, go(terminal, "a", "Source of"))
    assert re.search(headings, memrep("-i", path, "--annotate=chase").stdout)
    assert counted(go(terminal, "Enter 6", "Threads of")) == scalar(
        program, "select count(*) from samples where srcline = ?", own)


def test_source_opens_at_the_users_line_though_another_is_hotter(terminal, program, tmp_path):
    path = shutil.copy(program, tmp_path / "memrec.db")
    edit(path, """insert into raw_instruction (binary_id, offset, mode, symbol_id, srcline,
                                               user_srcline)
                  select binary_id, offset, mode, id, 'vector.h:9', 'mine.c:7'
                  from (select s.*, (select mode from raw_instruction where symbol_id = s.id) mode
                        from raw_symbol s where name = 'chase');
                  create temp table moved as select x.* from raw_site x
                      join raw_instruction i on i.id = instruction_id
                      join raw_symbol y on y.id = i.symbol_id
                      where y.name = 'chase' order by x.cost desc limit 1;
                  create temp table copied as select * from moved;
                  update copied set id = (select max(id) + 1 from raw_site), samples = 0, cost = 0,
                      period_cost = 0, instruction_id = (select max(id) from raw_instruction);
                  insert into raw_site select * from copied;
                  update raw_sample set site_id = (select id from copied)
                      where site_id = (select id from moved) and id % 5 = 0""")
    start(terminal, "memrep --tui --sort=user_srcline,sym", "Table of")
    answer(terminal, "/", "mine.c", "Table of.*with 'mine.c'")
    lines = go(terminal, "a", "Source of").splitlines()
    assert "mine.c:7" in lines[lines.index(current(terminal).rstrip()) - 2]


def test_a_stripped_function_is_one_row_and_leads_to_its_code(terminal, program, tmp_path):
    path = shutil.copy(program, tmp_path / "memrec.db")
    edit(path, """update raw_instruction set span_id = symbol_id, symbol_id = null
                  where symbol_id = (select id from raw_symbol where name = 'chase');
                  update raw_symbol set name = 'bare+0x40' where name = 'chase'""")
    samples = scalar(program, "select count(*) from samples where sym = 'chase'")
    start(terminal)
    terminal.press("2")
    assert [int(row[1]) for row in rows(answer(terminal, "/", "bare", "Code of.*'bare'"))] == [
        samples]
    assert "mov" in go(terminal, "a", r"Source of bare\+0x40")
    assert counted(go(terminal, "6", "Threads of")) == samples


def test_a_function_leads_to_its_source_callers_and_struct(terminal, program):
    start(terminal, f"memrep -i {program}")
    terminal.press("2")
    answer(terminal, "/", "chase", "Code of.*with 'chase'")
    assert "node = node->next" in go(terminal, "a", "Source of chase")
    hottest = max(report(program, "--annotate=chase"), key=lambda row: float(row["overhead"]))
    assert hottest["address"][2:] in current(terminal).split()
    terminal.press("End")
    terminal.wait("cold instructions")
    terminal.press("e")
    terminal.wait(lambda screen: "cold instructions" not in screen)
    assert "--unfold" in command_of(terminal)

    go(terminal, "Escape", "Code of")
    assert "<- main" in go(terminal, "c", "Callers of chase")
    assert "-> chase" in go(terminal, "Down C", "Callees of chase > main")
    go(terminal, "Escape", "Callers of")
    go(terminal, "Escape", "Code of")
    assert "struct node: " in go(terminal, "m l", "Layout of chase")
    assert "next" in current(terminal)


def test_a_row_leads_to_both_sides_of_its_contended_line(terminal, program):
    if not report(program, "--sharing"):
        pytest.skip("needs two threads that run at once")
    start(terminal, f"memrep --tui -i {program} --sort=sym -S count_reads", "Table of")
    go(terminal, "w", "Contended lines of")
    terminal.wait("count_writes")


def test_it_follows_a_recording_in_progress(terminal, tmp_path):
    need_timer()
    path = tmp_path / "memrec.db"
    with start_memrec("-U", "-o", path, workload("explored.c", "-O2", "-g"), "600") as recorder:
        try:
            wait_until(lambda: committed_samples(path) > 0)
            first = counted(start(terminal, "memrep --tui --sort=comm", r"Table of.*\[live\]"))
            terminal.wait(lambda screen: counted(screen) > first)
            go(terminal, "f", r"Table of.*\[frozen\]")
            go(terminal, "f", r"Table of.*\[live\]")
        finally:
            recorder.terminate()
    final = terminal.wait(lambda screen: "[live]" not in screen)
    assert counted(final) == scalar(path, "select count(*) from samples")
    assert os.listdir(tmp_path) == ["memrec.db"]
