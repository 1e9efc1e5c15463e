"""Reads and works memrep's HTML page as a user would."""
import json
import re

import browser
from harness import memrep, wait_until

ESCAPE, ENTER, TAB, SHIFT, RIGHT, DOWN = "\ue00c", "\ue007", "\ue004", "\ue008", "\ue014", "\ue015"


def write_page(recording, *options):
    path = recording.with_suffix(".html")
    memrep("-i", recording, "--html", path, *options)
    return path


def data_of(path):
    """The page's JSON, which needs no browser."""
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(), re.S).group(1))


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

    def table(self, card):
        """{(name, detail): (percent, samples, mean)} for every row of a facet but "other"."""
        self.run("for (const more = document.querySelector(arguments[0]); !more.hidden;) "
                 "more.click()", f"#{card} .more")
        return {(row[1], row[2]): (number(row[0]), number(row[3]), number(row[4]))
                for row in self.cells(card) if len(row) == 5}
