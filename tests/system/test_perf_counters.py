"""The counters that perf counts, other than those of a PMU, which only the guests have."""

import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from harness import need_tool
from harness.capture import Capture
from harness.wire import Frame
from perf_checks import KEY_CLOCK, KEY_SWITCHES, carried_total

SOFTWARE = [f"PERF_COUNT_SW_{name}" for name in (
    "CPU_CLOCK TASK_CLOCK CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS PAGE_FAULTS_MAJ "
    "PAGE_FAULTS_MIN ALIGNMENT_FAULTS EMULATION_FAULTS").split()]
TASK_CLOCK, SWITCHES, FAULTS = SOFTWARE[1], SOFTWARE[2], SOFTWARE[4]


@pytest.fixture
def cluster(gatord):
    return ET.fromstring(gatord.run("--print", "counters.xml").stdout).find("cluster").get("name")


def test_software_counters_give_values_for_an_application(gatord, load, cpus):
    capture = gatord.capture("-C", ",".join(SOFTWARE), "-r", "none",
                             "-A", *load.argv("spin", {cpus[0]: 150, cpus[1]: 50}, "--forks",
                                              "--sleep-us", 500))
    assert all(capture.values(name) for name in SOFTWARE)
    # Each step spins for a millisecond of CPU time, and then sleeps.
    assert capture.per_cpu(TASK_CLOCK)[cpus[0]] >= 140e6
    assert capture.per_cpu(TASK_CLOCK)[cpus[1]] >= 45e6
    assert capture.total(SWITCHES) >= 150
    assert capture.total(FAULTS) >= capture.total("PERF_COUNT_SW_PAGE_FAULTS_MIN") > 20


def test_page_faults_are_exact(gatord):
    def faults(pages):
        script = ("import mmap; m = mmap.mmap(-1, 3000 * mmap.PAGESIZE)\n"
                  "m.madvise(mmap.MADV_NOHUGEPAGE)\n"
                  f"for i in range({pages}): m[i * mmap.PAGESIZE] = 1")
        return gatord.capture("-C", FAULTS, "-r", "none",
                              "-A", sys.executable, "-S", "-c", script).total(FAULTS)

    # Address randomisation moves the interpreter's own count by a few.
    assert faults(3000) - faults(1000) == pytest.approx(2000, abs=40)


def test_counters_ride_in_scheduler_samples_and_are_not_sent_twice(gatord, gavial, load, cpus,
                                                                   cluster):
    names = [f"{cluster}_{suffix}" for suffix in ("switch", "irq", "softirq")]
    with gatord.recording("-C", ",".join(names)) as recording:
        load.fire("pingpong", [(cpus[0], 1000), (cpus[0], 1000)])
    capture = recording.capture
    report = gavial.run("report", "--json", recording.folder).json()
    assert not any(capture.values(name) for name in names)
    assert all(carried_total(capture, name) <= report["counters"][name]["total"] for name in names)
    assert report["counters"][names[0]]["total"] == len(capture.perf_samples(KEY_SWITCHES)) >= 2000


def test_without_scheduler_samples_they_come_as_values(gatord, load, cpus, cluster):
    name = f"{cluster}_switch"
    with gatord.recording("-C", name, "--scheduler-trace", "no") as recording:
        load.fire("pingpong", [(cpus[1], 1000), (cpus[1], 1000)])
    assert recording.capture.per_cpu(name)[cpus[1]] >= 2000
    assert Frame.PERF_DATA not in recording.capture.frame_counts()


def test_a_count_samples_on_the_event_in_place_of_the_clock(gatord, load, cpus):
    client = gatord.serve().connect()
    client.start([{"counter": SWITCHES, "count": 100}], sample_rate="normal")
    load.fire("pingpong", [(cpus[0], 2000), (cpus[0], 2000)])
    capture = client.stop()
    key = capture.keys[SWITCHES]
    counts = [s.reads[key] for s in capture.perf_samples(key) if s.cpu == cpus[0]]
    assert len(counts) >= 40 and counts == list(range(100, 100 * len(counts) + 1, 100))
    assert KEY_CLOCK not in capture.attrs and not capture.values(SWITCHES)


def test_frequency_starts_from_cpufreq_and_is_polled_where_no_tracepoint_fires(local, gatord,
                                                                               cluster, tmp_path):
    cpu, folder = "/sys/devices/system/cpu/cpu0", tmp_path / "frequency.apc"
    reading = f"{cpu}/cpufreq/scaling_cur_freq"
    if Path(reading).exists():
        pytest.skip("optional: this machine's own cpufreq driver would report changes too")
    local.run(need_tool("unshare"), "--mount", "sh", "-ec",
              f"mount -t tmpfs none {cpu}; mkdir {cpu}/cpufreq; echo 1200000 > {reading}; "
              'exec "$@"', "sh", gatord.path, "-o", folder, "-r", "none", "-C", f"{cluster}_freq",
              "-A", "sh", "-c", f"echo 800000 > {reading}; sleep 1")
    values = [v for v in Capture.read(folder).values(f"{cluster}_freq") if v.cpu == 0]
    assert values[0] == (0, 0, 0, 1_200_000_000)
    assert values[1].value == 800_000_000
