"""Long runs that look for growth. scripts/soak runs them; CI does not."""

import os
import re
import time
from collections import Counter, namedtuple

import pytest

from harness import wait_until
from harness.events import OFFSETS, SUM
from harness.tracing import descendants

CAPTURES = int(os.environ.get("SOAK_CAPTURES", 1000))
SECONDS = int(os.environ.get("SOAK_SECONDS", 600))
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
    wait_until(lambda: not descendants(machine, daemon.pid), "the capture's process to end")
    return usage(machine, tracing, [daemon.pid])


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
