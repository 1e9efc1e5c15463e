"""memrep --html in a browser: its figures against SQL, and its controls."""
import re

import pytest

import html_page
import perfdata_writer
from crowded import SYMBOLS, write_crowded
from harness import memrec, memrep, need_timer, query, report, scalar, workload
from html_page import (DOWN, ENTER, ESCAPE, NAMES, RIGHT, SHIFT, TAB, Page, check_table, number,
                       write_page)
from report_inputs import edit, write_recording

driver, show = html_page.driver, html_page.show


@pytest.fixture
def recording(tmp_path):
    """Two events of one source, which are ranked together as a hybrid processor's are."""
    path = write_recording(tmp_path / "test.db", 1, 3000)
    edit(path, """update raw_instruction set symbol_id = 1, binary_id = 1, mode = 2
                  where symbol_id is null""")
    return path


@pytest.mark.parametrize("options, where, whole", [
    ((), "1", None),
    (("--pid=10", "--percentage=absolute"), "pid = 10", "1"),
    (("--min-weight=9", "--percentage=relative"), "weight >= 9", None),
    (("--where", "cpu in (1, 2)"), "cpu in (1, 2)", None),
])
def test_tables_equal_sql(show, recording, options, where, whole):
    page = show(recording, *options)
    for card in NAMES:
        check_table(page, card, recording, where, whole)


def test_every_table_drills_into_every_other(show, recording):
    page = show(recording)
    for card, name, value in [("code", "walk", "'walk'"), ("data", "pool", "'pool'"),
                              ("level", "RAM hit", "'RAM hit'"), ("thread", "11:worker", 11),
                              ("line", "a.c:22", "'a.c:22'")]:
        page.click(f"#{card} .link", name)
        assert name in page.text(".focus")
        for other in NAMES:
            check_table(page, other, recording,
                        "1" if other == card else f"{NAMES[card]} = {value}")
        page.press(ESCAPE)
    page.driver.back()
    page.settle()
    assert "a.c:22" in page.text(".focus")
    page.click(".focus .all")
    assert not page.all(".focus")
    check_table(page, "data", recording)


def test_the_findings_are_the_overviews(show, recording):
    edit(recording, "update raw_sample set context_id = 1, addr = 0x600048 where id % 2")
    overview = memrep("-i", recording, "--overview").stdout
    page = show(recording)
    assert page.text(".headline") in " ".join(overview.split())
    findings = [line for line in page.texts(".leader, #findings li") if "sharing" not in line]
    for title, sentence in zip(["Code, by", "Data, by", "Memory level"], findings):
        share, mean, name = re.search(
            rf"^{title}.*\n(?:.*(?:unknown|not measured)\n)? *(\S+%) #* +(\S+)  (.*?)(?:  \(|$)",
            overview, re.M).groups()
        assert share in sentence and name in sentence
        assert title == "Data, by" or f"mean of {mean} cycles" in sentence


@pytest.mark.parametrize("timer", [False, True])
def test_histograms_count_accesses(show, tmp_path, timer):
    recording = write_recording(tmp_path / "test.db", 2, 3000, timer)
    page = show(recording, "--event=loads")
    timed = "from samples where event = 'loads' and weight"
    total = scalar(recording, f"select sum(accesses) {timed}")
    expected = dict(query(recording, f"select {NAMES['level']}, sum(accesses) {timed} group by 1"))
    levels = page.texts("#latency .label b")[:-1]
    assert sorted(levels) == sorted(expected)
    for level, text in zip(levels, page.texts("#latency .label span:first-of-type")):
        assert number(text.split()[0]) == pytest.approx(100 * expected[level] / total, abs=0.06)

    page.run("arguments[0].focus()", page.all("#latency .plot")[levels.index("RAM (inferred)")])
    for _ in range(12):
        page.press(RIGHT)
        bounds = re.findall(r"\d+", page.text("#tip b"))
        accesses = scalar(recording, f"select total(accesses) {timed} between ? and ? "
                          "and mem = 'RAM (inferred)'", int(bounds[0]), int(bounds[-1]))
        assert number(page.text("#tip div").split()[0]) == pytest.approx(100 * accesses / total,
                                                                         abs=0.06)


