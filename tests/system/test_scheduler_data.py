"""What Streamline's activity chart, heat map and call paths are made from."""

import os
import time

import pytest

from harness import raw
from harness.capture import Capture
from harness.events import CALLS, CALLS_EVENT, COLLECTORS, SUM, write_events
from harness.programs import Totals
from harness.wire import Attrs, Frame
from perf_checks import (KEY_CLOCK, KEY_SWITCHES, KEY_TASKS, problems, renamed_threads,
                         stalled, wait_for_summary)

USER_CONTEXT, KERNEL_CONTEXT = 2**64 - 512, 2**64 - 128
FAULTS = "PERF_COUNT_SW_PAGE_FAULTS"


def test_the_summary_comes_first_with_four_clocks(gatord):
    before = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW), time.time_ns()
    capture = gatord.capture("-S", "yes", "-r", "none", "-x", "yes", "-A", "true")
    realtime, _, origin, _ = capture.summary.clocks
    assert capture.frames[0][0] == Frame.SUMMARY
    assert before[0] < origin < time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    assert before[1] < realtime < time.time_ns()
    assert capture.summary.attributes["uname"] == " ".join([*os.uname(), "GNU/Linux"])
    assert capture.summary.attributes["perf.is_system_wide"] == "1"


def test_every_switch_and_every_name_is_there(gatord, load, cpus):
    with gatord.recording() as recording:
        totals = load.fire("spin", {cpus[0]: 1}, "--name", "odd) name")
        sleeper = load.fire("idle", {cpus[1]: 200}, "--sleep-us", 500)
    capture = recording.capture
    switch = capture.formats["sched_switch"]
    [tid] = sleeper.tids
    sleeps = [s for s in capture.perf_samples(KEY_SWITCHES)
              if s.tid == tid and s.cpu == cpus[1] and switch.read(s.raw, "prev_state") == 1]
    # A sleep that has run out by the time the thread gets there causes no switch.
    assert 150 <= len(sleeps) <= 205
    assert [renamed_threads(capture)[tid] for tid in totals.tids] == ["odd) name"]
    assert os.getpid() in {tid for _, tid, _, _ in capture.messages[Attrs.COMM]}
    assert set(cpus) <= {cpu for _, cpu in capture.messages[Attrs.CPU_ONLINE]}
    assert KEY_CLOCK not in capture.attrs
    assert not capture.messages[Attrs.MAPS] and not capture.messages[Attrs.KALLSYMS]


@pytest.mark.parametrize("rate, hz", [("low", 101), ("normal", 1009), ("high", 10007)])
def test_pc_samples_come_at_the_rate_with_what_resolves_them(gatord, load, cpus, rate, hz):
    capture = gatord.capture("-S", "yes", "-r", rate, "-u", "yes", "-x", "yes",
                             "-A", *load.argv("spin", {cpus[0]: 200}))
    tids = Totals(capture.process.stdout).tids
    samples = [s for s in capture.perf_samples(KEY_CLOCK) if s.tid in tids]
    assert capture.attrs[KEY_CLOCK].period == 10**9 // hz
    assert len(samples) >= 5
    assert all(s.ip in s.callchain for s in samples)
    assert any(b"/load\0" in r.body for r in capture.perf_records(raw.RECORD_MMAP2))
    maps = {pid: text for pid, _, text in capture.messages[Attrs.MAPS]}
    assert "[stack]" in maps[os.getpid()]
    [symbols] = capture.messages[Attrs.KALLSYMS]
    assert " T schedule\n" in symbols


def test_without_the_scheduler_trace_there_are_only_counters(gatord):
    capture = gatord.capture("-S", "yes", "--scheduler-trace", "no", "-C", FAULTS,
                             "-x", "yes", "-A", "true")
    assert set(capture.frame_counts()) == {Frame.SUMMARY, Frame.BLOCK_COUNTER}
    assert capture.total(FAULTS) > 0


def test_a_per_thread_counter_still_gets_its_threads_named(gatord, load, load_events, cpus):
    with gatord.recording("-E", load_events, "-C", SUM, "--scheduler-trace", "no") as recording:
        totals = load.fire("signal", {cpus[0]: 10}, "--name", "sender")
    capture = recording.capture
    assert set(capture.attrs) == {KEY_TASKS}
    assert [renamed_threads(capture)[tid] for tid in capture.per_thread(SUM)] == ["sender"]
    assert capture.per_thread(SUM) == totals.sum_per_thread
    assert not capture.perf_samples() and not list(capture.perf_records(raw.RECORD_MMAP2))


