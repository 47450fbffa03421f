"""gatord --history, and gavial snapshot."""

import contextlib
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
from fake_daemon import FakeDaemon
from perf_checks import problems
from serving import EXTENDED, MEMORY, has_ended, only_child
from switch_checks import assert_groups_run_forward

from harness import events, wait_until
from harness.capture import Capture
from harness.client import DECLARATION, Client
from harness.events import CALLS, SUM, write_events
from harness.wire import Attrs, Command, Response, message

MS, S = 10**6, 10**9
SIGNAL, FADVISE = "signal/signal_generate", "syscalls/sys_enter_fadvise64"
SUMMED = events.SUM_EVENT | {"proc": "no"}


def now():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


@pytest.fixture
def history(gatord, gavial, tmp_path):
    """Starts a daemon that keeps these entries. It also has the functions below."""
    def start(entries, *flags, length="20s"):
        names = [e if isinstance(e, str) else e["counter"] for e in entries]
        path = write_events(tmp_path / "events.xml", *(e for e in entries if isinstance(e, dict)))
        daemon = gatord.serve("-E", path, "--history", length, "-C", ",".join(names), *flags)

        def snapshot(*options):
            """Its report, with `plain`: the capture as Streamline reads it."""
            taken = gavial.run("snapshot", "--target", daemon.target, "-o", "s", "--json",
                               *options).json()
            report = gavial.run("report", "--json", taken["folder"]).json()
            assert taken["verdict"] == report["verdict"]
            return report | {"plain": Capture.read(tmp_path / "s.apc")}

        def since(earliest, latest):
            """A snapshot that begins between two moments, however long gavial takes to start."""
            def attempt():
                report = snapshot("--last", f"{now() - earliest + delay[0]}ns")
                origin = report["plain"].summary.clocks[2]
                delay[0] += origin - (earliest + latest) // 2
                return earliest <= origin <= latest and report

            delay = [-(latest - earliest) // 4]
            return wait_until(attempt, "a snapshot that begins in the pause")

        daemon.snapshot, daemon.since = snapshot, since
        daemon.recorder = only_child(daemon, "gatord-history")
        return daemon

    return start


def pause():
    """Two moments that are far enough apart for a range to begin between them."""
    time.sleep(0.15)
    earliest = now()
    time.sleep(0.3)
    return earliest, now()


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(stat.read_text().rpartition(") ")[2][0] == "T"
                               for stat in Path(f"/proc/{pid}/task").glob("*/stat")), "the stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def per_cpu(report, name):
    return {cpu: n for cpu, n in enumerate(report["counters"][name]["per_cpu"]) if n}


def test_a_snapshot_has_its_own_load_and_none_of_an_earlier_one(history, load, cpus, tmp_path):
    level = dict(counter="ftrace_level", tracepoint=SIGNAL, arg="errno", filter="errno == 7",
                 per_cpu="no", proc="no") | {"class": "absolute"}
    groups = dict(counter="ftrace_groups", tracepoint=SIGNAL, filter="errno > 0", group_by="errno",
                  proc="no")
    deltas = events.CALLS_EVENT | {"class": "delta", "proc": "no"}
    file = tmp_path / "total"
    file.write_text("1000\n")
    polled = dict(counter="filesystem_total", path=file, difference="yes", per_cpu="no",
                  proc="no") | {"class": "delta"}
    daemon = history([events.SUM_EVENT, deltas, level, groups, polled])

    def count(total):
        with file.open("r+") as out:
            out.write(f"{total}\n")

    early = load.fire("signal", {cpus[0]: 500}, "--value", "7")
    load.fire("fadvise", {cpus[1]: 300})
    count(1100)
    moments = pause()
    signals = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000}, "--value", "9", "--name", "late")
    calls = load.fire("fadvise", {cpus[0]: 700, cpus[1]: 50})
    count(1123)

    report = daemon.since(*moments)
    plain = report["plain"]
    assert report["verdict"]["complete"] and not problems(report)
    assert per_cpu(report, SUM) == plain.per_cpu(SUM) == signals.sum_per_cpu
    assert plain.per_thread(SUM) == signals.sum_per_thread
    assert per_cpu(report, CALLS) == plain.per_cpu(CALLS) == calls.count_per_cpu
    assert report["counters"]["filesystem_total"]["total"] == plain.total("filesystem_total") == 23
    assert {s["group"] for s in report["counters"]["ftrace_groups"]["series"]} - {"other"} == {"9"}
    assert [(v.time, v.value) for v in plain.values("ftrace_level")] == [(0, 7)]
    assert not early.tids & {comm[1] for comm in plain.messages[Attrs.COMM]}

    whole = daemon.snapshot("--last", "1h")
    assert whole["counters"][SUM]["total"] == early.sum + signals.sum
    assert whole["counters"]["filesystem_total"]["total"] == 123
    assert whole["verdict"]["complete"]
    assert any("of the 3600 s asked for, since it began then" in remark
               for remark in whole["verdict"]["remarks"])


