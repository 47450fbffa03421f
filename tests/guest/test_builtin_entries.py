"""The built-in entries for the kernel's subsystems, whose formats differ from kernel to kernel."""

import re
import xml.etree.ElementTree as ET

import pytest

from harness import SOURCE

# The release that has the tracepoint or field.
SINCE = {"ftrace_devfreq_frequency": (5, 11), "ftrace_packet_drops": (5, 17),
         "ftrace_page_cache_folios": (5, 17), "derived_page_cache_pages": (5, 17),
         "ftrace_rpm_residency": (6, 9), "ftrace_rpm_resume_time": (6, 9)}


def record(gatord, gavial, names, work):
    """Through perf, since an emulated CPU takes many seconds to make each trace instance."""
    with gatord.recording("-C", ",".join(names), "--collector", "perf") as recording:
        work()
    counters = gavial.run("report", "--json", recording.folder).json()["counters"]
    return [{series.get("group_name") or series["group"]: series
             for series in counters[name]["series"] if not series["part"]} for name in names]


@pytest.mark.differs_with("linux 6", "growing trace pages")
def test_each_entry_starts_or_says_what_the_kernel_lacks(guest, gatord, gavial):
    release = tuple(map(int, re.findall(r"\d+", guest.read("/proc/sys/kernel/osrelease"))[:2]))
    names = [event.get("counter")
             for event in ET.parse(SOURCE / "events/catalogue/kernel.xml").iter("event")]
    lacking = [name for name in names if release < SINCE.get(name, (0,))]
    verdicts = gatord.run("--check").stdout
    for name in lacking:
        assert re.search(rf"^absent +{name} +\w", verdicts, re.M), verdicts

    # The kernel judges the filters only now.
    names = [name for name in names if name not in lacking]
    found = dict(zip(names, record(gatord, gavial, names, lambda: guest.sh("sleep 0.1"))))
    assert found["ftrace_run_queue_delay"]["sleep"]["durations"]["count"] >= 1


@pytest.mark.needs("test modules")
def test_clocks_supplies_and_runtime_power(guest, gatord, gavial):
    """Each change resumes the device, sets its voltage and clock, and suspends it."""
    guest.insmod("fake_power")
    rates = [600_000_000, 900_000_000, 600_000_000]
    names = ["ftrace_clock_rate", "ftrace_devfreq_frequency", "ftrace_regulator_voltage",
             "ftrace_rpm_resume_calls", "ftrace_rpm_suspend_calls"]
    clocks, devices, supplies, resumes, suspends = record(
        gatord, gavial, names,
        lambda: [guest.write("/sys/module/fake_power/parameters/hz", hz) for hz in rates])
    for level, unit in ((clocks["fake_clock"], 1), (devices["fake_power"], 1),
                        (supplies["fake_supply"], 1000)):
        assert [level[name] * unit for name in ("min", "max", "last")] == rates
        assert level["samples"] == 3
    assert resumes["fake_power"]["total"] == suspends["fake_power"]["total"] == 3


@pytest.mark.needs("linux 6")
def test_packets_that_no_socket_takes(guest, gatord, gavial):
    drops, sites = record(gatord, gavial, ["ftrace_packet_drops", "ftrace_packet_drop_sites"],
                          lambda: guest.sh("for i in 1 2 3; do nc 127.0.0.1 9 || true; done"))
    assert drops["NO_SOCKET"]["total"] == 3
    assert [site["total"] for name, site in sites.items() if name.startswith("tcp_v4_rcv")] == [3]
