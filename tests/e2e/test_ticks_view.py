"""The view `ticks` holds all of a timer recording's CPU time."""
import pytest

from harness import memrec, meta, need_timer, query, scalar, stolen_ns, workload

pytestmark = pytest.mark.usefixtures("in_folder")
PLACE = "time_ns, cpu, pid, tid, comm, sym, dso, srcline, ip"


def test_ticks_are_the_samples_and_the_skipped_and_add_up_to_the_cpu_time():
    need_timer()
    stolen_before = stolen_ns()
    memrec("--source=timer", "--no-probe", "--ticks-per=thread", "-c", 250000,
           workload("family.c"), "spin", 400)
    assert (query("memrec.db", f"select {PLACE}, ns, faulted from ticks where skipped is null "
                               "order by time_ns") ==
            query("memrec.db", f"select {PLACE}, period, faulted from samples order by time_ns"))
    skipped = query("memrec.db", "select skipped, count(*), sum(ns) from ticks "
                                 "where skipped not null group by 1 order by 1")
    assert skipped == query("memrec.db", "select reason, samples, cost from skipped "
                                         "where cost not null order by 1") != []
    assert query("memrec.db", "select distinct ns from ticks") == [(250000,)]
    (sym, dso, comm), = query("memrec.db", "select sym, dso, comm from ticks group by 1, 2, 3 "
                                           "order by count(*) desc limit 1")
    assert (sym, dso, comm) == ("in_spin", "family", "family")
    assert scalar("memrec.db", "select sum(ns) from ticks") == pytest.approx(
        meta("memrec.db")["cpu_ns"], abs=0.15 * 400e6 + stolen_ns() - stolen_before)