def test_sorting_and_filtering(show, recording):
    edit(recording, """update raw_site set data_source_id = null where id in (
        select site_id from raw_sample join raw_latency l on l.id = latency_id where weight = 4)""")
    page = show(recording)
    page.table("code")
    for header, column, key in [("Samples", 3, number), ("Mean cycles", 4, number),
                                ("Cost", 0, number), ("Function", 1, str.lower)]:
        for turn in range(2):
            page.click("#code th button", header)
            values = [key(row[column]) for row in page.cells("code")]
            descending = (header == "Function") == bool(turn)
            assert values == sorted(values, reverse=descending)
            assert page.texts(f"#code th[aria-sort={'de' if descending else 'a'}scending]") == [
                header]

    page.click("#code input")
    page.press(" WALK ")
    assert {row[1] for row in page.cells("code")} == {"walk", "Walk"}
    page.press("libc")
    page.click("#data .link", "pool")
    assert [row[1:3] for row in page.cells("code")] == [["walk", "libc.so.6"]]
    page.click("#code input")
    page.press("?")
    assert page.cells("code") == [] and page.all("#code p")[0].is_displayed()


def test_the_keyboard_is_enough(show, recording):
    page = show(recording)
    first = page.texts("#code .link")[0]
    for _ in range(60):
        page.press(TAB)
        if page.run("return document.activeElement.matches('#code .link')"):
            break
    top = page.run("return document.activeElement.getBoundingClientRect().top")
    page.press(ENTER)
    assert page.text(".focus code") == first
    assert page.run("return document.activeElement.matches('#code [aria-pressed=true]')")
    assert page.run("return document.activeElement.getBoundingClientRect().top") == pytest.approx(
        top, abs=1)
    page.press(ESCAPE)
    assert not page.all(".focus")

    page.run("arguments[0].focus()", page.all(".lane .plot")[0])
    page.press(DOWN, SHIFT, RIGHT)
    assert re.fullmatch(r"0\.0\d+ s to 0\.0\d+ s", page.texts("#tip div")[0])
    assert page.texts("#tip div")[1].startswith("0x")


def test_a_click_on_the_heat_map_chooses_its_data(show, recording):
    edit(recording, "update raw_sample set context_id = 1, addr = 0x600048")
    page = show(recording)
    assert page.texts(".lane .label > *") == ["100.0%", "app", "app, pid 10"]
    assert page.texts(".bracket") == ["counters"]
    page.click(".lane .plot")
    assert page.text(".focus code") == "counters"


HOSTILE = ["</script><script>document.title='run'</script>", "<!--<script>", "<img src=x>",
           "\"'&amp;`${1}` @data@ @script@", "__proto__", "\u05d0 right to left \U0001F600"]


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(show, recording, name):
    text = "'" + name.replace("'", "''") + "'"
    edit(recording, f"""
        update raw_symbol set name = {text}; update raw_variable set name = {text};
        update raw_mapping set name = {text}; update raw_thread set comm = {text};
        update raw_event set name = {text}; update raw_data_source set mem = {text};
        update raw_instruction set srcline = {text};
        insert into meta values ('command', {text}), ('hostname', {text});
        insert into raw_region (name, path) values ({text}, {text});
        update raw_context set region_id = 1;
        insert into raw_type values (1, {text}, 8, '');
        insert into raw_field values (1, 0, 8, {text}, {text}, null);
        update raw_variable set type_id = 1;""")
    page = show(recording)
    page.click("#code .link")
    for place in ["h1", "#code .link", "#data .link", "#line .link", "#level .link", ".focus code",
                  "#region .link", "#field .link", "#layouts summary code", ".lane .label b"]:
        assert name in page.texts(place), place
    assert page.driver.title.startswith(name)
    assert len(page.all("script")) == 2 and not page.all("img")


