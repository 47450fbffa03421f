"""The benchmark behind scripts/bench. docs/performance.md explains its method."""

import argparse
import contextlib
import math
import os
import pathlib
import platform
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time

from attributes import attributes
from figures import UNTRACED, Comparison, typical
from reading import reading
from tools import (STEP_VALUE, TRACEFS, Bpftrace, Bystander, Floor, Gavial, Load, PerfProfile,
                   PerfRecord, Session, Tool, TraceCmd, size_of, write_events)

SYSCALL = "syscalls/sys_enter_fadvise64"
SUM = {"counter": "ftrace_sum", "tracepoint": SYSCALL, "arg": "offset"}
TEXT_SUM = {"counter": "ftrace_text_sum", "enable": SYSCALL,
            "regex": r"sys_fadvise64\(.*offset: ([0-9a-fx]+).*"}
TEXT_COUNT = {"counter": "ftrace_text_count", "enable": SYSCALL, "regex": r"sys_fadvise64\(.*"}
SWITCHES = {"counter": "ftrace_switches", "tracepoint": "sched/sched_switch", "arg": "next_prio"}
SOFTIRQS = {"counter": "ftrace_spans", "tracepoint": "irq/softirq_entry",
            "span_end": "irq/softirq_exit", "group_by": "vec"}
ONE = "Gavial: one counter"
NO_SCHEDULER = ("--scheduler-trace", "no")

# The long run has this many times the short one's events.
LONG = 11


class Bench:
    def __init__(self, options, scratch):
        self.build = options.build.resolve()
        self.rounds = options.rounds
        self.scale = 0.1 if options.quick else 1
        self.scratch = scratch
        self.cpus = sorted(os.sched_getaffinity(0))
        self.verdicts = []

    def target(self, what, value, most=None, least=None, unit="", spread=""):
        met = value <= most if least is None else value >= least
        bound = f"at most {most:g}" if least is None else f"at least {least:g}"
        self.verdicts.append((what, f"{value:.4g}{unit}", spread, bound + unit,
                              "met" if met else "MISSED"))

    def syscalls(self, cpus, count):
        workers = [f"{cpu}:{int(count * self.scale) // len(cpus)}" for cpu in cpus]
        return Load([self.build / "tests/load", "fadvise", "--value", STEP_VALUE, *workers],
                    [SYSCALL], field="offset")

    def switches(self, cpus, count):
        each = int(count * self.scale) // len(cpus)
        return Load([self.build / "tests/load", "pingpong",
                     *[f"{cpu}:{each}" for cpu in cpus for _ in range(2)]],
                    [SWITCHES["tracepoint"]], field=SWITCHES["arg"], stat_line="ctxt")

    def compare(self, title, tools, load_of, count):
        """Each round runs every tool in a new order, so that drift touches them all alike."""
        runs = {tool: [] for tool in [Tool(self), *tools]}
        for _ in range(self.rounds):
            for tool in random.sample(list(runs), len(runs)):
                try:
                    runs[tool].append((tool.run(load_of(count)), tool.run(load_of(count * LONG))))
                except (ChildProcessError, FileNotFoundError) as refusal:
                    if not isinstance(tool, (TraceCmd, Bpftrace)):
                        raise
                    print(f"Left out, as it does not start here: {str(refusal).splitlines()[-1]}")
                    del runs[tool]

        costs = Comparison({tool.name: pairs for tool, pairs in runs.items()})
        print_table(f"{title}: {costs.pairs[UNTRACED][0][1].events:,} events, "
                    f"{costs.per_event(UNTRACED, 'cpu_s') * 1e9:.0f} ns of CPU each when untraced",
                    ["Tool", "CPU per event (ns)", "Added to the load (ns)", "Bytes per event",
                     "Peak memory (MB)", "Lost"], costs.rows())
        print("\nCollectors:", "; ".join(f"{tool.name}: {tool.collector}"
                                         for tool in tools if isinstance(tool, Gavial)))
        return costs

    def binary_tools(self, counter, *flags):
        return [Gavial(self, ONE, [counter], *flags),
                Gavial(self, "Gavial: ftrace", [counter], "--collector", "ftrace", *flags),
                Floor(self, "pages"),
                Gavial(self, "Gavial: perf", [counter], "--collector", "perf", *flags),
                Floor(self, "perf"), PerfRecord(self), Bpftrace(self), TraceCmd(self)]

    def ratio(self, where, costs, tool, base, most):
        # A cost of nothing or less is noise, and must not pass for a target that was met.
        measured = min(costs.cost(tool), costs.cost(base)) > 0
        self.target(f"{where}: CPU, {tool} / {base}",
                    costs.ratio(tool, base) if measured else math.nan, most,
                    spread="%.2f to %.2f" % costs.spread(tool, base))

    def binary_targets(self, where, costs):
        self.ratio(where, costs, "Gavial: ftrace", "floor: pages", 1.10)
        self.ratio(where, costs, "Gavial: perf", "floor: perf", 1.10)
        self.target(f"{where}: bytes, Gavial / perf record",
                    costs.ratio(ONE, "perf record", "bytes"), 1 / 500)


