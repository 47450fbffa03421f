"""--crash-instance: the guest panics, and gatord's next start makes a snapshot of what was left."""

import csv
import itertools
import re
import signal
import struct
import time

import pytest

from harness import wait_until
from harness.capture import Capture
from harness.events import CALLS, CALLS_EVENT, SUM, SUM_EVENT, write_events
from harness.guest import GuestMachine, VirtualMachine
from harness.programs import Load
from harness.tracing import TRACEFS

pytestmark = [pytest.mark.needs("linux 6.12"), pytest.mark.time_limit(900)]

LOGGED = SUM_EVENT | dict(log="fields", filter="sig == 23")
ADVICE = CALLS_EVENT | dict(tracepoint="syscalls/sys_enter_fadvise64_64")
PROBED, WORK = "ftrace_test_probed", "ftrace_test_work"


class Board(GuestMachine):
    """A guest with an instance in reserved memory for each name, and a folder for each."""

    ports = itertools.count(10000)

    def serve(self, instance, *events, ready=True, shell=":"):
        counters = ",".join(event["counter"] for event in events)
        daemon = self.start(
            "sh", "-c", f'{shell}; exec "$@"', "-", self.programs["gatord"],
            "-p", next(self.ports), "-E", write_events(self.folder / f"{instance}.xml", *events),
            "--snapshots", self.folder / instance, "--crash-instance", instance,
            "--crash-counters", counters)
        if ready:
            daemon.wait_for("^Gator ready$", 180)
        return daemon

    def snapshots(self, instance):
        return sorted((self.folder / instance).glob("*.apc"))

    def state(self, instance):
        """Whether it is on, its events, and how many records each CPU has."""
        return self.sh(f"cd {TRACEFS}/instances/{instance}; cat tracing_on set_event; "
                       "sed -n 's/^entries: //p' per_cpu/*/stats").split()


@pytest.fixture
def boot(suitable, vm, tmp_path):
    machines = []

    def with_instances(**sizes):
        parameters = " ".join(f"reserve_mem={size}:2M:{name} trace_instance={name}^traceoff@{name}"
                              for name, size in sizes.items())
        machines.append(VirtualMachine(vm.name, tmp_path, parameters=parameters, reboots=True))
        machines[-1].prepared = True
        machines[-1].boot()
        return Board(machines[-1], tmp_path)

    yield with_instances
    for machine in machines:
        machine.power_off()


def all_ready(*daemons):
    for daemon in daemons:
        daemon.wait_for("^Gator ready$", 180)
    return daemons


def logged_hits(gavial, snapshot, *flags):
    text = gavial.run("export", snapshot, "--format", "csv", *flags).stdout
    rows = csv.DictReader(text.splitlines())
    return sum(int(row["value"]) for row in rows if row["counter"] == f"{SUM}.log")


def test_the_last_events_outlive_a_panic_but_not_a_change_of_kernel(boot, gavial, tmp_path):
    board = boot(same="1M", other="1M")
    all_ready(board.serve("same", LOGGED, ready=False),
              board.serve("other", SUM_EVENT, ready=False))
    began = time.time()
    totals = Load(board).fire("signal", {0: 300, 3: 200})
    ended = time.time()
    board.panic()

    # The records mean what they meant then, whatever the file says now.
    same = board.serve("same", SUM_EVENT | dict(arg="sig"), ready=False)
    notes = tmp_path / "notes"
    notes.write_bytes(struct.pack("<III4s20s", 4, 20, 3, b"GNU", b"\xab" * 20))
    other = board.serve("other", SUM_EVENT, ready=False, shell=(
        'exec unshare -m sh -c \'mount -o bind "$0" /sys/kernel/notes && exec "$@"\' '
        f'{notes} "$@"'))
    all_ready(same, other)

    [snapshot] = board.snapshots("same")
    assert snapshot.name.endswith("-crash.apc")
    capture = Capture.read(snapshot)
    assert capture.per_cpu(SUM) == totals.sum_per_cpu
    assert capture.per_thread(SUM) == totals.sum_per_thread
    # The guest's date comes from a clock that counts whole seconds.
    when = (capture.summary.clocks[0] + capture.values(SUM)[0].time) / 1e9
    assert began - 3 < when < ended + 3
    report = gavial.run("report", "--json", "--strict", snapshot).json()
    assert report["counters"][SUM]["total"] == totals.sum
    assert logged_hits(gavial, snapshot) == totals.count == 500
    assert "sig=23 errno=1 " in gavial.run("report", snapshot).stdout

    assert re.search(r"Refused .* different kernel build .* build id (ab){20}\)", other.stderr)
    assert not board.snapshots("other")
    assert (tmp_path / "other/crash-refused/cpu0").stat().st_size > 300 * 32

    assert same.stop() == 0
    assert board.state("same") == ["0"] * 5


@pytest.fixture
def not_short(request):
    if request.config.option.short:
        pytest.skip("optional: it starts many daemons")


