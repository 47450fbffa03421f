"""Compares what BPF programs sum with what ftrace's records add up to, in one capture."""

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
    """Calls `work` between two quiet spells. Returns the tracepoints that fired, and the log.

    The two collectors start at different moments, and may put a hit on different sides of a bin's
    edge. So one's lead over the other wavers, but its usual value must be the same in both spells.
    """
    counters = [counter(tracepoint, field) for tracepoint, fields in FIELDS.items()
                for field in [None, *fields]]
    twins = [each | dict(counter=each["counter"] + "_twin", filter="common_pid >= 0")
             for each in counters]
    events = [*counters, *twins, SUM_EVENT]
    with gatord.recording("-d", "-E", write_events(machine.folder / "sums.xml", *events), "-C",
                          ",".join(each["counter"] for each in events), "--scheduler-trace", "no",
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
    return {tracepoint for tracepoint in FIELDS if busy[tracepoint]}, recording.process.stderr