def test_it_reaches_to_the_moment_of_the_request(history, load, cpus):
    daemon = history([SUMMED], "--resolution", "0")
    total = 0
    for _ in range(3):
        total += load.fire("signal", {cpus[0]: 100}).sum
        assert daemon.snapshot()["counters"][SUM]["total"] == total
    assert daemon.snapshot("--last", "50ms")["capture"]["duration_ns"] == 50 * MS


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_the_verdict_covers_just_the_range(history, load, cpus, collector):
    daemon = history([SUMMED], "--collector", collector, "--mmap-pages", "8")
    with stopped(daemon.recorder):
        load.fire("signal", {cpus[0]: 20_000})
    # No later record comes to tell of the loss.
    assert problems(daemon.snapshot())["lost_events"] > 10_000

    moments = pause()
    totals = load.fire("signal", {cpus[0]: 50})
    report = daemon.since(*moments)
    assert report["verdict"]["complete"] and report["counters"][SUM]["total"] == totals.sum
    assert not daemon.snapshot()["verdict"]["totals_exact"]


def test_a_level_whose_change_may_have_been_lost_is_unknown(history, load, cpus):
    level = dict(counter="ftrace_level", tracepoint=SIGNAL, arg="errno", filter="errno > 0",
                 per_cpu="yes", proc="no") | {"class": "absolute"}
    daemon = history([level], "--mmap-pages", "8")
    load.fire("signal", {cpus[0]: 1, cpus[1]: 1}, "--value", 5)
    with stopped(daemon.recorder):
        for value, count in (5, 10_000), (77, 1), (5, 10_000):
            load.fire("signal", {cpus[0]: count}, "--value", value)
    assert "lost_events" in problems(daemon.snapshot())
    pause()
    load.fire("signal", {cpus[1]: 1}, "--value", 9)

    report = daemon.since(*pause())
    assert report["verdict"]["complete"]
    assert [(v.time, v.cpu, v.value) for v in report["plain"].values("ftrace_level")] == [
        (0, cpus[1], 9)]
    assert any("events were lost" in remark for remark in report["verdict"]["remarks"])


def test_a_fault_that_shows_only_at_a_stop_is_found(history, tracing):
    daemon = history([SUMMED], "--collector", "ftrace")
    [instance] = Path("/sys/kernel/tracing/instances").glob(f"gavial-*{daemon.recorder}*")
    (instance / "tracing_on").write_text("0")
    assert "hidden" in problems(daemon.snapshot())


