"""What the code alone says of an access, on all three architectures."""
import random

import pytest
from harness import BUILD, need_program, run, workload

TARGETS = {"x86_64": "x86_64", "aarch64": "aarch64", "ppc64le": "powerpc64le"}
# The way each function's costly access moves, and its stride; 0 where that is not a constant.
SHAPES = {"strided": ("steps", 256), "backwards": ("steps", -8), "variable_stride": ("steps", 0),
          "indirect": ("indirect", 0), "hashed": ("computed", 0), "chase": ("chase", 0),
          "fixed": ("still", 0)}


def describe(arch, path):
    lines = run(BUILD / "tests" / "describe_loops", arch, path).stdout.splitlines()
    return [(kind, int(stride), float(hit), float(miss))
            for kind, stride, hit, miss in map(str.split, lines)]


def accesses(tmp_path, arch, level, function):
    compiled = workload("loop_shapes.c", level, f"--target={TARGETS[arch]}-linux-gnu", "-c",
                        "-ffreestanding", "-ffunction-sections", "-fno-vectorize", compiler="clang")
    run(need_program("llvm-objcopy"), f"--dump-section=.text.{function}={tmp_path / 'code'}",
        compiled, tmp_path / "rest")
    return describe(arch, tmp_path / "code")


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
@pytest.mark.parametrize("arch", TARGETS)
def test_each_loop_has_its_pattern(tmp_path, arch, level):
    for function, shape in SHAPES.items():
        found = {access[:2] for access in accesses(tmp_path, arch, level, function)}
        # Unoptimised code keeps its variables on the stack, and an index array is a stream.
        others = {("still", 0)} | ({("steps", 4)} if function == "indirect" else set())
        assert shape in found and found <= others | {shape}, function


@pytest.mark.parametrize("arch", TARGETS)
def test_only_a_chase_waits_for_each_miss(tmp_path, arch):
    assert max(miss for *_, miss in accesses(tmp_path, arch, "-O1", "chase")) == 100
    assert all(hit == miss < 10 for *_, hit, miss in accesses(tmp_path, arch, "-O1", "indirect"))


@pytest.mark.parametrize("arch", TARGETS)
def test_damaged_code_gives_sane_rounds(tmp_path, arch):
    accesses(tmp_path, arch, "-O2", "hashed")
    code, chance, described = (tmp_path / "code").read_bytes(), random.Random(14), 0
    for _ in range(40):
        damaged = bytearray(code)
        for _ in range(chance.randrange(1, 12)):
            damaged[chance.randrange(len(code))] = chance.randrange(256)
        (tmp_path / "code").write_bytes(damaged)
        found = describe(arch, tmp_path / "code")
        assert all(1 <= hit <= miss for *_, hit, miss in found)
        described += len(found)
    assert described
