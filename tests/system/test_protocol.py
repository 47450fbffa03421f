"""The handshake, the commands and the documents that a host delivers."""

import os
import socket
import struct

import pytest

from harness import events
from harness.client import DECLARATION, HANDSHAKE, SESSION, Client, element
from harness.wire import Command, Frame, Response, message, split_messages
from serving import EXTENDED, MEMORY, copy_of, expect_fatal, remaining, selected, with_mounts

CACHED = "Linux_meminfo_cached"
DEFINITION = element("events", {}, element("category", {"name": "Mine"}, element(
    "event", events.SUM_EVENT | {"title": "Mine", "name": "Sum", "class": "incident"})))


def configured(client):
    return [entry.get("counter") for entry in client.request("configuration").iter("configuration")]


def declined(client, command, body):
    return client.call(command, body, Response.NAK).decode()


def send_session(client, **attributes):
    client.send(Command.DELIVER_XML, element("session", SESSION | attributes))


def test_handshake_lines(gatord):
    daemon = gatord.serve()
    for greeting, answer in [
            (HANDSHAKE, "GATOR 950\n"),
            (b"STREAMLINE\n", "GATOR 950\n"),
            (b"VERSION 17\rsomething new\0STREAMLINE\n", "GATOR 950\n"),
            (EXTENDED, "GATOR 950 GAVIAL 1\n"),
            (EXTENDED.replace(b"GAVIAL 1", b"GAVIAL 7"), "GATOR 950 GAVIAL 1\n")]:
        with daemon.connect(handshake=greeting) as client:
            assert client.greeting == answer
            client.ping()


def test_bytes_may_come_singly_or_all_at_once(gatord):
    daemon = gatord.serve()
    stream = HANDSHAKE + message(Command.PING, b"body") + message(Command.PING, b"")
    for pieces in ([stream], [bytes([byte]) for byte in stream]):
        with daemon.connect(handshake=None) as client:
            client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for piece in pieces:
                client.socket.sendall(piece)
            client.socket.shutdown(socket.SHUT_WR)
            assert client.input.readline() == b"GATOR 950\n"
            assert remaining(client) == [(Response.ACK, b"")] * 2


def test_requests_come_in_any_order_any_number_of_times(gatord):
    roots = {"captured": "captured", "defaults": "configurations", "events": "events",
             "configuration": "configurations", "counters": "counters"}
    with gatord.serve().connect() as client:
        for kind in [*roots, *reversed(roots)]:
            assert client.request(kind).tag == roots[kind]


def test_what_is_not_understood_is_declined_and_the_connection_goes_on(gatord, tmp_path):
    with gatord.serve().connect() as client:
        assert "nonsense" in declined(client, Command.REQUEST_XML, '<request type="nonsense"/>')
        assert declined(client, Command.REQUEST_XML, '<request type="tracepoints"/>')
        assert declined(client, Command.REQUEST_XML, b"")
        assert declined(client, Command.DELIVER_XML, b"\xff\x00 not XML")
        assert declined(client, Command.DELIVER_XML, "<other/>")
        assert declined(client, Command.DELIVER_XML, DEFINITION)
        assert "count" in declined(client, Command.DELIVER_XML, element(
            "configurations", {"revision": 3}, '<configuration counter="a" count="many"/>'))
        client.ping()
    assert not (tmp_path / "configuration.xml").exists()


def test_fatal_commands_end_only_their_connection(gatord):
    daemon = gatord.serve()
    for command, text in [
            (message(99, b""), "unknown command 99"),
            (struct.pack("<BI", Command.DELIVER_XML, 2**20 + 1), "1048576"),
            (struct.pack("<BI", Command.PING, 2**32 - 1) + b"x" * 50_000, "1048576"),
            (message(Command.DELIVER_XML, b'<session version="1" buffer_mode="vast"/>'), "vast")]:
        client = daemon.connect()
        client.socket.sendall(command)
        expect_fatal(client, text)
    with daemon.connect() as client:
        client.call(Command.PING, b"x" * 2**20)


def test_stop_and_disconnect_close_without_a_reply_and_exit_ends_the_daemon(gatord):
    daemon = gatord.serve()
    for command in (Command.STOP, Command.DISCONNECT, Command.EXIT):
        with daemon.connect() as client:
            client.send(command)
            assert remaining(client) == []
    assert daemon.wait() == 0


def test_exit_during_a_capture_ends_only_the_capture(gatord):
    daemon = gatord.serve()
    client = daemon.connect()
    client.start([MEMORY])
    client.send(Command.EXIT)
    client.finish()
    with daemon.connect() as client:
        client.ping()


def test_current_config(gatord, tmp_path):
    daemon = gatord.serve("-i", "1,2", "--pid=3", "-Q", "a<b")
    with daemon.connect() as first, daemon.connect() as second:
        for client, waiting in ((first, "no"), (second, "yes")):
            config = client.current_config()
            assert config.attrib == {"pid": str(daemon.pid), "uid": str(os.geteuid())}
            assert config.find("state").attrib == {
                "is_system_wide": "no", "is_waiting_on_command": waiting,
                "wait_for_process": "a<b", "capture_working_directory": str(tmp_path)}
            assert [pid.get("value") for pid in config.iter("pid")] == ["1", "2", "3"]


