"""What is particular to collecting through trace instances."""

import os
import pathlib

import pytest

from harness.events import write_events
from serving import only_child

TRACEFS = pathlib.Path("/sys/kernel/tracing")


def test_markers_are_copied_to_a_private_instance(gatord, tracing, tmp_path):
    """The top-level trace_marker is not ours to write, so this writes the instance's own."""
    events = write_events(tmp_path / "markers.xml",
                          dict(counter="ftrace_marks", regex="^tracing_mark_write: ([0-9]+)$"))
    copies = (TRACEFS / "options/copy_trace_marker").exists()
    with gatord.recording("-E", events, "-C", "ftrace_marks") as recording:
        instances = [TRACEFS / "instances" / name for name in tracing.instances()]
        assert len(instances) == copies
        for instance in instances:
            assert (instance / "options/copy_trace_marker").read_text() == "1\n"
            (instance / "trace_marker").write_text("4200000000\n")
    assert (recording.capture.total("ftrace_marks") >= 4200000000) == copies


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_the_daemons_own_calls_do_not_feed_its_counters_without_bound(gatord, tmp_path, collector):
    """Every hit is sent, and every read and send is a hit; yet a round makes only a few."""
    events = write_events(tmp_path / "calls.xml",
                          dict(counter="ftrace_calls", tracepoint="raw_syscalls/sys_enter",
                               filter='comm == "gatord-drain" || comm == "gatord-sender"'))
    daemon = gatord.serve("-E", events, "--resolution", 0, "--collector", collector,
                          "--scheduler-trace", "no")
    client = daemon.connect()
    client.start(["ftrace_calls"])
    client.read_until(lambda capture: any(v.time > 1e9 for v in capture.values("ftrace_calls")))
    threads = set(map(int, os.listdir(f"/proc/{only_child(daemon)}/task")))
    calls = [value for value in client.stop().values("ftrace_calls") if value.tid in threads]
    assert 0 < len(calls) < 1000 * len(os.sched_getaffinity(0)) * calls[-1].time / 1e9
