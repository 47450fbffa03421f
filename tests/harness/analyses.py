"""Running gavial's analyses, and checking their counts against the kernel's own."""

import contextlib
import json
import re
import signal
from types import SimpleNamespace

READY = "Hit Ctrl-C to end"


def json_lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def by_name(rows):
    return {row["name"]: row for row in rows}


@contextlib.contextmanager
def analysing(gavial, command, *args):
    """Runs an analysis for as long as the `with` block, and ends it as Ctrl-C does.

    Gives an object with `process`; afterwards also `result`, the command's own part of the last
    JSON object, `report`, all of that object, and `lines`, the objects before it.
    """
    run = SimpleNamespace(process=gavial.start(command, "--json", *args))
    run.process.wait_for(READY)
    yield run
    assert run.process.stop(signal.SIGINT) == 0, run.process
    streams = command in ("trace", "watch")
    *run.lines, run.report = json_lines(run.process) if streams else [run.process.json()]
    run.result = run.report[command]


def proc_counts(machine, path):
    """/proc/softirqs or /proc/interrupts as {(label, cpu): count}."""
    heading, *lines = machine.read(path).splitlines()
    cpus = [int(number) for number in re.findall(r"\d+", heading)]
    return {(line.split(":")[0].strip(), cpu): int(count)
            for line in lines for cpu, count in zip(cpus, line.split(":")[1].split())}


@contextlib.contextmanager
def bracketed(machine, path, *analysis):
    """analysing(), with the file read on both sides of the start and of the stop.

    The object also has check(label, cpu, traced): what was traced must be at least the growth
    between the inner readings, and at most that between the outer ones. It returns the former.
    """
    before_start = proc_counts(machine, path)
    with analysing(*analysis) as run:
        after_start = proc_counts(machine, path)
        yield run
        before_stop = proc_counts(machine, path)
    after_stop = proc_counts(machine, path)

    def check(label, cpu, traced):
        key = label, cpu
        inner, outer = before_stop[key] - after_start[key], after_stop[key] - before_start[key]
        assert inner <= traced <= outer, key
        return inner

    assert run.report["verdict"]["complete"], run.report["verdict"]
    run.check = check


def check_ipi_sums(reason):
    """The pairing's two identities, and the matrix against the sends."""
    assert reason["sent"] == sum(reason[k] for k in ("paired", "coalesced", "pending", "dropped"))
    assert reason["received"] == reason["paired"] + reason["unmatched"]
    assert reason["sent"] == sum(pair["sent"] for pair in reason["pairs"])
    assert reason["paired"] == sum(bucket["count"] for bucket in reason["latency"]["histogram"])
    assert reason["wakeups"] <= reason["received"]
