"""Finding one's way through the HTML page: from the verdict to the source, by mouse, finger and
keyboard."""
import re

import pytest

import html_page
import machines
from crowded import write_crowded
from harness import WORKLOADS, memrec, memrep, need_timer, query, report, scalar, workload
from html_page import ENTER, ESCAPE, NAMES, RIGHT, check_table, data_of, number, write_page
from report_inputs import edit, write_recording

driver, show = html_page.driver, html_page.show

SOURCE = WORKLOADS / "inlined_scan.cpp"
HOT = next(f"{SOURCE.name}:{at}" for at, line in enumerate(SOURCE.read_text().split("\n"), 1)
           if "The hot line" in line)
ELAPSED = "time_ns - (select min(time_ns) from samples)"


@pytest.fixture
def recording(tmp_path):
    path = write_recording(tmp_path / "test.db", 1, 3000)
    edit(path, """update raw_instruction set symbol_id = 1, binary_id = 1, mode = 2
                  where symbol_id is null""")
    return path


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    need_timer()
    path = tmp_path_factory.mktemp("live") / "live.db"
    memrec("--source=timer", "--call-graph=dwarf", "--heap", "-o", path,
           workload(SOURCE.name, compiler="g++"))
    return path


def chosen_time(page):
    start, stop = re.search(r"([\d.]+) s to ([\d.]+) s", page.text(".focus")).groups()
    return f"{ELAPSED} between {round(float(start) * 1e9)} and {round(float(stop) * 1e9) - 1}"


def test_choices_stack_and_come_off_one_by_one(show, recording):
    page = show(recording)
    choices = {"data": ("pool", "'pool'"), "level": ("RAM hit", "'RAM hit'"),
               "thread": ("11:worker", 11)}

    def check(*chosen):
        assert page.texts(".chip code") == [choices[card][0] for card in chosen]
        for card in NAMES:
            tests = [f"{NAMES[other]} = {choices[other][1]}" for other in chosen if other != card]
            check_table(page, card, recording, " and ".join(tests) or "1")

    for card, (name, _) in choices.items():
        page.click(f"#{card} .link", name)
    check("data", "level", "thread")
    page.click(".chip code", "RAM hit")
    check("data", "thread")
    page.press(ESCAPE)
    check("data")


@pytest.mark.parametrize("chart", [".cost .plot", ".lane .plot"])
def test_a_drag_narrows_everything_to_its_time(show, recording, chart):
    page = show(recording)
    page.drag(page.all(chart)[0], 0.6, 0.25)
    where = chosen_time(page)
    count = scalar(recording, f"select count(*) from samples where {where}")
    assert 0.3 < count / 3000 < 0.4 and f"{count:,} samples" in page.text(".focus")
    for card in NAMES:
        check_table(page, card, recording, where)
    ram = scalar(recording, f"select 100 * total(accesses * (mem = 'RAM hit')) / sum(accesses) "
                            f"from samples where weight and {where}")
    assert re.search(rf"RAM hit{ram:.1f}% of the accesses", page.text("#latency"))
    page.click("#data .link", "pool")
    check_table(page, "code", recording, f"{where} and data_range = 'pool'")


def test_ranges_of_latency_and_by_keyboard(show, recording):
    page = show(recording)
    page.run("arguments[0].focus()", page.all(".cost .plot")[0])
    page.press(RIGHT, " ", *[RIGHT] * 30, ENTER)
    assert page.focused(".cost .plot")
    where = chosen_time(page)
    page.drag(page.all("#latency .plot")[0], 0.3, 0.8)
    low, high = re.search(r"(\d+) to (\d+) cycles", page.text(".focus")).groups()
    check_table(page, "data", recording, f"{where} and weight between {low} and {high}")


def test_an_address_that_was_mistyped_shows_all(show, recording):
    page = show(recording)
    page.run("location.hash = '0/code/9999/time/9-2/constructor/1/address/3/data'")
    page.settle()
    assert not page.all(".focus")


def test_a_large_recording_says_what_it_estimates(show, tmp_path):
    recording = write_crowded(tmp_path / "test.db", 150000)
    page = show(recording)
    assert not page.all(".pairs .estimate")
    counts = dict(query(recording, "select sym, samples from by_symbol"))
    assert all(counts[name] == samples for (name, _), (_, samples, _) in page.table("code").items())
    page.drag(page.all(".cost .plot")[0], 0.1, 0.6)
    assert page.all("#level .estimate") and "drawn at random" in page.text("#omissions")
    shares = dict(query(recording, f"""select mem, 100 * sum(est_cost) / sum(sum(est_cost)) over ()
                                       from samples where {chosen_time(page)} group by 1"""))
    for (name, _), (share, _, _) in page.table("level").items():
        assert share == pytest.approx(shares[name], abs=1.5)


