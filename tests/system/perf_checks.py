"""What the tests of perf's data look for in a capture."""

import contextlib

from harness import raw, wait_until
from harness.tracing import capture_process

KEY_TASKS, KEY_SWITCHES, KEY_CLOCK = 0x7FFFFFFE, 0x7FFFFFFF, 0x7FFFFFFD


def problems(report):
    """Kind -> count, from the output of `gavial report --json`."""
    return {problem["kind"]: problem["count"] for problem in report["verdict"]["problems"]}


def renamed_threads(capture):
    """Thread id -> its last name, from the kernel's COMM records."""
    return {int.from_bytes(r.body[4:8], "little"): r.body[8:].partition(b"\0")[0].decode()
            for r in capture.perf_records(raw.RECORD_COMM)}


def carried_total(capture, name):
    """A counter's total as Streamline finds it: the last count in each CPU's samples."""
    key = capture.keys[name]
    return sum({s.cpu: s.reads[key] for s in capture.perf_samples() if key in s.reads}.values())


@contextlib.contextmanager
def stalled(machine, daemon):
    """Keeps the daemon's capture process from draining its rings."""
    child = capture_process(machine, daemon.pid)
    machine.sh(f"kill -STOP {child}")
    try:
        wait_until(lambda: set(machine.sh(f"cut -d' ' -f3 /proc/{child}/task/*/stat").split())
                   == {"T"}, "the capture to stop")
        yield
    finally:
        machine.sh(f"kill -CONT {child}")


def wait_for_summary(folder):
    """Waits until a local capture has started."""
    data = folder / "0000000000"
    wait_until(lambda: data.exists() and data.stat().st_size, f"data in {folder}")
