"""Who gets in, one plain client at a time, and the server's life."""

import contextlib
import os
import random
import re
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import TIMEOUT_S, events, wait_until
from harness.client import HANDSHAKE, Client
from harness.wire import Command, Response, message
from serving import (BUSY, MEMORY, UNIX_SOCKET, children, expect_busy, has_ended,
                     is_served, loopback_addresses, only_child, remaining)

DISCOVERY = b"DST_REQ \0\0\0\x64"
NOBODY = 65534
PRIVATE = ["10.9.8.7", "172.31.0.1", "192.168.3.4", "169.254.7.7", "fd12::1"]
PUBLIC = ["192.0.2.1", "198.51.100.130", "2001:db8::1"]


@pytest.fixture
def addresses(local):
    with loopback_addresses(*PRIVATE, *PUBLIC):
        yield


def connect_from(source, port):
    return Client(socket.create_connection((source, port), source_address=(source, 0)))


def is_admitted(source, daemon):
    with connect_from(source, daemon.port) as client:
        client.send(Command.CURRENT_CONFIG)
        code, body = client.receive()
        if code == Response.ERROR:
            assert f"--allow {source}" in body.decode() and remaining(client) == []
    return code == Response.CURRENT_CONFIG


def ask_discovery(source, *requests):
    """Returns the socket that the answers come to."""
    sender = socket.socket(socket.AF_INET6 if ":" in source else socket.AF_INET, socket.SOCK_DGRAM)
    sender.settimeout(TIMEOUT_S)
    sender.bind((source, 0))
    for request in requests:
        sender.sendto(request, (source, 30003))
    return sender


def test_by_default_only_near_addresses_are_served(gatord, addresses):
    daemon = gatord.serve()
    assert "loopback, private and link-local addresses only" in daemon.stderr
    sources = ["127.0.0.1", "::1", *PRIVATE]
    assert [source for source in sources + PUBLIC if is_admitted(source, daemon)] == sources


def test_allow_replaces_the_list(gatord, addresses):
    daemon = gatord.serve("--allow", "198.51.100.128/25", "--allow=2001:db8::/32")
    assert [source for source in ["127.0.0.1", "::1", *PRIVATE, *PUBLIC]
            if is_admitted(source, daemon)] == PUBLIC[1:]


def test_a_stranger_can_do_nothing_and_cannot_fill_the_log(gatord, addresses, tmp_path):
    daemon = gatord.serve()
    for _ in range(30):
        with connect_from(PUBLIC[0], daemon.port) as client:
            client.socket.sendall(message(Command.DELIVER_XML, b'<configurations revision="3"/>')
                                  + message(Command.EXIT, b""))
            assert [code for code, _ in remaining(client)] == [Response.ERROR]
    assert is_served(daemon) and not (tmp_path / "configuration.xml").exists()
    assert daemon.stderr.count(f"does not serve {PUBLIC[0]}") == 10


def test_the_body_of_an_http_request_is_not_obeyed(gatord):
    daemon = gatord.serve()
    with daemon.connect(handshake=None) as browser, contextlib.suppress(ConnectionResetError):
        browser.socket.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n" + HANDSHAKE
                               + message(Command.EXIT, b""))
        assert browser.input.read() == b""
    assert is_served(daemon)


def test_bind_narrows_every_network_socket(gatord, local):
    daemon = gatord.serve("--bind", "::1", "--bind", "127.0.0.1")
    listening = local.sh("ss --no-header --listening --numeric --tcp --udp")
    assert {line.split()[4] for line in listening.splitlines()} == {
        daemon.target, "127.0.0.1:30003"}
    assert "192.0.2.9" in gatord.run("--bind", "192.0.2.9", status=1).stderr


def test_discovery(gatord, addresses):
    daemon = gatord.serve()
    with ask_discovery(PUBLIC[0], DISCOVERY) as stranger, \
            ask_discovery("127.0.0.1", b"", DISCOVERY[:-1], DISCOVERY + b"x") as garbler:
        for source in ("127.0.0.1", "::1"):
            with ask_discovery(source, DISCOVERY) as host:
                assert host.recv(200) == struct.pack(
                    "=8s20x40s4xII4x", b"STR_ANS ", socket.gethostname().encode()[:39],
                    daemon.port, 950)
        # Requests are answered in order, so these answers would have come by now.
        for unanswered in (stranger, garbler):
            unanswered.setblocking(False)
            pytest.raises(BlockingIOError, unanswered.recv, 200)


def test_discovery_gives_the_default_port_as_zero(gatord):
    gatord.start().wait_for("^Gator ready$")
    with ask_discovery("127.0.0.1", DISCOVERY) as host:
        assert host.recv(200)[72:76] == bytes(4)


