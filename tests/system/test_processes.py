"""The scheduler's model, as `gavial report` shows it: on made captures, this kernel and Arm's."""

import os
import re
import time

import pytest

from made_capture import HOSTILE_TASK, MS
from made_scheduler import DEAD, PREEMPTED, RAW_DROPPED, MadeScheduler
from perf_checks import stalled


@pytest.fixture
def report(gavial, tmp_path):
    def run(made, *options):
        folder = tmp_path / "made.apc"
        if not folder.exists():
            made.write(folder)
        return gavial.run("report", "--json", folder, *options).json()

    return run


def in_ms(rows, *members):
    return [tuple(row[m] / MS if m.endswith("_ns") else row[m] for m in members) for row in rows]


def two_cpus():
    """From 10 ms to 100 ms. Thread 11 is preempted on CPU 0, moves to CPU 1, and sleeps."""
    made = MadeScheduler()
    made.exists(10, "server")
    made.exists(11, "worker", pid=10)
    made.exists(20, HOSTILE_TASK)
    made.switch(10 * MS, 0, 0, 11)
    made.switch(30 * MS, 0, 11, 20, PREEMPTED)
    made.switch(35 * MS, 1, 10, 11)
    made.switch(60 * MS, 1, 11, 0)
    made.switch(90 * MS, 1, 0, 10)
    made.end(100 * MS)
    return made


def test_times_switches_and_the_edges(report, gavial, tmp_path):
    result = report(two_cpus())
    server, other = result["processes"]
    assert in_ms([server, other], "pid", "cpu_ns") == [(10, 80), (20, 70)]
    assert in_ms(server["threads"], "name", "cpu_ns", "preempted_ns", "blocked_ns", "switches",
                 "preemptions", "migrations") == [("worker", 45, 5, 40, 2, 1, 1),
                                                  ("server", 35, 0, 55, 1, 0, 0)]
    assert in_ms(result["cpus"], "busy_ns", "switches") == [(90, 2), (60, 3)]
    assert result["scheduler"] == {"system_wide": True, "watched_ns": 90 * MS, "unaccounted_ns": 0,
                                   "missing_switches": 0}

    text = gavial.run("report", tmp_path / "made.apc").stdout
    assert re.search(r"^server +10 +80.0 ms +88.9 .*\n  worker +11 +45.0 ms", text, re.M)
    assert "\x1b" not in text and "unaccounted" not in text


@pytest.mark.parametrize("options, threads", [
    (["--from", "20ms", "--to", "40ms"], {10: (15, 5), 11: (15, 0), 20: (10, 0)}),
    (["--cpu", "1"], {10: (35, 55), 11: (25, 40)}),
    (["--pid", "10"], {10: (35, 55), 11: (45, 40)}),
    (["--pid", "11,20"], {11: (45, 40), 20: (70, 0)}),
    (["--comm", "work*", "--to", "70ms"], {11: (45, 10)}),
    (["--comm", "server", "--cpu", "0"], {11: (20, 0)}),
    (["--comm", "nobody"], {}),
])
def test_narrowing(report, options, threads):
    found = [t for p in report(two_cpus(), *options)["processes"] for t in p["threads"]]
    assert {t["tid"]: (t["cpu_ns"] / MS, t["blocked_ns"] / MS) for t in found} == threads


def test_forks_execs_and_an_id_that_is_used_again(report):
    made = MadeScheduler(cpus=1)
    made.exists(10, "sh")
    made.switch(0, 0, 0, 10)
    for start, name, ms in [(10, "cc", 20), (50, "ld", 30)]:
        made.fork(start * MS, 0, 10, 77)
        made.switch((start + 1) * MS, 0, 10, 77)
        made.rename((start + 3) * MS, 0, 77, name, is_exec=True)
        made.exit((start + ms) * MS, 0, 77)
        made.switch((start + ms + 1) * MS, 0, 77, 10, DEAD)
    made.end(100 * MS)
    assert in_ms(report(made)["processes"], "name", "pid", "cpu_ns", "blocked_ns") == [
        ("sh", 10, 50, 50), ("ld", 77, 30, 0), ("cc", 77, 20, 0)]
    assert in_ms(report(made, "--comm", "cc")["processes"], "cpu_ns") == [(18,)]


