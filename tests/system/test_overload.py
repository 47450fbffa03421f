"""A stalled host, a vanished host and full rings: totals are exact, or the capture says so."""

import ctypes
import os
import signal
import socket
import struct
import time

import pytest

from capturing import (assert_received_and_lost_add_up, frozen_capture, status_field,
                       write_filtered_events)
from harness import events, wait_until
from harness.events import CALLS, COLLECTORS
from harness.wire import Command, Response
from harness.tracing import capture_process

SO_ATTACH_FILTER = 26


def stalling_client(daemon):
    client = daemon.connect()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    return client


def flood(load, cpu, bursts=8):
    """More hits than the queue holds at --resolution 0, in bursts that fit a ring."""
    return sum(load.fire("fadvise", {cpu: 60000}).count for _ in range(bursts))


def assert_serves_again(daemon, timeout=60):
    def free():
        with daemon.connect() as client:
            client.send(Command.PING)
            return client.receive()[0] == Response.ACK

    wait_until(free, "a free daemon", timeout)


def test_stalled_host_costs_resolution_and_not_totals(gatord, load, local, cpus, tmp_path):
    level = events.OFFSETS_EVENT | {"class": "absolute", "proc": "no", "filter": "len == 1"}
    drop_in = events.write_events(tmp_path / "stall.xml",
                                  events.CALLS_EVENT | {"filter": "len == 1"}, level)
    # The ring holds the whole flood, however slowly it is drained.
    daemon = gatord.serve("-E", drop_in, "--resolution", "0", "--scheduler-trace", "no",
                          "--mmap-pages", (32 << 20) // os.sysconf("SC_PAGESIZE"))
    client = stalling_client(daemon)
    client.start([CALLS, events.OFFSETS])

    count = flood(load, cpus[0])
    for value in (5000, -7, 42):
        count += load.fire("fadvise", {cpus[0]: 1}, "--value", value).count
    peak_kb = int(status_field(capture_process(local, daemon.pid), "RssAnon"))
    client.send(Command.STOP)
    daemon.wait_for("bins were wider")
    capture = client.finish()

    assert (capture.total(CALLS), capture.lost) == (count, 0)
    assert len(capture.values(CALLS)) < count / 2
    levels = [value.value for value in capture.values(events.OFFSETS)]
    assert {5000, -7} <= set(levels) and levels[-1] == 42
    assert peak_kb < 32 * 1024 or os.environ.get("GAVIAL_SANITIZE")


def test_ping_overtakes_the_queue(gatord, load, cpus, tmp_path):
    daemon = gatord.serve("-E", write_filtered_events(tmp_path), "--resolution", "0")
    client = stalling_client(daemon)
    capture = client.start([CALLS])
    count = flood(load, cpus[0], bursts=4)
    client.ping()
    assert capture.total(CALLS) < count / 2
    client.close()


def test_raw_data_is_dropped_whole_and_counted(gatord, load, load_events, cpus):
    daemon = gatord.serve("-E", load_events, "--forward-raw")
    client = stalling_client(daemon)
    client.start([CALLS], use_efficient_ftrace="yes")
    flood(load, cpus[0], bursts=12)
    client.stop()
    daemon.wait_for(r"WARN: [1-9]\d* raw records were dropped")


def test_signal_ends_the_daemon_although_the_host_never_reads(gatord, load, cpus, tmp_path,
                                                              tracing):
    before = tracing.snapshot()
    daemon = gatord.serve("-E", write_filtered_events(tmp_path), "--resolution", "0")
    with stalling_client(daemon) as client:
        client.start([CALLS])
        assert tracing.instances()
        flood(load, cpus[0], bursts=2)
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait(25) == 9
    assert "stopped reading" in daemon.stderr
    assert tracing.snapshot() == before


@pytest.mark.parametrize("reset", [False, True], ids=["close", "reset"])
def test_host_that_leaves_frees_the_daemon(gatord, load_events, tracing, reset):
    daemon = gatord.serve("-E", load_events, "--collector", "ftrace")
    client = daemon.connect()
    client.start([CALLS])
    assert tracing.instances()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
    client.close()
    assert_serves_again(daemon)
    wait_until(lambda: not tracing.instances(), "the removal of the instances")


@pytest.mark.skipif(bool(os.environ.get("GAVIAL_SANITIZE")),
                    reason="optional: it only waits, and the unit tests run the same code")
def test_host_that_vanishes_frees_the_daemon_within_a_minute(gatord):
    daemon = gatord.serve()
    with daemon.connect() as client:
        client.start(["Linux_meminfo_memfree"])
        # A socket filter that drops every packet is a pulled cable, for this connection alone.
        drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
        client.socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                                 struct.pack("HP", 1, ctypes.addressof(drop_all)))
        start = time.monotonic()
        daemon.wait_for("no longer answers")
        assert_serves_again(daemon)
        assert time.monotonic() - start < 60


@pytest.mark.parametrize("resume_first", [True, False], ids=["resumed", "at_the_stop"])
@pytest.mark.parametrize("collector", COLLECTORS)
def test_ring_overflow_is_counted_exactly(gatord, load, local, cpus, tmp_path, collector,
                                          resume_first):
    daemon = gatord.serve("-E", write_filtered_events(tmp_path), "--mmap-pages", 16,
                          *COLLECTORS[collector])
    client = daemon.connect()
    client.start([CALLS])
    with frozen_capture(local, daemon):
        loads = [load.fire("fadvise", {cpus[0]: 30000, cpus[1]: 20000})]
        if not resume_first:
            client.send(Command.STOP)
    if resume_first:
        loads.append(load.fire("fadvise", {cpus[0]: 300, cpus[1]: 200}))
        client.send(Command.STOP)
    capture = client.finish()
    assert_received_and_lost_add_up(capture, *loads)
    daemon.wait_for(f"WARN: {capture.lost} events were lost")


def test_lost_scheduler_data_is_reported_apart(gatord, load, local, cpus, tmp_path):
    daemon = gatord.serve("-E", write_filtered_events(tmp_path), "--mmap-pages", 16)
    client = daemon.connect()
    client.start([CALLS])
    with frozen_capture(local, daemon):
        load.fire("pingpong", [(cpus[0], 5000), (cpus[0], 5000)])
    assert client.stop().lost == 0
    daemon.wait_for(r"WARN: [1-9]\d* scheduler records")
