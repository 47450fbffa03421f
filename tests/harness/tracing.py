"""The kernel's tracing state, for checking that a capture leaves it as it was."""

import contextlib
import os
import re
from pathlib import Path

TRACEFS = "/sys/kernel/tracing"
TOP_LEVEL = "tracing_on current_tracer trace_clock set_event trace_options tracing_cpumask"


class Tracing:
    """Gavial puts a pid in the name of every instance and probe that it makes.

    Unless the machine is `exclusive` to this test, other daemons may be at work, and only
    names that hold the pid of one of the test's processes, or one given to `watch`, count.
    """

    def __init__(self, machine, exclusive):
        self.machine, self.exclusive = machine, exclusive
        self.pids = set()

    def watch(self, *pids):
        self.pids.update(pids)

    def _ours(self, names):
        if self.exclusive:
            return sorted(names)
        self.watch(*(process.pid for process in self.machine.processes))
        for process in self.machine.processes:
            if process.returncode is None:
                self.watch(*descendants(self.machine, process.pid))
        owners = ((name, re.search(r"gavial[-_](\d+)", name)) for name in names)
        return sorted(name for name, pid in owners if pid and int(pid[1]) in self.pids)

    def instances(self):
        return self._ours(self.machine.sh(f"ls {TRACEFS}/instances").split())

    def probes(self):
        return self._ours(self.machine.sh(f"cat {TRACEFS}/dynamic_events").splitlines())

    def snapshot(self):
        settings = self.machine.sh(f"cd {TRACEFS}; grep '' {TOP_LEVEL}").splitlines()
        return {"settings": settings, "instances": self.instances(), "probes": self.probes()}


def descendants(machine, pid):
    """The process ids below `pid`, children first."""
    stats = machine.run("sh", "-c", "cat /proc/[0-9]*/stat", status=None).stdout
    parents = {int(child): int(parent)
               for child, parent in re.findall(r"^(\d+) \(.*\) \S (\d+) ", stats, re.M)}
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found[1:]


def capture_process(machine, pid):
    """The one child of a gatord that captures."""
    stats = machine.run("sh", "-c", "cat /proc/[0-9]*/stat", status=None).stdout
    [child] = re.findall(rf"^(\d+) \(gatord-child\) [^Z] {pid} ", stats, re.M)
    return int(child)


def marked_processes(mark):
    """This machine's processes that have inherited GAVIAL_TEST_MARK=mark, orphans included."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            if f"GAVIAL_TEST_MARK={mark}".encode() in variables:
                found.append(int(pid))
    return found