def print_table(title, heads, rows):
    rows = [list(map(str, row)) for row in [heads, *rows]]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in rows:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    sys.stdout.flush()


@contextlib.contextmanager
def running(argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(2)
            yield process
        finally:
            process.terminate()


def serving(bench, *flags):
    return running([bench.build / "gatord", "-c", bench.scratch / "configuration.xml", *flags])


def syscall(bench):
    """a cheap system call, on one CPU and on all"""
    for where, cpus in [("System call, one CPU", bench.cpus[:1]),
                        ("System call, all CPUs", bench.cpus)]:
        tools = bench.binary_tools(SUM)
        tools[1:1] = [Gavial(bench, "Gavial: by thread", [{**SUM, "proc": "yes"}]),
                      Gavial(bench, "Gavial: grouped", [{**SUM, "group_by": "len"}]),
                      Gavial(bench, "Gavial: every hit", [SUM], "--resolution", "0")]
        costs = bench.compare(where, tools, lambda n: bench.syscalls(cpus, n), 150_000)
        bench.ratio(where, costs, ONE, "perf record", 0.25)
        bench.ratio(where, costs, ONE, "floor: pages", 0.6)
        if "bpftrace" in costs.pairs:
            bench.ratio(where, costs, ONE, "bpftrace", 1)
        bench.ratio(where, costs, "Gavial: by thread", "perf record", 0.35)
        bench.ratio(where, costs, "Gavial: grouped", "perf record", 0.35)
        bench.binary_targets(where, costs)
        bench.target(f"{where}: bytes per event at --resolution 0",
                     costs.cost("Gavial: every hit", "bytes"), 14)


def bystanders(bench):
    """a system call that is not watched, while another is"""
    other = {**SUM, "tracepoint": "syscalls/sys_enter_flistxattr", "arg": "size"}
    tools = [Bystander(bench, f"Gavial: {collector}", [other], "--collector", collector)
             for collector in ["auto", "ftrace", "perf"]]
    bench.compare("Another system call", tools, lambda n: bench.syscalls(bench.cpus[:1], n),
                  300_000)


def switch(bench):
    """the default session and sched_switch under a ping-pong load, on one CPU and on all"""
    for where, cpus in [("Switch, one CPU", bench.cpus[:1]), ("Switch, all CPUs", bench.cpus)]:
        tools = [Session(bench, "Gavial: default"),
                 Session(bench, "Gavial: no samples", "-r", "none", "-u", "no"),
                 *bench.binary_tools(SWITCHES, *NO_SCHEDULER)]
        costs = bench.compare(where, tools, lambda n: bench.switches(cpus, n), 25_000)
        bench.ratio(where, costs, "Gavial: default", "perf record", 0.6)
        bench.ratio(where, costs, "Gavial: no samples", "perf record", 0.5)
        bench.ratio(where, costs, ONE, "perf record", 0.40)
        bench.binary_targets(where, costs)


def link(bench):
    """scheduler data on a link to gavial"""
    def loopback_bytes():
        return int(re.search(r"lo: *(\d+)", pathlib.Path("/proc/net/dev").read_text())[1])

    class Remote(Session):
        def command(self, load, inner):
            return [bench.build / "gavial", "record", "--target", "127.0.0.1", "-r", "none", "-o",
                    self.output, "--", *inner]

    with serving(bench):
        before = loopback_bytes()
        run = Remote(bench, "gavial record").run(bench.switches(bench.cpus, 1_000_000))
        bench.target("Bytes on the link for each switch, with TCP's own",
                     (loopback_bytes() - before) / run.events, 8)


def workloads(bench):
    """a parallel build and a loopback network load, under a default session"""
    tree = bench.scratch / "build"
    subprocess.run(["cmake", "-G", "Ninja", "-S", pathlib.Path(__file__).parents[2], "-B", tree],
                   check=True, capture_output=True)
    build = ["sh", "-c", 'ninja -C "$0" -t clean && ninja -C "$0" support protocol', tree]
    network = ["iperf3", "-c", "127.0.0.1", "-N", "-l", "2K", "-w", "16K", "-n", "500M"]
    tools = [Tool(bench), Session(bench, "Gavial: default"), PerfProfile(bench)]
    rows = []
    with running(["iperf3", "-s", "-B", "127.0.0.1"]):
        for title, argv in [("Parallel build", build), ("iperf3 over loopback", network)]:
            load = Load(argv, [SWITCHES["tracepoint"]], stat_line="ctxt")
            runs = {tool: [] for tool in tools}
            for _ in range(bench.rounds):
                for tool in random.sample(tools, len(tools)):
                    runs[tool].append(tool.run(load))
            times = {tool: typical(run.load_s for run in runs[tool]) for tool in tools}
            rows += [(title, tool.name, f"{times[tool]:.3f}",
                      f"{times[tool] / times[tools[0]] - 1:+.1%}",
                      f"{statistics.median(run.events / run.load_s for run in runs[tool]):,.0f}",
                      f"{statistics.median(run.bytes for run in runs[tool]) / 1e6:.1f}",
                      sum(run.lost for run in runs[tool])) for tool in tools]
    print_table("Real workloads", ["Load", "Tool", "Seconds", "Slowdown", "Switches a second",
                                   "Stored (MB)", "Lost"], rows)


def text(bench):
    """regex counters"""
    rare = re.compile(r"sys_enter_(mq_|sem|shm|msg|io_|timer_|set.*id|.*xattr)")
    quiet = sorted(filter(rare.match, os.listdir(TRACEFS / "events/syscalls")))
    others = [{"counter": f"ftrace_other{i}", "enable": f"syscalls/{name}",
               "regex": rf"{name.replace('_enter', '')}\(.*: ([0-9]+).*"}
              for i, name in enumerate(quiet[:50])]
    crowd = f"Gavial: regex sum and {len(others)} others"
    tools = [Gavial(bench, "Gavial: regex sum", [TEXT_SUM]), Floor(bench, "text"),
             Gavial(bench, "Gavial: regex count", [TEXT_COUNT]),
             Gavial(bench, crowd, [TEXT_SUM, *others])]

    def load(count):
        # The kernel prints more slowly than the load makes records, so the load comes in bursts.
        burst = bench.syscalls(bench.cpus[:1], 100_000)
        loop = f'for i in $(seq {count // 100_000}); do "$@"; sleep 0.35; done'
        burst.argv = ["sh", "-c", loop, "sh", *burst.argv]
        return burst

    costs = bench.compare("Text", tools, load, 100_000)
    bench.ratio("Text", costs, "Gavial: regex sum", "floor: text", 1.3)
    bench.ratio("Text", costs, "Gavial: regex count", "floor: text", 1.3)
    bench.ratio("Text", costs, crowd, "Gavial: regex sum", 1.1)


def spans(bench):
    """softirq spans with histograms"""
    def load(count):
        return Load([bench.build / "tests/bench/bench_datagrams", int(count * bench.scale)],
                    [SOFTIRQS["tracepoint"], SOFTIRQS["span_end"]], stat_line="softirq")

    costs = bench.compare("Softirq spans", [Gavial(bench, "Gavial", [SOFTIRQS]),
                                            Floor(bench, "pages")], load, 100_000)
    bench.ratio("Softirq spans", costs, "Gavial", "floor: pages", 1.25)


def flood(bench):
    """every CPU firing flat out for 30 s"""
    for collector in ["ftrace", "perf"]:
        # Rings too small for the load: the tool checks that received plus lost equals generated.
        starved = Gavial(bench, collector, [SUM], "--collector", collector, "--mmap-pages", "2")
        run = starved.run(bench.syscalls(bench.cpus, 4_000_000))
        bench.target(f"Lost and accounted for with tiny rings, through {collector}", run.lost,
                     least=1)
    for collector in ["auto", "ftrace", "perf"]:
        tool = Gavial(bench, collector, [SUM], "--collector", collector)
        trial = tool.run(bench.syscalls(bench.cpus, 4_000_000))
        run = tool.run(bench.syscalls(bench.cpus, trial.events / trial.load_s * 33))
        bench.target(f"Lost of {run.events:,} events in {run.load_s:.0f} s, through {collector}",
                     run.lost, 0)


def empty(bench):
    """an empty local capture, from start to exit"""
    times = {}
    for _ in range(3 * bench.rounds):
        for tool in [Gavial(bench, "Gavial", [SUM]), PerfRecord(bench)]:
            times.setdefault(tool.name, []).append(tool.run(bench.syscalls([0], 10)).wall_s)
    ours, perf = (statistics.median(values) * 1000 for values in times.values())
    bench.target(f"Empty capture: {ours:.0f} ms / perf record's {perf:.0f} ms", ours / perf, 1.5)


def family(pid):
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(child))]