def test_the_policy_allows_nothing_but_the_page_itself(driver, recording):
    path = write_page(recording)
    path.write_text(path.read_text().replace(
        "<main>", "<img src='beside.png'><script>window.injected = true</script><main>", 1))
    page = Page(driver, path)
    assert page.all("#code") and not page.run("return window.injected")
    refusals = [entry["message"] for entry in driver.get_log("browser")]
    assert len(refusals) == 2 and all("Content Security Policy" in line for line in refusals)


@pytest.mark.parametrize("width, scheme", [(360, "light"), (800, "dark"), (1900, "light")])
def test_it_fits_the_window_and_follows_its_colours(show, tmp_path, width, scheme):
    page = show(write_crowded(tmp_path / "test.db", 2000, 2, 300), width=width, scheme=scheme)
    page.click("#code .link")
    assert page.run("const root = document.documentElement;"
                    "return root.scrollWidth <= root.clientWidth")
    red = int(re.search(r"\d+", page.run("return getComputedStyle(document.body).color")).group())
    assert (red > 128) == (scheme == "dark")


def test_other_has_the_rest(show, tmp_path):
    recording = write_crowded(tmp_path / "test.db", 40000)
    page = show(recording)
    counts = dict(query(recording, "select sym, samples from by_symbol where samples"))
    shown = {name: row[1] for (name, _), row in page.table("code").items()}
    assert 500 < len(shown) < len(counts) <= SYMBOLS and shown.items() <= counts.items()
    _, name, samples, _ = page.cells("code")[-1]
    assert name == f"other ({len(counts) - len(shown):,} functions)"
    assert number(samples) == 40000 - sum(shown.values())
    assert f"{len(counts) - len(shown):,} functions" in page.text("#omissions")

    function = page.texts("#code .link")[50]
    page.click("#code .link", function)
    counts = dict(query(recording, "select data_sym, count(*) from samples where sym = ? "
                                   "group by 1", function))
    shown = {name: row[1] for (name, _), row in page.table("data").items()}
    assert shown and shown.items() <= counts.items()
    assert number(page.cells("data")[-1][2]) == sum(counts.values()) - sum(shown.values())


def test_events_that_do_not_compare_are_ranked_apart(show, tmp_path):
    recording = write_recording(tmp_path / "test.db", 3, 2000, timer=True)
    page = show(recording)
    assert page.texts("nav button") == ["loads", "stores"]
    for event in ["stores", "loads"]:
        page.click("nav button", event)
        check_table(page, "level", recording, f"event = '{event}'")
    assert "waits most" in page.text("#verdict")
    page.click("nav button", "stores")
    assert "of the total latency" in page.text("#verdict")


def test_perf_data_of_a_hybrid_processor(show, tmp_path):
    data = perfdata_writer.PerfData()
    core, atom = (data.add_event(f"{pmu}/mem-loads/P", pmu, type=number)
                  for pmu, number in [("cpu_core", 4), ("cpu_atom", 10)])
    data.comm("app")
    data.sample(core, ip=0x10, weight=10, period=900, data_src=perfdata_writer.L1_LOAD)
    data.sample(atom, ip=0x20, weight=100, period=10, data_src=perfdata_writer.RAM_LOAD)
    page = show(data.write(tmp_path / "perf.data"))
    assert not page.all("nav")
    assert page.table("level") == {("L1 hit", ""): (90, 1, 10), ("RAM hit", ""): (10, 1, 100)}
    assert "too few samples" in page.text("#warnings")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["perf.data", "perf.html"]


def test_nanoseconds(show, recording):
    cycles = show(recording).table("level")
    page = show(recording, "--units=ns", "--cpu-mhz=2000")
    assert "Mean ns" in page.texts("#level th") and "cycles" not in page.text("#findings, #latency")
    for name, (_, _, mean) in page.table("level").items():
        assert mean == pytest.approx(cycles[name][2] / 2, abs=0.1)


def test_without_weights_latency_is_not_guessed(show, tmp_path):
    recording = write_recording(tmp_path / "test.db", 4, 500, timer=True)
    edit(recording, """update raw_latency set weight = null;
        update raw_site set data_source_id = null;
        insert into meta values ('weight_note', 'the probe needs root');""")
    page = show(recording, "--event=loads")
    assert {mean for _, _, mean in page.table("code").values()} == {None}
    for card in ["#findings", "#latency"]:
        assert "Latency is N/A: the probe needs root" in page.text(card)
    assert not page.all("#level") and not re.search("bound|NaN|null|undefined", page.text("main"))