def test_old_data_keeps_its_totals_in_wide_bins(history, gavial, load, cpus):
    values = dict(counter="ftrace_values", tracepoint=SIGNAL, arg="errno", histogram="yes",
                  filter="errno > 0", proc="no")
    spans = dict(counter="ftrace_spans", tracepoint=FADVISE, filter="len == 1", proc="no",
                 span_end="syscalls/sys_exit_fadvise64", span_match="thread")
    level = dict(counter="ftrace_level", tracepoint=SIGNAL, arg="errno", filter="errno > 0",
                 per_cpu="no", proc="no") | {"class": "absolute"}
    daemon = history([SUMMED | {"class": "delta"}, values, spans, level, MEMORY], length="100ms")
    began = now()
    totals = load.fire("signal", {cpus[0]: 1500}, "--sleep-us", "100")
    load.fire("fadvise", {cpus[0]: 400, cpus[1]: 200})
    ended = now()
    fresh = daemon.snapshot("--last", "1h")

    def aged():
        report = daemon.snapshot("--last", "1h")
        wide = [p for p in report["verdict"]["problems"] if p["kind"] == "coarsened"]
        return wide and report["plain"].summary.clocks[2] + wide[0]["to_ns"] > ended and report

    old = wait_until(aged, "the load to grow old")
    assert old["verdict"]["complete"] and problems(old) == {"coarsened": S}
    assert per_cpu(old, SUM) == old["plain"].per_cpu(SUM) == totals.sum_per_cpu
    assert all(v.time % S == 0 for v in old["plain"].values(SUM) if v.value)

    def main(report, name):
        return report["counters"][name]["series"][0]

    assert main(old, "ftrace_values")["values"] == main(fresh, "ftrace_values")["values"]
    assert main(old, "ftrace_spans")["durations"] == main(fresh, "ftrace_spans")["durations"]
    assert main(old, "ftrace_spans")["durations"]["count"] == 600
    for member in "min", "max", "last":
        assert main(old, "ftrace_level")[member] == main(fresh, "ftrace_level")[member]

    origin = old["plain"].summary.clocks[2]
    middle = began + 500 * MS - (began - origin) % S
    cut = daemon.snapshot("--last", f"{now() - middle}ns")
    assert (cut["plain"].summary.clocks[2] - origin) % S == 0
    assert any("earlier than asked" in remark for remark in cut["verdict"]["remarks"])


def test_the_cap_shortens_the_detail_and_says_so(history, load, cpus):
    logged = events.SUM_EVENT | {"log": "fields", "filter": "errno > 0"}
    daemon = history([logged], "--history-memory", "1M", "--mmap-pages", "2048")
    totals = load.fire("signal", {cpus[0]: 60_000})
    daemon.wait_for("the history's memory is full: it holds only the last")

    report = daemon.snapshot()
    verdict = report["verdict"]
    assert report["counters"][SUM]["total"] == report["plain"].total(SUM) == totals.sum
    assert verdict["totals_exact"] and not verdict["complete"]
    [gone] = (p["details"] for p in verdict["problems"] if p["kind"] == "forgotten")
    assert gone == ["the threads of values and records", "logged records"]
    assert any("raise --history-memory" in remark for remark in verdict["remarks"])


@pytest.mark.parametrize("collector", ["auto", "perf"])
def test_names_maps_and_counts_are_those_of_its_start(history, gavial, load, cpus, collector):
    daemon = history([SUMMED], "--history-detail", "stacks", "--collector", collector,
                     length="1s")
    waiting = load.hold("spin", {cpus[0]: 150}, "--early", "--forks", "--name", "spinner")
    # Its birth, its name and its maps are then in no block any more.
    born = now()
    wait_until(lambda: any(
        p["kind"] == "coarsened" and report["plain"].summary.clocks[2] + p["to_ns"] > born + S
        for report in [daemon.snapshot("--last", "1h")] for p in report["verdict"]["problems"]),
        "the birth to grow old") if collector == "auto" else pause()

    moments = pause()
    [tid] = waiting.go().tids
    report = daemon.since(*moments)
    [spinner] = (p for p in report["processes"] if p["pid"] == tid)
    assert spinner["name"] == "spinner" and 140 * MS < spinner["cpu_ns"]
    assert "load_spin" in gavial.run("profile", "s.apc", "--pid", tid).stdout
    assert_groups_run_forward(report["plain"])
    assert all(0 <= s.time - report["plain"].summary.clocks[2] < report["capture"]["duration_ns"]
               for s in report["plain"].perf_samples())
    first = report["plain"].perf_samples()[0]
    assert max(first.reads.values()) <= report["capture"]["duration_ns"]
    for command in ["export", "s.apc", "-o", "s.html"], ["diff", "s.apc", "s.apc"]:
        gavial.run(*command)


def test_a_stalled_host_stops_nothing(history, load, cpus):
    daemon = history([SUMMED], "--resolution", "0", "--mmap-pages", "4096")
    total = load.fire("signal", {cpus[0]: 150_000}).sum

    link = socket.socket()
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.connect(daemon.address)
    with Client(link, EXTENDED) as stalled, daemon.connect() as streamline:
        stalled.request("history")
        stalled.send(Command.START)
        streamline.start([SUM])
        later = load.fire("signal", {cpus[1]: 1000})
        report = daemon.snapshot()
        assert report["verdict"]["complete"]
        assert report["counters"][SUM]["total"] == total + later.sum
        assert streamline.stop().total(SUM) == later.sum
        daemon.stop(signal.SIGTERM)
    assert has_ended(daemon.recorder)


