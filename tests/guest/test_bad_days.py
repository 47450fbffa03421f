"""Overflow, kills and attaching, on older kernels and other architectures."""

import pytest

from capturing import (QUIET, STARTED, WHOLE_MACHINE, assert_received_and_lost_add_up,
                       capture_process, frozen_capture)
from harness import events, wait_until
from harness.capture import Capture
from harness.events import CALLS, COLLECTORS, SUM, SUM_EVENT
from harness.guest import in_every_guest
from harness.tracing import TRACEFS


@pytest.mark.parametrize("collector", in_every_guest("perf", COLLECTORS))
def test_ring_overflow_is_counted_exactly(gatord, guest, load, cpus, tmp_path, collector):
    # Syscall events differ by architecture, so this counts the signal load's hits.
    hits = SUM_EVENT | {"counter": CALLS, "filter": "errno == 1"}
    daemon = gatord.serve("-E", events.write_events(tmp_path / "hits.xml", hits),
                          "--mmap-pages", 4, *COLLECTORS[collector])
    client = daemon.connect()
    client.start([CALLS])
    with frozen_capture(guest, daemon):
        totals = load.fire("signal", {cpus[0]: 4000, cpus[1]: 3000}, "--value", 1)
    assert_received_and_lost_add_up(client.stop(), totals)


def test_attaching_counts_old_children(gatord, load, load_events, cpus, tmp_path):
    target = load.hold("signal", {cpus[0]: 1000, cpus[1]: 500}, "--forks", "--early")
    process = gatord.start("-o", tmp_path / "app.apc", *QUIET, "-E", load_events, "-C", SUM,
                           "-i", target.pid)
    process.wait_for(STARTED)
    load.fire("signal", {1: 100})
    totals = target.go()
    assert process.wait() == 0, process
    assert Capture.read(tmp_path / "app.apc").per_thread(SUM) == totals.sum_per_thread


def test_a_kill_stops_our_tracing_and_nobody_elses(gatord, guest, load, load_events, tracing,
                                                   tmp_path):
    event = f"{TRACEFS}/events/signal/signal_generate"
    guest.undo.append(f"echo > {TRACEFS}/trace")
    guest.set(f"{event}/enable", 1)
    before = tracing.snapshot()
    load.fire("signal", {0: 20})

    flags = [*WHOLE_MACHINE, "-E", load_events, "-C", SUM]
    process = gatord.start("-o", tmp_path / "killed.apc", *flags)
    process.wait_for(STARTED)
    pids = f"{process.pid} {capture_process(guest, process.pid)}"
    guest.sh(f"kill -STOP {pids}; kill -KILL {pids} || true")
    process.wait()
    name, = tracing.instances()
    wait_until(lambda: guest.read(f"{TRACEFS}/instances/{name}/tracing_on") == "0\n",
               "tracing to stop")
    wait_until(lambda: not guest.sh(f"cd /proc; ls -d {pids} 2>/dev/null || true"), "their end")

    assert gatord.capture(*flags, "-A", *load.argv("signal", {0: 30})).total(SUM) == 465
    assert tracing.snapshot() == before
    assert guest.read(f"{TRACEFS}/trace").count("sig=23 ") == 50


@pytest.mark.needs("test modules")
@pytest.mark.parametrize("collector", ["pages", "perf"])
def test_unloading_a_module_spoils_no_other_counter(gatord, guest, load, tmp_path, collector):
    guest.insmod("vendor_events")
    hot = {"counter": "ftrace_test_hot", "tracepoint": "vendor/mce_thermal_throttle_hot"}
    daemon = gatord.serve("-E", events.write_events(tmp_path / "hot.xml", hot, SUM_EVENT),
                          *COLLECTORS[collector])
    client = daemon.connect()
    client.start([hot["counter"], SUM])
    guest.write("/sys/module/vendor_events/parameters/hot", 1)
    totals = load.fire("signal", {1: 1000})
    client.read_until(lambda capture: capture.total(SUM) == totals.sum)

    # perf pins the module. ftrace lets it go and discards unread records, which must be said.
    removal = guest.run("rmmod", "vendor_events", status=None)
    capture = client.stop()
    assert (removal.returncode != 0) == (collector == "perf")
    assert collector == "perf" or daemon.wait_for("vendor")
    assert (capture.total(hot["counter"]), capture.total(SUM)) == (1, totals.sum)
    assert daemon.stop() == 0
