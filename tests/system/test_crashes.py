"""Kills, signals and full disks: the capture stays readable and the kernel is left clean."""

import os
import signal
import time
from pathlib import Path

import pytest

from capturing import STARTED, WHOLE_MACHINE, contents, wait_until_gone
from harness import wait_until
from harness.capture import Capture
from harness.events import CALLS, COLLECTORS, SUM
from harness.tracing import TRACEFS, capture_process


@pytest.fixture
def record(gatord, load_events):
    """Starts a local capture of SUM that runs until it is stopped."""
    def start(folder, *flags, wait=True):
        process = gatord.start("-o", folder, *WHOLE_MACHINE, "-E", load_events, "-C", SUM, *flags)
        if wait:
            process.wait_for(STARTED)
        return process

    return start


@pytest.fixture
def small_disk(local, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    local.run("mount", "-t", "tmpfs", "-o", "size=1m", "none", disk)
    yield disk
    local.run("umount", "--lazy", disk)


def kill_all(machine, daemon):
    child = capture_process(machine, daemon.pid)
    os.killpg(daemon.pid, signal.SIGSTOP)
    os.killpg(daemon.pid, signal.SIGKILL)
    daemon.wait()
    wait_until_gone(child)


def test_killed_capture_holds_what_came_before(record, load, local, cpus, gavial, tmp_path):
    folder = tmp_path / "killed.apc"
    process = record(folder)
    totals = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    wait_until(lambda: Capture.read(folder, cut_short=True).total(SUM) == totals.sum,
               "the values on the disk")
    os.kill(capture_process(local, process.pid), signal.SIGKILL)

    assert process.wait() == 64 + signal.SIGKILL
    assert Capture.read(folder, cut_short=True).per_cpu(SUM) == totals.sum_per_cpu
    assert "ended early" in gavial.run("report", folder, status=None).stdout


def test_full_disk_ends_the_capture_and_leaves_it_readable(record, load, cpus, gavial, small_disk,
                                                           tracing):
    before = tracing.snapshot()
    folder = small_disk / "full.apc"
    process = record(folder, "--resolution", 0, "--scheduler-trace", "no")
    assert tracing.instances()
    first = load.fire("signal", {cpus[0]: 1000})
    load.fire("signal", {cpus[1]: 150000})

    assert process.wait() == 1
    assert "No space left on device" in process.stderr and "ended early" in process.stderr
    assert Capture.read(folder, cut_short=True).per_thread(SUM, first.tids) == first.sum_per_thread
    assert "ended early" in gavial.run("report", folder, status=None).stdout
    assert tracing.snapshot() == before


def test_earlier_capture_survives_a_full_disk(record, small_disk):
    folder = small_disk / "old.apc"
    assert record(folder).stop() == 0
    old = contents(folder)
    with pytest.raises(OSError):
        (small_disk / "filler").write_bytes(bytes(1 << 20))

    process = record(folder, wait=False)
    assert process.wait() == 1 and "No space left on device" in process.stderr
    assert contents(folder) == old


def test_earlier_capture_is_replaced_only_by_one_that_starts(record, tmp_path):
    folder = tmp_path / "old.apc"
    assert record(folder).stop() == 0
    (folder / "notes.txt").write_text("mine")
    old = contents(folder)

    broken = tmp_path / "broken"
    broken.write_text("#!/no/such/interpreter\n")
    broken.chmod(0o755)
    for flags in (["-A", broken], ["-w", tmp_path / "nowhere", "-A", "true"]):
        assert record(folder, *flags, wait=False).wait() == 1
        assert contents(folder) == old

    waiting = record(folder, "-Q", "never-started", wait=False)
    waiting.wait_for("^Waiting for")
    assert waiting.stop() == 0
    assert contents(folder) == old

    assert record(folder).stop() == 0
    new = contents(folder)
    assert new.keys() == old.keys() and new["0000000000"] != old["0000000000"]


def test_what_is_not_a_capture_is_never_deleted(record, tmp_path):
    for name in ("work", "work.apc"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "thesis.tex").write_text("years")
    process = record(tmp_path / "work", wait=False)
    assert process.wait() == 1 and "is not a capture" in process.stderr
    for name in ("work", "work.apc"):
        assert contents(tmp_path / name) == {"thesis.tex": b"years"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT,
                                    signal.SIGUSR1], ids=lambda number: number.name)
