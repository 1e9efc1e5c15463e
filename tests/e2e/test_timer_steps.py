"""Attribution after every instruction of real runs, against what the processor or QEMU did."""
import json
import os
import platform
import re

import pytest
from harness import BUILD, need_program, run, workload

CHECKER = BUILD / "tests" / "tick_every_step"
FREESTANDING = ("-ffreestanding", "-nostdlib", "-static", "-fno-stack-protector")

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="single-steps x86-64 code")


def check(*arguments, **options):
    result = run(CHECKER, *arguments, **options)
    print(result.stdout, result.stderr)
    return json.loads(result.stdout)


def assert_sound(counts, loop_exits=0):
    assert counts["samples"] > 1000
    assert counts["missed"] == counts["wrong_registers"] == 0
    assert counts["wrong_instruction"] == counts["wrong_sampled"] == 0
    assert counts["wrong_next_execution"] <= loop_exits
    assert counts["unknown"] < 0.15 * counts["steps"]
    assert counts["sampled"] + counts["next_execution"] > 0.8 * counts["samples"]


@on_x86
@pytest.mark.parametrize("width", ["-m64", "-m32"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_x86(compiler, level, width):
    program = workload("everyday_code.c", level, width, *FREESTANDING, compiler=compiler)
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert_sound(check("run", 30000, program), loop_exits=2)


@on_x86
def test_the_dynamic_loader_and_the_c_library():
    counts = check("run", 100000, need_program("sort"), __file__)
    assert counts["samples"] > 10000
    wrong = counts["wrong_instruction"] + counts["wrong_sampled"] + counts["wrong_next_execution"]
    assert wrong <= 0.001 * counts["samples"]


@on_x86
def test_code_without_known_bounds():
    counts = check("guess", 30000, need_program("sort"), __file__)
    assert counts["samples"] > 3000
    wrong = counts["wrong_instruction"] + counts["wrong_sampled"] + counts["wrong_next_execution"]
    assert wrong <= 0.001 * counts["samples"]


def aarch64_steps(log):
    for step in log.split(" PC=")[1:]:
        yield [step[:16], *re.findall(r"(?:X\d\d|SP)=(\w{16})", step)]


def ppc64le_steps(log):
    for step in log.split("NIP ")[1:]:
        link, counter = re.search(r"LR (\w+) CTR (\w+)", step).groups()
        general = " ".join(re.findall(r"^GPR\d\d (.*)", step, re.M))
        yield [step[:16], general, counter, link, re.search(r"^CR (\w+)", step, re.M)[1]]


def text_mapping(program):
    """The line of /proc/PID/maps that a static program's code would have."""
    headers = run("readelf", "-lW", program).stdout
    found = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
    offset, start, size = (int(number, 16) for number in found.groups())
    return f"{start:x}-{start + size:x} r-xp {offset:x} 00:00 0 {program}"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("arch, target, steps, flags", [
    ("aarch64", "aarch64", aarch64_steps, ["-mno-outline-atomics"]),
    ("aarch64", "aarch64", aarch64_steps, ["-march=armv8.2-a+sve"]),
    ("ppc64le", "powerpc64le", ppc64le_steps, ["-mcpu=power8"]),
    ("ppc64le", "powerpc64le", ppc64le_steps, ["-mcpu=power10"]),
], ids=["armv8", "sve", "power8", "power10"])
def test_under_emulation(tmp_path, arch, target, steps, flags, level):
    need_program("ld.lld")
    program = workload("everyday_code.c", level, f"--target={target}-linux-gnu", "-fuse-ld=lld",
                       *flags, *FREESTANDING, compiler="clang")
    one_by_one = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
    model = "power10" if arch == "ppc64le" else "max"
    run(need_program(f"qemu-{arch}"), "-cpu", model, "-d", "cpu,nochain", "-D", tmp_path / "log",
        program, env=one_by_one)
    trace = "\n".join(" ".join(step) for step in steps((tmp_path / "log").read_text()))
    (tmp_path / "log").unlink()
    assert_sound(check(arch, text_mapping(program), input=trace), loop_exits=2)
