"""Compares what BPF programs sum with what ftrace's records add up to, in one capture."""

import errno
import itertools
import statistics
from collections import defaultdict

from .capture import sums
from .events import SUM, SUM_EVENT, write_events

FIELDS = {
    "power/cpu_idle": ["state"],
    "sched/sched_switch": ["prev_pid", "prev_prio", "next_pid", "next_prio"],
}

# No multiple of a tick, whose events would then fall on many edges of bins.
BIN_NS = 7_300_000
QUIET_US = 400_000


def counter(tracepoint, field=None, **attributes):
    name = "_".join(["ftrace", tracepoint.partition("/")[2], field or "hits"])
    return dict(counter=name, tracepoint=tracepoint, proc="no",
                **({"arg": field} if field else {})) | attributes


def twins_of(counters):
    """The same again, with a filter that lets every hit pass but sends it through ftrace."""
    return [each | dict(counter=each["counter"] + "_twin", filter="common_pid >= 0")
            for each in counters]


def recording_of(machine, gatord, events, *flags):
    return gatord.recording("-d", "-E", write_events(machine.new_path("sums.xml"), *events), "-C",
                            ",".join(each["counter"] for each in events), "--scheduler-trace",
                            "no", *flags)


def leads(capture, name, cpu):
    """By bin: how far the counter's running total is ahead of its twin's, and the twin's bin."""
    ours, twin = (sums((v.time // BIN_NS, v.value) for v in capture.values(each) if v.cpu == cpu)
                  for each in (name, f"{name}_twin"))
    bins = range(capture.values(SUM)[-1].time // BIN_NS + 1)
    return (list(itertools.accumulate(ours.get(i, 0) - twin.get(i, 0) for i in bins)),
            [twin.get(i, 0) for i in bins])


def assert_same_bins(leads_and_totals):
    """In the busiest bins, a lead of 1% is a skew of 73 us. One hit may always lie on an edge."""
    busiest = sorted(leads_and_totals, key=lambda pair: pair[1])[-10:]
    assert statistics.median((abs(lead) - 1) / total for lead, total in busiest) < 0.01, busiest


def compare_with_ftrace(machine, gatord, load, work, prelude=lambda: None):
    """Calls `work` between two quiet spells. Returns each tracepoint's hits, and the log.

    The two collectors start at different moments, and may put a hit on different sides of a bin's
    edge. So one's lead over the other wavers, but its usual value must be the same in both spells.
    """
    counters = [counter(tracepoint, field) for tracepoint, fields in FIELDS.items()
                for field in [None, *fields]]
    with recording_of(machine, gatord, [*counters, *twins_of(counters), SUM_EVENT],
                      "--resolution", f"{BIN_NS}ns") as recording:
        prelude()
        load.fire("signal", {0: 2}, "--sleep-us", QUIET_US)
        work()
        load.fire("signal", {0: 2}, "--sleep-us", QUIET_US)

    capture = recording.capture
    assert capture.lost == 0
    for tracepoint in FIELDS:
        assert f"{tracepoint} is summed in the kernel" in recording.process.stderr
    marks = [value.time // BIN_NS for value in capture.values(SUM) if value.value]
    before, during, after = itertools.starmap(slice, zip(marks, marks[1:]))

    busy = defaultdict(list)
    for each, cpu in itertools.product(counters, machine.cpus):
        lead, twin = leads(capture, each["counter"], cpu)
        usual = statistics.mode(lead[before])
        assert statistics.mode(lead[after]) == usual, (each, cpu, lead)
        if "arg" not in each:
            busy[each["tracepoint"]] += [(ahead - usual, total) for ahead, total
                                         in zip(lead[during], twin[during]) if total]
    assert_same_bins(busy["sched/sched_switch"])
    fired = {tracepoint: sum(total for _, total in busy[tracepoint]) for tracepoint in FIELDS}
    return fired, recording.process.stderr


def compare_calls_with_ftrace(machine, gatord, gavial, call, work):
    """`work` runs the fadvise load and returns its totals."""
    entry, leaving = f"syscalls/sys_enter_{call}", f"syscalls/sys_exit_{call}"
    counters = [counter(entry, "offset"), counter(entry, "len"),
                counter(leaving, "ret", proc="yes"),
                counter("raw_syscalls/sys_enter", "id", proc="yes"),
                counter("raw_syscalls/sys_exit", "ret", proc="yes")]
    grouped = counter(leaving, group_by="__syscall_nr,ret")
    with recording_of(machine, gatord, [*counters, grouped, *twins_of(counters)]) as recording:
        totals = work()

    capture = recording.capture
    assert capture.lost == 0
    for each in counters:
        assert f"{each['tracepoint']} is summed in the kernel" in recording.process.stderr
    offset, length, *by_thread = (each["counter"] for each in counters)
    assert capture.per_cpu(offset) == capture.per_cpu(f"{offset}_twin")
    assert (capture.total(offset), capture.total(length)) == (totals.sum, totals.count)
    for name in by_thread:
        ours = capture.per_thread(name, only=totals.tids)
        assert ours and ours == capture.per_thread(f"{name}_twin", only=totals.tids)
    assert capture.per_thread(by_thread[0], only=totals.tids) == {
        tid: -errno.EBADF * count for tid, count in totals.count_per_thread.items()}
    report = gavial.run("report", "--json", recording.folder).json()
    assert [each["total"] for each in report["counters"][grouped["counter"]]["series"]
            if each["group"].endswith(f",-{errno.EBADF}")] == [totals.count]
