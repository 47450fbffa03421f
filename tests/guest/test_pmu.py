"""Counters of the CPU itself. QEMU counts cycles, at about 1 GHz."""

import statistics

import pytest

from harness.events import write_events
from perf_checks import KEY_CLOCK, carried_total, problems

SAMPLE_REGS_USER = 0x1000


@pytest.fixture
def cluster(gatord):
    return gatord.cluster()


@pytest.mark.needs("pmu")
def test_cycles_ride_in_the_scheduler_group(guest, gatord, gavial, load, cpus, cluster):
    cycles = f"{cluster}_ccnt"
    with gatord.recording("-C", f"{cycles},{cluster}_cnt0:0x11") as recording:
        load.fire("spin", {cpus[1]: 100})
    capture = recording.capture
    report = gavial.run("report", "--json", recording.folder).json()
    part = int(guest.sh("grep -m1 'CPU part' /proc/cpuinfo").split()[-1], 16)
    core = 0x41000 | part, cluster.partition("_")[2].replace("_", "-")
    assert capture.core_names == dict.fromkeys(guest.cpus, core)
    for name in cycles, f"{cluster}_cnt0":
        assert 50e6 < carried_total(capture, name) <= report["counters"][name]["total"]
        assert not capture.values(name)
    watchdog = int(guest.sh("cat /proc/sys/kernel/nmi_watchdog || echo 0"))
    slots = [c.get("name") for c in capture.counters.iter("counter") if "_cnt" in c.get("name")]
    assert slots == [f"{cluster}_cnt{slot}" for slot in range(6 - watchdog)]
    events = capture.events.find(f"category[@counter_set='{cluster}_cnt']")
    assert events.find("event[@name='CPU cycles']").get("event") == "0x11"


@pytest.mark.needs("pmu")
def test_cycles_of_an_application(gatord, load, cpus, cluster):
    cycles = f"{cluster}_ccnt"
    capture = gatord.capture("-C", cycles, "-N", 2, "-k", "no", "-r", "none",
                             "-A", *load.argv("spin", {cpus[1]: 200}))
    per_cpu = capture.per_cpu(cycles)
    assert per_cpu[cpus[1]] > 100e6 and max(per_cpu, key=per_cpu.get) == cpus[1]
    assert sum("_cnt" in c.get("name") for c in capture.counters.iter("counter")) == 2


@pytest.mark.needs("pmu", "32-bit programs")
def test_sampling_on_cycles(gatord, load, cpus, cluster):
    cycles = f"{cluster}_ccnt"
    client = gatord.serve().connect()
    client.start([{"counter": cycles, "count": 10_000_000}], sample_rate="normal",
                 call_stack_unwinding="yes")
    totals = load.fire("spin", {cpus[1]: 200})
    capture = client.stop()
    key = capture.keys[cycles]
    assert sum(s.tid in totals.tids and s.ip in s.callchain for s in capture.perf_samples(key)) >= 5
    assert capture.attrs[key].sample_type & SAMPLE_REGS_USER
    registers = int.from_bytes(capture.attrs[key].bytes[80:88], "little")
    assert registers == 2**33 - 1, "a 32-bit gatord samples the registers of the 64-bit kernel"
    assert KEY_CLOCK not in capture.attrs


def pmu_report(gatord, gavial, tmp_path, events, *flags):
    entries = [{"counter": f"pmu_{i}", "pmu": pmu, "class": "delta", "proc": "no"}
               for i, pmu in enumerate(events)]
    names = [entry["counter"] for entry in entries]
    capture = gatord.capture("-E", write_events(tmp_path / "pmu.xml", *entries), "-r", "none",
                             "-C", ",".join(names), *flags)
    report = gavial.run("report", "--json", capture.folder).json()
    return [capture.total(name) for name in names], problems(report)


@pytest.mark.needs("pmu")
def test_events_in_perfs_syntax(guest, gatord, gavial, load, cpus, tmp_path):
    pmu = guest.sh("cd /sys/bus/event_source/devices; ls -d armv*").split()[0].split("/")[-1]
    events = ["cycles", f"{pmu}/cpu_cycles/", f"{pmu}/event=0x11/", "r11"]
    totals, found = pmu_report(gatord, gavial, tmp_path, events,
                               "-A", *load.argv("spin", {cpus[0]: 150, cpus[1]: 150}))
    assert totals[0] > 100e6 and totals == pytest.approx([totals[0]] * 4, rel=0.2)
    assert "estimated" not in found


@pytest.mark.needs("pmu")
@pytest.mark.parametrize("whole", ["yes", "no"])
def test_events_that_take_turns_are_scaled_and_marked(gatord, gavial, load, cpus, tmp_path, whole):
    """Fourteen events share seven counters at most, so an unscaled count is half the truth."""
    (clock, *totals), found = pmu_report(gatord, gavial, tmp_path, ["cpu-clock"] + ["cycles"] * 14,
                                         "-S", whole, "-x", "yes",
                                         "-A", *load.argv("spin", {cpus[1]: 1000}))
    print("cycles for each nanosecond:", [total / clock for total in totals])
    assert found["estimated"] == 14
    if whole == "no":
        assert statistics.median(totals) == pytest.approx(clock, rel=0.3)


@pytest.mark.needs("test modules", "arm")
def test_frequency_follows_the_tracepoint(guest, gatord, cluster):
    frequency = f"{cluster}_freq"
    guest.insmod("fake_thermal")
    with gatord.recording("-C", frequency) as recording:
        for khz in 600_000, 4_500_000:
            guest.write("/sys/module/fake_thermal/parameters/frequency", khz)
    for cpu in guest.cpus:
        assert [v.value for v in recording.capture.values(frequency) if v.cpu == cpu] == [
            600_000_000, 4_500_000_000]
