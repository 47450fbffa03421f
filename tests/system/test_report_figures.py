"""Figures that gavial report works out itself: means, and each thread's share."""

import sys

import pytest
from made_capture import LEVEL, MS, SECOND, MadeCapture

from harness.events import COLLECTORS, OFFSETS

RECORD_READ = 8


def level_report(gavial, folder, samples, end, **attributes):
    """The table's MEAN, and the series in JSON, of (time, cpu, value) samples."""
    made = MadeCapture({"ftrace_x": {"class": "absolute"} | attributes})
    series = made.series("ftrace_x", LEVEL, unsigned=min(s[2] for s in samples) >= 0)
    for time, cpu, value in samples:
        made.sample(time, series, cpu, value)
    made.end(end)
    made.write(folder)
    [line] = [line for line in gavial.run("report", folder).stdout.splitlines()
              if line.startswith("ftrace_x")]
    report = gavial.run("report", "--json", folder).json()
    return line.split()[3], report["counters"]["ftrace_x"]["series"][0]


def test_a_burst_counts_for_as_long_as_it_lasts(gavial, tmp_path):
    burst = [(2 * SECOND + i * 1000, 0, 900) for i in range(1000)]
    samples = [(0, 0, 100), *burst, (2 * SECOND + MS, 0, 100)]
    shown, series = level_report(gavial, tmp_path / "x.apc", samples, 4 * SECOND)
    assert shown == "100" and series["mean_over_time"] == 100.2
    assert series["mean"] == pytest.approx(900200 / 1002)


@pytest.mark.parametrize("per_cpu, mean", [("yes", (4 * -10 + 1 * 30) / 5), ("no", 0)])
def test_each_cpu_holds_its_level_only_if_it_has_one(gavial, tmp_path, per_cpu, mean):
    samples = [(SECOND, 0, -10), (4 * SECOND, 1, 30)]
    _, series = level_report(gavial, tmp_path / "x.apc", samples, 5 * SECOND, per_cpu=per_cpu)
    assert series["mean_over_time"] == mean


@pytest.mark.parametrize("low", [2**64 - 3, 2**53 + 1, 10**15 + 1, -2**63 + 1])
def test_the_mean_of_large_levels_has_every_digit(gavial, tmp_path, low):
    samples = [(0, 0, low), (SECOND, 0, low + 2)]
    shown, series = level_report(gavial, tmp_path / "x.apc", samples, 2 * SECOND)
    assert shown == f"{low + 1:,}"
    assert series["mean"] == series["mean_over_time"] == low + 1


# Three children in turn, all with one id, which clone3 lets root choose.
ONE_ID = """
import ctypes, os, signal, sys, time
libc, pid = ctypes.CDLL(None), 0
for name, offset in (b"first", 1), (b"second", 20), (b"third", 300):
    wanted = ctypes.c_int(pid)
    arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                       ctypes.addressof(wanted) if pid else 0, bool(pid))
    pid = libc.syscall(435, arguments, ctypes.c_size_t(ctypes.sizeof(arguments)))
    if pid == 0:
        libc.prctl(15, name, 0, 0, 0)
        libc.posix_fadvise(-1, ctypes.c_long(offset), ctypes.c_long(0), 0)
        os._exit(0)
    os.waitpid(pid, 0)
    time.sleep(0.02)
"""


def reuse_report(gatord, gavial, load_events, *flags):
    folder = gatord.capture("-E", load_events, "-C", OFFSETS, "-r", "none", *flags, "-x", "yes",
                            "-A", sys.executable, "-c", ONE_ID).folder
    return gavial.run("report", "--json", folder).json()


# ftrace stops following an id when the kernel frees its last owner, which can be late.
@pytest.mark.parametrize("flags", [
    ["-S", "no", *COLLECTORS["perf"]],
    ["-S", "yes", "--scheduler-trace", "no", "--resolution", "0", *COLLECTORS["text"]],
    ["-S", "yes", "--scheduler-trace", "no", *COLLECTORS["pages"]],
])
def test_threads_that_had_one_id_stay_apart(gatord, gavial, load, load_events, flags):
    report = reuse_report(gatord, gavial, load_events, *flags)
    threads = [thread for thread in report["counters"][OFFSETS]["series"][0]["threads"]
               if thread["name"] in ("first", "second", "third")]
    assert [(t["name"], t["total"]) for t in threads] == [("third", 300), ("second", 20),
                                                          ("first", 1)]
    assert len({t["tid"] for t in threads} | {t["pid"] for t in threads}) == 1
    assert report["verdict"]["complete"]


def test_threads_that_had_one_id_in_one_bin_are_reported(gatord, gavial, load, load_events):
    report = reuse_report(gatord, gavial, load_events, "-S", "no", "--resolution", "1s")
    [problem] = report["verdict"]["problems"]
    assert problem["kind"] == "limit" and "--resolution" in problem["details"][0]
    assert report["counters"][OFFSETS]["total"] == 321


def test_threads_that_exit_together_all_have_their_process(gatord, gavial, local, load,
                                                           load_events):
    """A record of counts at an exit would go into another CPU's ring, and could spoil it."""
    capture = gatord.capture("-E", load_events, "-C", OFFSETS, "-r", "none",
                             "-A", local.programs["brief_threads"])
    report = gavial.run("report", "--json", "--strict", capture.folder).json()
    threads = report["counters"][OFFSETS]["series"][0]["threads"]
    assert [thread["total"] for thread in threads] == list(range(3000, 0, -1))
    assert len({(thread["pid"], thread["name"]) for thread in threads}) == 1
    assert not list(capture.perf_records(RECORD_READ))
