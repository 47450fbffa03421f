"""Runs a load under each tool, checks the tool's total, and says what the run cost."""

import dataclasses
import json
import os
import pathlib
import re
import resource
import shutil
import subprocess
import time
from xml.sax.saxutils import quoteattr

from figures import UNTRACED

TRACEFS = pathlib.Path("/sys/kernel/tracing")

# A span that is open when the capture starts is seen only by one of its two events.
EDGE_EVENTS = 2

# What each step of the system call load adds, so that a sum also tells how many were received.
STEP_VALUE = 1_000_003

# The priorities that the ping-pong load's threads, and any other, can have.
LOAD_PRIORITY = 120 + os.getpriority(os.PRIO_PROCESS, 0)
LOWEST_PRIORITY = 139

# Runs inside the tool. It times the load, and reads the kernel's counts and the tool's peak memory.
WRAPPER = """
exec >"$0.out"
counts() { grep -e ^ctxt -e ^softirq /proc/stat; }
counts; date +'clock %s%N'
"$@" || exit
date +'clock %s%N'; counts
grep VmHWM /proc/$PPID/status
"""


class WrongTotal(Exception):
    pass


@dataclasses.dataclass
class Load:
    argv: list
    tracepoints: list
    field: str = ""  # its sum is known
    stat_line: str = ""  # the line of /proc/stat that counts the first tracepoint


@dataclasses.dataclass
class Run:
    cpu_s: float
    wall_s: float
    load_s: float
    events: int
    peak_kb: int
    bytes: int
    lost: int


def write_events(path, *entries):
    lines = ['<events><category name="Bench">']
    for entry in entries:
        entry = {"title": "Bench", "name": entry["counter"], "class": "incident",
                 "per_cpu": "yes", **entry}
        lines.append("<event %s/>" % " ".join(f"{k}={quoteattr(v)}" for k, v in entry.items()))
    path.write_text("\n".join(lines + ["</category></events>\n"]))
    return path


def size_of(path):
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.exists())


def stat_counts(text, name):
    return [int(count) for count in re.findall(rf"^{name} (\d+)", text, re.M)]


class Tool:
    """The untraced load. Subclasses put a tool around it."""

    name = UNTRACED

    def __init__(self, bench):
        self.bench = bench
        self.output = bench.scratch / "output.apc"

    def command(self, load, inner):
        return inner

    def result(self, load, stdout):
        """Returns the count and the sum, either None if the tool has none, and the loss."""
        return None, None, 0

    def run(self, load):
        wrapper = self.bench.scratch / "wrapper.sh"
        wrapper.write_text(WRAPPER)
        command = self.command(load, ["/bin/sh", str(wrapper), *map(str, load.argv)])

        outer = pathlib.Path("/proc/stat").read_text()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        began = time.monotonic()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        wall_s = time.monotonic() - began
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        outer += pathlib.Path("/proc/stat").read_text()
        if done.returncode:
            raise ChildProcessError(f"{self.name}: {done.stderr.strip()[-500:]}")

        report = pathlib.Path(f"{wrapper}.out").read_text()
        count, total, lost = self.result(load, done.stdout + done.stderr)
        events = self.check(load, report, outer, count, total, lost)
        clocks = stat_counts(report, "clock")
        run = Run(cpu_s=after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
                  wall_s=wall_s, load_s=(clocks[1] - clocks[0]) / 1e9, events=events,
                  peak_kb=int(re.search(r"VmHWM:\s*(\d+)", report)[1]),
                  bytes=size_of(self.output), lost=lost)
        if self.output.is_dir():
            shutil.rmtree(self.output)
        self.output.unlink(missing_ok=True)
        return run

    def check(self, load, report, outer, count, total, lost):
        """Received plus lost must equal generated. Returns the number that the load made."""
        steps = sum(map(int, re.findall(r" count=(\d+)", report)))
        if load.stat_line:
            (a, b), (c, d) = (stat_counts(text, load.stat_line) for text in (report, outer))
            least, most = b - a - EDGE_EVENTS, d - c
            # Each step of ping-pong is a switch to the load. The few others may be to any task.
            least = steps or least
            least_sum = (steps - lost) * LOAD_PRIORITY
            most_sum = steps * LOAD_PRIORITY + (most - steps) * LOWEST_PRIORITY
        else:
            least, most = steps, steps + 1000  # other programs' calls add nothing to the sum
            least_sum = most_sum = (steps - lost) * STEP_VALUE

        if count is not None and not least <= count + lost <= most * len(load.tracepoints):
            self.wrong(f"{self.name} counted {count} and lost {lost}, not {least} to {most}")
        if count is not None and count > most:
            self.wrong(f"{self.name} counted {count}, over {most}")
        if load.field and total is not None and not least_sum <= total <= most_sum:
            self.wrong(f"{self.name} summed {total} and lost {lost}, not {least_sum} to {most_sum}")
        return least

    def wrong(self, message):
        print(f"Note: {message}")