@pytest.mark.parametrize("is_preempted", [False, True])
def test_an_exec_by_a_second_thread(report, is_preempted):
    made = MadeScheduler()
    made.exists(10, "old")
    made.exists(11, "second", pid=10)
    made.switch(0, 0, 0, 10)
    made.switch(0, 1, 0, 11)
    made.exit(9 * MS, 0, 10)
    made.switch(10 * MS, 0, 10, 0, DEAD)
    if is_preempted:
        made.switch(15 * MS, 1, 10, 0, PREEMPTED)
        made.switch(15 * MS, 1, 0, 10)
    made.rename(20 * MS, 1, 10, "new", is_exec=True)
    made.switch(50 * MS, 1, 10, 0)
    made.end(60 * MS)
    result = report(made)
    [process] = result["processes"]
    assert process["name"] == "new" and result["scheduler"]["unaccounted_ns"] == 0
    assert in_ms(process["threads"], "name", "cpu_ns", "blocked_ns") == [("new", 50, 10),
                                                                         ("old", 10, 0)]


def test_cpus_that_never_switch(report):
    made = MadeScheduler(cpus=6)
    for tid in (10, 20, 30, 40, 41, 50, 51):
        made.exists(tid, "spinner")
    made.fact("running", "2 30 20\n3 40 20\n3 41 -51\n4 50 20\n4 51 0\n")
    made.switch(0, 0, 0, 10)
    made.pc_sample(50 * MS, 1, 20)
    made.end(100 * MS)
    result = report(made)
    assert sorted(in_ms(result["processes"], "pid", "cpu_ns")) == [
        (pid, 100) for pid in (10, 20, 30, 41)]
    assert in_ms(result["cpus"][4:], "busy_ns", "unaccounted_ns") == [(0, 100), (0, 0)]


@pytest.mark.parametrize("how", ["ring", "link", "silently"])
def test_lost_time_is_nobodys(report, gavial, tmp_path, how):
    made = MadeScheduler(cpus=1)
    made.exists(10, "a")
    made.exists(20, "b")
    made.switch(0, 0, 0, 20)
    made.switch(10 * MS, 0, 20, 10)
    made.flush()
    if how == "ring":
        # Samples may have a ring of their own.
        made.pc_sample(20 * MS, 0, 10)
        made.pc_sample(30 * MS, 0, 10)
        made.lose(40 * MS, 0, 6)
    made.switch(40 * MS, 0, 20 if how == "silently" else 10, 0)
    made.switch(50 * MS, 0, 0, 10)
    if how == "link":
        made.notice(RAW_DROPPED, 55 * MS, 55 * MS, 6, cpu=0)
    made.progress(55 * MS)
    made.switch(60 * MS, 0, 10, 0)
    made.end(100 * MS)
    result = report(made)
    # A dropped frame may also have been the round's last.
    unknown = 40 if how == "link" else 30
    assert in_ms(result["cpus"], "busy_ns", "unaccounted_ns") == [(50 - unknown, unknown)]
    text = gavial.run("report", tmp_path / "made.apc").stdout
    assert f"{unknown}.0 ms of the CPUs' time is unaccounted for" in text
    assert result["scheduler"]["missing_switches"] == (how == "silently")
    assert ("no record of at least 1 switch." in text) == (how == "silently")
    for command in ["report"], ["profile", "--off-cpu"]:
        verdict = gavial.run(*command, "--json", tmp_path / "made.apc").json()["verdict"]
        assert ("no record of some context switches" in str(verdict["remarks"])) == (
            how == "silently")


def test_a_move_within_one_tick_of_a_coarse_clock(report):
    made = MadeScheduler()
    made.exists(10, "a")
    made.switch(0, 0, 0, 10)
    for hop in range(1, 5):
        made.switch(hop * MS, (hop + 1) % 2, 10, 0, PREEMPTED)
        made.switch(hop * MS, hop % 2, 0, 10)
    made.end(5 * MS)
    result = report(made)
    assert in_ms(result["processes"], "cpu_ns", "switches", "migrations") == [(5, 4, 4)]
    assert result["scheduler"]["unaccounted_ns"] == 0


