"""What the tests of a capture's life have in common."""

import contextlib
import re
from pathlib import Path

from harness import events, wait_until
from harness.capture import LOST, sums
from harness.tracing import capture_process

QUIET = ["-r", "none", "-u", "no"]
WHOLE_MACHINE = ["-S", "yes", *QUIET]
STARTED = "^Capture started$"


def write_filtered_events(tmp_path):
    """A drop-in whose CALLS reach the ring only from the load, so lost ones are the load's too."""
    return events.write_events(tmp_path / "filtered.xml",
                               events.CALLS_EVENT | {"filter": "len == 1"})


@contextlib.contextmanager
def frozen_capture(machine, daemon):
    """Keeps the daemon's capture process from draining its rings."""
    pid = capture_process(machine, daemon.pid)
    machine.sh(f"kill -STOP {pid}; "
               f"while grep -q 'State:.[^T]' /proc/{pid}/task/*/status; do :; done")
    try:
        yield
    finally:
        machine.sh(f"kill -CONT {pid}")


def assert_received_and_lost_add_up(capture, *loads):
    received, lost = capture.per_cpu(events.CALLS), capture.per_cpu(LOST)
    generated = sums(pair for totals in loads for pair in totals.count_per_cpu.items())
    assert received.keys() == lost.keys() == generated.keys()
    assert sums([*received.items(), *lost.items()]) == generated


def status_field(pid, name):
    return re.search(rf"^{name}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def thread_states(pid):
    return {status_field(task.name, "State") for task in Path(f"/proc/{pid}/task").iterdir()}


def wait_until_gone(pid):
    def gone():
        try:
            return thread_states(pid) <= {"Z"}
        except OSError:
            return not Path(f"/proc/{pid}").exists()

    wait_until(gone, f"the end of process {pid}")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
