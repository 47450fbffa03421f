"""gavial softirqs, hardirqs and ipi, against /proc and against bcc."""

import platform
import re
import signal
import socket

import pytest

from harness import need_tool
from harness.analyses import (analysing, bracketed, by_name, check_ipi_sums, json_lines)

X86 = platform.machine() == "x86_64"
RESCHEDULING, FUNCTION_CALL = "Rescheduling interrupts", "Function call interrupts"
IPI_ROWS = {RESCHEDULING: "RES" if X86 else "IPI0", FUNCTION_CALL: "CAL" if X86 else "IPI1"}


def send_datagrams(count, readers=1):
    """Each runs NET_RX. With more readers it is a broadcast, and each run takes longer."""
    sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(readers + 1)]
    sender, port = sockets[0], 0
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    for reader in sockets[1:]:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reader.bind(("127.255.255.255", port))
        port = reader.getsockname()[1]
    for _ in range(count):
        sender.sendto(b"x", ("127.255.255.255", port))
    for each in sockets:
        each.close()


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_softirq_counts_agree_with_proc(local, gavial, collector):
    with bracketed(local, "/proc/softirqs",
                   gavial, "softirqs", "-C", "--collector", collector) as run:
        send_datagrams(5000)
    rows = by_name(run.result["count"]["rows"])
    seen = {name: sum(run.check(name.upper(), cpu["cpu"], cpu["count"])
                      for cpu in row["per_cpu"] if cpu["cpu"] in local.cpus)
            for name, row in rows.items()}
    assert seen["net_rx"] >= 2500


def test_softirq_time_is_within_a_tenth_of_bcc(local, gavial):
    need_tool("softirqs")
    with analysing(gavial, "softirqs") as run:
        bcc = local.start("stdbuf", "-oL", "softirqs", "-N")
        bcc.wait_for("^Tracing")
        send_datagrams(4000, readers=400)
        bcc.stop(signal.SIGINT)
    theirs = int(re.search(r"^net_rx +(\d+)", bcc.stdout, re.M)[1])
    assert by_name(run.result["time"]["rows"])["net_rx"]["total_ns"] == pytest.approx(theirs, 0.1)


def test_the_measures_of_one_run_fit_together(gavial):
    with analysing(gavial, "softirqs", "-C", "--time", "--net", "--delay") as run:
        send_datagrams(2000, readers=200)
    count, gross, net, delay = (by_name(run.result[measure]["rows"])["net_rx"]
                                for measure in ("count", "time", "net_time", "delay"))
    untimed = run.result["time"]["unmatched_begins"]
    assert 1000 <= gross["count"] <= count["count"] <= gross["count"] + untimed
    assert net["count"] == gross["count"] and 0 < net["total_ns"] <= gross["total_ns"]
    assert 1000 <= delay["count"] <= count["count"]
    assert sum(bucket["count"] for bucket in gross["histogram"]) == gross["count"]
    assert sum(cpu["total_ns"] for cpu in gross["per_cpu"]) == gross["total_ns"]


@pytest.mark.parametrize("flags, heading", [
    ([], "SOFTIRQ +TOTAL_usecs"),
    (["-N"], "SOFTIRQ +TOTAL_nsecs"),
    (["-C"], "SOFTIRQ +TOTAL_count"),
    (["-T"], r"\d\d:\d\d:\d\d\nSOFTIRQ +TOTAL_usecs"),
    (["--per-cpu", "-c", "0"], "SOFTIRQ +TOTAL_usecs +CPU0"),
    (["-x"], "SOFTIRQ +TOTAL_usecs +TOTAL_count +AVG_usecs +MAX_usecs +P50_usecs +P99_usecs")])
def test_the_table_is_bccs(gavial, load, flags, heading):
    text = gavial.run("softirqs", *flags, "--", *load.argv("spin", {0: 60})).stdout
    assert re.search(rf"^{heading}\n([a-z_]+( +[\d.]+)+\n)+", text, re.M), text