def test_the_unix_socket_alone_checks_its_peer(gatord, local):
    gatord.serve("-p", "uds")
    assert local.sh("ss --no-header --listening --tcp --udp") == ""
    with Client(UNIX_SOCKET) as client:
        client.start([MEMORY])
        assert client.stop().summary

    other = socket.socket(socket.AF_UNIX)
    os.seteuid(NOBODY)
    try:
        other.connect(UNIX_SOCKET)
    finally:
        os.seteuid(0)
    with Client(other) as client:
        [(code, body)] = remaining(client)
    assert code == Response.ERROR and f"user {NOBODY}" in body.decode()


def test_two_daemons_capture_at_once(gatord, load, load_events, cpus):
    first, second = gatord.serve("-E", load_events), gatord.serve("-E", load_events)
    assert "WARN: another gatord" in second.stderr and "WARN: another" not in first.stderr
    clients = [daemon.connect() for daemon in (first, second)]
    for client in clients:
        client.start([events.SUM])
    totals = load.fire("signal", {cpus[0]: 500})
    assert [client.stop().total(events.SUM) for client in clients] == [totals.sum] * 2

    assert "--port" in gatord.run("-p", first.port, status=1).stderr
    assert "another gatord" in gatord.run("-p", "uds", status=1).stderr


@pytest.mark.parametrize("capturing", [False, True])
def test_a_second_host_is_told_that_the_daemon_is_busy(gatord, capturing):
    daemon = gatord.serve()
    with daemon.connect() as first:
        first.start([MEMORY]) if capturing else first.ping()
        for command, expected in [(Command.DISCONNECT, []),
                                  (Command.EXIT, [(Response.ERROR, BUSY.encode())])]:
            with daemon.connect() as second:
                second.send(command, b"x" * 1000)
                assert remaining(second) == expected
        first.ping()


def test_the_daemon_is_free_the_moment_a_host_is_done(gatord, load_events):
    daemon = gatord.serve("-E", load_events)
    for turn in range(6):
        client = daemon.connect()
        client.start([events.SUM])
        client.stop() if turn % 2 else client.close()
    for turn in range(40):
        with daemon.connect() as client:
            client.ping()
            if turn % 2:
                client.send(Command.DISCONNECT)


def test_one_who_was_put_off_is_served_if_the_daemon_is_free_by_then(gatord):
    daemon = gatord.serve()
    with daemon.connect() as first, daemon.connect() as patient:
        first.ping()
        expect_busy(daemon)
        first.close()
        patient.ping()


def nuisances(daemon, stack):
    """Silent, slow, garbage-sending, half-closed and reset connections; more than fit."""
    noise = random.Random(1)
    for turn in range(100):
        connection = stack.enter_context(socket.create_connection(daemon.address))
        with contextlib.suppress(OSError):
            connection.sendall([b"", b"VERSION 950\nSTREAM", noise.randbytes(20_000),
                                b"GET / HTTP/1.1\r\n\r\n"][turn % 4])
            if turn % 5 == 0:
                connection.shutdown(socket.SHUT_WR)
        if turn % 7 == 0:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()
    for _ in range(80):
        stack.enter_context(socket.create_connection(daemon.address))


def test_nuisances_neither_keep_a_host_out_nor_disturb_it(gatord, load, load_events, cpus):
    daemon = gatord.serve("-E", load_events)
    with contextlib.ExitStack() as stack:
        nuisances(daemon, stack)
        client = daemon.connect()
        client.start([events.SUM])
        nuisances(daemon, stack)
        for _ in range(3):
            daemon.connect().close()
        totals = load.fire("signal", {cpus[0]: 1000})
        assert client.stop().total(events.SUM) == totals.sum
        assert is_served(daemon)


def test_only_a_host_that_never_spoke_or_has_hung_up_gives_way(gatord):
    mute, deaf, thinking = daemons = [gatord.serve() for _ in range(3)]
    with mute.connect() as slow, thinking.connect() as user, deaf.connect() as half_closed:
        slow.socket.sendall(b"\x05\x00")
        user.ping()
        # It asks for far more than the sockets hold, and reads none of it.
        half_closed.socket.sendall(message(Command.REQUEST_XML, b'<request type="events"/>') * 1000)
        half_closed.socket.shutdown(socket.SHUT_WR)
        for daemon in (deaf, mute):
            wait_until(lambda: is_served(daemon), "the daemon to be free", timeout=30)
        assert remaining(slow) == []
        expect_busy(thinking)
        user.ping()
    assert all(is_served(daemon) for daemon in daemons)


def test_an_idle_connection_is_watched_for_a_vanished_host(gatord, local):
    daemon = gatord.serve()
    with daemon.connect() as client:
        client.ping()
        timers = f"ss --no-header --tcp --options 'sport = :{daemon.port}'"
        wait_until(lambda: re.search(r"keepalive,(\d|10)(\.\d+|sec|\d+ms)", local.sh(timers)),
                   "a keep-alive timer of at most 10 s")


