"""Long C++ names in text: they pad no other row, and stay apart when they are shortened."""
import re

import pytest

from harness import memrep
from report_inputs import edit, write_recording

NESTED = "std::_Hashtable<long, std::pair<long const, std::shared_ptr<{}> >, " + "Policy, " * 20


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "test.db", 1, 2000)


def lines_of(recording, *options):
    return memrep("-i", recording, *options).stdout.splitlines()


def test_one_long_name_pads_no_other_row(recording):
    def short_rows():
        return [line for line in lines_of(recording, "--sort=sym,dso") if " walk " in line]

    before = short_rows()
    name = NESTED.format("Order") + "void>::find"
    edit(recording, f"update raw_symbol set name = '{name}' where name = 'main'")
    assert short_rows() == before != []
    assert any(name in line for line in lines_of(recording, "--sort=sym,dso"))


def test_names_that_are_all_long_stay_aligned(recording):
    edit(recording, """update raw_symbol set name = printf('%.' || (90 + id) || 'c', 'f');
        update raw_instruction set symbol_id = 1 where symbol_id is null""")
    rows = [line for line in lines_of(recording, "--sort=sym,op", "--event=loads") if "fff" in line]
    assert len(rows) > 1 and len({line.rindex(" ") for line in rows}) == 1


def test_the_overview_keeps_what_tells_names_apart(recording):
    for old, new in [("main", "Order"), ("walk", "Customer")]:
        edit(recording, f"update raw_symbol set name = '{NESTED.format(new)}void>::find' "
                        f"where name = '{old}'")
    rows = [line for line in lines_of(recording, "--overview") if re.search("%.*std::", line)]
    assert any("<Order" in row for row in rows) and any("<Customer" in row for row in rows)
    assert all(len(row) <= 100 for row in rows)