def test_histograms_have_bars(gavial, load):
    text = gavial.run("softirqs", "-dN", "--", *load.argv("spin", {0: 60})).stdout
    assert re.search(r"^softirq = [a-z_]+\n +nsecs +: count +distribution$", text, re.M)
    assert re.search(r"^ +\d+ -> \d+ +: \d+ +\|\*{40}\|$", text, re.M)


def test_intervals_follow_each_other_and_end_at_the_count(gavial):
    reports = json_lines(gavial.run("hardirqs", "--json", "0.1", "3"))
    assert [(r["from_ns"], r["to_ns"]) for r in reports] == [
        (i * 10**8, (i + 1) * 10**8) for i in range(3)]


def test_hardirq_counts_agree_with_proc(local, gavial, load, cpus):
    name = "local_timer" if X86 else "arch_timer"
    label = "LOC" if X86 else re.search(r"(\d+):.*arch_timer", local.read("/proc/interrupts"))[1]
    with bracketed(local, "/proc/interrupts", gavial, "hardirqs", "-C", "--time") as run:
        load.fire("spin", {cpu: 100 for cpu in cpus})
    counted, timed = (by_name(run.result[measure]["rows"])[name] for measure in ("count", "time"))
    assert all(run.check(label, cpu, counted["per_cpu"][cpu]["count"]) > 0 for cpu in cpus)
    assert 0 < timed["count"] <= counted["count"] and timed["total_ns"] > 0


def test_ipi_counts_agree_with_proc_and_add_up(local, gavial, load, cpus):
    with bracketed(local, "/proc/interrupts", gavial, "ipi") as run:
        load.fire("pingpong", {cpu: 300 for cpu in cpus}, "--sleep-us", 100)
    reasons = by_name(run.result["reasons"])
    assert sum(run.check(label, cpu, reasons[name]["per_cpu"][cpu]["received"])
               for name, label in IPI_ROWS.items() if name in reasons for cpu in cpus) > 0
    for reason in reasons.values():
        if reason["sent"] is None:
            assert "does not trace the sending" in run.process.stderr
        else:
            check_ipi_sums(reason)


@pytest.mark.parametrize("command", [["softirqs"], ["hardirqs", "-C"], ["ipi"]], ids=" ".join)
def test_report_prints_the_same_tables(gavial, load, cpus, tmp_path, command):
    folder = tmp_path / "run.apc"
    work = load.argv("pingpong", {cpu: 100 for cpu in cpus}, "--sleep-us", 300)
    live = gavial.run(*command, "-o", folder, "--", *work).stdout
    tables = live[live.index("\n\n"):].strip().split("\n\n")
    saved = gavial.run("report", folder).stdout
    assert tables and all(table in saved for table in tables), saved


def test_record_saves_what_the_tables_need(gavial, load, tmp_path):
    folder = tmp_path / "run.apc"
    gavial.run("record", "-C", "ftrace_softirq_time,ftrace_hardirq_time,ftrace_ipi_count",
               "-o", folder, "--", *load.argv("spin", {0: 60}))
    analyses = gavial.run("report", "--json", folder).json()["analyses"]
    assert set(analyses) == {"softirqs", "hardirqs", "ipi"}
    assert analyses["hardirqs"]["time"]["rows"][-1]["total_ns"] > 0


def test_catalogue_counters_need_no_permission_over_tcp(gavial, gatord, load):
    daemon = gatord.serve()
    result = gavial.run("hardirqs", "--json", "--target", daemon.target,
                        "--", *load.argv("spin", {0: 60})).json()
    assert result["hardirqs"]["time"]["rows"]


def test_bad_requests_are_refused(gavial):
    assert "no times to show" in gavial.run("softirqs", "-C", "-d", status=2).stderr
    assert "there is no CPU 8000" in gavial.run("softirqs", "-c", 8000, status=1).stderr