@pytest.mark.parametrize("inherit", ["yes", "no"])
def test_an_application_capture_follows_only_the_application(gatord, load, cpus, inherit):
    capture = gatord.capture("-I", inherit, "-r", "normal", "-A",
                             *load.argv("spin", {cpus[0]: 60, cpus[1]: 60}, "--main"))
    tids = Totals(capture.process.stdout).tids
    [(first, *_)] = capture.messages[Attrs.COMM]
    assert {s.tid for s in capture.perf_samples(KEY_CLOCK)} == (tids if inherit == "yes"
                                                                else {first})
    assert [pid for pid, _, _ in capture.messages[Attrs.MAPS]] == [first]


@pytest.mark.parametrize("exclude_kernel", ["yes", "no"])
def test_off_cpu_time_puts_a_stack_on_each_switch(gatord, load, cpus, exclude_kernel):
    capture = gatord.capture("-Y", "yes", "-k", exclude_kernel, "-r", "none", "-A",
                             *load.argv("idle", {cpus[0]: 20}, "--sleep-us", 2000))
    [tid] = Totals(capture.process.stdout).tids
    stacks = [s.callchain for s in capture.perf_samples(KEY_SWITCHES) if s.tid == tid]
    assert sum(USER_CONTEXT in stack for stack in stacks) >= 15
    assert any(KERNEL_CONTEXT in stack for stack in stacks) == (exclude_kernel == "no")
    assert len(list(capture.perf_records(raw.RECORD_SWITCH))) >= 30


def test_lost_scheduler_records_are_reported_apart(local, gatord, gavial, load, load_events, cpus):
    with gatord.recording("-E", load_events, "-C", SUM, "-Z", 16) as recording:
        with stalled(local, recording.process):
            load.fire("pingpong", [(cpus[0], 2000), (cpus[0], 2000)])
            totals = load.fire("signal", {cpus[1]: 20})
    report = gavial.run("report", "--json", recording.folder).json()
    assert problems(report).keys() == {"lost_scheduler"}
    assert problems(report)["lost_scheduler"] > 3000
    assert recording.capture.total(SUM) == totals.sum and recording.capture.lost == 0


@pytest.mark.parametrize("flags, log, kind, strays", [
    ([], None, "lost_events", 0),
    ([], "stacks", "lost_stacks", 0),
    # Forwarded records share their ring with those of the threads' exits.
    (["--forward-raw"], None, "lost_events", 4)])
def test_a_loss_that_no_later_record_reports_is_counted(local, gatord, gavial, load, cpus, tmp_path,
                                                        flags, log, kind, strays):
    events = write_events(tmp_path / "events.xml", CALLS_EVENT | {"log": log})
    held, folder = load.hold("fadvise", {cpus[1]: 5000}, "--early"), tmp_path / "lossy.apc"
    daemon = gatord.start("-o", folder, "-E", events, "-C", CALLS, *COLLECTORS["perf"], "-Z", 4,
                          "--scheduler-trace", "no", *flags, "-i", held.pid)
    wait_for_summary(folder)
    with stalled(local, daemon):
        held.go()
    assert daemon.wait() == 0, daemon

    report = gavial.run("report", "--json", folder).json()
    received = report["counters"][CALLS]["total"]
    assert 0 < received < 1000
    assert 5000 <= received + problems(report)[kind] <= 5000 + strays
    lost = problems(report).get("lost_events", 0)
    assert Capture.read(folder).lost == report["counters"]["Capture_lost_events"]["total"] == lost


def test_a_tracepoint_that_weighs_its_hits_counts_each_once(gatord, load, cpus, tmp_path):
    event = {"tracepoint": "sched/sched_stat_runtime"}
    events = write_events(tmp_path / "events.xml", event | {"counter": "ftrace_hits"})
    capture = gatord.capture("-E", events, "-C", "ftrace_hits", *COLLECTORS["perf"], "-r", "none",
                             "-A", *load.argv("spin", {cpus[0]: 50}))
    # The weight is the run time in nanoseconds: 50 million here.
    assert 0 < capture.total("ftrace_hits") < 20_000
    assert capture.lost == 0


def test_too_few_descriptors_are_explained(local, gatord, load, cpus, tmp_path):
    held = load.hold("idle", [(cpus[0], 1)] * 40, "--early")
    process = local.run("sh", "-c", 'ulimit -n 100; exec "$@"', "sh", gatord.path,
                        "-o", tmp_path / "none.apc", "-i", held.pid, status=1)
    assert "threads: 41" in process.stderr and "ulimit -n" in process.stderr
