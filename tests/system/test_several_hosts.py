"""Several gavial hosts beside one plain client, and the process that listens for them."""

import contextlib
import os
import pwd
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import wait_until
from harness.client import Client, DaemonError
from harness.events import CALLS, OFFSETS, SUM
from harness.wire import Command, Response
from serving import (BUSY, EXTENDED, MEMORY, UNIX_SOCKET, children, copy_of, expect_busy,
                     is_served, only_child, remaining, selected)

LIMIT = 8
LISTENER = "gatord-listen"


def gavial_host(daemon):
    client = daemon.connect(handshake=EXTENDED)
    client.ping()
    return client


def test_streamline_and_two_gavial_hosts_get_exact_totals(gatord, gavial, load, load_events, cpus,
                                                          tmp_path):
    daemon = gatord.serve("-E", load_events)

    def record(name, counters):
        process = gavial.start("record", "--target", daemon.target, "-C", counters, "-o", name)
        wait_until((tmp_path / f"{name}.apc").exists, lambda: f"a capture from {process}")
        return process

    def totals_of(name, process):
        assert process.stop(signal.SIGINT) == 0, process
        assert process.stdout.endswith("Complete: nothing was lost.\n")
        counters = gavial.run("report", "--json", name).json()["counters"]
        return {key: counters[key]["total"] for key in (SUM, CALLS, OFFSETS) if key in counters}

    first = record("first", SUM)
    early = load.fire("signal", {cpus[0]: 700})
    streamline = daemon.connect()
    streamline.start([SUM], sample_rate="normal")
    stored = (tmp_path / "configuration.xml").read_text()
    second = record("second", f"{SUM},{OFFSETS}")
    shared = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    calls = load.fire("fadvise", {cpus[1]: 500})
    expect_busy(daemon)

    assert totals_of("first", first) == {SUM: early.sum + shared.sum}
    late = load.fire("signal", {cpus[1]: 300})
    assert totals_of("second", second) == {SUM: shared.sum + late.sum, OFFSETS: calls.sum}
    capture = streamline.stop()
    assert capture.total(SUM) == shared.sum + late.sum and not capture.lost
    assert selected(capture.captured) == {SUM}
    assert (tmp_path / "configuration.xml").read_text() == stored


def test_a_host_past_the_limit_is_told_so(gatord, gavial):
    daemon = gatord.serve()
    with contextlib.ExitStack() as stack:
        hosts = [stack.enter_context(gavial_host(daemon)) for _ in range(LIMIT)]
        refusal = gavial.run("list", "--target", daemon.target, status=1).stderr
        assert BUSY in refusal and f"at most {LIMIT} gavial hosts" in refusal
        assert is_served(daemon), "the plain client's place is its own"
        hosts.pop().close()
        gavial.run("list", "--target", daemon.target)
        for host in hosts:
            host.ping()


@pytest.mark.parametrize("flags, reason", [(["-A", "sleep", "1000"], f"^{BUSY}: .*--app"),
                                           (["--protocol", "23"], f"^{BUSY}$")])
def test_some_daemons_serve_one_host(gatord, flags, reason):
    daemon = gatord.serve(*flags)
    with gavial_host(daemon), daemon.connect(handshake=EXTENDED) as second:
        with pytest.raises(DaemonError, match=reason):
            second.ping()
        expect_busy(daemon)


def test_exit_waits_for_the_other_hosts(gatord, load, load_events, cpus):
    daemon = gatord.serve("-E", load_events)
    other = gavial_host(daemon)
    other.start([SUM])
    with daemon.connect() as streamline:
        streamline.send(Command.EXIT)
        assert remaining(streamline) == []
    daemon.wait_for("asked gatord to exit; it will once the other hosts have left")
    wait_until(lambda: not children(daemon, LISTENER), "the listener to end")
    pytest.raises(ConnectionRefusedError, daemon.connect)

    totals = load.fire("signal", {cpus[0]: 500})
    assert other.stop().total(SUM) == totals.sum
    assert daemon.wait() == 0


