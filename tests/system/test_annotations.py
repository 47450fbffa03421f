"""Programs that use streamline_annotate, played by sockets."""

import contextlib
import os
import resource
import signal
import socket
import struct

import pytest

from capturing import STARTED, WHOLE_MACHINE
from harness import TIMEOUT_S
from harness.capture import Capture
from harness.privilege import assert_held_by_nobody, tcp_connections, unix_connections
from harness.wire import message

DATA, WAKE = "\0streamline-annotate", "\0streamline-annotate-parent"


def connect(address):
    if isinstance(address, tuple):
        return socket.create_connection(address, TIMEOUT_S)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT_S)
    connection.connect(address)
    return connection


def annotations(tid, *texts):
    """What follows the line "ANNOTATE 5"."""
    return struct.pack("<IIB", tid, tid, 0) + b"".join(message(1, text) for text in texts)


@pytest.mark.parametrize("address", [DATA, ("127.0.0.1", 8083), ("::1", 8083)],
                         ids=["unix", "ipv4", "ipv6"])
def test_each_thread_gets_a_stream_of_its_own(gatord, address):
    client = gatord.serve().connect()
    client.start([])
    bodies = [annotations(10, b"frame 1", b"frame 2"), annotations(11, b"a", bytes(100000), b"z")]
    with connect(address) as staying:
        with connect(address) as leaving:
            leaving.sendall(b"ANNOTATE 5\n" + bodies[0])
        staying.sendall(b"ANNOTATE 5\n" + bodies[1])
        capture = client.stop()
        assert staying.recv(1) == b""
    assert sorted(capture.streams("ANNOTATE")) == [("ANNOTATE 5", body) for body in bodies]


@pytest.mark.parametrize("mode", ["server", "local"])
def test_programs_are_held_by_nobody_whose_death_is_reported(gatord, local, tmp_path, mode):
    if mode == "server":
        daemon = gatord.serve()
        client = daemon.connect()
        client.start([])
    else:
        daemon = gatord.start("-o", tmp_path / "local.apc", *WHOLE_MACHINE)
        daemon.wait_for(STARTED)
    with connect(DATA), connect(WAKE), connect(("127.0.0.1", 8083)):
        found = [assert_held_by_nobody(local, inodes) for inodes in (
            lambda: unix_connections(local, DATA), lambda: unix_connections(local, WAKE),
            lambda: tcp_connections(local, 8083))]
    [pid] = set().union(*found)
    os.kill(pid, signal.SIGKILL)
    daemon.wait_for("the process that takes them failed")


def test_a_host_that_saves_nothing_leaves_them_to_the_next(gatord, gavial):
    daemon = gatord.serve()
    watcher = gavial.start("softirqs", "--target", daemon.target)
    daemon.wait_for(STARTED)
    client = daemon.connect()
    client.start([])
    with connect(DATA) as program:
        program.sendall(b"ANNOTATE 5\n" + annotations(7, b"hello"))
    assert client.stop().streams() == [("ANNOTATE 5", annotations(7, b"hello"))]
    assert watcher.stop() == 0


def test_waiting_program_is_woken_by_each_capture(gatord):
    daemon = gatord.serve()
    for _ in range(2):
        with connect(WAKE) as waiting:
            with pytest.raises(ConnectionRefusedError):
                connect(DATA)
            client = daemon.connect()
            client.start([])
            assert waiting.recv(1) == b"\0"
            connect(DATA).close()
            client.stop()
            assert waiting.recv(1) == b""


@pytest.mark.parametrize("first", [b"FTRACE 1\n", b"MALI_GRAPHICS 1\n", b"ANNOTATE \n",
                                   b"ANNOTATE " + b"5" * 100])
def test_client_can_only_add_annotations(gatord, first):
    client = gatord.serve().connect()
    client.start([])
    with connect(DATA) as impostor:
        impostor.sendall(first + b"bash-1 [000] 1.0: tracing_mark_write: 42\n")
        assert impostor.recv(1) == b""
    assert not client.stop().streams()


def test_stalled_host_costs_whole_annotations_and_never_blocks_the_program(gatord):
    daemon = gatord.serve("--scheduler-trace", "no")
    client = daemon.connect()
    client.start([])
    text, count = b"x" * 995, 30000
    with connect(DATA) as program:
        program.sendall(b"ANNOTATE 5\n" + annotations(1, *[text] * count))
        program.shutdown(socket.SHUT_WR)
        assert program.recv(1) == b""
    stream, = client.stop().streams("ANNOTATE")
    dropped = int(daemon.wait_for(r"WARN: (\d+) raw records were dropped")[1])
    assert dropped and stream.data == annotations(1, *[text] * (count - dropped))


def test_silent_clients_do_not_keep_a_program_out(gatord, tmp_path):
    process = gatord.start("-o", tmp_path / "local.apc", *WHOLE_MACHINE)
    process.wait_for(STARTED)
    with contextlib.ExitStack() as stack:
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        silent = [stack.enter_context(connect(("127.0.0.1", 8083))) for _ in range(1030)]
        assert silent[0].recv(1) == b""
        stack.enter_context(connect(DATA)).sendall(b"ANNOTATE 5\n" + annotations(7, b"hello"))
        assert process.stop() == 0
    streams = Capture.read(tmp_path / "local.apc").streams()
    assert streams == [("ANNOTATE 5", annotations(7, b"hello"))]