def test_it_has_the_texts_notes_and_warnings(show, recording):
    edit(recording, """update meta set value = 0 where key = 'complete';
        update meta set value = 900 where key = 'lost_samples';
        insert into meta values ('heap_lost_events', 7), ('cpu_mhz', 3000);
        insert into raw_skipped values (1, 'lost', 900, null), (1, 'throttled', 2, null);
        update raw_instruction set symbol_id = null where id < 9;""")
    text = memrep("-i", recording, "--overview")
    head = text.stdout.split("\n\n")[1].split("\n", 1)[1]
    page = show(recording)
    assert len(page.texts("#warnings li")) >= 5
    assert (sorted(page.text("#warnings li, #notes li").lower().split())
            == sorted((head + " " + text.stderr.replace("memrep:", "")).lower().split()))


@pytest.mark.parametrize("samples, script, options, words", [
    (0, "", [], "There are no samples"),
    (0, "delete from raw_event", [], "There are no samples"),
    (50, "", ["--symbols=absent"], "No sample passes the filters"),
    (1, "", [], "1 sample"),
    (50, "update raw_sample set time_ns = null", [], "these samples have no times"),
    (50, "update raw_sample set time_ns = iif(id % 2, -1, 0)", [], "Addresses over time"),
    (50, "update raw_sample set addr = null; update raw_context set mapping_id = null", [],
     "No sample has a data address"),
    (50, "update raw_sample set period = 0; update raw_latency set period = 0", [],
     "samples by cycles"),
])
def test_recordings_with_little_in_them(show, tmp_path, samples, script, options, words):
    recording = write_recording(tmp_path / "test.db", 5, samples)
    edit(recording, script)
    text = show(recording, *options).text("main")
    assert words in text and not re.search("NaN|null|undefined|Infinity|false", text)


CONTEXT = """
    insert into raw_event (name, source) values ('sched:sched_switch', 'other');
    insert into raw_tracepoint values (3, null, 3);
    insert into raw_hit (event_id, time_ns)
        values (3, 5000000000), (3, 5000000001), (3, 5200000000);
    insert into raw_frequency values (0, 0, 1000, 'sysfs'), (1, 0, 2000, 'sysfs'),
                                     (0, 5100000000, 3000, 'tracepoint');
    insert into raw_region values (1, null, 'solve', 'solve', 4, 8000000, 1000000, 3000000, 0);
    update raw_context set region_id = 1 where id < 5;"""


def test_the_timeline(show, recording):
    edit(recording, CONTEXT)
    page = show(recording)
    assert page.texts(".strip .label b") == ["Cost over time", "solve", "sched:sched_switch",
                                             "CPU frequency"]
    assert page.texts(".strip .aside")[2:] == ["3 hits", "1000 to 3000 MHz"]
    page.run("arguments[0].focus()", page.all(".frequency .plot")[0])
    page.press(RIGHT)
    assert page.text("#tip b") == "1500 MHz on average; 1000 to 2000"
    page.press(SHIFT, *[RIGHT] * 9)
    assert page.text("#tip b") == "2500 MHz on average; 2000 to 3000"
    assert page.cells("region-times") == [["solve", "4", "8 ms", "2 ms", "1 ms", "3 ms"]]
    assert show(recording, "--time=+0.15,").text(".tracepoint .aside") == "1 hit"


def test_a_timeline_without_samples(show, tmp_path):
    recording = write_recording(tmp_path / "test.db", 0, 0)
    edit(recording, CONTEXT)
    assert show(recording).text(".tracepoint .aside") == "3 hits"