def family_sum(pid, file, label):
    return sum(int(re.search(rf"^{label}:\s*(\d+)", pathlib.Path(f"/proc/{member}/{file}")
                             .read_text(), re.M)[1]) for member in family(pid))


def scheduler_figures(pid):
    """The CPU time in seconds, and the times scheduled, of a process and its descendants."""
    lines = [path.read_text().split() for process in family(pid)
             for path in pathlib.Path(f"/proc/{process}/task").glob("*/schedstat")]
    return sum(int(line[0]) for line in lines) / 1e9, sum(int(line[2]) for line in lines)


def while_idle(bench, seconds, *flags):
    with serving(bench, *flags) as daemon:
        before = scheduler_figures(daemon.pid)
        time.sleep(seconds)
        after = scheduler_figures(daemon.pid)
    return (after[0] - before[0]) / seconds * 100, after[1] - before[1]


def idle(bench):
    """waiting for a host, and capturing with no events"""
    events = write_events(bench.scratch / "events.xml", SUM)
    bench.target("Wake-ups in 5 s of waiting for a host", while_idle(bench, 5)[1], 0)
    share, _ = while_idle(bench, 10, "-o", bench.scratch / "idle.apc", "-S", "yes", "-r", "none",
                          "-E", events, "-C", SUM["counter"])
    bench.target("Share of one CPU, capturing with no events", share, 0.3, unit="%")