class Gavial(Tool):
    """The first counter is the one that is checked: a sum if it has an arg or a regex group."""

    def __init__(self, bench, name, counters, *flags):
        super().__init__(bench)
        self.name, self.counters, self.flags = name, counters, flags
        self.collector = None

    def wrong(self, message):
        raise WrongTotal(message)

    def command(self, load, inner):
        events = write_events(self.bench.scratch / "events.xml", *self.counters)
        return [self.bench.build / "gatord", "-o", self.output, "-S", "yes", "-r", "none", "-u",
                "no", "-E", events, "-C", ",".join(c["counter"] for c in self.counters),
                *self.flags, "-x", "yes", "-A", *inner]

    def report(self):
        report = json.loads(subprocess.check_output(
            [self.bench.build / "gavial", "report", "--json", self.output]))
        self.collector = report["capture"]["collector"]
        return report

    def result(self, load, stdout):
        report = self.report()
        first = self.counters[0]
        counter = report["counters"][first["counter"]]
        value, lost = counter["total"], report["counters"]["Capture_lost_events"]["total"]
        if "span_end" in first:
            value = sum(series["durations"]["count"] if series["kind"] == "timing"
                        else series["total"] for series in counter["series"]
                        if series["part"] != "unmatched_ends")
        is_sum = "arg" in first or "(" in first.get("regex", "").replace("\\(", "")
        return (None, value, lost) if is_sum else (value, None, lost)


class Session(Gavial):
    """The daemon's own selection of counters. Its scheduler data is what is checked."""

    def __init__(self, bench, name, *flags):
        super().__init__(bench, name, [], *flags)

    def command(self, load, inner):
        # With -S yes, the command only says for how long.
        return [self.bench.build / "gatord", "-o", self.output, *self.flags, "-S", "yes", "-A",
                *inner]

    def result(self, load, stdout):
        report = self.report()
        lost = sum(problem["count"] for problem in report["verdict"]["problems"]
                   if problem["kind"] == "lost_scheduler")
        switches = sum(cpu["switches"] for cpu in report["cpus"])
        return switches + report["scheduler"]["missing_switches"], None, lost


class Bystander(Gavial):
    """Its counter watches something that the load never does."""

    def result(self, load, stdout):
        if super().result(load, stdout) != (None, 0, 0):
            self.wrong(f"{self.name} counted another system call")
        return None, None, 0


class Floor(Tool):
    def __init__(self, bench, kind):
        super().__init__(bench)
        self.name, self.kind = f"floor: {kind}", kind

    def command(self, load, inner):
        offset = 0
        if load.field:
            layout = (TRACEFS / "events" / load.tracepoints[0] / "format").read_text()
            offset = re.search(rf" {load.field};\s*offset:(\d+)", layout)[1]
        return [self.bench.build / "tests/bench/bench_floor", self.kind,
                ",".join(load.tracepoints), offset, *inner]

    def result(self, load, stdout):
        count, total = map(int, re.search(r"floor count=(\d+) sum=(\d+)", stdout).groups())
        return count // len(load.tracepoints), None if self.kind == "text" else total, 0


class PerfRecord(Tool):
    name = "perf record"
    more = ()

    def command(self, load, inner):
        return ["perf", "record", "-B", "-N", "--no-bpf-event", "-a", "-m", "2048", "-o",
                self.output, "-e", load.tracepoints[0].replace("/", ":"), *self.more, "--", *inner]

    def result(self, load, stdout):
        stats = subprocess.run(["perf", "report", "--stats", "-i", self.output],
                               capture_output=True, text=True).stdout
        count = re.search(r"SAMPLE events:\s*(\d+)", stats)
        lost = re.search(r"LOST_SAMPLES events:\s*(\d+)\s*\Z", stats)
        return int(count[1]) if count else 0, None, int(lost[1]) if lost else 0


class PerfProfile(PerfRecord):
    """Collects what a default session does: the load's tracepoint, and PC samples with stacks."""

    more = ("-e", "cpu-clock/freq=1000,call-graph=fp/")

    def result(self, load, stdout):
        return None, None, super().result(load, stdout)[2]


class Bpftrace(Tool):
    name = "bpftrace"

    def command(self, load, inner):
        total = f"@sum = sum(args->{load.field})" if load.field else "@count = count()"
        probe = load.tracepoints[0].replace("/", ":")
        return ["bpftrace", "-e", f"tracepoint:{probe} {{ {total}; }}", "-c", " ".join(inner)]

    def result(self, load, stdout):
        value = int(re.search(r"^@\w+: (\d+)", stdout, re.M)[1])
        return (None, value, 0) if load.field else (value, None, 0)


class TraceCmd(Tool):
    """Its total is not checked: to count its records would take longer than the run."""

    name = "trace-cmd record"

    def command(self, load, inner):
        # Without -B it would use, and wipe, the top-level buffer.
        return ["trace-cmd", "record", "-o", self.output, "-B", f"bench-{os.getpid()}", "-b",
                "8192", "-e", load.tracepoints[0].replace("/", ":"), *inner]

    def run(self, load):
        try:
            return super().run(load)
        finally:
            # It leaves its instance behind when it fails to start.
            instance = TRACEFS / "instances" / f"bench-{os.getpid()}"
            if instance.exists():
                instance.rmdir()

    def result(self, load, stdout):
        return None, None, sum(map(int, re.findall(r"(\d+) events lost", stdout)))
