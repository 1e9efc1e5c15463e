"""Callers of precise samples, whose stack is read at a later interrupt.

A program is single-stepped, and samples are put together from two of its steps as each driver does.
The truth is a stack of the calls and returns that were stepped through.
"""
import platform
import struct
from collections import namedtuple

import elf_facts
import machines as m
import perfdata_writer as w
import pytest
from harness import memrep, run, workload

Step = namedtuple("Step", "ip sp bp chain stack path")
USER_CONTEXT, BP_SP_IP, LONGEST_SKID = 2**64 - 512, 0b111 << 6, 12
FUNCTIONS = ("main", "outer", "narrow", "wide", "leaf")


def step_through(binary, folder):
    run(binary, folder / "steps")
    functions = [row for row in elf_facts.symbols(binary, "Tt") if row[2] in FUNCTIONS]
    steps, path = [], []
    for ip, sp, bp, *chain, stack in struct.iter_unpack("11Q512s", (folder / "steps").read_bytes()):
        start, name = next((start, name) for start, size, name in functions
                           if 0 <= ip - start < size)
        if ip == start or not path:
            path.append(name)
        elif path[-1] != name:
            path.pop()
        steps.append(Step(ip, sp, bp, [word for word in chain if word], stack, tuple(path)))
    return steps


def stack_from(state, later):
    """Memory at the later step, from the stack pointer of `state`. Returns leave it as it was."""
    gone = state.stack[:max(later.sp - state.sp, 0)]
    return (gone + later.stack[max(state.sp - later.sp, 0):]).ljust(512, b"\0")[:512]


@pytest.mark.parametrize("processor, has_chain, share_found", [
    ("ibs", True, 1), ("skylake", True, 1), ("icelake", True, 0.9), ("icelake", False, 0.9)])
def test_callers_are_those_of_the_sampled_instruction(processor, has_chain, share_found, tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("the workload steps itself with x86's trap flag")
    binary = workload("stepped_calls.c", "-O1", "-no-pie", "-fno-omit-frame-pointer",
                      "-momit-leaf-frame-pointer")
    steps = step_through(binary, tmp_path)
    data = w.PerfData()
    fields = dict(sample_type=w.MEMORY_FIELDS | w.CALLCHAIN | w.REGS_USER | w.STACK_USER,
                  user_regs=BP_SP_IP)
    if processor == "ibs":
        event = data.add_event("ibs_op//", pmu="ibs_op", type=11, config=0, precise=0, **fields)
    else:
        event = data.add_event(**fields)
        data.pmu_model(processor)
    elf_facts.load(data, binary)

    truths = []
    for at, sampled in enumerate(steps):
        for later in steps[at + 1:at + 1 + LONGEST_SKID] if len(sampled.path) > 1 else []:
            # Nothing in a sample tells one call of a function from the next.
            if later.path[-1] == sampled.path[-1] and later.path != sampled.path:
                break
            state = steps[at + 1] if processor == "icelake" else later
            data.comm(str(len(truths)), tid=w.PID + 1 + len(truths))
            data.sample(event, ip=sampled.ip, addr=8, weight=1, data_src=w.L1_LOAD,
                        tid=w.PID + 1 + len(truths), user_regs=(state.bp, state.sp, sampled.ip),
                        stack=stack_from(state, later),
                        callchain=[USER_CONTEXT, later.ip, *later.chain] * has_chain)
            truths.append(sampled.path)

    whole = 0
    folded = memrep("-i", data.write(tmp_path / "perf.data"), "--format=folded").stdout
    for row in folded.splitlines():
        number, *path = row.rsplit(" ", 1)[0].split(";")
        truth = truths[int(number)]
        assert tuple(path) == truth[-len(path):]
        whole += len(path) == len(truth)
    assert whole >= share_found * len(truths) > 0


def test_live_samples_carry_what_relates_the_two_moments(tmp_path):
    pebs = m.run_on(m.SKYLAKE, tmp_path, "-g", "-t", "load")
    assert pebs.on_cpu(0, "sample_regs_intr") == [(1 << 7,)]
    for machine in m.ZEN3, m.SKYLAKE.but(lockdown=1):
        outcome = m.run_on(machine, tmp_path, "--call-graph=dwarf", "-t", "load")
        assert outcome.on_cpu(0, "sample_regs_intr", "exclude_callchain_user") == [(0, 0)]
