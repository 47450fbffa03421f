"""The switch samples that gatord builds, on other kernels, with a PMU, and through hotplug."""

import pytest

from harness import wait_until
from harness.capture import Capture
from harness.wire import Attrs
from perf_checks import KEY_SWITCHES, carried_total
from switch_checks import (DEAD, SLEEPING, assert_groups_run_forward, assert_same_switches,
                           collector_of, switches_of)

# The default selection has PMU counters, which ftrace cannot read.
NO_PMU = ["-C", "Linux_meminfo_memfree"]


def expected_feed(guest, collector):
    if "lazy_count" in guest.read("/sys/kernel/tracing/events/sched/sched_switch/format"):
        return "perf"
    takes_bpf = (guest.has("linux 6") and not guest.has("32-bit kernel")
                 and guest.sh("ls /sys/kernel/btf/vmlinux || true"))
    return "bpf" if collector == "auto" and takes_bpf else "ftrace"


@pytest.mark.differs_with("32-bit kernel", "32-bit programs", "linux 6")
def test_the_switches_are_those_that_perf_records(guest, gatord, load, cpus):
    with gatord.recording("--collector", "perf", *NO_PMU) as perfs:
        with gatord.recording("-d", *NO_PMU) as built:
            tids = load.fire("pingpong", [(cpus[1], 200)] * 2).tids
    assert collector_of(built.process) == expected_feed(guest, "auto")
    switches = assert_same_switches(built.capture, perfs.capture, tids, 2_000_000)
    assert len(switches) >= 400 and {SLEEPING, DEAD} <= {s["prev_state"] for s in switches}
    assert_groups_run_forward(built.capture)


@pytest.mark.needs("pmu", "linux 6", "arm64")
@pytest.mark.differs_with("growing trace pages")
def test_cycles_are_read_at_each_switch(guest, gatord, load, cpus):
    """QEMU counts about a cycle each nanosecond, so each reading can be held against its time."""
    cycles = f"{gatord.cluster()}_ccnt"
    with gatord.recording("-d", "-C", cycles, "-r", "low") as recording:
        tids = load.fire("pingpong", [(cpus[1], 200)] * 2).tids
    capture, key = recording.capture, recording.capture.keys[cycles]
    assert collector_of(recording.process) == expected_feed(guest, "auto")
    assert_groups_run_forward(capture)
    ours = [s for s, _ in switches_of(capture, tids) if s.cpu == cpus[1]]
    steps = sorted((b.reads[key] - a.reads[key]) / (b.time - a.time)
                   for a, b in zip(ours, ours[1:]) if b.time > a.time)
    assert len(steps) >= 300 and steps[len(steps) // 2] == pytest.approx(1, rel=0.2)
    assert carried_total(capture, cycles) >= ours[-1].reads[key] > 0


@pytest.mark.needs("linux 6", "arm64")
@pytest.mark.parametrize("collector", ["auto", "ftrace"])
def test_a_cpu_that_comes_online_misses_no_switch(guest, online, gatord, load, cpus, collector):
    cpu, name = cpus[1], f"{gatord.cluster()}_switch"
    counters = ["-C", name] if collector == "auto" else NO_PMU
    pingpong = load.argv("pingpong", [(cpu, 100)] * 2)

    def times_online():
        so_far = Capture.read(recording.folder, cut_short=True)
        return sum(each == cpu for _, each in so_far.messages[Attrs.CPU_ONLINE])

    guest.set(online, 0)
    with gatord.recording("-d", "--collector", collector, *counters) as recording:
        for done in 1, 2:
            guest.sh(f"echo 1 > {online}; {' '.join(pingpong)}")
            wait_until(lambda: times_online() == done, "the CPU to be reopened")
            tids = load.fire("pingpong", [(cpu, 100)] * 2).tids
            guest.write(online, 0)
    capture = recording.capture
    assert collector_of(recording.process) == expected_feed(guest, collector)
    samples = [s for s in capture.perf_samples(KEY_SWITCHES) if s.cpu == cpu]
    assert len(samples) >= 800
    assert [s.time for s in samples] == sorted(s.time for s in samples)
    if collector == "auto":
        last = [s.reads for s, _ in switches_of(capture, tids) if s.cpu == cpu]
        assert len({reads[capture.keys[name]] - reads[KEY_SWITCHES] for reads in last}) == 1
