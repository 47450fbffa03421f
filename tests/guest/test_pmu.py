"""Counters of the CPU itself. QEMU's Cortex-A53 counts cycles, at about 1 GHz."""

import pytest

from perf_checks import KEY_CLOCK, carried_total

CLUSTER = "ARMv8_Cortex_A53"
CYCLES, SLOT, FREQUENCY = f"{CLUSTER}_ccnt", f"{CLUSTER}_cnt0", f"{CLUSTER}_freq"
SAMPLE_REGS_USER = 0x1000

on_arm = pytest.mark.guests("arm64-6.1", "arm64-6.12", "armhf-6.1")


@on_arm
def test_cycles_ride_in_the_scheduler_group(guest, gatord, gavial, load, cpus):
    with gatord.recording("-C", f"{CYCLES},{SLOT}:0x11") as recording:
        load.fire("spin", {cpus[1]: 100})
    capture = recording.capture
    report = gavial.run("report", "--json", recording.folder).json()
    assert capture.core_names == {cpu: (0x41D03, "Cortex-A53") for cpu in range(4)}
    for name in CYCLES, SLOT:
        assert 50e6 < carried_total(capture, name) <= report["counters"][name]["total"]
        assert not capture.values(name)
    watchdog = int(guest.sh("cat /proc/sys/kernel/nmi_watchdog || echo 0"))
    slots = [c.get("name") for c in capture.counters.iter("counter") if "_cnt" in c.get("name")]
    assert slots == [f"{CLUSTER}_cnt{slot}" for slot in range(6 - watchdog)]
    events = capture.events.find(f"category[@counter_set='{CLUSTER}_cnt']")
    assert events.find("event[@name='CPU cycles']").get("event") == "0x11"


@pytest.mark.guests("arm64-6.1")
def test_cycles_of_an_application(gatord, load, cpus):
    capture = gatord.capture("-C", CYCLES, "-N", 2, "-k", "no", "-r", "none",
                             "-A", *load.argv("spin", {cpus[1]: 200}))
    per_cpu = capture.per_cpu(CYCLES)
    assert per_cpu[cpus[1]] > 100e6 and max(per_cpu, key=per_cpu.get) == cpus[1]
    assert sum("_cnt" in c.get("name") for c in capture.counters.iter("counter")) == 2


@pytest.mark.guests("armhf-6.1")
def test_sampling_on_cycles(gatord, load, cpus):
    client = gatord.serve().connect()
    client.start([{"counter": CYCLES, "count": 10_000_000}], sample_rate="normal",
                 call_stack_unwinding="yes")
    totals = load.fire("spin", {cpus[1]: 200})
    capture = client.stop()
    key = capture.keys[CYCLES]
    assert sum(s.tid in totals.tids and s.ip in s.callchain for s in capture.perf_samples(key)) >= 5
    assert capture.attrs[key].sample_type & SAMPLE_REGS_USER
    assert KEY_CLOCK not in capture.attrs


@pytest.mark.guests("amd64-6.1")
def test_a_pmu_that_does_not_open_is_not_offered(gatord, tmp_path):
    process = gatord.run("-o", tmp_path / "none.apc", "-t", 1, "-C", "Perf_Hardware_ccnt", status=1)
    assert "no PMU" in process.stderr


@pytest.mark.guests("arm64-6.1")
def test_frequency_follows_the_tracepoint(guest, gatord):
    guest.insmod("fake_thermal")
    with gatord.recording("-C", FREQUENCY) as recording:
        for khz in 600_000, 4_500_000:
            guest.write("/sys/module/fake_thermal/parameters/frequency", khz)
    for cpu in guest.cpus:
        assert [v.value for v in recording.capture.values(FREQUENCY) if v.cpu == cpu] == [
            600_000_000, 4_500_000_000]
