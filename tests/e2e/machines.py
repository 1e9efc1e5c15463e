"""Machines for the fake kernel (tests/fake_kernel): their sysfs trees, and a way to record on them.

Settings for what sysfs does not show:
  privileged          0 for an ordinary user
  syscall_errno       every perf_event_open fails with it
  hardware_errno      every hardware event fails with it
  scripted_clock      the recorder's clock stands still, but for the script's `until`
  cpus_with_clock     cpu-clock is refused on CPUs from this number on
  lockdown            registers at the interrupt are refused
  lockable_bytes      what the CPUs' rings may take together, and likewise their AUX areas
  running_percent     how much of the time a hardware event has its counter
  golden_cove         precise level 3 needs counter 0
  gracemont           on the small cores, it does so for loads and stores alike
  xmm                 PEBS records hold the XMM registers
  kvm_guest           the load-latency register is hidden; without xmm, so are the memory fields
  ibs_filters_modes   IBS takes exclude_user and exclude_kernel by itself
  spe_filters         0 if the core has no filters
  generic_events      the cores' PMU takes cycles and the like
  count_TYPE_CONFIG   what that event has counted, in half a millisecond of a task's time
  extended_registers  POWER's mask of them
"""
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import BUILD, run

USER, KERNEL = 2, 1


@dataclass
class Machine:
    arch: str
    pmus: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    cpus: int = 4
    release: str = "6.12.0"
    paranoid: int = 2
    max_sample_rate: int = 100000
    files: dict = field(default_factory=dict)

    def but(self, **changes):
        """A copy with other fields or settings."""
        fields = {name: changes.pop(name) for name in list(changes) if hasattr(self, name)}
        return replace(self, settings={**self.settings, **changes}, **fields)

    def install(self, root):
        files = {
            "sys/devices/system/cpu/online": f"0-{self.cpus - 1}",
            "fake/online": f"0-{self.cpus - 1}",
            "proc/sys/kernel/osrelease": self.release,
            "proc/sys/kernel/perf_event_paranoid": self.paranoid,
            "proc/sys/kernel/perf_event_max_sample_rate": self.max_sample_rate,
            "fake/arch": self.arch,
            **{f"fake/{name}": value for name, value in self.settings.items()},
            **{f"sys/bus/event_source/devices/{pmu}/{name}": value
               for pmu, entries in self.pmus.items() for name, value in entries.items()},
            **self.files,
        }
        for name, value in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{value}\n")
        os.mkfifo(root / "fake/gate")


@dataclass
class Outcome:
    root: Path
    stdout: str
    stderr: str

    @property
    def db(self):
        return self.root / "memrec.db"

    def opened(self, pid=None):
        """The hardware events of the target's threads, or of `pid`. Trials are on pid 0 or -1."""
        events = map(json.loads, (self.root / "fake/opened").read_text().splitlines())
        return [e for e in events if e["type"] != 1 and (e["pid"] == pid if pid else e["pid"] > 0)]

    def on_cpu(self, cpu, *fields):
        return [tuple(e[name] for name in fields) for e in self.opened() if e["cpu"] == cpu]


def run_on(machine, folder, *options, script=(), status=0):
    """Runs memrec on the machine, with a command that lasts as long as the script."""
    root = folder / f"machine{len(list(folder.iterdir()))}"
    machine.install(root)
    (root / "fake/script").write_text("\n".join(script))
    result = run(BUILD / "tests/memrec_fake", *options, "cat", root / "fake/gate", status=status,
                 cwd=root, env={**os.environ, "FAKE_KERNEL": str(root)})
    return Outcome(root, result.stdout, result.stderr)


def line(command, *numbers):
    """A line of a script; tests/fake_kernel/player.c lists the commands."""
    return " ".join([command, *(f"{number:x}" for number in numbers)])


def sample(config, *, cpu=0, mode=USER, ip=0x401000, addr=0x7000, weights=(0,), data_src=0, sier=0,
           pid=0):
    word = sum(value << shift for value, shift in zip(weights, (0, 32, 48)))
    return line("sample", cpu, config, mode, ip, addr, word, data_src, sier, pid)


def formats(**terms):
    return {f"format/{name}": place for name, place in terms.items()}


def intel_pmu(name, loads, stores, *, aux=False, type=4, precise=3, cpus=None):
    entries = {
        "type": type, "cpus": cpus, "caps/pmu_name": name, "caps/max_precise": precise,
        "events/mem-loads": loads and f"{loads},ldlat=3", "events/mem-stores": stores,
        "events/mem-loads-aux": "event=0x03,umask=0x82" if aux else None,
        **formats(event="config:0-7", umask="config:8-15", edge="config:18", cmask="config:24-31",
                  ldlat="config1:0-15", offcore_rsp="config1:0-63")}
    return {name: value for name, value in entries.items() if value is not None}


