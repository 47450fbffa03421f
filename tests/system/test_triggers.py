"""trigger_above and trigger_below, the folder of --snapshots, and fetching from it."""

import fcntl
import filecmp
import json
import os
import signal
import subprocess
import time

import pytest

from fake_daemon import FakeDaemon
from harness import SOURCE, wait_until
from harness.capture import Capture
from harness.events import OFFSETS, OFFSETS_EVENT, SUM, SUM_EVENT, write_events
from harness.snapshots import await_snapshot, snapshots_in, whole_report

BOUND = 10**9
AT_ONCE = ["--snapshot-after", 0]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "snapshots"


@pytest.fixture
def recorder(gatord, folder, tmp_path):
    """Starts a daemon that remembers SUM, with a trigger on OFFSETS unless others are given."""
    def start(*flags, events=(OFFSETS_EVENT | {"trigger_above": BOUND},)):
        return gatord.serve("-E", write_events(tmp_path / "triggers.xml", SUM_EVENT, *events),
                            "--history", "2m", "-C", SUM, "--snapshots", folder, *flags)
    return start


def pass_bound(load, cpu, value=BOUND + 1):
    return load.fire("fadvise", {cpu: 1}, "--value", value)


def listed(gavial, daemon):
    return gavial.run("snapshot", "--target", daemon.target, "--list", "--json").json()["snapshots"]


def test_a_trigger_fires_once_not_early_with_exact_totals(recorder, gavial, load, cpus, folder):
    """The daemon is stopped to end the snapshot, so no load has to be in time."""
    daemon = recorder("--snapshot-after", "1h")
    before = load.fire("signal", {cpus[0]: 3000, cpus[1]: 2000})
    pass_bound(load, cpus[0], BOUND)
    pass_bound(load, cpus[1], 2 * BOUND)
    after = load.fire("signal", {cpus[0]: 500, cpus[1]: 700})
    assert snapshots_in(folder) == []
    assert daemon.stop() == 0

    [snapshot] = folder.iterdir()
    [mark] = whole_report(gavial, snapshot)["capture"]["triggers"]
    capture = Capture.read(snapshot)
    [passing] = [value for value in capture.values(OFFSETS) if value.value == 2 * BOUND]
    assert (mark["cause"], mark["time_ns"]) == (OFFSETS, passing.time)
    assert capture.total(OFFSETS) == 3 * BOUND
    assert capture.per_thread(SUM) == before.sum_per_thread | after.sum_per_thread
    early = sum(value.value for value in capture.values(SUM) if value.time < mark["time_ns"])
    assert early == before.sum

    assert mark["text"] in gavial.run("report", snapshot).stdout
    label = f"Capture_triggers[{OFFSETS}]"
    assert f"{mark['time_ns']},{label},,,1\n" in gavial.run(
        "export", snapshot, "--format", "csv").stdout
    rows = map(json.loads, gavial.run("export", snapshot, "--format", "json").stdout.splitlines())
    assert [row["time_ns"] for row in rows if row["counter"] == label] == [mark["time_ns"]]
    gavial.run("export", snapshot, "-o", folder / "x.pftrace")
    assert mark["text"].encode() in (folder / "x.pftrace").read_bytes()
    [bookmarks] = [s for s in capture.streams() if s.header.startswith("ANNOTATE")]
    assert mark["text"].encode() in bookmarks.data


def test_a_mark_is_at_its_hit_in_a_history_that_has_moved_on(recorder, gavial, load, cpus, folder):
    recorder("--history", "200ms", "--snapshot-after", "100ms")
    time.sleep(0.5)
    pass_bound(load, cpus[0])
    snapshot = await_snapshot(folder, 1)
    report = whole_report(gavial, snapshot)
    [hit] = [value for value in Capture.read(snapshot).values(OFFSETS) if value.value]
    [mark], [bookmark] = report["capture"]["triggers"], report["markers"]
    assert mark["time_ns"] == bookmark["first_ns"] == hit.time > 0


