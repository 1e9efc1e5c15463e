"""Reads and works memrep's HTML page as a user would."""
import base64
import collections
import json
import re
import struct

import pytest

import browser
from harness import memrep, query, scalar, wait_until

ESCAPE, ENTER, TAB, SHIFT, RIGHT, DOWN = "\ue00c", "\ue007", "\ue004", "\ue008", "\ue014", "\ue015"

# What each table's rows are called, in SQL.
NAMES = {
    "code": "sym",
    "data": "coalesce(data_range, data_sym, data_map, 'address or mapping unknown')",
    "line": "coalesce(srcline, 'no line information')",
    "level": "coalesce(mem, 'not measured')",
    "thread": "tid",
}
COST, HEAT, SAMPLES = 0, 1, 3  # Among a cube's figures.


@pytest.fixture(scope="module")
def driver():
    try:
        with browser.chromium() as started:
            yield started
    except browser.NoBrowser as reason:
        pytest.skip(str(reason))


@pytest.fixture
def show(driver):
    """Opens a recording's page. Whatever a test does, the console must stay empty."""
    yield lambda recording, *options, **screen: Page(driver, write_page(recording, *options),
                                                     **screen)
    assert driver.get_log("browser") == []


def write_page(recording, *options):
    path = recording.with_suffix(".html")
    memrep("-i", recording, "--html", path, *options)
    return path


def data_of(path):
    """The page's JSON, which needs no browser."""
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(), re.S).group(1))


def add_up(section, figure, *dimensions):
    """A figure by places along dimensions, from the first exact cube that has them."""
    names = ["time", "address", "latency"] + [facet["id"] for facet in section["facets"]]
    wanted = [names.index(name) for name in dimensions]
    cube = next(cube for cube in section["cubes"] if not cube["estimate"] and
                figure < len(cube["figures"]) and None not in [cube["places"][at] for at in wanted])

    def column(text):
        data = base64.b64decode(text) or bytes(cube["cells"])
        code = {1: "B", 2: "H", 4: "f", 8: "d"}[len(data) // cube["cells"]]
        return struct.unpack(f"<{cube['cells']}{code}", data)

    totals = collections.Counter()
    for value, *place in zip(column(cube["figures"][figure]),
                             *(column(cube["places"][at]) for at in wanted)):
        totals[tuple(place)] += value
    return totals


def name_and_count(row):
    return str(row[0]), row[2]


def check_table(page, card, recording, where="1", whole=None):
    total = scalar(recording, f"select sum(est_cost) from samples where {whole or where}")
    expected = query(recording, f"""
        select {NAMES[card]}, 100 * sum(est_cost) / ?, count(*),
               sum(accesses * weight) / sum(iif(weight is null, 0, accesses))
        from samples where {where} group by 1{", dso" * (card == "code")} order by 2 desc""", total)
    shown = [(name.split(":")[0] if card == "thread" else name, *figures)
             for (name, _), figures in page.table(card).items() if figures[1]]
    ranked = list(page.table(card, page.texts(f"#{card} th")[0]).values())
    assert ranked == sorted(ranked, reverse=True) and len(shown) == len(expected)
    for ours, theirs in zip(sorted(shown, key=name_and_count),
                            sorted(expected, key=name_and_count)):
        assert ours[0] == str(theirs[0]) and ours[1:] == pytest.approx(theirs[1:], abs=0.056)


def number(text):
    """A table's count, mean or percentage."""
    return None if text == "N/A" else float(re.sub("[,%]", "", text.replace("<0.1", "0")))


class Page:
    def __init__(self, driver, path, **screen):
        self.driver = driver
        browser.open_page(driver, path, **screen)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map(element => element.textContent)", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def settle(self):
        wait_until(lambda: self.run("return document.body.dataset.view === location.hash"))

    def click(self, selector, text=None):
        element = self.all(selector)[0 if text is None else self.texts(selector).index(text)]
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
        self.settle()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)
        self.settle()

    def cells(self, card):
        """The rows shown. A name's cell gives its name, and then its detail if it has one."""
        return self.run("""
            return [...document.querySelectorAll(`#${arguments[0]} tbody tr`)].map(row =>
                [...row.cells].flatMap(cell => [...cell.querySelector(".name")?.children ?? [cell]]
                    .map(part => part.textContent)))""", card)

    def table(self, card, *headers):
        """{(name, detail): (percent, samples, mean)}, or the figures under `headers`, for every row
        of a facet but "other"."""
        self.run("for (const more = document.querySelector(arguments[0]); !more.hidden;) "
                 "more.click()", f"#{card} .more")
        own = self.texts(f"#{card} th")
        name = own.index("Samples") - 1
        own.insert(name, "")  # A name's cell gives two texts.
        places = [own.index(header) for header in headers or ("Cost", "Samples", own[name + 3])]
        return {tuple(row[name:name + 2]): tuple(number(row[at]) for at in places)
                for row in self.cells(card) if len(row) == len(own)}

    def point(self, element, across, down=0.5):
        """A place in an element, from fractions of its size, after bringing it into sight."""
        return self.run("""const [element, across, down] = arguments;
            element.scrollIntoView({block: "center"});
            const box = element.getBoundingClientRect();
            return {x: box.x + across * box.width, y: box.y + down * box.height}""",
                        element, across, down)

    def mouse(self, kind, point, pressed=True):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", dict(
            point, type=f"mouse{kind}", button="left" if pressed else "none", clickCount=1))

    def drag(self, element, start, end):
        start, end = self.point(element, start), self.point(element, end)
        for kind, point in [("Pressed", start), ("Moved", end), ("Released", end)]:
            self.mouse(kind, point)
        self.settle()

    def touch(self, *points):
        """A tap or, with more points, a drag."""
        kinds = ["Start"] + ["Move"] * (len(points) - 1) + ["End"]
        for kind, fingers in zip(kinds, [[point] for point in points] + [[]]):
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent",
                                        dict(type=f"touch{kind}", touchPoints=fingers))
        self.settle()

    def focused(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)
