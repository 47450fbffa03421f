"""Counters that BPF programs sum in the kernel, and those that must not go that way."""

import os
import re
import signal

import pytest

from harness import need_tool
from harness.events import SUM, SUM_EVENT, write_events
from harness.kernel_sums import compare_with_ftrace, counter
from harness.totals import assert_sums

SWITCH = "sched/sched_switch"
SWITCHES = counter(SWITCH)
NAME = SWITCHES["counter"]


def switches_so_far(local):
    return int(re.search(r"^ctxt (\d+)", local.read("/proc/stat"), re.M)[1])


def flags_for(tmp_path, *events):
    return ["-E", write_events(tmp_path / "events.xml", *events), "--scheduler-trace", "no",
            "-C", ",".join(event["counter"] for event in events)]


def report_of(gavial, folder):
    return gavial.run("report", "--json", folder).json()


def test_sums_equal_those_of_ftrace(local, gatord, load, cpus):
    def work():
        load.fire("pingpong", [(cpu, 20_000) for cpu in cpus for _ in range(2)])

    fired, _ = compare_with_ftrace(local, gatord, load, work)
    assert SWITCH in fired


def test_every_switch_is_counted_with_no_instance(local, gatord, gavial, load, cpus, tracing,
                                                  tmp_path):
    outside = switches_so_far(local)
    with gatord.recording(*flags_for(tmp_path, SWITCHES)) as recording:
        totals = load.fire("pingpong", [(cpus[1], 50_000)] * 2)
        assert tracing.instances() == []
    assert recording.capture.per_cpu(NAME)[cpus[1]] >= totals.count
    assert recording.capture.total(NAME) <= switches_so_far(local) - outside

    report = report_of(gavial, recording.folder)
    assert report["capture"]["collector"] == "bpf"
    assert report["verdict"]["complete"] and report["verdict"]["problems"] == []


@pytest.mark.parametrize("kind", ["incident", "delta"])
def test_a_stopped_daemon_costs_resolution_and_no_hit(local, gatord, gavial, load, cpus, tmp_path,
                                                      kind):
    flags = flags_for(tmp_path, counter(SWITCH, **{"class": kind}))
    outside = switches_so_far(local)
    with gatord.recording(*flags, "--mmap-pages", 2) as recording:
        os.killpg(recording.process.pid, signal.SIGSTOP)
        load.fire("pingpong", [(cpus[0], 1000)] * 2, "--sleep-us", 1000)
        os.killpg(recording.process.pid, signal.SIGCONT)
        load.fire("pingpong", [(cpus[0], 300)] * 2, "--sleep-us", 1000)
    assert recording.capture.per_cpu(NAME)[cpus[0]] >= 2 * (1000 + 300)
    assert recording.capture.total(NAME) <= switches_so_far(local) - outside

    verdict = report_of(gavial, recording.folder)["verdict"]
    [problem] = verdict["problems"]
    assert verdict["totals_exact"] and problem["kind"] == "coarsened"
    assert problem["count"] > 500_000_000
    values = [value for value in recording.capture.values(NAME) if value.cpu == cpus[0]]
    edge = problem["from_ns"] if kind == "incident" else problem["to_ns"]
    assert any(value.value > 1000 and abs(value.time - edge) < problem["count"] / 2
               for value in values)


def test_other_tracepoints_go_through_a_ring_beside_it(gatord, gavial, load, cpus, tmp_path):
    with gatord.recording(*flags_for(tmp_path, SWITCHES, SUM_EVENT)) as recording:
        totals = load.fire("signal", {cpu: 100_000 for cpu in cpus})
        load.fire("pingpong", [(cpus[0], 1000)] * 2)
    assert_sums(recording.capture, SUM, totals)
    assert recording.capture.total(NAME) >= 1998
    assert report_of(gavial, recording.folder)["capture"]["collector"] == "ftrace+bpf"


@pytest.mark.parametrize("attributes, flags, collector", [
    ({"proc": "yes"}, [], "ftrace"),
    ({"class": "absolute", "arg": "next_pid"}, [], "ftrace"),
    ({"arg": "prev_state"}, [], "ftrace"),
    ({"tracepoint": "sched/sched_waking"}, [], "ftrace"),
    ({"group_by": "prev_prio"}, [], "ftrace"),
    ({"filter": "next_pid > 0"}, [], "ftrace"),
    ({"log": "fields"}, [], "ftrace"),
    ({}, ["--resolution", "0"], "ftrace"),
    ({}, ["--resolution", "1us"], "ftrace"),
    ({}, ["--collector", "ftrace"], "ftrace"),
    ({}, ["--collector", "perf"], "perf"),
    ({}, ["-S", "no"], "perf"),
], ids=str)
def test_what_needs_records_gets_them(gatord, gavial, load, cpus, tmp_path, attributes, flags,
                                      collector):
    capture = gatord.capture("-S", "yes", "-r", "none", "-x", "yes", *flags,
                             *flags_for(tmp_path, SWITCHES | attributes),
                             "-A", *load.argv("pingpong", [(cpus[0], 100)] * 2))
    report = report_of(gavial, capture.folder)
    assert report["capture"]["collector"] == collector
    assert any(series.get("total") or series.get("samples")
               for series in report["counters"][NAME]["series"])


def test_without_the_right_to_use_bpf_ftrace_takes_over(local, gatord, gavial, load, cpus,
                                                        tmp_path):
    folder = tmp_path / "capture.apc"
    process = local.run(need_tool("setpriv"), "--bounding-set", "-bpf,-sys_admin", gatord.path,
                        "-o", folder, "-S", "yes", "-r", "none", "-x", "yes",
                        *flags_for(tmp_path, SWITCHES),
                        "-A", *load.argv("pingpong", [(cpus[0], 1000)] * 2))
    report = report_of(gavial, folder)
    assert report["capture"]["collector"] == "ftrace" and "BPF" not in process.stderr
    assert report["counters"][NAME]["total"] >= 1998
