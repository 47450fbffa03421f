"""What the tests of a capture's life have in common."""

import re
from pathlib import Path

from harness import events, wait_until
from harness.tracing import descendants

QUIET = ["-r", "none", "-u", "no"]
WHOLE_MACHINE = ["-S", "yes", *QUIET]
STARTED = "^Capture started$"


def write_filtered_events(tmp_path):
    """A drop-in whose CALLS reach the ring only from the load, so lost ones are the load's too."""
    return events.write_events(tmp_path / "filtered.xml",
                               events.CALLS_EVENT | {"filter": "len == 1"})


def capture_process(machine, daemon):
    return descendants(machine, daemon.pid)[0]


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