def test_a_history_that_dies_is_started_again(history, load, cpus, tracing):
    daemon = history([SUMMED])
    os.kill(daemon.recorder, signal.SIGKILL)
    daemon.wait_for("the history process was killed")
    assert daemon.snapshot()["verdict"]["complete"]
    totals = load.fire("signal", {cpus[0]: 100})
    assert daemon.snapshot()["counters"][SUM]["total"] == totals.sum


def test_a_daemon_without_a_history_says_why(gatord, gavial, tmp_path):
    def refusal(target):
        return gavial.run("snapshot", "--target", target, "-o", "s", status=1).stderr

    assert "start it with --history" in refusal(gatord.serve().target)
    with FakeDaemon() as plain:
        assert "not Gavial's gatord" in refusal(plain.target)
    with FakeDaemon(answer=b"GATOR 950 GAVIAL 1\n") as old:
        old._reply = lambda *_: message(
            Response.NAK, b'request:1: type="history" must be one of: events, counters')
        assert "too old" in refusal(old.target)
    assert not list(tmp_path.glob("*s.apc*"))


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_a_result_that_cannot_be_written_is_a_failure(history, gavial, local, redirection):
    local.run("sh", "-c", f'"$0" snapshot --target "$1" -o s {redirection}', gavial.path,
              history([MEMORY]).target, status=1)


def test_a_plain_client_gets_no_history(history):
    with history([MEMORY]).connect() as client:
        client.call(Command.REQUEST_XML, DECLARATION + '<request type="history"/>', Response.NAK)


@pytest.mark.parametrize("flags, complaint", [
    (["--history", "0"], "is not a time"),
    (["--history", "5s", "-o", "x"], "not for --output"),
    (["--history-detail", "stacks"], "need --history"),
    (["--history", "5s", "--history-memory", "1K"], "at least 1M"),
    (["--history", "5s", "--resolution", "2s"], "divides 100ms"),
    (["--history", "5s", "--resolution", "250ms"], "divides 100ms"),
    (["--history", "5s", "--resolution", "300ms"], "divides 100ms"),
    (["--history", "5s", "-p", "uds", "-C", "nothing"], "--history: "),
])
def test_mistakes(gatord, flags, complaint):
    run = gatord.run(*flags, status=1)
    assert complaint in run.stdout + run.stderr


def test_the_shortest_form_of_help_still_works(gatord):
    assert "Usage: gatord" in gatord.run("--h").stdout


@pytest.mark.parametrize("resolution", ["0", "1ms", "100ms", "500ms"])
def test_a_snapshot_has_the_reading_that_ends_it(history, tmp_path, resolution):
    file = tmp_path / "total"
    file.write_text("0\n")
    daemon = history([dict(counter="filesystem_total", path=file, difference="yes", per_cpu="no",
                           proc="no") | {"class": "delta"}], "--resolution", resolution)
    for total in range(100, 600, 100):
        (tmp_path / "next").write_text(f"{total}\n")
        (tmp_path / "next").rename(file)
        assert daemon.snapshot()["counters"]["filesystem_total"]["total"] == total


def test_a_process_keeps_its_name_and_level_after_its_first_thread(history, gavial, local,
                                                                   tmp_path):
    daemon = history([events.OFFSETS_EVENT | {"class": "absolute", "filter": "offset == 7"}],
                     "--history-detail", "scheduler")
    process = local.start(sys.executable, "-c", """if True:
        import contextlib, ctypes, os, threading, time
        def work():
            with contextlib.suppress(OSError):
                os.posix_fadvise(-1, 7, 1, 0)
            print("set", flush=True)
            while True:
                time.sleep(0.01)
        with open("/proc/self/comm", "w") as name:
            name.write("lead")
        threading.Thread(target=work).start()
        ctypes.CDLL(None).pthread_exit(0)""")
    process.wait_for("set")
    wait_until(lambda: ") Z " in local.read(f"/proc/{process.pid}/stat"), "the first thread's end")
    daemon.since(*pause())
    report = gavial.run("report", "--json", "s.apc", "--pid", process.pid).json()
    assert [p["name"] for p in report["processes"]] == ["lead"]
    assert report["counters"][events.OFFSETS]["series"][0]["last"] == 7
