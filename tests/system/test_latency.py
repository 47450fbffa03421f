"""gavial latency, beside programs that time their own wake-ups."""

import json
import os
import signal

import pytest

from harness import need_tool
from harness.analyses import analysing
from harness.latency import check_sums, thread_of
from harness.tracing import capture_process

MS = 1_000_000
SLEEPS, HOLD_MS = 100, 40


def late(local, cpus):
    return local.programs["late"], cpus[1], SLEEPS, HOLD_MS


def printed_by_late(text):
    return map(int, next(line for line in text.splitlines() if line[:1].isdigit()).split())


def check_hog(result, loop, hog):
    """A hypervisor or another real-time program may add to any wait, so the hog's is looked for."""
    check_sums(result)
    wait = next(wait for wait in result["worst"]
                if wait["tid"] == loop and wait["causes"][0].get("tid") == hog)
    cause = wait["causes"][0]
    assert (cause["kind"], cause["name"], cause["priority"]) == ("task", "hog", 90)
    assert (wait["name"], wait["priority"], wait["overlaps_loss"]) == ("loop", 80, False)
    assert wait["latency_ns"] + (wait["timer_late_ns"] or 0) > (HOLD_MS - 2) * MS
    assert wait["waker"]["kind"] in ("hardirq", "softirq")
    return wait


@pytest.mark.parametrize("collector", ["auto", "perf"])
def test_the_task_that_held_the_cpu_is_the_cause(gavial, local, cpus, tmp_path, collector):
    run = gavial.run("latency", "--json", "--collector", collector,
                     "-o", tmp_path / "x.apc", "--", *late(local, cpus))
    loop, hog, sleeps, felt_ns = printed_by_late(run.stderr)
    result = run.json()["latency"]
    assert check_hog(result, loop, hog)["cpu"] == cpus[1]
    assert {thread["tid"] for thread in result["threads"]} == {loop, hog}

    thread = thread_of(result, loop)
    assert (thread["name"], thread["pid"]) == ("loop", loop)
    # The kernel does not put a thread to sleep until a time that has just passed.
    assert 0.9 * sleeps - thread["not_timed"] <= thread["timer_late"]["count"] <= sleeps
    assert (HOLD_MS - 2) * MS < thread["timer_total"]["max_ns"] < felt_ns * 1.001
    # Some kernels trace nothing while certain tasks run. That must not pass for complete.
    verdict = run.json()["verdict"]
    assert verdict["lost_events"] == 0
    assert verdict["complete"] or "left out context switches" in run.stderr
    assert gavial.run("latency", "--json", tmp_path / "x.apc").json()["latency"] == result


def test_record_adds_wakeups_and_a_saved_capture_is_narrowed(gavial, local, cpus, tmp_path):
    folder = tmp_path / "x.apc"
    run = gavial.run("record", "--wakeups", "yes", "-o", folder, "--", *late(local, cpus))
    loop, hog, _, _ = printed_by_late(run.stdout)

    def latency(*flags):
        return gavial.run("latency", "--json", *flags, folder).json()["latency"]

    assert len(latency()["threads"]) > 2
    own = latency("--pid", loop)
    check_hog(own, loop, hog)
    # Before its exec, the process may have had a sanitizer's thread.
    assert {thread["pid"] for thread in own["threads"]} == {loop}
    assert {thread["tid"] for thread in own["threads"]} >= {loop, hog}
    assert len(latency()["worst"]) == 10 and len(latency("-n", 2)["worst"]) == 2
    assert latency("--above", "1h")["worst"] == []
    assert gavial.run("report", "--json", folder).json()["processes"]

    text = gavial.run("latency", "-d", "--pid", loop, folder).stdout
    assert f"hog {hog} (real-time 90)" in text and f"thread = loop {loop}" in text
    assert "woken by a timer" in text and "P99.9" in text


def test_a_capture_without_wakeups_says_how_to_get_them(gavial, tmp_path):
    gavial.run("record", "-C", "Linux_meminfo_memused2", "-o", tmp_path / "x.apc", "--", "true")
    assert "--wakeups yes" in gavial.run("latency", tmp_path / "x.apc", status=1).stderr
    assert "200us" in gavial.run("latency", "--above", "5", status=2).stderr


def test_cyclictest_has_as_many_wakeups_and_no_smaller_maximum(gavial, cpus, tmp_path):
    need_tool("cyclictest")
    run = gavial.run("latency", "--json", "--", "cyclictest", "-q", "-N", "-p", 80,
                     "-a", cpus[1], "-i", 2000, "-l", 250, "--default-system",
                     f"--json={tmp_path}/c.json")
    theirs = json.loads((tmp_path / "c.json").read_text())["thread"]["0"]
    result = run.json()["latency"]
    check_sums(result)
    thread = max(result["threads"], key=lambda thread: thread["timer_total"]["count"])
    ours = thread["timer_total"]
    assert 0.95 * theirs["cycles"] - thread["not_timed"] <= ours["count"] <= theirs["cycles"]
    # Its figures also have the way back from the switch to its own reading of the clock.
    assert 0 < ours["min_ns"] <= theirs["avg"] and ours["max_ns"] <= theirs["max"] * 1.001


def test_a_process_that_runs_is_followed(gavial, local):
    sleeper = local.start("sh", "-c", "while sleep 0.01; do echo slept; done")
    with analysing(gavial, "latency", "--pid", sleeper.pid) as run:
        seen = sleeper.stdout.count("slept")
        sleeper.wait_for(f"(slept\n){{{seen + 5}}}")
    assert thread_of(run.result, sleeper.pid)["wakeups"] >= 3
    assert {thread["name"] for thread in run.result["threads"]} <= {"sh", "sleep", None}


def test_a_wakeup_across_lost_records_is_marked(gatord, gavial, local, cpus):
    """The stopped daemon reads nothing, so its rings overflow: one CPU's, then the other's."""
    daemon = gatord.serve("--mmap-pages", 16)
    with analysing(gavial, "latency", "--target", daemon.target) as run:
        child = capture_process(local, daemon.pid)
        os.kill(child, signal.SIGSTOP)
        for cpu in cpus:
            local.run(local.programs["load"], "pingpong", f"{cpu}:2000", f"{cpu}:2000")
        os.kill(child, signal.SIGCONT)
    check_sums(run.result)
    assert run.report["verdict"]["lost_events"]
    assert not any(wait["overlaps_loss"] for wait in run.result["worst"])
    assert run.result["all"]["overlapping_loss"] >= len(run.result["overlapping_loss"]) > 0
    for wait in run.result["overlapping_loss"]:
        assert wait["overlaps_loss"] and wait["causes"][0]["kind"] == "unattributed"
