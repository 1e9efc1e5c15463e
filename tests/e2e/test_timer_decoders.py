"""The aarch64 and ppc64le lifters against LLVM's disassembler, on seeded random instructions."""
import json
import os
import random
import re

from harness import BUILD, need_program, run

WORDS = int(os.environ.get("MEMREC_DECODER_WORDS", 40000))
ZERO = 63  # UOP_ZERO
LOAD, STORE = 1, 2
NEXT, BRANCH, JUMP, CALL, RETURN = range(5)


def both_views(tmp_path, arch, triple, options, pairs):
    """Yields LLVM's mnemonic and operands, the address, and the lifter's description."""
    source = "".join(f".long {first}, {second}\n" for first, second in pairs)
    run(need_program("llvm-mc"), "-triple", triple, "-filetype=obj", "-o", tmp_path / "o",
        input=source)
    listing = run(need_program("llvm-objdump"), "-Dz", "-j", ".text", "--no-show-raw-insn",
                  *options, strip_markers(tmp_path / "o")).stdout
    ours = run(BUILD / "tests" / "describe_words", arch,
               input="".join(f"{first:x} {second:x}\n" for first, second in pairs))
    lines = ours.stdout.splitlines()
    for address, name, operands in re.findall(r"^ *(\w+):\s+([a-z]\S*)[ \t]*(.*)", listing, re.M):
        if int(address, 16) % 8 == 0:
            operands = re.sub(r"\s*(//.*|<.*>)", "", operands)
            yield name, operands, int(address, 16), json.loads(lines[int(address, 16) // 8])


def strip_markers(path):
    """Without its symbols, nothing in the file says that the words are data."""
    run(need_program("llvm-objcopy"), "--strip-all", path)
    return path


def compare(views, expect):
    """Checks each instruction's expected fields; returns the mnemonics of the accesses."""
    faults, accesses = {}, set()
    for name, operands, address, lifted in views:
        expected = expect(name, operands, address)
        if expected is None:
            continue
        found = {**lifted, **lifted.get("access", {"op": 0})} if lifted else {"written": 0}
        found["written"] &= expected.setdefault("written", 0)
        if found.get("no_address"):
            expected = {key: expected[key] for key in ("op", "written")}
        if expected["op"]:
            accesses.add(name)
        wrong = {key: (found.get(key), value) for key, value in expected.items()
                 if found.get(key) != value}
        if wrong:
            faults[name] = f"{name} {operands}: (lifter, LLVM) {wrong}"
    assert not faults, "\n".join(faults.values())
    return accesses


def a64_register(text):
    if text in ("sp", "wsp"):
        return 31
    return int(text[1:]) if re.fullmatch(r"[wx]\d+", text) else ZERO


def a64_bit(text):
    return 1 << a64_register(text) & 0xFFFFFFFF


A64_ATOMIC = r"(cas|swp|(ld|st)(add|clr|eor|set|[su]max|[su]min))"
A64_TAGS = r"(ldgm?|stz?2?gm?)$"
A64_NO_RESULT = r"(cmp|cmn|tst|ccm[pn]|cterm..|[ct]bn?z|b.?r.*|ret.*|rmif|setf\d+|wf.t)$"


def a64_size(name, operands):
    """The size of an access whose registers say it; None for the rest."""
    first = operands[0]
    if first == "{":
        lanes = re.match(r"{ ?(.*?) ?}", operands)[1].split(", ")
        shape = re.fullmatch(r"v\d+\.(\d*)([bhsd])", lanes[0])
        if not shape:
            return None
        count = 1 if name.endswith("r") else int(shape[1] or 1)
        return len(lanes) * count << "bhsd".index(shape[2])
    if re.match(r"st[l]?x[rp]", name):
        first = operands.split(", ")[1][0]
    if first in "zp" or "64b" in name:
        return None
    size = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}[first]
    if not re.fullmatch(r"ldra[ab]", name):
        size = {"b": 1, "h": 2, "w": 4}.get(name[-1], size)
    return size * (2 if re.match(r"casp|(ld|st)(n|g|[al]?x)?p(sw)?$", name) else 1)


def a64_address(inside, after):
    base, *rest = inside.split(", ")
    if base[0] == "z" or (rest and rest[0][0] == "z") or "mul vl" in inside:
        return {"no_address": 1}
    expected = {"base": a64_register(base), "index": ZERO, "displacement": 0}
    if rest and rest[0][0] == "#":
        expected["displacement"] = int(rest[0][1:], 0)
    elif rest:
        extension, _, shift = (rest[1] if len(rest) > 1 else "lsl").partition(" #")
        expected.update(index=a64_register(rest[0]), shift=int(shift or "0", 0),
                        index_form={"uxtw": 1, "sxtw": 2}.get(extension, 0))
    return expected | {"written": a64_bit(base) if after else 0}


def a64_expect(name, operands, address):
    words = operands.split(", ")
    if name == "udf" or re.match(A64_TAGS, name):
        return None
    if not re.match(r"ld|st|cas|swp", name):
        expected = {"op": 0, "written": 0 if re.match(A64_NO_RESULT, name) else a64_bit(words[0])}
        if re.fullmatch(r"bl?|bc?\..*|[ct]bn?z", name):
            always = re.fullmatch(r"b|.*\.(al|nv)", name)
            flow = CALL if name == "bl" else JUMP if always else BRANCH
            expected.update(flow=flow, target=int(words[-1], 16))
        return expected

    atomic = bool(re.match(A64_ATOMIC, name))
    expected = {"op": LOAD if atomic or name[0] == "l" else STORE,
                "writes": atomic or name[0] == "s",
                "locked": atomic or bool(re.match(r"(ld|st)[al]?x[rp]", name))}
    memory = re.search(r", \[([^]]*)\](.*)", operands)
    if memory:
        expected |= a64_address(*memory.groups())
    else:
        expected |= {"base": ZERO, "displacement": (int(words[1], 16) + 2**63) % 2**64 - 2**63}
    if a64_size(name, operands):
        expected["size"] = a64_size(name, operands)
    results = []
    if atomic and name[:2] != "st":
        results = words[:2] if "casp" in name else [words[name[0] != "c"]]
    elif name[0] == "l":
        results = words[:2] if re.match(r"ld(n|a?x)?p", name) else words[:1]
    elif re.match(r"stl?x", name):
        results = words[:1]
    for result in results:
        expected["written"] = expected.get("written", 0) | a64_bit(result)
    return expected


def test_aarch64(tmp_path):
    generator = random.Random(1)

    def word():
        """Most classes have fields that must be all zeros or all ones."""
        value = generator.getrandbits(32)
        for field in (0x1F << 16, 0x1F << 10, 0x3 << 10):
            value = generator.choice([value, value, value, value & ~field, value | field])
        return value

    features = "--mattr=+v8.7a,+sve2,+f64mm,+ls64,+mte,+sme"
    views = both_views(tmp_path, "aarch64", "aarch64", [features],
                       [(word(), 0) for _ in range(WORDS)])
    accesses = compare(views, a64_expect)
    assert {"ldr", "stp", "ldxr", "casal", "ldadd", "ld1w", "st4", "ldapur"} <= accesses


POWER_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8, "q": 16, "fs": 4, "fd": 8}