def test_a_delivery_applies_at_once_and_is_kept(gatord, tmp_path):
    stored = tmp_path / "configuration.xml"
    daemon = gatord.serve()
    with daemon.connect() as client:
        client.configure([MEMORY])
        assert selected(client.request("captured")) == {MEMORY}
        first = stored.stat().st_ino
        client.configure([CACHED, "Unknown_here"])
        assert selected(client.request("captured")) == {CACHED}
    assert stored.stat().st_ino != first, "the file was written in place"
    assert stored.read_text().startswith(DECLARATION.lower() + "<configurations")
    daemon.stop()

    with gatord.serve().connect() as client:
        assert configured(client) == [CACHED, "Unknown_here"]
        assert selected(client.request("captured")) == {CACHED}


def test_a_broken_stored_configuration_is_reported_and_left_alone(gatord, tmp_path):
    stored = tmp_path / "configuration.xml"
    stored.write_text(text := '<configurations revision="3"><configuration counter="a" count="x"/>')
    daemon = gatord.serve()
    with daemon.connect() as client:
        assert configured(client) == [e.get("counter") for e in client.request("defaults")]
    assert f"WARN: {stored}" in daemon.stderr
    assert stored.read_text() == text


def test_saving_follows_a_link_and_replaces_nothing_but_a_file(gatord, tmp_path):
    (tmp_path / "real.xml").write_text('<configurations revision="3"/>')
    (tmp_path / "link.xml").symlink_to("real.xml")
    with gatord.serve("-c", "link.xml").connect() as client:
        client.configure([MEMORY])
    assert (tmp_path / "link.xml").is_symlink() and MEMORY in (tmp_path / "real.xml").read_text()

    os.mknod(tmp_path / "null", 0o20666, os.stat("/dev/null").st_rdev)
    for path in ("null", "no/such/folder.xml"):
        client = gatord.serve("-c", path).connect()
        client.send(Command.DELIVER_XML, '<configurations revision="3"/>')
        expect_fatal(client, "the configuration was not saved")
    assert (tmp_path / "null").is_char_device()


@pytest.mark.parametrize("installed", [False, True])
def test_where_the_configuration_is_stored(gatord, local, tmp_path, installed):
    program, state = copy_of(gatord, tmp_path / "bin"), tmp_path / "lib"
    state.mkdir()
    mounts = {"/usr/local/bin": program.parent, "/var/lib": state}
    daemon = local.start(*with_mounts(mounts, "/usr/local/bin/gatord" if installed else program))
    daemon.wait_for("^Gator ready$")
    with Client(("127.0.0.1", 8080)) as client:
        client.configure([MEMORY])
    assert list(tmp_path.rglob("configuration.xml")) == [
        (state / "gatord" if installed else program.parent) / "configuration.xml"]


def test_drop_ins_are_read_again_for_each_connection(gatord, local, tmp_path):
    drop_ins = tmp_path / "etc/gatord/events.d"
    drop_ins.mkdir(parents=True)
    extra = events.write_events(tmp_path / "extra.xml", events.CALLS_EVENT)
    daemon = local.start(*with_mounts({"/etc": tmp_path / "etc"}, gatord.path, "-E", extra))
    daemon.wait_for("^Gator ready$")

    def offered():
        with Client(("127.0.0.1", 8080)) as client:
            return client.available(), client.request("counters").findtext("setup_warnings")

    assert events.SUM not in offered()[0]
    (drop_ins / "10-broken.xml").write_text("<events><category")
    events.write_events(drop_ins / "20-new.xml", events.SUM_EVENT)
    extra.unlink()
    names, warnings = offered()
    assert events.SUM in names
    assert "10-broken.xml" in warnings and "extra.xml" in warnings


def test_a_host_runs_a_command_only_if_allowed(gatord, tmp_path):
    session = dict(capture_command="echo $PWD > proof", capture_working_dir=tmp_path / "work",
                   stop_gator="yes")
    (tmp_path / "work").mkdir()
    client = gatord.serve().connect()
    send_session(client, **session)
    client.send(Command.START)
    expect_fatal(client, "--allow-command")
    assert not list(tmp_path.rglob("proof"))

    client = gatord.serve("-a").connect()
    client.start([MEMORY], **session)
    client.finish()
    assert (tmp_path / "work/proof").read_text() == f"{tmp_path}/work\n"


def test_a_host_chooses_no_folder_user_or_process(gatord, tmp_path):
    daemon = gatord.serve("-S", "yes", "-A", "sh", "-c", "id -u > proof")
    (tmp_path / "work").mkdir()
    client = daemon.connect()
    client.start([MEMORY], capture_working_dir=tmp_path / "work", capture_user="nobody")
    client.finish()
    assert (tmp_path / "proof").read_text() == "0\n"

    for attributes, text in [({"pids": 1}, "--stdio"), ({"gpu_timeline": "yes"}, "not supported")]:
        client = daemon.connect(handshake=EXTENDED)
        send_session(client, **attributes)
        expect_fatal(client, text)


