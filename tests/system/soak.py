"""Long runs that look for growth. scripts/soak runs them; CI does not."""

import os
import random
import re
import signal
import time
from collections import Counter, namedtuple

import pytest

from harness import wait_until
from harness.capture import Capture
from harness.events import OFFSETS, SUM, SUM_EVENT, write_events
from harness.snapshots import await_snapshot, snapshots_in, whole_report
from harness.tracing import descendants
from serving import has_ended

CAPTURES = int(os.environ.get("SOAK_CAPTURES", 1000))
SECONDS = int(os.environ.get("SOAK_SECONDS", 600))
KILLS = max(CAPTURES // 5, 10)
# Room for the allocator to settle. A leak of 300 bytes for each of 1,000 captures exceeds it.
SLACK_KB = 256

Usage = namedtuple("Usage", "memory_kb descriptors threads instances")


def usage(machine, tracing, pids):
    def field(name):
        return sum(int(re.search(rf"{name}:\s*(\d+)", machine.read(f"/proc/{pid}/status"))[1])
                   for pid in pids)

    return Usage(field("RssAnon"), sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids),
                 field("Threads"), len(tracing.instances()))


def idle_usage(machine, tracing, daemon):
    """A capture tears down after it has sent its results, so this waits for its process to end."""
    wait_until(lambda: len(descendants(machine, daemon.pid)) == 1, "the listener to be left alone")
    return usage(machine, tracing, [daemon.pid, *descendants(machine, daemon.pid)])


def assert_no_growth(early, late):
    print(f"\nearly: {early}\nlate:  {late}")
    assert late.memory_kb <= early.memory_kb + SLACK_KB
    assert late[1:] == early[1:]


@pytest.mark.time_limit(120 + 5 * CAPTURES)
def test_many_captures_in_a_row(gatord, load, local, tracing, cpus, load_events):
    daemon = gatord.serve("-E", load_events)
    for number in range(CAPTURES):
        client = daemon.connect()
        client.start([SUM], use_efficient_ftrace=("yes", "no")[number % 2])
        assert tracing.instances()
        totals = load.fire("signal", {cpu: 100 + number for cpu in cpus})
        assert client.stop().per_cpu(SUM) == totals.sum_per_cpu
        if number == CAPTURES // 10:
            early = idle_usage(local, tracing, daemon)
    late = idle_usage(local, tracing, daemon)
    assert_no_growth(early, late)
    assert late.instances == 0


@pytest.mark.time_limit(300 + SECONDS)
def test_one_long_capture_under_load(gatord, load, local, tracing, cpus, load_events):
    """Every burst has new threads, so state that is kept for each thread would show."""
    def collect(capture):
        received.update(capture.per_cpu(OFFSETS))
        assert capture.lost == 0
        capture.by_key.clear()
        capture.frames.clear()

    daemon = gatord.serve("-E", load_events)
    client = daemon.connect()
    capture = client.start([OFFSETS], sample_rate="normal", call_stack_unwinding="yes")
    pids = [daemon.pid, *descendants(local, daemon.pid)]
    sent, received, hits, early = Counter(), Counter(), 0, None
    started = time.monotonic()
    while (elapsed := time.monotonic() - started) < SECONDS:
        totals = load.fire("fadvise", [(cpu, 100_000) for cpu in cpus * 4])
        sent.update(totals.sum_per_cpu)
        hits += totals.count
        client.ping()
        collect(capture)
        if not early and elapsed > SECONDS / 4:
            early = usage(local, tracing, pids)
    late = usage(local, tracing, pids)
    collect(client.stop())
    print(f"\n{hits} events in {SECONDS} s")
    assert received == sent
    assert_no_growth(early, late)
    assert idle_usage(local, tracing, daemon).instances == 0


CAP_BYTES = 8 << 20
STEPS = 1000


@pytest.fixture
def flight_recorder(gatord, tmp_path):
    """Starts a daemon for which every signal load fires a trigger."""
    events = write_events(tmp_path / "triggers.xml", SUM_EVENT | {"trigger_above": 0})
    return lambda *flags: gatord.serve(
        "-E", events, "--history", "3s", "-C", "Linux_meminfo_memfree,ftrace_softirq_time",
        "--scheduler-trace", "yes", "--snapshots", tmp_path / "snapshots", "--snapshot-rate-limit",
        0, "--snapshot-cap", CAP_BYTES, *flags)


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("[!.]*/*"))


@pytest.mark.time_limit(300 + SECONDS)
def test_history_and_triggers_stay_flat(flight_recorder, gavial, load, local, tracing, cpus,
                                        tmp_path):
    """Each burst has new threads, and a snapshot that must hold all that they did."""
    def settled_usage():
        wait_until(lambda: not (folder / ".gavial-unfinished").exists(), "the writer to rest")
        return usage(local, tracing, [daemon.pid, *descendants(local, daemon.pid)])

    daemon, folder = flight_recorder("--snapshot-after", "1s"), tmp_path / "snapshots"
    readings, number, started = [], 0, time.monotonic()
    while time.monotonic() - started < SECONDS:
        totals = load.fire("signal", [(cpu, STEPS) for cpu in cpus * 4])
        number += 1
        snapshot = await_snapshot(folder, number)
        whole_report(gavial, snapshot)
        assert Capture.read(snapshot).per_thread(SUM, only=totals.tids) == totals.sum_per_thread
        readings.append(settled_usage())
        assert folder_bytes(folder) <= CAP_BYTES
    print(f"\n{number} snapshots in {SECONDS} s, {daemon.stderr.count('Deleted the')} deleted")
    # What the last seconds take varies with the machine's other work.
    quarter = len(readings) // 4
    assert_no_growth(max(readings[quarter:2 * quarter]), min(readings[-quarter:]))


@pytest.mark.time_limit(120 + 10 * KILLS)
def test_kills_leave_no_half_written_snapshot(flight_recorder, gavial, load, local, cpus, tmp_path):
    """Writing takes a small share of the time, so most kills are aimed at it."""
    folder, checked, unfinished, writing_s = tmp_path / "snapshots", set(), 0, 0.1
    workshop = folder / ".gavial-unfinished"
    for number in range(KILLS):
        daemon = flight_recorder("--snapshot-after", "100ms")
        assert not workshop.exists()
        victims = [daemon.pid, *descendants(local, daemon.pid)]
        load.fire("signal", {cpu: STEPS for cpu in cpus})
        while number % 4 != 3 and not workshop.exists() and "Wrote the" not in daemon.stderr:
            time.sleep(0.001)
        if number % 10:
            time.sleep(random.uniform(0, 0.5 if number % 4 == 3 else 1.2 * writing_s))
        else:
            began = time.monotonic()
            while workshop.exists():
                time.sleep(0.001)
            writing_s = time.monotonic() - began
        for pid in reversed(victims):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, victims)), "the daemon to die")

        unfinished += workshop.exists()
        for snapshot in snapshots_in(folder):
            assert {"0000000000", "gavial.dat", "gavial-snapshot.xml", "captured.xml", "events.xml",
                    "counters.xml"} <= set(os.listdir(snapshot))
            if snapshot not in checked:
                assert whole_report(gavial, snapshot)["counters"][SUM]["total"] > 0
                checked.add(snapshot)
    print(f"\n{KILLS} kills, {unfinished} in mid-write; {len(checked)} snapshots, all whole")
    assert unfinished and checked
    assert flight_recorder().stop() == 0
    assert sorted(folder.iterdir()) == snapshots_in(folder)
