"""Counters that BPF programs sum in the kernel, and those that must not go that way."""

import os
import re
import signal
import sys

import pytest

from harness import need_tool, wait_until
from harness.events import OFFSETS, OFFSETS_EVENT, SUM, SUM_EVENT, write_events
from harness.kernel_sums import (compare_calls_with_ftrace, compare_with_ftrace, counter,
                                 recording_of, twins_of)
from harness.programs import Totals
from harness.totals import assert_sums

SWITCH = "sched/sched_switch"
SWITCHES = counter(SWITCH)
NAME = SWITCHES["counter"]

# Calls of many shapes. Some have events that are not named as they are.
VARIED_CALLS = """
import mmap, os, shutil, sys, tarfile
with tarfile.open(sys.argv[1] + ".tar", "w") as tar:
    tar.add(os.path.dirname(os.__file__) + "/json")
shutil.copy(tar.name, sys.argv[1])
with open(sys.argv[1], "rb") as file:
    mmap.mmap(file.fileno(), 4096, prot=mmap.PROT_READ, offset=8192)
print(os.getpid(), os.uname().sysname)
"""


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
    assert fired[SWITCH]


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
    with gatord.recording(*flags, "--mmap-pages", 8) as recording:
        os.killpg(recording.process.pid, signal.SIGSTOP)
        load.fire("pingpong", [(cpus[0], 1200)] * 2, "--sleep-us", 1000)
        os.killpg(recording.process.pid, signal.SIGCONT)
        load.fire("pingpong", [(cpus[0], 300)] * 2, "--sleep-us", 1000)
    assert recording.capture.per_cpu(NAME)[cpus[0]] >= 2 * (1200 + 300)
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
    ({"histogram": "yes", "arg": "next_pid"}, [], "ftrace"),
    ({"class": "absolute", "arg": "next_pid"}, [], "ftrace"),
    ({"arg": "prev_state"}, [], "ftrace"),
    ({"tracepoint": "sched/sched_waking"}, [], "ftrace"),
    ({"group_by": "prev_comm"}, [], "ftrace"),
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


def test_calls_equal_those_of_ftrace(local, gatord, gavial, load, cpus):
    compare_calls_with_ftrace(local, gatord, gavial, "fadvise64",
                              lambda: load.fire("fadvise", {cpu: 20_000 for cpu in cpus}))


def test_each_call_and_argument_of_a_real_program_is_as_ftrace_has_it(local, gatord, tmp_path):
    calls = [name for name in os.listdir("/sys/kernel/tracing/events/syscalls")
             if name.startswith("sys_enter_")]
    counters = [counter(f"syscalls/{name}", proc="yes") for name in calls]
    counters += [counter("syscalls/sys_enter_mmap", field, proc="yes")
                 for field in ["prot", "flags", "fd", "off"]]
    counters += [counter("syscalls/sys_enter_mprotect", field, proc="yes")
                 for field in ["start", "len", "__syscall_nr", "common_pid"]]
    with recording_of(local, gatord, counters + twins_of(counters)) as recording:
        pid = int(local.run(sys.executable, "-c", VARIED_CALLS, tmp_path / "x").stdout.split()[0])

    seen = set()
    for each in counters:
        ours, twin = (recording.capture.per_thread(each["counter"] + end, only={pid})
                      for end in ["", "_twin"])
        assert ours == twin, each
        if ours and f"{each['tracepoint']} is summed in the kernel" in recording.process.stderr:
            seen.add(each["counter"].removeprefix("ftrace_sys_enter_"))
    assert len(seen) > 25 and {"newuname_hits", "sendfile64_hits", "mmap_off"} <= seen, seen


def test_groups_beyond_the_limit_go_to_other(gatord, gavial, load, cpus, tmp_path):
    event = OFFSETS_EVENT | dict(group_by="offset", max_groups="10")
    capture = gatord.capture(*flags_for(tmp_path, event), "-S", "no", "-r", "none", "-x", "yes",
                             "-A", *load.argv("fadvise", {cpus[0]: 50_000}))
    report = report_of(gavial, capture.folder)
    groups = {each["group"]: each["total"] for each in report["counters"][OFFSETS]["series"]}
    assert groups == {str(i): 50 * i for i in range(1, 11)} | {"other": 50 * sum(range(11, 1001))}
    assert report["capture"]["collector"] == "bpf" and report["verdict"]["complete"]


