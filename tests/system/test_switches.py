"""Scheduler data through BPF and ftrace: the samples that gatord builds, and their compact form."""

import sys

import pytest

from harness import raw
from harness.capture import Capture
from harness.programs import Totals
from harness.wire import Frame, Reader
from perf_checks import KEY_CLOCK, KEY_SWITCHES, carried_total, problems, stalled
from switch_checks import (DEAD, SLEEPING, STOPPED, assert_groups_run_forward,
                           assert_same_switches, collector_of, switches_of)

FEEDS = {"bpf": "auto", "ftrace": "ftrace"}
EXTENDED = b"VERSION 950\nGAVIAL 1\nSTREAMLINE\n"

STOPS_ITSELF = """
import os, signal
child = os.fork()
if not child:
    os.nice(5)
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(0)
os.waitpid(child, os.WUNTRACED)
os.kill(child, signal.SIGCONT)
os.waitpid(child, 0)
print(child)
"""


def pingpong(cpu, steps):
    return "pingpong", [(cpu, steps)] * 2


@pytest.mark.parametrize("feed", FEEDS)
def test_the_switches_are_those_that_perf_records(local, gatord, load, cpus, feed):
    with gatord.recording("--collector", "perf", "-r", "low") as perfs:
        with gatord.recording("-d", "--collector", FEEDS[feed], "-r", "low") as built:
            tids = load.fire(*pingpong(cpus[0], 500), "--name", "fifteen letters").tids
            tids |= load.fire("idle", {cpus[1]: 20}, "--sleep-us", 500).tids
            tids.add(int(local.run(sys.executable, "-Sc", STOPS_ITSELF).stdout))
    assert collector_of(built.process) == feed
    switches = assert_same_switches(built.capture, perfs.capture, tids, 20_000)
    assert len(switches) >= 1000
    assert {SLEEPING, STOPPED, DEAD} <= {s["prev_state"] for s in switches}
    assert b"fifteen letters" in {s["next_comm"] for s in switches}
    assert_groups_run_forward(built.capture)


@pytest.mark.parametrize("feed", FEEDS)
def test_other_records_lie_between_the_right_switches(gatord, load, cpus, feed):
    with gatord.recording("--collector", FEEDS[feed], "-r", "high") as recording:
        tids = load.fire(*pingpong(cpus[0], 2000)).tids
    capture = recording.capture
    layout = capture.formats["sched_switch"]
    running, agreed = None, []
    for sample in (s for s in capture.perf_samples() if s.cpu == cpus[0]):
        if sample.key == KEY_SWITCHES:
            running = layout.read(sample.raw, "next_pid")
        elif sample.tid in tids:
            agreed.append(sample.tid == running)
    # The clock of BPF may be slewed.
    assert len(agreed) >= 10 and sum(agreed) >= len(agreed) * (0.9 if feed == "bpf" else 1)


def test_counters_are_read_at_each_switch(gatord, gavial, load, cpus):
    name = gatord.run("--print", "counters").stdout.partition("_switch")[0].split()[-1] + "_switch"
    with gatord.recording("-d", "-C", name, "-r", "normal") as recording:
        load.fire(*pingpong(cpus[0], 500))
    capture, key = recording.capture, recording.capture.keys[name]
    assert collector_of(recording.process) == "bpf"
    assert_groups_run_forward(capture)
    # Once both run, the counter and the leader count the same thing.
    samples = [s for s in capture.perf_samples(KEY_SWITCHES) if s.cpu == cpus[0]][-1000:]
    assert len({s.reads[key] - s.reads[KEY_SWITCHES] for s in samples}) == 1
    total = gavial.run("report", "--json", recording.folder).json()["counters"][name]["total"]
    assert 1000 <= carried_total(capture, name) <= total

    ftrace = gatord.capture("-d", "-S", "yes", "-C", name, "--collector", "ftrace", "-x", "yes",
                            "-A", "true")
    assert collector_of(ftrace.process) == "perf"