def history(bench):
    """--history 20s with ten counters on a quiet machine, once it has filled"""
    tracepoints = ["sched/sched_switch", "sched/sched_wakeup", "sched/sched_process_fork",
                   "irq/softirq_entry", "irq/irq_handler_entry", "timer/hrtimer_expire_entry",
                   "kmem/mm_page_alloc", "block/block_rq_issue", "signal/signal_generate"]
    entries = [dict(counter=f"ftrace_n{i}", tracepoint=name) for i, name in enumerate(tracepoints)]
    names = [entry["counter"] for entry in entries] + ["Linux_meminfo_memfree"]
    seconds = 60 * bench.scale

    def figures(pid):
        return (scheduler_figures(pid)[0], family_sum(pid, "io", "write_bytes"),
                family_sum(pid, "smaps_rollup", "Pss_Anon"))

    with serving(bench, "--history", "20s", "-C", ",".join(names), "-E",
                 write_events(bench.scratch / "events.xml", *entries)) as daemon:
        time.sleep(25 * bench.scale)
        before = figures(daemon.pid)
        time.sleep(seconds)
        cpu_s, written, grown_kb = (b - a for a, b in zip(before, figures(daemon.pid)))
    bench.target("History: share of one CPU", cpu_s / seconds * 100, 0.3, unit="%")
    bench.target("History: bytes written to disk", written, 0)
    bench.target("History: memory for an hour of wide bins", grown_kb / 1024 * 3600 / seconds, 2,
                 unit=" MB")