def intel(*arguments, settings=None, **options):
    return Machine("x86_64", {"cpu": intel_pmu(*arguments, **options)}, settings or {})


def hybrid(name, aux):
    return Machine("x86_64", {
        "cpu_core": intel_pmu(name, LOAD_LATENCY, PRECISE_STORE, aux=aux, cpus="0-1"),
        "cpu_atom": intel_pmu(name, *ATOM_EVENTS, type=10, cpus="2-3")}, GOLDEN_COVE)


def amd(release, files=None):
    return Machine("x86_64", {
        "cpu": {"type": 4, **formats(event="config:0-7,32-35", umask="config:8-15")},
        "ibs_fetch": {"type": 10},
        "ibs_op": {"type": 11, **formats(cnt_ctl="config:19"), **(files or {})}}, release=release)


def spe_pmu(type, cpus, min_interval=1024):
    return {"type": type, "cpumask": cpus, "caps/min_interval": min_interval, **formats(
        ts_enable="config:0", pa_enable="config:1", pct_enable="config:2", jitter="config:16",
        branch_filter="config:32", load_filter="config:33", store_filter="config:34",
        event_filter="config1:0-63", min_latency="config2:0-11")}


def power(name, event_bits, extended_registers, **events):
    return Machine("ppc64le", {"cpu": {
        "type": 4, "caps/pmu_name": name, **formats(event=f"config:{event_bits}"),
        **{f"events/{alias}": f"event={code:#x}" for alias, code in events.items()}}},
        {"extended_registers": extended_registers})


LOAD_LATENCY, PRECISE_STORE = "event=0xcd,umask=0x1", "event=0xcd,umask=0x2"
ALL_STORES = "event=0xd0,umask=0x82"
ATOM_EVENTS = "event=0xd0,umask=0x5", "event=0xd0,umask=0x6"
GOLDEN_COVE = {"golden_cove": 1, "xmm": 1}

NO_PMU = Machine("x86_64")
NEHALEM = intel("nehalem", "event=0x0b,umask=0x10", None, precise=2)
SANDY_BRIDGE = intel("sandybridge", LOAD_LATENCY, PRECISE_STORE, precise=2)
SKYLAKE = intel("skylake", LOAD_LATENCY, ALL_STORES)
ICE_LAKE = intel("icelake", LOAD_LATENCY, ALL_STORES, settings={"xmm": 1})
SAPPHIRE_RAPIDS = intel("sapphire_rapids", LOAD_LATENCY, PRECISE_STORE, aux=True,
                        settings=GOLDEN_COVE)
GRANITE_RAPIDS = intel("granite_rapids", LOAD_LATENCY, PRECISE_STORE, settings=GOLDEN_COVE)
KVM_GUEST = ICE_LAKE.but(kvm_guest=1, xmm=0)
GRACEMONT = intel("gracemont", *ATOM_EVENTS, settings={"gracemont": 1})
ALDER_LAKE = hybrid("alderlake_hybrid", aux=True).but(gracemont=1)
METEOR_LAKE = hybrid("meteorlake_hybrid", aux=False)

ZEN3 = amd("6.12.0")
ZEN5 = amd("6.15.0", {"caps/zen4_ibs_extensions": 1, "caps/ldlat": 1, **formats(
    l3missonly="config:16", ldlat="config1:0-11", swfilt="config2:0")})

NEOVERSE_N1 = Machine("aarch64", {"armv8_pmuv3_0": {"type": 8}, "arm_spe_0": spe_pmu(9, "0-3")},
                      files={f"sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1":
                             "0x00000000413fd0c1" for cpu in range(4)})

POWER10_EVENTS = {"mem-loads": 0x35340401e0, "mem-stores": 0x353c0401e0}
POWER8 = power("POWER8", "0-49", 0, mem_access=0x10401e0)
POWER9 = power("POWER9", "0-51", 0x07f8e00000000000,
               **{"mem-loads": 0x34340401e0, "mem-stores": 0x343c0401e0})
POWER10 = power("POWER10", "0-59", 0x07ffe00000000000, **POWER10_EVENTS)
POWER11 = power("Power11", "0-59", 0x07ffe00000000000, **POWER10_EVENTS)
GENERIC_POWER = power("ISAv3", "0-19", 0)