def test_stop_signal_keeps_the_last_events(record, load, cpus, tmp_path, number):
    process = record(tmp_path / "stopped.apc")
    totals = load.fire("signal", {cpus[0]: 500, cpus[1]: 700})
    assert process.stop(number) == 0
    assert Capture.read(tmp_path / "stopped.apc").per_cpu(SUM) == totals.sum_per_cpu


def blocks_sigterm(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("SigBlk:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1


def test_signal_during_start_up_ends_things_cleanly(record, tracing, tmp_path):
    before = tracing.snapshot()
    for delay_ms in (0, 2, 5, 10, 20, 40, 80):
        folder = tmp_path / f"after-{delay_ms}.apc"
        process = record(folder, "-A", "sleep", "600", wait=False)
        while not blocks_sigterm(process.pid):
            assert process.returncode is None, process
        time.sleep(delay_ms / 1000)
        # The capture process may not exist yet; it is likely to get one of the next numbers.
        tracing.watch(*range(process.pid, process.pid + 3))
        assert process.stop() == 0, process
        assert not folder.exists() or Capture.read(folder).summary
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    assert not list(tmp_path.glob(".*"))
    assert tracing.snapshot() == before


@pytest.mark.parametrize("collector", ["pages", "text"])
def test_server_cleans_up_after_a_dead_capture_and_carries_on(gatord, load, load_events, local,
                                                              cpus, tracing, collector):
    daemon = gatord.serve("-E", load_events, *COLLECTORS[collector])
    with daemon.connect() as client:
        client.start([SUM])
        assert tracing.instances()
        os.kill(capture_process(local, daemon.pid), signal.SIGKILL)
        wait_until(lambda: not tracing.instances(), "the removal of the instances")

    client = daemon.connect()
    client.start([SUM])
    totals = load.fire("signal", {cpus[0]: 1000})
    assert client.stop().total(SUM) == totals.sum


def test_tracing_stops_when_all_is_killed_and_only_the_dead_are_swept(record, load, local, cpus,
                                                                      tracing, tmp_path):
    survivor = record(tmp_path / "survivor.apc")
    alive = tracing.instances()
    victim = record(tmp_path / "victim.apc")
    dead = set(tracing.instances()) - set(alive)
    assert alive and dead
    kill_all(local, victim)

    for name in dead:
        # Any daemon that starts on this machine may have swept it already.
        state = local.run("cat", f"{TRACEFS}/instances/{name}/tracing_on", status=None)
        assert state.stdout in ("0\n", "")

    assert record(tmp_path / "next.apc").stop() == 0
    assert tracing.instances() == alive
    totals = load.fire("signal", {cpus[0]: 1000})
    assert survivor.stop() == 0
    assert Capture.read(tmp_path / "survivor.apc").total(SUM) == totals.sum


def test_captures_at_the_same_time_are_each_exact(record, load, cpus, tmp_path):
    processes = {name: record(tmp_path / f"{name}.apc", *flags)
                 for name, flags in (COLLECTORS | {"second": COLLECTORS["pages"]}).items()}
    totals = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    for name, process in processes.items():
        assert process.stop() == 0
        assert Capture.read(tmp_path / f"{name}.apc").per_cpu(SUM) == totals.sum_per_cpu, name


def test_another_tracer_keeps_its_records_and_settings(gatord, load, load_events, cpus):
    other = Path(TRACEFS, "instances", f"bystander-{os.getpid()}")
    other.mkdir()
    try:
        event = other / "events/syscalls/sys_enter_fadvise64"
        (event / "filter").write_text("len == 1")
        (event / "enable").write_text("1")
        settings = [other / name for name in ("trace_clock", "tracing_on", "set_event")]
        before = [path.read_text() for path in settings]

        load.fire("fadvise", {cpus[0]: 100})
        with gatord.recording("-E", load_events, "-C", CALLS, "-f", "no") as recording:
            load.fire("fadvise", {cpus[0]: 200})

        assert recording.capture.total(CALLS) >= 200
        assert (other / "trace").read_text().count("sys_fadvise64(") == 300
        assert [path.read_text() for path in settings] == before
    finally:
        other.rmdir()