def test_an_application_session_must_name_its_application(gatord):
    client = gatord.serve("-S", "no", "-a").connect()
    client.send(Command.START)
    expect_fatal(client, "names no command")


def test_an_extended_hosts_choice_is_exact_and_never_stored(gatord, tmp_path):
    daemon = gatord.serve()
    with daemon.connect(handshake=EXTENDED) as client:
        client.configure(["Linux_meminfo_memfre"])
        assert MEMORY in declined(client, Command.REQUEST_XML, '<request type="captured"/>')
        assert "--allow-definitions" in declined(client, Command.DELIVER_XML, DEFINITION)
        assert b"sched/sched_switch" in client.call(
            Command.REQUEST_XML, '<request type="tracepoints" pattern="sched_sw"/>', Response.XML)
        client.start([MEMORY])
        assert Frame.EXTENSION in client.stop().frame_counts()
    assert not (tmp_path / "configuration.xml").exists()

    with daemon.connect() as client:
        client.start([MEMORY])
        assert Frame.EXTENSION not in client.stop().frame_counts()


def test_allowed_definitions_last_for_one_connection(gatord, load, cpus):
    daemon = gatord.serve("--allow-definitions")
    with daemon.connect(handshake=EXTENDED) as client:
        client.configure([MEMORY])
        client.request("captured")
        client.deliver(DEFINITION)
        client.request("captured")
        client.start([events.SUM])
        totals = load.fire("signal", {cpus[0]: 100})
        assert client.stop().total(events.SUM) == totals.sum
    with daemon.connect(handshake=EXTENDED) as client:
        assert events.SUM not in client.available()
        for _ in range(16):
            client.deliver(DEFINITION)
        assert "at most 16" in declined(client, Command.DELIVER_XML, DEFINITION)


def test_the_published_protocol(gatord):
    with gatord.serve("--protocol", "23", "-L").connect(handshake=EXTENDED) as client:
        assert client.greeting == "GATOR 23\n"
        declined(client, Command.CURRENT_CONFIG, b"")
        declined(client, 99, b"")
        capture = client.start([MEMORY])
        client.read_until(lambda capture: capture.values(MEMORY))
        client.stop()
    assert capture.captured.get("protocol") == "23"
    assert set(capture.frame_counts()) <= {1, 3, 5, 7, 13}
    assert Response.LOG not in client.codes


def test_stdio_serves_one_host_and_binds_nothing(gatord, local, load, cpus, tmp_path):
    program = copy_of(gatord, tmp_path / "bin")
    ours, theirs = socket.socketpair()
    with theirs:
        daemon = local.start("sh", "-c", 'exec "$0" --stdio >&0', program, stdin=theirs)
    with Client(ours, EXTENDED) as client:
        assert client.greeting == "GATOR 950 GAVIAL 1\n"
        client.deliver(DEFINITION)
        watched = load.hold("signal", {cpus[0]: 100})
        client.start([events.SUM], pids=watched.pid)
        assert local.sh("ss --no-header --listening --tcp --udp --unix") == ""
        load.fire("signal", {cpus[1]: 70})
        totals = watched.go()
        assert client.finish().total(events.SUM) == totals.sum
    assert daemon.wait() == 0
    assert list(program.parent.iterdir()) == [program]


def test_stdio_works_on_pipes_and_prints_nothing_but_protocol(gatord, local, tmp_path):
    script = tmp_path / "script"
    script.write_bytes(HANDSHAKE + message(Command.DELIVER_XML, b'<configurations revision="3"/>')
                       + message(Command.START, b""))
    shell = local.run("sh", "-c", '{ cat "$1"; until [ -e done ]; do sleep 0.05; done; } | '
                      '{ "$0" --stdio -r none -A echo noise; touch done; } | cat',
                      gatord.path, script)
    greeting, _, rest = shell.stdout_path.read_bytes().partition(b"\n")
    responses = list(split_messages(rest))
    assert greeting == b"GATOR 950" and "noise\n" in shell.stderr
    assert {code for code, _ in responses[1:]} == {Response.DATA}
    assert (responses[0], responses[-1]) == ((Response.ACK, b""), (Response.DATA, b""))


def test_replay_of_the_recorded_host(gatord, reference):
    def codes(responses):
        return [code for code, body in responses if code != Response.DATA or not body]

    daemon = gatord.serve("-E", reference / "example-events.xml")
    for name in ("configure", "capture"):
        greeting, _, recorded = (reference / f"live/{name}.daemon").read_bytes().partition(b"\n")
        with daemon.connect(handshake=(reference / f"live/{name}.host").read_bytes()) as client:
            assert client.greeting.encode() == greeting + b"\n"
            assert codes(remaining(client)) == codes(split_messages(recorded))
