"""Reports claim no more than the latency probe measured, and do not show the timer's own rhythm."""
import re

import pytest
from harness import memrep, query, report, scalar
from html_page import HEAT, add_up, data_of, write_page
from report_inputs import edit, write_recording


def with_timings(path, timings):
    """A recording whose weights all repeat earlier timings, apart from so many."""
    write_recording(path, 1, 3000, timer=True)
    edit(path, f"""
        update raw_latency set new_timing = 0 where weight not null;
        insert into raw_latency (event_id, weight, samples, period, new_timing)
            select event_id, 100, 0, 0, 1 from raw_site where id = 1;
        update raw_sample set latency_id = (select max(id) from raw_latency), site_id = 1
            where id <= {timings};
        update raw_latency set (samples, period) =
            (select count(*), total(period) from raw_sample where latency_id = raw_latency.id);""")
    return path


@pytest.mark.parametrize("timings, shown", [(29, set()), (30, {"mean", "weight1", "p90"}),
                                            (300, {"mean", "weight1", "p90", "p99"})])
def test_a_mean_or_a_percentile_needs_enough_distinct_timings(tmp_path, timings, shown):
    path = with_timings(tmp_path / "r.db", timings)
    event = scalar(path, "select event from samples where id = 1")
    for field in ("mean", "weight1", "p90", "p99"):
        row, = report(path, "--event", event, "-s", "event", "-F", f"event,{field}")
        assert (list(row.values())[-1] != "N/A") == (field in shown)
    row, = report(path, "--event", event, "-s", "event", "-F", "event,timings")
    assert int(row["timings"]) == scalar(path, "select sum(new_timing) from samples") == timings


@pytest.mark.parametrize("options", [[], ["-s", "mem"], ["-s", "dso", "-F", "+memory"]])
def test_levels_come_with_the_share_that_has_none_and_the_reasons(tmp_path, options):
    path = write_recording(tmp_path / "r.db", 1, 3000, timer=True)
    edit(path, """update raw_site set data_source_id = null, weight_note = 'store'
                  where id % 3 = 0""")
    text = " ".join(memrep("-i", path, *options).stdout.replace("#", "").split())
    said = re.search(r"(\d+)% has no level.*?store (\d+)%", text)
    truths = query(path, """select 100 * total(cost * (mem is null)) / total(cost),
                                   100 * total(cost * (weight_note is 'store')) / total(cost)
                            from samples group by event""")
    assert any(tuple(map(int, said.groups())) == pytest.approx(truth, abs=0.51) for truth in truths)


def test_the_drop_in_the_timer_s_rate_is_no_phase_in_the_heat_map(tmp_path):
    """A steady program: a second at 4 kHz, and then two at 1 kHz."""
    path = write_recording(tmp_path / "r.db", 1, 6000, timer=True)
    edit(path, """
        update raw_sample set period = iif(id <= 4000, 250000, 1000000),
            time_ns = iif(id <= 4000, 250000 * id, 1000000 * (id - 3000)),
            (site_id, latency_id, context_id, addr) = (
                select site_id, latency_id, context_id,
                       addr + raw_sample.id * raw_sample.id * 7919 % 4093 * 64
                from raw_sample first where addr > 0 order by first.id desc limit 1)""")
    data = data_of(write_page(path))
    cells = add_up(data["sections"][0], HEAT, "time", "address")
    columns = [[heat for (at, _), heat in cells.items() if at == column]
               for column in range(data["time"]["columns"])]
    second = int(1e9 / data["time"]["step"])
    early, late = columns[1:second - 1], columns[second + 1:2 * second - 1]
    for measure in (sum, lambda cells: sum(map(bool, cells))):
        assert sum(map(measure, early)) == pytest.approx(sum(map(measure, late)), rel=0.1)