def test_ids_are_those_of_the_daemons_pid_namespace(report):
    made = MadeScheduler(cpus=1)
    made.exists(2, "inside")
    made.switch(0, 0, 9002, 500, own_tid=2)
    made.switch(10 * MS, 0, 500, 9002, own_tid=0)
    made.switch(30 * MS, 0, 9002, 0, own_tid=2)
    made.end(50 * MS)
    result = report(made)
    assert in_ms(result["processes"], "name", "pid", "cpu_ns", "blocked_ns") == [
        ("inside", 2, 20, 30)]
    assert result["scheduler"]["unaccounted_ns"] == 10 * MS


@pytest.mark.parametrize("scope", [["-S", "yes"], ["-S", "no"]], ids=["machine", "application"])
def test_cpu_time_is_that_of_getrusage(local, gatord, gavial, cpus, scope):
    capture = gatord.capture(*scope, "-x", "yes", "-A", local.programs["lives"], "it's")
    result = gavial.run("report", "--json", capture.folder).json()
    assert result["capture"]["command"].endswith("/lives 'it'\\''s'")
    assert result["capture"]["command_status"] == 7

    lines = re.findall(r"^(\w+) (\d+) (\d+) (\d+)$", capture.process.stdout, re.M)
    found = {name: next(p for p in result["processes"] if p["pid"] == int(pid))
             for name, pid, *_ in lines}
    for name, _, cpu_ns, stolen_ns in lines:
        # The kernel leaves out what a hypervisor or an interrupt takes; a switch cannot show that.
        least = int(cpu_ns) * 0.98 - result["scheduler"]["unaccounted_ns"]
        assert least <= found[name]["cpu_ns"] <= int(cpu_ns) * 1.02 + int(stolen_ns), name

    threads = {thread["name"]: thread for thread in found["threads"]["threads"]}
    assert set(threads) == {"threads", "busy", "napper"}
    assert threads["napper"]["switches"] >= 25 and threads["napper"]["blocked_ns"] >= 40 * MS
    assert 10 <= found["hopper"]["migrations"] <= 22
    assert found["execer"]["name"] == "reborn" and len(found["execer"]["threads"]) == 2


def test_a_real_loss_is_unaccounted_for(local, gatord, gavial, load, cpus):
    with gatord.recording("-Z", 16) as recording:
        with stalled(local, recording.process):
            load.fire("pingpong", [(cpus[0], 5000), (cpus[0], 5000)])
            time.sleep(0.1)
    result = gavial.run("report", "--json", recording.folder).json()
    assert not result["verdict"]["complete"]
    [cpu] = (row for row in result["cpus"] if row["cpu"] == cpus[0])
    assert cpu["unaccounted_ns"] >= 100 * MS
    assert cpu["busy_ns"] + cpu["unaccounted_ns"] <= result["scheduler"]["watched_ns"]


def test_the_daemon_says_who_had_each_cpu(local, gatord, cpus):
    spinner = local.start("taskset", "-c", cpus[1], "sh", "-c", "echo go; while :; do :; done")
    spinner.wait_for("go")
    capture = gatord.capture("-S", "yes", "-r", "none", "-x", "yes", "-A", "true")
    side = (capture.folder / "gavial.dat").read_bytes()
    lines = side.partition(b"running\0")[2].partition(b"\0")[0].decode().splitlines()
    assert f"{cpus[1]} {spinner.pid} {20 + os.nice(0)}" in lines


def test_record_keeps_its_command(gavial, tmp_path):
    gavial.run("record", "-o", tmp_path / "x", "--", "sh", "-c", "exit 3")
    text = gavial.run("report", tmp_path / "x").stdout
    assert re.search(r"^Command +sh -c 'exit 3' \(exit status 3\)$", text, re.M)
    assert re.search(r"^PROCESS, THREAD +ID", text, re.M)


@pytest.mark.parametrize("name, loads, switches", [
    ("system", [174, 175, 176, 177], 1914), ("app", [529, 530, 531, 532], None)])
def test_the_processes_of_arms_captures(gavial, reference, name, loads, switches):
    result = gavial.run("report", "--json", reference / f"{name}.apc").json()
    busy = [p for p in result["processes"] if p["name"] == "load"]
    assert sorted(p["pid"] for p in busy) == loads
    assert all(p["cpu_ns"] > 100 * MS for p in busy)
    assert {"sh", "ping"} <= {p["name"] for p in result["processes"]}
    assert result["scheduler"]["system_wide"] == (name == "system")
    assert switches in (None, sum(cpu["switches"] for cpu in result["cpus"]))