def test_an_idle_daemon_never_wakes_and_keeps_nothing(gatord):
    daemon = gatord.serve()
    processes = [Path(f"/proc/{pid}") for pid in (daemon.pid, only_child(daemon, "gatord-listen"))]

    def descriptors():
        return [len(list((process / "fd").iterdir())) for process in processes]

    def statuses(pattern):
        return [re.findall(pattern, (process / "status").read_text()) for process in processes]

    before = descriptors()
    for _ in range(10):
        assert is_served(daemon)
    wait_until(lambda: not children(daemon, "gatord-child") and descriptors() == before
               and all(statuses("State:\tS") + statuses("State:\tS")), "the daemon to rest")

    switches = statuses(r"ctxt_switches:\s*(\d+)")
    time.sleep(1.2)
    assert statuses(r"ctxt_switches:\s*(\d+)") == switches


def test_the_server_outlives_a_crashed_capture_and_cleans_up(gatord, load_events, tracing):
    daemon = gatord.serve("-E", load_events)
    with daemon.connect() as client:
        client.start([events.SUM])
        assert tracing.instances()
        os.kill(only_child(daemon), signal.SIGKILL)
        with contextlib.suppress(ConnectionResetError):
            remaining(client)
        assert not client.ended
    daemon.wait_for("^ERROR: the capture process was killed by signal 9")
    assert not tracing.instances()
    with daemon.connect() as client:
        client.start([events.SUM])
        client.stop()


def test_a_capture_ends_cleanly_when_the_server_is_killed(gatord, load_events, tracing):
    daemon = gatord.serve("-E", load_events)
    client = daemon.connect()
    client.start([events.SUM])
    child = only_child(daemon)
    assert tracing.instances()
    daemon.stop(signal.SIGKILL)
    client.finish()
    wait_until(lambda: has_ended(child), "the capture process to end")
    assert not tracing.instances()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGABRT", "SIGUSR1"])
def test_a_signal_ends_a_live_capture_with_status_9(gatord, name):
    daemon = gatord.serve()
    client = daemon.connect()
    client.start([MEMORY])
    daemon.send_signal(getattr(signal, name))
    daemon.send_signal(getattr(signal, name))
    client.finish()
    assert daemon.wait() == 9


@pytest.mark.parametrize("greeting", [None, b"", HANDSHAKE])
def test_a_signal_stops_a_daemon_that_is_not_capturing_with_status_0(gatord, greeting):
    daemon = gatord.serve()
    with contextlib.ExitStack() as stack:
        if greeting is not None:
            stack.enter_context(daemon.connect(handshake=greeting))
        assert daemon.stop(signal.SIGINT) == 0


def test_the_daemon_outlives_its_shell_and_honours_nohup(gatord, local):
    shell = local.run("sh", "-c", 'nohup "$0" -c none.xml & echo "pid $!"', gatord.path)
    wait_until(lambda: "Gator ready" in shell.stdout, "the daemon")
    pid = int(re.search(r"pid (\d+)", shell.stdout)[1])
    os.kill(pid, signal.SIGHUP)
    with Client(("127.0.0.1", 8080)) as client:
        client.ping()
    # The shell made it ignore this one too, but scripts stop it so.
    os.kill(pid, signal.SIGINT)
    wait_until(lambda: has_ended(pid), "the daemon to end")


def test_a_daemon_without_standard_descriptors_serves(gatord, local):
    local.start("sh", "-c", 'exec "$0" -c none.xml <&- >&- 2>&-', gatord.path)
    wait_until(lambda: local.sh("ss --no-header --listening --tcp"), "the daemon")
    with Client(("127.0.0.1", 8080)) as client:
        assert client.greeting == "GATOR 950\n"
        client.ping()


@pytest.mark.parametrize("abstract", [False, True])
def test_the_service_manager_is_told(gatord, tmp_path, abstract):
    name = "@gavial-test-notify" if abstract else str(tmp_path / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(TIMEOUT_S)
        manager.bind(name.replace("@", "\0"))
        daemon = gatord.start(env={"NOTIFY_SOCKET": name})
        assert manager.recv(100) == b"READY=1"
        Client(("127.0.0.1", 8080)).close()
        assert daemon.stop() == 0
        assert manager.recv(100) == b"STOPPING=1"


def test_lines_carry_priorities_only_on_the_journals_stream(gatord, local):
    script = 'JOURNAL_STREAM=$(stat -L -c %d:%i "$1") exec "$0" -e missing.xml'
    journal = local.run("sh", "-c", script, gatord.path, "/proc/self/fd/2", status=1)
    assert re.fullmatch(r"<6>Listening .*\n<3>.*\n", journal.stderr)
    inherited = local.run("sh", "-c", script, gatord.path, "/dev/null", status=1)
    assert re.fullmatch(r"Listening .*\nERROR: .*\n", inherited.stderr)