@pytest.mark.parametrize("feed", FEEDS)
def test_each_lost_switch_is_counted_on_its_cpu(local, gatord, gavial, load, cpus, feed):
    with gatord.recording("--collector", FEEDS[feed], "-Z", 16) as recording:
        with stalled(local, recording.process):
            tids = load.fire(*pingpong(cpus[0], 3000)).tids
    capture = recording.capture
    [problem] = gavial.run("report", "--json", recording.folder).json()["verdict"]["problems"]
    marked = sum(int.from_bytes(r.body[8:16], "little")
                 for r in capture.perf_records(raw.RECORD_LOST) if r.cpu == cpus[0])
    received = [s for s in capture.perf_samples(KEY_SWITCHES) if s.cpu == cpus[0]]
    assert problem["kind"] == "lost_scheduler" and problem["count"] >= marked
    assert "WARN: records are being lost: scheduler data" in recording.process.stderr
    assert problem["count"] + len(switches_of(capture, tids)) >= 6000 > len(received)
    assert 0 <= received[-1].reads[KEY_SWITCHES] - len(received) <= marked


def test_stacks_on_switches_and_pid_namespaces_are_left_to_perf(local, gatord, load, cpus):
    capture = gatord.capture("-d", "-S", "yes", "-Y", "yes", "-r", "none", "-x", "yes", "-A",
                             *load.argv("idle", {cpus[0]: 20}, "--sleep-us", 2000))
    [tid] = Totals(capture.process.stdout).tids
    assert sum(bool(s.callchain) for s in capture.perf_samples(KEY_SWITCHES) if s.tid == tid) >= 15
    inside = local.run("unshare", "--pid", "--fork", "--mount-proc", gatord.path, "-d", "-o",
                       local.new_path("inside.apc"), "-S", "yes", "-x", "yes", "-A", "true")
    assert collector_of(inside) == "perf"


def test_only_an_extended_host_that_asks_gets_the_compact_form(gatord, load, cpus):
    daemon = gatord.serve()

    def frames(**how):
        handshake = {"handshake": EXTENDED} if how.pop("extended") else {}
        client = daemon.connect(**handshake)
        client.start([], sample_rate="none", **how)
        load.fire(*pingpong(cpus[0], 5000))
        return client.stop()

    for capture in frames(extended=False, compact_perf="yes"), frames(extended=True):
        assert Frame.COMPACT_PERF not in capture.frame_counts()
        assert capture.frame_counts()[Frame.PERF_DATA]
    capture = frames(extended=True, compact_perf="yes")
    assert Frame.PERF_DATA not in capture.frame_counts()
    sizes = [switch_bytes(frame) for kind, frame in capture.frames if kind == Frame.COMPACT_PERF]
    count, size = map(sum, zip(*sizes))
    assert count >= 10_000 and size <= 8 * count


def switch_bytes(frame):
    """Walks a frame by docs/protocol.md: its switches, and its bytes but those of other records."""
    reader = Reader(frame)
    reader.packed(), reader.packed()
    count, size = 0, len(frame)
    while reader:
        start, code = reader.at, reader.packed()
        if code < 8:
            reader.take(1)
            numbers, count = 1 + bin(code).count("1"), count + 1
        elif code == 8:
            _, _, has_clock, counters, _ = (reader.packed() for _ in range(5))
            assert counters == 0
            numbers = 1 + has_clock
        elif code == 11:
            numbers = reader.packed()
        else:
            numbers = 0
            reader.take(1)
            if code == 9:
                reader.packed(), reader.packed(), reader.take(reader.packed())
        for _ in range(numbers):
            reader.packed()
        size -= (reader.at - start) * (code == 11)
    return count, size


def test_gavial_writes_the_full_form_into_its_folder(gatord, gavial, load, cpus, tmp_path):
    folder = tmp_path / "linked.apc"
    with gatord.recording("--collector", "perf", "-r", "normal") as perfs:
        done = gavial.run("record", "-o", folder, "--sample-rate", "normal", "--",
                          *load.argv(*pingpong(cpus[0], 3000)))
    capture = Capture.read(folder)
    assert Frame.COMPACT_PERF not in capture.frame_counts() and capture.perf_samples(KEY_CLOCK)
    switches = assert_same_switches(capture, perfs.capture, Totals(done.stdout).tids, 20_000)
    assert len(switches) >= 6000
    assert_groups_run_forward(capture)
    assert not problems(gavial.run("report", "--json", folder).json())
