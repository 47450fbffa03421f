"""How a capture ends, and what the host gets besides values."""

import socket
import time

import pytest

from capturing import QUIET, WHOLE_MACHINE
from harness.capture import Capture
from harness.client import SESSION, DaemonError, element
from harness.events import CALLS, SUM
from harness.wire import HEADER, Command, Response, message


def test_duration_ends_the_capture(gatord):
    client = gatord.serve().connect()
    start = time.monotonic()
    client.start(["Linux_meminfo_memfree"], duration=1)
    capture = client.finish()
    assert time.monotonic() - start >= 1
    assert capture.values("Linux_meminfo_memfree")[-1].time >= 10**9


def test_commands_sent_along_with_start_are_obeyed(gatord):
    client = gatord.serve().connect()
    client.deliver(element("session", SESSION))
    client.capture = Capture(client.request("captured"))
    del client.codes[:]
    commands = Command.START, Command.PING, Command.PING, Command.STOP
    client.socket.sendall(b"".join(message(code, b"") for code in commands))
    assert client.finish().summary
    assert client.codes == [Response.ACK] * 2


def test_other_commands_are_ignored_even_when_they_arrive_in_pieces(gatord):
    client = gatord.serve().connect()
    client.start([])
    del client.codes[:]
    for code in (Command.REQUEST_XML, Command.DELIVER_XML, Command.START, Command.DISCONNECT,
                 Command.CURRENT_CONFIG):
        for byte in message(code, b"\3\0\0\0\0"):
            client.socket.sendall(bytes([byte]))
    client.ping()
    assert not client.ended and client.codes == [Response.ACK]
    client.stop()


@pytest.mark.parametrize("ending", ["exit", "unknown", "half_close"])
def test_host_ends_the_capture_and_still_gets_all_of_it(gatord, load, load_events, cpus, ending):
    daemon = gatord.serve("-E", load_events)
    client = daemon.connect()
    client.start([SUM])
    totals = load.fire("signal", {cpus[0]: 1000})
    if ending == "half_close":
        client.socket.shutdown(socket.SHUT_WR)
    else:
        client.send(Command.EXIT if ending == "exit" else 99)
    assert client.finish().total(SUM) == totals.sum
    with daemon.connect() as client:
        client.ping()


def test_oversized_command_gets_an_error_and_the_end_marker(gatord):
    with gatord.serve().connect() as client:
        client.start([])
        client.socket.sendall(HEADER.pack(Command.DELIVER_XML, (1 << 20) + 1) + bytes(100000))
        with pytest.raises(DaemonError, match="1048577"):
            client.finish()
        assert client.receive() == (Response.DATA, b"")


def test_pings_after_the_stop_destroy_no_data(gatord, load, load_events, cpus):
    client = gatord.serve("-E", load_events, "--resolution", 0).connect()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    client.start([SUM])
    totals = load.fire("signal", {cpus[0]: 10000})
    client.send(Command.STOP)
    for _ in range(10):
        time.sleep(0.1)
        client.send(Command.PING)
    assert client.finish().total(SUM) == totals.sum


def test_one_shot_buffer_ends_the_capture(gatord, load, load_events, cpus, tmp_path):
    session = tmp_path / "session.xml"
    session.write_text('<session version="1" buffer_mode="small" sample_rate="none"/>')
    folder = tmp_path / "shot.apc"
    process = gatord.run("-o", folder, "-s", session, *WHOLE_MACHINE, "--forward-raw",
                         "-E", load_events, "-C", CALLS,
                         "-A", *load.argv("fadvise", {cpus[0]: 10**10}))
    assert "one-shot buffer is full" in process.stderr
    assert 15 << 20 < (folder / "0000000000").stat().st_size < 48 << 20


def test_session_images_are_copied(gatord, tmp_path):
    (tmp_path / "program").write_bytes(b"\x7fELF image")
    session = tmp_path / "session.xml"
    session.write_text('<session version="1" buffer_mode="streaming" sample_rate="none">'
                       f'<image path="{tmp_path}/missing"/><image path="{tmp_path}/program"/>'
                       '</session>')
    capture = gatord.capture("-s", session, *QUIET, "-A", "true")
    assert (capture.folder / "program").read_bytes() == b"\x7fELF image"
    assert "lacks a program image" in capture.process.stderr
