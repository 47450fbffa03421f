"""Each cell of the table of kernels in docs/install.md, tried in its guest."""

import pytest

from harness import SOURCE
from harness.analyses import analysing, by_name, check_ipi_sums
from harness.events import write_events
from harness.guest import in_every_guest

WORKS, COUNTS_ONLY, GIVES_WAY, MISSING = "works", "counts only", "gives way", "missing"


@pytest.fixture
def documented(guest):
    """The guest's row, by column."""
    lines = (SOURCE / "docs/install.md").read_text().splitlines()
    heading, row = ([cell.strip() for cell in line.split("|")] for line in lines
                    if line.startswith(("| Guest |", f"| `{guest.name}` |")))
    return dict(zip(heading, row))


@pytest.mark.every_guest
def test_sums_in_the_kernel_work_or_give_way_quietly(gatord, gavial, load, cpus, tmp_path,
                                                     documented):
    name = "ftrace_test_switches"
    events = write_events(tmp_path / "e.xml",
                          dict(counter=name, tracepoint="sched/sched_switch", proc="no"))
    capture = gatord.capture("-d", "-E", events, "-C", name, "-S", "yes", "-r", "none", "-u", "no",
                             "--scheduler-trace", "no", "-x", "yes",
                             "-A", *load.argv("pingpong", [(cpus[1], 200)] * 2))
    log = capture.process.stderr
    assert capture.per_cpu(name)[cpus[1]] >= 399
    verdict = gavial.run("report", "--json", capture.folder).json()["verdict"]
    assert verdict["complete"] and not verdict["problems"]
    assert all("goes through a ring" in line for line in log.splitlines() if "BPF" in line)
    summed = "sched_switch is summed in the kernel" in log
    assert documented["Sums in the kernel"] == (WORKS if summed else GIVES_WAY), log


@pytest.mark.every_guest
def test_ipi_latency_is_measured_or_its_lack_is_explained(gatord, gavial, load, cpus, documented):
    with analysing(gavial, "ipi", "--target", gatord.serve().target) as run:
        load.fire("pingpong", {cpu: 30 for cpu in cpus}, "--sleep-us", 100)
    reasons = run.result["reasons"]
    assert sum(reason["received"] for reason in reasons) > 0
    if documented["IPI latency"] == WORKS:
        assert sum(reason["paired"] for reason in reasons) > 0
        for reason in reasons:
            check_ipi_sums(reason)
    else:
        assert documented["IPI latency"] == MISSING
        assert all(reason["sent"] is None and reason["latency"] is None for reason in reasons)
        assert "does not trace the sending" in run.process.stderr


@pytest.mark.parametrize("collector", in_every_guest("ftrace", ["ftrace", "perf"]))
def test_probes_time_every_call_or_are_refused(gatord, gavial, load, cpus, collector, documented):
    """Each of the three nested calls sleeps once, in the kernel function."""
    target = "--target", gatord.serve("--allow-definitions", "--collector", collector).target
    functions = ["hrtimer_nanosleep", f"{load.path}:load_recurse"]
    promise = documented["Programs' functions"]
    if promise == MISSING:
        refusal = gavial.run("functions", *target, functions.pop(), 1, 1, status=1)
        assert "cannot probe the instruction set" in refusal.stderr

    with analysing(gavial, "functions", *target, "--timestamps", 9999, *functions) as run:
        totals = load.fire("recurse", {cpu: 5 for cpu in cpus}, "--depth", 3, "--sleep-us", 2000)
    assert run.report["verdict"]["complete"] and len(run.result["rows"]) == len(functions)
    rows = by_name(run.result["rows"])
    if promise == COUNTS_ONLY:
        assert rows.pop(functions[1])["count"] == 30 and "have no times" in run.process.stderr
    for row in rows.values():
        times = [call["duration_ns"] for call in row["calls"] if call["tid"] in totals.tids]
        assert len(times) == 30 and 1.98e6 <= min(times) <= max(times) <= run.report["to_ns"]


@pytest.mark.every_guest
def test_cycles_are_counted_or_refused(gatord, load, cpus, tmp_path, documented):
    name = gatord.cluster() + "_ccnt"
    flags = "-C", name, "-r", "none", "-u", "no", "-A", *load.argv("spin", {cpus[1]: 20})
    if documented["Cycles"] == WORKS:
        assert gatord.capture(*flags).per_cpu(name)[cpus[1]] > 10e6
    else:
        assert documented["Cycles"] == MISSING
        assert "no PMU" in gatord.run("-o", tmp_path / "x.apc", *flags, status=1).stderr
