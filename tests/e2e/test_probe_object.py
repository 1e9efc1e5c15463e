"""The compiled probe must also suit older verifiers than that of the running kernel."""
import struct

import pytest
from harness import BUILD, need_program, run

OBJECT = BUILD / "probe.bpf.o"
JUMP, CALL, EXIT = 0x05, 0x85, 0x95


def successors(code, at):
    """Yields (instruction, whether it may close a loop), in the order that Linux 6.1 takes."""
    opcode, _, offset, _ = code[at]
    if opcode == JUMP:
        yield at + 1 + offset, True
    elif opcode & 7 in (5, 6) and opcode not in (CALL, EXIT):
        yield at + 1, True
        yield at + 1 + offset, True
    elif opcode != EXIT:
        yield at + 1, False


def loops_closed_by_falling_through(code):
    seen, found = set(), []
    for root in range(len(code)):
        path = {root: successors(code, root)} if root not in seen else {}
        while path:
            last = next(reversed(path))
            seen.add(last)
            target, may_close = next(path[last], (None, True))
            if target is None:
                del path[last]
            elif target in path and not may_close:
                found.append(last)
            elif target not in seen:
                path[target] = successors(code, target)
    return found


def test_the_check_finds_a_loop_entered_in_the_middle():
    add, branch = (0x07, 0, 0, 1), (0x55, 0, -3, 0)
    assert loops_closed_by_falling_through([(JUMP, 0, 1, 0), add, add, branch, (EXIT, 0, 0, 0)])


def test_every_loop_is_closed_by_a_jump(tmp_path):
    """Before Linux 6.7, the verifier refuses any other."""
    if not OBJECT.exists():
        pytest.skip("needs a build with the latency probe")
    run(need_program("objcopy"), "-I", "elf64-little", "--dump-section",
        f".text={tmp_path / 'text'}", OBJECT, tmp_path / "copy")
    code = list(struct.iter_unpack("<BBhi", (tmp_path / "text").read_bytes()))
    assert len(code) > 1000 and not loops_closed_by_falling_through(code)