def test_the_heat_maps_tip_is_about_its_cell(show, recording):
    sites = [scalar(recording, "select min(s.id) from raw_site s, raw_instruction i, raw_symbol y "
                    "where i.id = instruction_id and y.id = symbol_id and name = ?", name)
             for name in ("main", "walk")]
    edit(recording, f"""update raw_sample set context_id = 1, addr = 0x600048,
                        site_id = iif(id < 600, {sites[0]}, {sites[1]})""")
    page = show(recording)
    for across, function in [(0.1, "main"), (0.7, "walk")]:
        page.mouse("Moved", page.point(page.all(".lane .plot")[0], across), pressed=False)
        assert page.texts("#tip div")[-1] == f"Mostly counters, in {function}"


def test_addresses_sort_by_value(show, recording):
    """They name the functions of a stripped binary."""
    names = [f"app+{address:#x}" for address in [0x9, 0xa0, 0x1f0, 0x200, 0x9000, 0xa000, 0x10000]]
    for at, name in enumerate(names, 1):
        edit(recording, f"update raw_symbol set name = '{name}' where id = {at}")
    edit(recording, f"update raw_instruction set binary_id = 1, symbol_id = 1 + id % {len(names)}")
    page = show(recording)
    page.click("#code th button", "Function")
    assert page.texts("#code .link") == names


def test_a_warning_has_the_shares_of_its_tab(show, tmp_path):
    recording = write_recording(tmp_path / "test.db", 3, 2000, timer=True)
    edit(recording, "update raw_instruction set symbol_id = null where id % 2")
    page = show(recording)
    for event in ["stores", "loads"]:
        page.click("nav button", event)
        share = scalar(recording, "select 100 * sum(est_cost * (sym is null)) / sum(est_cost) "
                                  "from samples where event = ?", event)
        assert f"{share:.0f}% of the cost is in code without symbols" in page.text("#warnings")


def test_an_allocation_site_is_one_row(show, recording):
    edit(recording, """delete from raw_range; delete from raw_variable;
        insert into raw_object (id, instruction_id, start, size) values (1, 1, 0, 64);
        update raw_sample set object_id = 1 where addr not null""")
    (site, samples, mappings), = query(recording, """select alloc_site, count(*),
        count(distinct data_map) from samples where alloc_site not null group by 1""")
    rows = [row for (name, _), row in show(recording).table("data").items() if name == site]
    assert mappings > 1 and [row[1] for row in rows] == [samples]
    assert memrep("-i", recording, "--overview").stdout.split("Data, by")[1].count(site) == 1


def test_every_card_says_whether_it_narrows(show, live):
    page = show(live)
    assert not page.all(".badge")
    page.drag(page.all(".cost .plot")[0], 0.3, 0.9)
    badges = dict(page.run("return [...document.querySelectorAll('.card')].map(card => "
                           "[card.id, card.querySelector('.badge')?.textContent])"))
    whole = {"verdict", "advice", "findings", "sharing", "layouts"}
    for card in badges.keys() - {"notes", "omissions"}:
        assert badges[card] == ("not narrowed" if card in whole else "narrowed"), card


def test_the_first_screen_is_the_verdict_and_the_advice(show, live):
    page = show(live, "--keep-source", width=1280, height=720)
    verdict = memrep("-i", live, "--waiting").stdout.split("\n")[0]
    assert page.text(".headline").replace("±", "+-") == verdict.removeprefix("# ")
    assert HOT in page.text("#verdict")
    advice = report(live, "--advise")
    assert advice and len(page.all("#advice a")) == len(advice)
    assert all(row["srcline"] in text for row, text in zip(advice, page.texts("#advice a")))
    assert page.all("#advice a")[0].rect["y"] < 600
    for link in ["#verdict a", "#advice a"]:
        page.click(link)
        assert page.texts(".chip code") == ["follow", HOT] and page.focused("#source")
        assert abs(page.run("return document.activeElement.getBoundingClientRect().top")) < 50
        assert "// The hot line." in page.text("#source tr.chosen")
        page.click(".focus .all")


def test_code_and_data_rank_by_waiting(show, live):
    page = show(live)
    shown = [(name, wait) for (name, _), (wait,) in page.table("code", "Waiting").items()]
    assert [wait for _, wait in shown] == sorted((wait for _, wait in shown), reverse=True)
    first = report(live, "--sort=sym", "-F", "+wait", "--order-by=wait")[0]
    assert shown[0] == ("follow", pytest.approx(float(first["wait"]), abs=0.06))
    assert page.texts("#data th")[0] == "Waiting" and page.texts("#pattern .link")


def test_instructions_callers_and_the_users_own_line(show, live):
    edit(live, f"""update raw_instruction set user_srcline = srcline, srcline = 'vector.h:9',
                   inlined = 'std::vector::at' where srcline = '{HOT}'""")
    page = show(live)
    assert page.texts("#line .link")[0] == HOT and "vector.h" not in page.text("#line")
    assert f"{HOT}, through std::" in page.text("#source details")
    hottest = max(report(live, "--annotate=follow"), key=lambda row: int(row["samples"]))
    row = next(text for text in page.texts("#source details tr")
               if f"+{int(hottest['offset']):#x}{hottest['instruction']}" in text)
    assert f"{int(hottest['samples']):,}" in row
    page.click("#code .link", "follow")
    assert page.table("caller")["main", ""][1] == scalar(
        live, "select count(*) from samples where sym = 'follow' and caller = 'main'")
    assert page.texts("#path .link")[0].startswith("main")


