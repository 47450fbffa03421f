"""gatord, gavial and the loads, on a Machine."""

import contextlib
import re
from collections import namedtuple
from types import SimpleNamespace

from .capture import Capture, sums
from .client import Client

Worker = namedtuple("Worker", "tid cpu count sum")


class Program:
    def __init__(self, machine, name):
        self.machine = machine
        self.path = machine.programs[name]

    def start(self, *args, **options):
        return self.machine.start(self.path, *args, **options)

    def run(self, *args, **options):
        return self.machine.run(self.path, *args, **options)


class Gatord(Program):
    def __init__(self, machine):
        super().__init__(machine, "gatord")

    def serve(self, *args, **options):
        """Starts a daemon on a free port, with a configuration file of the test's own.

        The Process also has `port`, `address`, `target` (for gavial) and `connect()`.
        """
        port, address = self.machine.new_port()
        daemon = self.start("-p", port, "-c", self.machine.folder / "configuration.xml", *args,
                            **options)
        daemon.port, daemon.address, daemon.target = port, address, "%s:%d" % address
        daemon.connect = lambda **how: Client(address, **how)
        daemon.wait_for("^Gator ready$")
        return daemon

    def capture(self, *args, **options):
        """Makes a local capture that ends by itself. It also has `folder` and `process`."""
        folder = self.machine.new_path("capture.apc")
        process = self.run("-o", folder, *args, **options)
        capture = Capture.read(folder)
        capture.folder, capture.process = folder, process
        return capture

    @contextlib.contextmanager
    def recording(self, *args, **options):
        """A local capture of the whole machine that covers the `with` block.

        Gives an object with `folder` and `process`, and `capture` once the block has ended.
        """
        folder, go_file = self.machine.new_path("capture.apc"), self.machine.new_path("go")
        process = self.start("-o", folder, "-S", "yes", "-r", "none", "-u", "no", *args,
                             "-x", "yes", "-A", self.machine.programs["load"], "idle",
                             "--wait", go_file, **options)
        process.wait_for("^ready ")
        recording = SimpleNamespace(folder=folder, process=process)
        try:
            yield recording
        finally:
            go_file.touch()
        assert process.wait() == 0, process
        recording.capture = Capture.read(folder)


class Totals:
    """What a load says that it did, from any output that holds its lines."""

    def __init__(self, output):
        lines = re.findall(r"^worker tid=(\d+) cpu=(\d+) count=(\d+) sum=(-?\d+)$", output, re.M)
        assert lines, f"the load reported nothing: {output}"
        self.workers = [Worker(*map(int, line)) for line in lines]
        self.tids = {w.tid for w in self.workers}
        self.count = sum(w.count for w in self.workers)
        self.sum = sum(w.sum for w in self.workers)
        self.count_per_cpu = sums((w.cpu, w.count) for w in self.workers)
        self.sum_per_cpu = sums((w.cpu, w.sum) for w in self.workers)
        self.count_per_thread = sums((w.tid, w.count) for w in self.workers)
        self.sum_per_thread = sums((w.tid, w.sum) for w in self.workers)


class Load(Program):
    """tests/loads/load.c. `counts` maps CPU to hits, or is a list of such pairs."""

    def __init__(self, machine):
        super().__init__(machine, "load")

    def argv(self, kind, counts, *flags):
        pairs = counts.items() if isinstance(counts, dict) else counts
        return [str(word) for word in (self.path, kind, *flags, *("%d:%d" % p for p in pairs))]

    def fire(self, kind, counts, *flags, **options):
        return Totals(self.machine.run(*self.argv(kind, counts, *flags), **options).stdout)

    def hold(self, kind, counts, *flags, **options):
        """Starts a load that waits. Its Process has `go()`, which returns the Totals."""
        go_file = self.machine.new_path("go")
        process = self.machine.start(*self.argv(kind, counts, "--wait", go_file, *flags), **options)
        process.wait_for("^ready ")

        def go():
            go_file.touch()
            assert process.wait() == 0, process
            return Totals(process.stdout)

        process.go = go
        return process