def test_a_struct_layout(show, recording):
    edit(recording, """
        insert into raw_type values (1, 'struct account', 80, '');
        insert into raw_field values (1, 0, 8, 'id', 'long', null), (1, 8, 1, 'open', 'char', null),
            (1, 16, 56, 'name', 'char[56]', null), (1, 72, 4, 'balance', 'int', null);
        update raw_variable set type_id = 1 where name = 'counters';
        update raw_sample set context_id = 1, addr = 0x600040 + iif(id % 3, 72, 0);""")
    page = show(recording)
    assert "would fit in 1" in page.text("#findings")
    rows = page.cells("layouts")
    assert [row[1:6] for row in rows] == [
        ["0", "8", "id", "long", "1,000"], ["8", "1", "open", "char", "0"],
        ["9", "7", "padding", "", ""], ["16", "56", "name", "char[56]", "0"],
        ["72", "4", "balance", "int", "2,000"], ["76", "4", "padding", "", ""]]
    share = scalar(recording, "select 100 * sum(est_cost * (data_field = 'id')) / sum(est_cost) "
                              "from samples")
    assert number(rows[0][0]) == pytest.approx(share, abs=0.051)
    assert page.texts("#layouts .bytes:nth-of-type(2) .field") == ["name", "balance", ""]
    page.click("#layouts .link", "balance")
    assert sum(samples for _, samples, _ in page.table("code").values()) == 2000


def test_bit_fields_and_long_structs(show, recording):
    edit(recording, """
        insert into raw_type values (1, 'struct wide', 200, '');
        with recursive byte(n) as (select 0 union all select n + 1 from byte where n < 199)
        insert into raw_field select 1, n, 1, iif(n = 9, 'low|high', 'f' || n), 'char', null
        from byte;
        insert into raw_member (type_id, field_offset, position, name, type, bit_offset, bits)
            values (1, 9, 0, 'low', 'char', 72, 3), (1, 9, 1, 'high', 'char', 75, 5);
        insert into raw_access (site_id, type_id, offset, field)
            select id, 1, 9, 'high' from raw_site;
        update raw_sample set context_id = 4, addr = null;""")
    assert [row[1:4] + row[5:6] for row in show(recording).cells("layouts")] == [
        ["0", "9", "further fields", "0"], ["9", "1", "low|high", "3,000"],
        ["9", "1", "high:5", "3,000"], ["10", "190", "further fields", "0"]]


def test_contended_lines_are_those_of_sharing(show, tmp_path):
    data = perfdata_writer.PerfData()
    loads, stores = data.add_event(), data.add_event("cpu/mem-stores/P", config=0x82D0)
    data.comm("app")
    data.fork(perfdata_writer.PID, perfdata_writer.PID + 1)
    data.mmap(0x5000, 0x1000, "//anon", protection="rw-")
    hitm = perfdata_writer.RAM_LOAD & ~(0x1F << 19) | 0x10 << 19
    for turn in range(400):
        who = dict(tid=perfdata_writer.PID + turn % 2, cpu=turn % 2, addr=0x5040 + 8 * (turn % 2))
        data.sample(loads, ip=0x10, weight=200, data_src=hitm, **who)
        data.sample(stores, ip=0x20, data_src=perfdata_writer.L1_STORE, **who)
    path = data.write(tmp_path / "perf.data")
    uses = report(path, "--sharing")
    page = show(path)
    assert uses[0]["verdict"] == page.text(".verdict") == "false sharing"
    assert "There is false sharing" in page.text("#findings")
    assert uses[0]["move_apart"] in page.text("#sharing")
    headers = page.texts("#sharing th")
    assert (sorted([row[headers.index(header)] for header in ("Offset", "Loads", "Stores")]
                   for row in page.cells("sharing"))
            == sorted([use["offset"], use["loads"], use["stores"]] for use in uses))


def test_a_live_recording(show, tmp_path):
    need_timer()
    recording = tmp_path / "live.db"
    memrec("--source=timer", "-o", recording, workload("counters.c"), "padded", "plain", "threads")
    page = show(recording)
    function, samples = query(recording, "select sym, samples from by_symbol "
                                         "order by est_cost desc")[0]
    (name, _), figures = next(iter(page.table("code").items()))
    assert (name, figures[1]) == (function, samples)
    assert page.all(".lane canvas")
