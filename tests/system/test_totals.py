"""The main promise: a known load gives exact totals, through each collector, live and local."""

import os
import re
import time

import pytest

from harness.events import (CALLS, COLLECTORS, HITS, HITS_EVENT, OFFSETS, SUM, SUM_EVENT,
                            write_events)
from harness.totals import assert_hits, assert_sums, capture_load, collector_flags
from harness.tracing import descendants

each_collector = pytest.mark.parametrize("collector", COLLECTORS)


@each_collector
@pytest.mark.parametrize("mode", ["live", "local"])
def test_count_and_sums_are_exact(gatord, load, cpus, tmp_path, collector, mode):
    flags = collector_flags(collector, write_events(tmp_path / "e.xml", SUM_EVENT, HITS_EVENT))
    counts = [(cpus[0], 2000), (cpus[1], 1000), (cpus[0], 777), (cpus[1], 1)]
    totals, capture = capture_load(gatord, mode, flags, [SUM, HITS],
                                   lambda: load.fire("signal", counts))
    assert totals.sum == 1_001_000 + 500_500 + 302_253 + 1
    assert_sums(capture, SUM, totals)
    assert_hits(capture, HITS, totals)


def peak_resident_kb(machine, pid):
    return [int(re.search(r"VmHWM:\s*(\d+)", machine.read(f"/proc/{process}/status"))[1])
            for process in [pid, *descendants(machine, pid)]]


@pytest.mark.parametrize("choice", ["auto", "ftrace"])
def test_five_million_events_at_full_speed(gatord, load, local, cpus, load_events, choice):
    if os.environ.get("GAVIAL_SANITIZE"):
        pytest.skip("optional: a sanitizer changes both speed and memory")
    daemon = gatord.serve("-E", load_events, "--collector", choice)
    client = daemon.connect()
    client.start([CALLS, OFFSETS])
    totals = load.fire("fadvise", {cpu: 2_500_000 for cpu in cpus})
    peaks_kb = peak_resident_kb(local, daemon.pid)
    capture = client.stop()
    assert capture.total(CALLS) == 5_000_000
    assert_sums(capture, OFFSETS, totals)
    assert len(peaks_kb) >= 2 and sum(peaks_kb) < 32 * 1024


@each_collector
def test_negative_and_64_bit_values(gatord, load, cpus, load_events, collector):
    def fire():
        return (load.fire("signal", {cpus[0]: 100}, "--value", -2**31),
                load.fire("fadvise", {cpus[1]: 3}, "--value", 2**61 + 1))

    (negative, wide), capture = capture_load(
        gatord, "local", collector_flags(collector, load_events), [SUM, OFFSETS], fire)
    assert (negative.sum, wide.sum) == (-100 * 2**31, 3 * (2**61 + 1))
    assert_sums(capture, SUM, negative)
    assert_sums(capture, OFFSETS, wide)


@each_collector
def test_counters_share_a_tracepoint(gatord, load, cpus, tmp_path, collector):
    copies = [SUM_EVENT | {"counter": f"ftrace_copy_{n}"} for n in range(20)]
    folded = SUM_EVENT | {"counter": "ftrace_folded", "per_cpu": "no", "proc": "no"}
    number = SUM_EVENT | {"counter": "ftrace_number", "arg": "sig", "regex": r" sig=(\d+)\s"}
    events = [*copies, folded, number]
    totals, capture = capture_load(
        gatord, "local", collector_flags(collector, write_events(tmp_path / "e.xml", *events)),
        [event["counter"] for event in events],
        lambda: load.fire("signal", {cpus[0]: 300, cpus[1]: 500}))
    for copy in copies:
        assert_sums(capture, copy["counter"], totals)
    assert capture.per_cpu("ftrace_folded") == {0: totals.sum}
    assert capture.per_thread("ftrace_folded") == {0: totals.sum}
    assert capture.per_thread("ftrace_number", only=totals.tids) == {
        tid: 23 * count for tid, count in totals.count_per_thread.items()}


@each_collector
def test_resolution_zero_sends_each_hit_in_order(gatord, load, cpus, load_events, collector):
    flags = [*collector_flags(collector, load_events), "--resolution", "0"]
    totals, capture = capture_load(gatord, "live", flags, [SUM],
                                   lambda: load.fire("signal", {cpu: 1000 for cpu in cpus}))
    for worker in totals.workers:
        hits = [value for value in capture.values(SUM) if value.tid == worker.tid]
        assert [hit.value for hit in hits] == list(range(1, 1001))
        assert {hit.cpu for hit in hits} == {worker.cpu}
        assert [hit.time for hit in hits] == sorted(hit.time for hit in hits)


@each_collector
def test_values_are_stamped_when_they_happened(gatord, load, cpus, load_events, collector):
    def fire():
        before = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        load.fire("signal", {cpus[0]: 5000})
        return before, time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)

    (before, after), capture = capture_load(
        gatord, "local", collector_flags(collector, load_events), [SUM], fire)
    origin, bin_ns = capture.summary.clocks[2], 1_000_000
    times = [origin + value.time for value in capture.values(SUM) if value.value]
    assert before - bin_ns <= min(times) and max(times) <= after + bin_ns
    assert len(times) <= (after - before) // bin_ns + 2, "hits are summed into bins of 1 ms"


@pytest.mark.parametrize("name", ["a b-1 [002] c:", "x: 1.5: y-7", "two\nlines"])
def test_task_names_do_not_confuse_the_text_collector(gatord, load, cpus, load_events, name):
    totals, capture = capture_load(
        gatord, "local", collector_flags("text", load_events), [SUM],
        lambda: load.fire("signal", {cpus[1]: 200}, "--name", name, "--forks", "--sleep-us", 50))
    assert_sums(capture, SUM, totals)


@each_collector
def test_the_kernel_is_left_as_it_was(gatord, load, cpus, load_events, tracing, collector):
    def fire():
        load.fire("signal", {cpus[0]: 10})
        return tracing.instances()

    before = tracing.snapshot()
    instances, _ = capture_load(gatord, "local", collector_flags(collector, load_events), [SUM],
                                fire)
    assert bool(instances) == (collector != "perf")
    assert tracing.snapshot() == before