@pytest.mark.needs("arm64")
def test_what_can_go_wrong_around_a_crash(not_short, boot, gavial, tmp_path):
    board = boot(small="1M", cut="4M", clean="1M", users="1M", probed="4M")
    load = Load(board)
    probe = "echo 'p:test/%s __arm64_sys_fadvise64_64' >>" + f"{TRACEFS}/kprobe_events"
    probe_id = f"{TRACEFS}/events/test/advice/id"
    probed = (dict(counter=PROBED, tracepoint="test/advice"),
              dict(counter=WORK, tracepoint="workqueue/workqueue_execute_start",
                   group_by="function"))
    board.sh(probe % "advice")
    id_before = board.read(probe_id)

    # An instance that is in use, or not in reserved memory, is left alone.
    board.write(f"{TRACEFS}/instances/users/set_event", "signal:signal_generate")
    board.write(f"{TRACEFS}/instances/users/tracing_on", "1")
    board.sh(f"mkdir {TRACEFS}/instances/plain")
    for name, refusal in ("users", "switched signal:signal_generate on"), ("plain", "not in rese"):
        daemon = board.serve(name, SUM_EVENT, ready=False)
        assert daemon.wait() == 1 and refusal in daemon.stderr
    assert board.state("users")[:2] == ["1", "signal:signal_generate"]

    for events, refusal in [
            ([SUM_EVENT, LOGGED | dict(counter=PROBED)], "different filters"),
            ([dict(counter=PROBED, function="vfs_read")], "define one in kprobe_events"),
            ([LOGGED | dict(log="stacks")], "stacks need perf"),
            ([SUM_EVENT | dict(group_by="@comm", regex=None)], "need /proc"),
            ([dict(counter=PROBED, regex="^tracing_mark_write: x")], "written to trace_marker")]:
        events = [{name: value for name, value in event.items() if value} for event in events]
        daemon = board.serve("clean", *events, ready=False)
        assert daemon.wait() == 1 and refusal in daemon.stderr, daemon

    # The daemon's own end is no crash, and the kernel goes on recording without it.
    first = board.serve("small", LOGGED)
    rival = board.serve("small", LOGGED, ready=False)
    assert rival.wait() == 1 and "another gatord has" in rival.stderr
    load.fire("signal", {1: 50})
    first.stop(signal.SIGKILL)
    wait_until(lambda: "gatord-crash" not in board.sh("ps -o comm"), "the end of its child")
    board.serve("small", LOGGED).stop(signal.SIGKILL)
    assert not board.snapshots("small")
    assert board.serve("clean", SUM_EVENT).stop() == 0

    all_ready(board.serve("cut", ADVICE, ready=False),
              board.serve("probed", *probed, ready=False))
    board.sh("date -s '2033-03-03 03:03:03'")
    noted = tmp_path / "probed/.crash-probed/recording/boot"
    before = noted.read_bytes()
    calls = load.fire("fadvise", {2: 5000})
    quiet = load.fire("signal", {1: 10})
    load.fire("signal", {0: 12000}, "--value", "2000")
    last = load.fire("signal", {0: 300, 3: 200}, "--value", "3000")
    wait_until(lambda: noted.read_bytes() != before, "the new date to be noted")
    board.panic()

    # One ring has overwritten its oldest records. The others' are kept, and the verdict says so.
    board.serve("small", LOGGED)
    [snapshot] = board.snapshots("small")
    assert Capture.read(snapshot).per_cpu(SUM)[1] == quiet.sum
    verdict = gavial.run("report", "--json", snapshot).json()["verdict"]
    [problem] = verdict["problems"]
    [detail] = problem["details"]
    assert not verdict["totals_exact"] and detail.startswith("CPU 0: its older records were overw")
    exact = re.search(r"--from (\S+s)", " ".join(verdict["remarks"]))[1]
    assert problem["to_ns"] <= float(exact[:-1]) * 1e9 + 1 <= problem["to_ns"] + 1_000_001
    older = logged_hits(gavial, snapshot, "--from", exact) - last.count
    counters = gavial.run("report", "--json", snapshot, "--from", exact).json()["counters"]
    assert 0 < older < 12000 and counters[SUM]["total"] == 2000 * older + last.sum

    assert "earlier boot" not in board.serve("clean", SUM_EVENT).stderr
    assert "no notes of recording them" in board.serve("users", SUM_EVENT).stderr
    assert not board.snapshots("clean") and not board.snapshots("users")

    # The probe has another id now, and kernel code may have other addresses.
    board.sh(probe % "earlier" + "\n" + probe % "advice")
    assert board.read(probe_id) != id_before
    board.serve("probed", *probed)
    [snapshot] = board.snapshots("probed")
    assert re.search(r"-20330303T03\d{4}Z-", snapshot.name)
    counters = gavial.run("report", "--json", "--strict", snapshot).json()["counters"]
    assert counters[PROBED]["total"] == calls.count
    assert "vmstat_update" in str(counters[WORK])

    # With no room, nothing is taken out of the instance.
    held = board.state("cut")
    board.sh(f"mount -t tmpfs -o size=64k none {tmp_path}/cut")
    full = board.serve("cut", ADVICE)
    assert "stays there, unsaved" in full.stderr and full.stop() == 0
    assert board.state("cut") == held
    board.sh(f"umount {tmp_path}/cut")

    # The rescue fails half way, and then the machine crashes again.
    assert "File too large" in board.serve("cut", ADVICE, shell="ulimit -f 140").stderr
    again = load.fire("signal", {0: 200, 1: 100})
    board.panic()
    board.serve("cut", ADVICE)
    [snapshot] = board.snapshots("cut")
    assert Capture.read(snapshot).total(CALLS) == calls.count
    [problem] = gavial.run("report", "--json", snapshot).json()["verdict"]["problems"]
    assert problem["details"] == ["CPU 2: gatord was interrupted while it saved the records"]

    # A ring that had gone round serves again, and none of its earlier records comes back.
    board.serve("small", LOGGED)
    _, snapshot = board.snapshots("small")
    counters = gavial.run("report", "--json", "--strict", snapshot).json()["counters"]
    assert counters[SUM]["total"] == again.sum