def test_what_follows_is_kept_and_the_rate_limit_counts(recorder, gavial, load, cpus, folder):
    span = dict(counter="ftrace_test_call", tracepoint="syscalls/sys_enter_fadvise64",
                span_end="syscalls/sys_exit_fadvise64", filter=f"offset > {BOUND}",
                span_match="thread", trigger_above="1ns")
    daemon = recorder("--snapshot-rate-limit", "1h", events=[span])
    pass_bound(load, cpus[0])
    capture = whole_report(gavial, await_snapshot(folder, 1))["capture"]
    [mark] = capture["triggers"]
    assert 2e9 <= capture["duration_ns"] - mark["time_ns"] <= 2.01e9

    pass_bound(load, cpus[0])
    daemon.wait_for("suppressed 1 firing of ftrace_test_call above .*; so far 1 by --snapshot-rate")
    assert len(snapshots_in(folder)) == 1


def test_a_formula_and_a_built_in_entry_fire(recorder, gavial, load, cpus, folder, tmp_path):
    (tmp_path / "more.xml").write_text(
        f'<event counter="derived_half" formula="{SUM} / 2" trigger_above="400"/>'
        '<event counter="Linux_meminfo_memfree" trigger_below="1e18"/>')
    daemon = recorder("-E", tmp_path / "more.xml", *AT_ONCE, events=[])
    await_snapshot(folder, 1)
    load.fire("signal", {cpus[0]: 1}, "--value", 801)
    await_snapshot(folder, 2)
    memory, half = listed(gavial, daemon)
    assert memory["causes"] == ["Linux_meminfo_memfree"]
    assert half["text"] == "derived_half is 400.5, above 400"


def test_a_signal_takes_one_which_a_host_lists_and_fetches(recorder, gavial, load, cpus, folder,
                                                           tmp_path):
    daemon = recorder(*AT_ONCE)
    target = ["snapshot", "--target", daemon.target]
    assert listed(gavial, daemon) == []
    totals = load.fire("signal", {cpus[0]: 1000})
    for number in 1, 2:
        daemon.send_signal(signal.SIGUSR2)
        snapshot = await_snapshot(folder, number)
    first, second = listed(gavial, daemon)
    assert (second["name"], second["causes"], second["firings"]) == (snapshot.name, ["signal"], 1)
    assert "taken by hand" in gavial.run(*target, "--list").stdout
    assert folder.stat().st_mode & 0o077 == 0

    for which, expected in ("latest", second), ("000001", first), (second["name"], second):
        fetched = gavial.run(*target, "--fetch", which, "-o", "got", "--json").json()
        assert fetched == {"folder": "got.apc", "bytes": expected["bytes"], "snapshot": expected}
    names = sorted(set(os.listdir(snapshot)) - {"gavial-snapshot.xml"})
    assert sorted(os.listdir(tmp_path / "got.apc")) == names
    assert filecmp.cmpfiles(snapshot, tmp_path / "got.apc", names, shallow=False)[0] == names
    assert Capture.read(tmp_path / "got.apc").total(SUM) == totals.sum

    for which in "7", "../got.apc", tmp_path / "got.apc":
        assert "has no snapshot" in gavial.run(*target, "--fetch", which, "-o", "no",
                                               status=1).stderr
    assert not list(tmp_path.glob("no.apc")) + list(tmp_path.glob(".gavial-*"))


def test_a_daemon_without_snapshots_says_so(gatord, gavial):
    run = gavial.run("snapshot", "--target", gatord.serve().target, "--list", status=1)
    assert "start it with --snapshots" in run.stderr
    with FakeDaemon() as old:
        assert "a newer one" in gavial.run("snapshot", "--target", old.target, "--list",
                                           status=1).stderr


def test_the_cap_deletes_the_oldest_of_its_own(recorder, folder):
    (folder / "mine.apc").mkdir(parents=True)
    (folder / "mine.apc/0000000000").write_bytes(bytes(1 << 20))
    daemon = recorder(*AT_ONCE)
    daemon.send_signal(signal.SIGUSR2)
    size_kb = int(subprocess.check_output(["du", "-sk", await_snapshot(folder, 1)]).split()[0])
    daemon.stop()

    daemon = recorder(*AT_ONCE, "--snapshot-cap", f"{2.5 * size_kb}K")
    for number in 2, 3, 4:
        daemon.send_signal(signal.SIGUSR2)
        await_snapshot(folder, number)
    assert [path.name[:6] for path in snapshots_in(folder)] == ["000003", "000004", "mine.a"]
    daemon.wait_for(r"Deleted the snapshot 000002-.*\(2 deleted so far\)")