def test_cold_instructions_are_folded(show, live):
    page = show(live)
    page.click("#code .link", "follow")
    before = page.texts("#source details .link")
    shares = {f"+{int(row['offset']):#x}": float(row["overhead"])
              for row in report(live, "--annotate=follow") if int(row["samples"])}
    assert {offset for offset, share in shares.items()
            if share > sum(shares.values()) / 50} <= set(before)
    if page.all("#source details .more"):
        page.click("#source details .more")
    assert set(page.texts("#source details .link")) >= shares.keys()


def test_source_text_only_on_request(live):
    assert "The hot line" not in write_page(live).read_text()
    assert "--keep-source" in memrep("-i", live, "--html=-", "--source-dir=/", status=1).stderr
    source = data_of(write_page(live, "--keep-source"))["sections"][0]["functions"][0]["source"]
    lines = SOURCE.read_text().split("\n")
    assert HOT in source and "#include" not in str(source)
    assert all(text == lines[int(name.split(":")[1]) - 1].strip()
               for name, text in source.items() if name.startswith(SOURCE.name))


def test_powers_latencies_and_fields(show, tmp_path):
    loads = 0x340401e0
    outcome = machines.run_on(machines.POWER10, tmp_path, script=[
        machines.sample(loads, weights=weights, data_src=0x200200142, sier=sier)
        for weights, sier in [((10, 7, 2), 0x2408002), ((30, 21, 6), 0x2408002),
                              ((300, 200, 40), 0x2408006)]])
    page = show(outcome.db)
    shown = page.table("sier", "Samples", "Finish Cyc", "Dispatch Cyc")
    assert {name: figures for (name, _), figures in shown.items()} == {
        "type 1, source 1, subsource 0": (2, 14, 4), "type 1, source 3, subsource 0": (1, 200, 40)}
    page.click("#sier .link", "type 1, source 1, subsource 0")
    assert list(page.table("code", "Finish Cyc").values()) == [(14,)]


def test_more_combinations_of_powers_fields_than_a_byte_holds(show, tmp_path):
    combinations = [kind << 15 | source << 1 | subsource << 53
                    for kind in range(1, 6) for source in range(8) for subsource in range(8)]
    outcome = machines.run_on(machines.POWER10, tmp_path, script=[
        machines.sample(0x340401e0, weights=(10, 7, 2), data_src=0x200200142,
                        sier=0x2400000 | fields) for fields in combinations + combinations[-3:]])
    expected = query(outcome.db, """
        select 'type ' || sier_type || ', source ' || sier_source || ', subsource ' ||
               sier_subsource, count(*) from power_samples group by 1 order by 2 desc""")
    assert len(expected) == len(combinations) and expected[2][1] == 2
    shown = show(outcome.db).table("sier", "Samples")
    assert {name: samples for (name, _), (samples,) in shown.items()
            if name.startswith("type")}.items() >= dict(expected[:3]).items()


@pytest.mark.parametrize("width", [390, 1280])
def test_no_name_loses_what_tells_it_apart(show, recording, width):
    edit(recording, f"""
        update raw_symbol set name = 'std::_Hashtable<{"Policy, " * 12}Kind' || id ||
                                     '{", Policy" * 12}>::find';
        update raw_data_source set mem = 'Remote socket, same board Any cache hit ' || id""")
    page = show(recording, width=width)
    names = page.texts("#code .link")
    assert len(set(names)) == len(names) > 1 and all("Kind" in name for name in names)
    assert page.run("""return [...document.querySelectorAll(".link, .label b, .table, html")]
        .filter(element => element.scrollWidth > element.clientWidth + 1)
        .map(element => element.textContent)""") == []


def test_a_tap_reads_a_second_chooses_and_a_finger_drags(show, recording):
    edit(recording, "update raw_sample set context_id = 1, addr = 0x600048")
    page = show(recording, width=390, height=800)
    cell = page.point(page.all(".lane .plot")[0], 0.5)
    page.touch(cell)
    assert number(page.text("#tip b").split()[0]) > 0 and not page.all(".focus")
    page.touch(cell)
    assert page.texts(".chip code") == ["counters"]
    plot = page.all(".cost .plot")[0]
    page.touch(*(page.point(plot, across) for across in (0.2, 0.4, 0.7)))
    check_table(page, "level", recording, chosen_time(page))


def test_the_keyboard_keeps_its_place(show, tmp_path):
    page = show(write_crowded(tmp_path / "test.db", 2000))
    page.run("document.querySelector('#code .more').focus()")
    page.press(ENTER)
    ninth = "#code tbody tr:nth-child(9) .link"
    assert page.focused(ninth)
    page.press(ENTER)
    assert page.focused(ninth + "[aria-pressed=true]")
    page.run("document.querySelector('.chip').focus()")
    page.press(ENTER)
    assert not page.all(".focus") and page.focused(ninth)
    page.press(ENTER)
    page.run("document.querySelector('#data th button').focus()")
    page.press(ESCAPE)
    assert page.focused("#data th button")