def power_number(text):
    return int(text.lstrip("r"), 0)


def power_expect(name, operands, address):
    words = operands.split(", ")
    plain = name[1:] if re.match(r"p(l|st)", name) else name
    if re.search(r"^(attn|dcbz.*|ldmx|(l|st)xvp?rll?)$|epx?$", name):
        return None  # Left to the unit tests, or in no server processor.
    if not re.match(r"l|st", plain) or re.fullmatch(r"lis?|lvs[lr]|lnia|lwsync|lxvkq|stop", plain):
        expected = {"op": 0}
        if re.fullmatch(r"bl?", name):
            expected.update(flow=CALL if name == "bl" else JUMP, target=int(words[0], 16))
        if re.fullmatch(r"(add|sub|mul|div|mod|and|n?or|xor|s[lr][awd]|rl|ext|cnt|li|isel)\w*\.?",
                        name):
            expected["written"] = 1 << power_number(words[0]) | name.endswith(".") << 34
        return expected

    atomic = plain.endswith("at")
    expected = {"op": LOAD if plain[0] == "l" or atomic else STORE,
                "writes": plain[0] == "s" or atomic,
                "locked": atomic or bool(re.search(r"arx$|cx\.$", name)),
                "length": 4 if plain == name else 8, "index": ZERO, "displacement": 0}
    offset = re.fullmatch(r"(-?\w+)\((\w+)\)", words[1])
    base = power_number(offset[2] if offset else words[1])
    expected["base"] = base or ZERO
    if offset:
        expected["displacement"] = int(offset[1], 0) + (address if words[2:] == ["1"] else 0)
    elif not re.search(r"(at|swi|xvll?)$", name):
        expected["index"] = power_number(words[2])
    integer = re.fullmatch(r"(?:l|st)(b|h|w|d|q|fs|fd)[za]?(u?x?|br?x|rx|cx\.|cix|t|at)", plain)
    if integer:
        expected["size"] = POWER_SIZES[integer[1]]
        if plain[0] == "l" and plain[1] != "f":
            expected["written"] = 1 << power_number(words[0])
    if re.search(r"ux?$", name):
        expected["written"] = expected.get("written", 0) | 1 << base
    return expected


def test_ppc64le(tmp_path):
    generator = random.Random(1)
    nop = 0x60000000

    def pair():
        word = generator.getrandbits(32)
        kind = generator.randrange(4)
        if kind == 0:
            return word, nop
        if kind == 1:  # A prefix; one that is relative to its address has no base.
            relative = generator.getrandbits(1)
            prefix = 1 << 26 | generator.choice([0, 2]) << 24 | relative << 20
            return prefix | generator.getrandbits(18), word & ~(relative * 31 << 16)
        return 31 << 26 | word & 0x3FFFFFF, nop

    views = both_views(tmp_path, "ppc64le", "powerpc64le", ["--mcpu=pwr10"],
                       [pair() for _ in range(WORDS)])
    accesses = compare(views, power_expect)
    assert {"ld", "stdu", "lwarx", "lxv", "lxvp", "pld", "pstxv", "lxvd2x", "stdcx."} <= accesses
