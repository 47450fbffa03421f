"""The built-in entries for residency and ratios, which need idle CPUs, hotplug and a PMU."""

import pytest

FREQUENCY, IDLE = "ftrace_cpu_frequency_residency", "ftrace_cpu_idle_residency"
SET_KHZ = "/sys/module/fake_thermal/parameters/frequency"


def groups(report, name):
    return {series["group"]: series["per_cpu"] for series in report["counters"][name]["series"]
            if not series["part"]}


@pytest.mark.needs("test modules")
def test_frequency_residency_with_a_cpu_that_goes_offline(guest, gatord, gavial, cpus, online):
    guest.insmod("fake_thermal")
    with gatord.recording("-C", FREQUENCY, "--collector", "ftrace") as recording:
        guest.write(SET_KHZ, 600_000)
        guest.set(online, 0)
        guest.sh("sleep 0.5")
        guest.write(SET_KHZ, 900_000)
    report = gavial.run("report", "--json", recording.folder).json()
    times, duration = groups(report, FREQUENCY), report["capture"]["duration_ns"]
    assert set(times) == {"unknown", "600000", "900000"}
    assert report["counters"][FREQUENCY]["per_cpu"][cpus[0]] == duration
    assert times["600000"][cpus[0]] > times["600000"][cpus[1]] > 0
    assert times["900000"][cpus[0]] > times["900000"][cpus[1]] == 0


def test_idle_residency_has_the_time_of_the_idle_spans(guest, gatord, gavial, cpus):
    """It also has the stay that is still going on at the end."""
    with gatord.recording("-C", f"{IDLE},ftrace_idle_time") as recording:
        guest.sh("sleep 0.3")
    report = gavial.run("report", "--json", recording.folder).json()
    stays, spans = groups(report, IDLE), groups(report, "ftrace_idle_time")
    assert sum(map(sum, spans.values())) > 0
    for state, per_cpu in spans.items():
        for cpu in cpus:
            assert per_cpu[cpu] * 0.99 <= stays[state][cpu] <= report["capture"]["duration_ns"]


@pytest.mark.needs("pmu", "known times")
def test_instructions_per_cycle(gatord, gavial, load, cpus):
    with gatord.recording("-C", "derived_ipc") as recording:
        load.fire("spin", {cpus[0]: 50})
    counters = gavial.run("report", "--json", recording.folder).json()["counters"]
    instructions, cycles = (counters[f"pmu_{name}"]["total"] for name in ("instructions", "cycles"))
    assert counters["derived_ipc"]["value"] == pytest.approx(instructions / cycles, rel=1e-12)
    assert instructions > 40e6