def test_keys_that_find_no_room_are_counted_as_lost(gatord, gavial, load, cpus, tmp_path):
    event = counter("syscalls/sys_enter_fadvise64", "len", group_by="offset")
    capture = gatord.capture(*flags_for(tmp_path, event), "-S", "no", "-r", "none", "--mmap-pages",
                             8, "-x", "yes", "-A", *load.argv("fadvise", {cpus[0]: 100_000}))
    report = report_of(gavial, capture.folder)
    received, lost = (report["counters"][name]["total"]
                      for name in [event["counter"], "Capture_lost_events"])
    assert lost and received + lost == 100_000
    assert report["capture"]["collector"] == "bpf" and not report["verdict"]["totals_exact"]


@pytest.mark.parametrize("inherit", ["yes", "no"])
def test_an_application_is_followed_and_no_other(local, gatord, gavial, load, cpus, tmp_path,
                                                 inherit):
    """The command runs another program from a thread that is not its first."""
    other = local.start(*load.argv("fadvise", {cpus[1]: 10**9}, "--sleep-us", 100))
    script = ("import os, sys, threading; "
              "os.posix_fadvise(os.open(sys.argv[1], os.O_RDONLY), 7, 0, 0); "
              "threading.Thread(target=os.execv, args=(sys.argv[1], sys.argv[1:])).start()")
    capture = gatord.capture(*flags_for(tmp_path, OFFSETS_EVENT), "-S", "no", "-I", inherit, "-r",
                             "none", "-x", "yes", "-A", sys.executable, "-c", script,
                             *load.argv("fadvise", [(cpu, 1000) for cpu in cpus], "--forks"))
    other.stop(signal.SIGTERM)
    totals = Totals(capture.process.stdout)
    assert capture.total(OFFSETS) == 7 + (totals.sum if inherit == "yes" else 0)
    assert report_of(gavial, capture.folder)["capture"]["collector"] == "bpf"


def test_collector_bpf_goes_further_and_says_what_it_risks(gatord, gavial, load, cpus, tmp_path):
    signals = counter("signal/signal_generate", proc="yes")
    with gatord.recording(*flags_for(tmp_path, signals, OFFSETS_EVENT | dict(filter="len == 1")),
                          "--collector", "bpf") as recording:
        totals = load.fire("signal", {cpu: 1000 for cpu in cpus})
    assert (recording.capture.per_thread(signals["counter"], only=totals.tids)
            == totals.count_per_thread)
    assert "sys_enter_fadvise64 goes through a ring: a counter needs" in recording.process.stderr
    verdict = report_of(gavial, recording.folder)["verdict"]
    assert not verdict["complete"] and "may skip the program" in str(verdict["problems"])


def test_skipped_runs_reach_the_verdict(gatord, gavial, load, cpus, tmp_path):
    """To wake the daemon, the program sends an IPI. On that very event, it would have to nest."""
    flags = flags_for(tmp_path, counter("ipi/ipi_send_cpu"))

    def provoke():
        with gatord.recording(*flags, "--collector", "bpf", "--mmap-pages", 8) as recording:
            os.killpg(recording.process.pid, signal.SIGSTOP)
            load.fire("pingpong", {cpu: 500 for cpu in cpus}, "--sleep-us", 500)
            os.killpg(recording.process.pid, signal.SIGCONT)
        problems = {each["kind"]: each
                    for each in report_of(gavial, recording.folder)["verdict"]["problems"]}
        return "missed_probes" in problems and problems

    # Busy CPUs need few IPIs, so one run may not fill the ring.
    problems = wait_until(provoke, "a run of the program to be skipped")
    assert problems["missed_probes"]["count"] > 0
    assert "the kernel skipped the BPF program" in str(problems["missed_probes"])