def growth(bench):
    """memory, and work at 10 times the counters, CPUs and duration"""
    counters = [{**SUM, "counter": f"ftrace_sum{i}"} for i in range(100)]
    tool = Gavial(bench, "100 counters", counters)
    short, long = (tool.run(bench.syscalls(bench.cpus, n)) for n in (5_000_000, 50_000_000))
    bench.target(f"Lost of {long.events:,} events with 100 counters", long.lost, 0)
    bench.target("Resident memory with 100 counters", long.peak_kb / 1024, 8, unit=" MB")
    bench.target("Resident memory at 10 times the duration", long.peak_kb / short.peak_kb, 1.1)

    def work(*size):
        """Instructions and CPU time. Linear work is too close to the target for time to judge."""
        argv = [bench.build / "tests/bench/bench_simulate", *map(str, size)]
        counts = bench.scratch / "instructions"
        subprocess.run(["valgrind", "--tool=cachegrind", "--cache-sim=no",
                        f"--cachegrind-out-file={counts}", *argv], check=True, capture_output=True)
        return (int(re.search(r"^summary: (\d+)", counts.read_text(), re.M)[1]),
                typical(int(subprocess.check_output(argv)) for _ in range(bench.rounds)))

    base = work(25, 4, 1)
    for what, size in [("CPUs", (250, 4, 1)), ("counters", (25, 40, 1)), ("duration", (25, 4, 10))]:
        instructions, cpu_time = (large / small for large, small in zip(work(*size), base))
        bench.target(f"Simulated, 10 times the {what}: instructions (time: {cpu_time:.1f})",
                     instructions, 10)


def report(bench):
    """gavial report on a capture of 1 GB"""
    tool = Gavial(bench, "large", [SUM], "--resolution", "0")
    load = bench.syscalls(bench.cpus[:1], 100_000_000)
    subprocess.run(list(map(str, tool.command(load, load.argv))), check=True, capture_output=True)
    megabytes = size_of(tool.output) / 1e6

    # GNU time starts from a small process; a child of Python would inherit its peak memory.
    argv = ["time", "-f", "%e %M", bench.build / "gavial", "report", tool.output]
    runs = [subprocess.run(argv, check=True, capture_output=True, text=True).stderr.split()[-2:]
            for _ in range(3)]
    bench.target(f"gavial report on {megabytes:.0f} MB: speed",
                 megabytes / statistics.median(float(run[0]) for run in runs), least=200,
                 unit=" MB/s")
    bench.target("gavial report: memory", max(int(run[1]) for run in runs) / 1024, 64, unit=" MB")


SECTIONS = {section.__name__: section
            for section in [switch, link, workloads, syscall, bystanders, text, spans,
                            attributes, flood, empty, idle, history, growth, report, reading]}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--quick", action="store_true", help="loads a tenth of the size")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_intermixed_args()
    if options.list or not set(options.sections) <= set(SECTIONS):
        for name, section in SECTIONS.items():
            print(f"{name:10} {section.__doc__}")
        return 0 if options.list else 2

    # scripts/bench has given this process mount and network namespaces of its own.
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if not (TRACEFS / "events").exists():
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS], check=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        bench = Bench(options, pathlib.Path(scratch))
        print(f"Linux {platform.release()} on {platform.machine()}, {len(bench.cpus)} CPUs; "
              f"medians of the faster half of {bench.rounds} rounds")
        try:
            for name in options.sections or SECTIONS:
                SECTIONS[name](bench)
        finally:
            print_table("Targets", ["What", "Measured", "Nine times in ten", "Target", ""],
                        bench.verdicts)
    return any(verdict[-1] != "met" for verdict in bench.verdicts)


if __name__ == "__main__":
    sys.exit(main())
