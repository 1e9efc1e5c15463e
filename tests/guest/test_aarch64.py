"""The timer source on an emulated aarch64 machine, which has no SPE."""
import re

from results import check_ptrace_source, check_timer_recording, output, table


def test_check_chooses_the_timer():
    assert re.search(r"Hardware sampling +no: .*SPE", output("check"))
    assert re.search(r"Source to be used +timer", output("check"))


def test_registers():
    assert output("registers").split()[2:] == [f"x{n}" for n in range(30)] + ["lr", "sp", "pc"]


def test_timer():
    assert "using the timer source" in output("timer", "err")
    check_timer_recording("aarch64", "pc")
    assert table("report")[0]["sym"] == "read_table"


def test_ptrace():
    check_ptrace_source()