def test_a_crash_costs_only_its_own_host(gatord, load, load_events, cpus, tracing):
    daemon = gatord.serve("-E", load_events, "--collector", "ftrace")
    survivor = daemon.connect()
    survivor.start([SUM])
    its_process, its_instances = only_child(daemon), tracing.instances()
    with gavial_host(daemon) as victim:
        victim.start([SUM])
        assert set(tracing.instances()) > set(its_instances)
        [pid] = set(children(daemon, "gatord-child")) - {its_process}
        os.kill(pid, signal.SIGKILL)
        daemon.wait_for("^ERROR: the capture process was killed by signal 9")
    assert tracing.instances() == its_instances
    totals = load.fire("signal", {cpus[0]: 500})
    assert survivor.stop().total(SUM) == totals.sum


def test_two_hosts_follow_one_process(gatord, load, load_events, cpus):
    held = load.hold("signal", {cpus[0]: 800})
    daemon = gatord.serve("-E", load_events, "-i", held.pid, "-x", "yes")
    hosts = [daemon.connect(), gavial_host(daemon)]
    for host in hosts:
        host.start([SUM])
    totals = held.go()
    assert [host.finish().total(SUM) for host in hosts] == [totals.sum] * 2


def test_the_capture_log_is_not_emptied_under_a_host(gatord, tmp_path):
    gatord.path = copy_of(gatord, tmp_path / "bin")
    daemon = gatord.serve("--capture-log")
    with daemon.connect() as long_one:
        long_one.start([MEMORY])
        for _ in range(2):
            brief = gavial_host(daemon)
            brief.start([MEMORY])
            brief.stop()
        long_one.stop()
    assert long_one.log.count(b"Serving ") == 3


def test_the_daemon_outlives_its_listener(gatord, load, load_events, cpus):
    daemon = gatord.serve("-E", load_events)
    client = daemon.connect()
    client.start([SUM])
    os.kill(only_child(daemon, LISTENER), signal.SIGKILL)
    daemon.wait_for("^WARN: the listener process has stopped")
    expect_busy(daemon)
    gavial_host(daemon).close()
    totals = load.fire("signal", {cpus[0]: 500})
    assert client.stop().total(SUM) == totals.sum
    assert is_served(daemon) and daemon.stop() == 0


def test_only_the_listener_has_a_connection_that_is_not_served(gatord, local):
    daemon = gatord.serve()
    listener = only_child(daemon, LISTENER)
    with daemon.connect(handshake=None):
        command = f"ss --no-header --tcp --processes state established 'sport = :{daemon.port}'"
        pids = wait_until(lambda: re.findall(r"pid=(\d+)", local.sh(command)), "its acceptance")
    assert pids == [str(listener)]
    status = dict(re.findall(r"(\w+):\s*(\S*)", Path(f"/proc/{listener}/status").read_text()))
    assert status["Uid"] != "0" and status["NoNewPrivs"] == "1"
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0


def connect_as(uid):
    connection = socket.socket(socket.AF_UNIX)
    os.seteuid(uid)
    try:
        connection.connect(UNIX_SOCKET)
    finally:
        os.seteuid(0)
    return Client(connection)


def test_allow_uid_admits_just_those_users(gatord):
    named = pwd.getpwnam("daemon").pw_uid
    gatord.serve("-p", "uds", "--allow-uid", "2000", "--allow-uid", "daemon")
    for uid in 2000, named, 0:
        with connect_as(uid) as client:
            assert client.current_config().get("uid") == "0"
    # The second is the listener's own user.
    for uid in 2001, 65534:
        with connect_as(uid) as client:
            [(code, body)] = remaining(client)
        assert code == Response.ERROR and f"--allow-uid {uid} " in body.decode()


@pytest.mark.parametrize("flags", [["no-such-user"], ["-1"], ["4294967295"], [""],
                                   ["2000", "--stdio"]])
def test_a_wrong_allow_uid_is_refused(gatord, flags):
    assert "--allow-uid" in gatord.run("--allow-uid", *flags, status=1).stderr