def test_a_full_disk_costs_the_snapshot_alone(recorder, gavial, local, load, cpus, folder):
    folder.mkdir()
    local.run("mount", "-t", "tmpfs", "-o", "size=8k", "full", folder)
    try:
        daemon = recorder(*AT_ONCE)
        totals = load.fire("signal", {cpus[0]: 1000})
        daemon.send_signal(signal.SIGUSR2)
        daemon.wait_for(r"lost a snapshot \(1 so far\).*No space left")
        assert os.listdir(folder) == []

        local.run("mount", "-o", "remount,size=64m", folder)
        daemon.send_signal(signal.SIGUSR2)
        report = whole_report(gavial, await_snapshot(folder, 1))
        assert report["counters"][SUM]["total"] == totals.sum
        assert daemon.stop() == 0
    finally:
        local.run("umount", "-l", folder)


def test_a_stalled_disk_holds_nothing_up(recorder, gavial, load, cpus, folder, tmp_path):
    """The folder's lock stands in for the disk."""
    daemon = recorder(*AT_ONCE)
    stall = os.open(folder, os.O_RDONLY)
    fcntl.flock(stall, fcntl.LOCK_EX)
    daemon.send_signal(signal.SIGUSR2)
    waiter = f":{folder.stat().st_ino} "
    wait_until(lambda: any("->" in line and waiter in line for line in open("/proc/locks")),
               "the writer to wait")
    totals = load.fire("signal", {cpu: 100_000 for cpu in cpus})
    gavial.run("snapshot", "--target", daemon.target, "--last", "2m", "-o", "live")
    assert Capture.read(tmp_path / "live.apc").per_cpu(SUM) == totals.sum_per_cpu
    assert snapshots_in(folder) == []
    os.close(stall)
    assert whole_report(gavial, await_snapshot(folder, 1))["counters"][SUM]["total"] in (0, None)


def test_the_example_arms_what_this_kernel_has(gatord, folder):
    example = SOURCE / "examples/flight-recorder"
    flags = subprocess.check_output(["sh", "-c", '. "$0"; echo $GATORD_OPTIONS',
                                     example / "gatord.default"], text=True).split()
    daemon = gatord.serve(*flags, "--snapshots", folder, "-E", example)
    armed = daemon.wait_for("Snapshots go to .*")[0]
    assert "ftrace_run_queue_delay above 500 ms" in armed
    for name, event in dict(machine_check="mce/mce_record", oom_kill="oom/mark_victim",
                            thermal_trip="thermal/thermal_zone_trip").items():
        exists = os.path.isdir(f"/sys/kernel/tracing/events/{event}")
        assert (name in armed, event in daemon.stderr) == (exists, not exists)


@pytest.mark.parametrize("flags, complaint", [
    (["--snapshots", "x"], "--snapshots needs --history"),
    (["--history", "1s", "--snapshot-after", "5"], "need --snapshots"),
    (["--snapshot-cap", "lots"], "is not a size"),
    (["--history", "1s", "--snapshots", "/dev/null/x"], "cannot write in /dev/null/x"),
])
def test_mistakes_stop_the_start(gatord, flags, complaint):
    assert complaint in gatord.run("-p", "uds", *flags, status=1).stderr


@pytest.mark.parametrize("resolution", ["1ms", "1s"])
def test_a_reading_counts_in_the_second_that_it_is_about(recorder, gavial, folder, resolution):
    """No second has the clock time asked for, so the first one fires, and gives its sum."""
    clock = {"counter": "pmu_clock", "pmu": "cpu-clock", "class": "delta", "proc": "no",
             "trigger_below": 10**15}
    recorder(*AT_ONCE, "--resolution", resolution, events=[clock])
    wait_until(lambda: snapshots_in(folder), "a snapshot")
    report = whole_report(gavial, snapshots_in(folder)[0])
    mark = report["capture"]["triggers"][0]
    first_second = gavial.run("report", "--json", snapshots_in(folder)[0], "--to", "1s").json()
    judged_ms = float(mark["text"].split()[2])
    assert 0 < judged_ms == pytest.approx(first_second["counters"]["pmu_clock"]["total"] / 1e6)
