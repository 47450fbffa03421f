"""gavial against Arm's daemon, replayed, and against daemons that misbehave."""

import signal
import socket

import pytest
from fake_daemon import COUNTER, END, SUMMARY, FakeDaemon, data, documents, value_frame

from harness import wait_until
from harness.wire import HEADER, Command, Response, message, split_messages

SOME_VALUES = data(SUMMARY, value_frame(10**6, 40), value_frame(2 * 10**6, 2, cpu=1))


def replay_of(transcript):
    """Sends what came before the last Ping's answer at APC Start, and the rest at APC Stop."""
    answer, _, rest = transcript.partition(b"\n")
    responses = list(split_messages(rest))
    xml = dict(zip(["events", "counters", "captured"],
                   (body for code, body in responses if code == Response.XML)))
    first = next(i for i, (code, _) in enumerate(responses) if code == Response.DATA)
    last = max(i for i, (code, _) in enumerate(responses) if code == Response.ACK)
    started, stopped = (b"".join(message(*r) for r in part)
                        for part in (responses[first:last], responses[last:]))
    return FakeDaemon(answer + b"\n", xml, started, stopped)


def test_records_from_arms_daemon(gavial, reference):
    with replay_of((reference / "live/capture.daemon").read_bytes()) as daemon:
        gavial.run("record", "--target", daemon.target, "-o", "x", "--strict",
                   "-C", "ftrace_example_sum,ftrace_example_calls", "--", "true")
    report = gavial.run("report", "--json", "--strict", "x").json()
    assert report["counters"]["ftrace_example_sum"]["per_cpu"] == [1001000, 500500]
    assert report["counters"]["ftrace_example_calls"]["per_cpu"] == [500, 1500]
    memory = report["counters"]["Linux_meminfo_memused2"]["series"][0]
    assert (memory["samples"], memory["last"]) == (58, 146862080)
    assert not report["capture"]["extended"]


def test_a_plain_daemon_gets_its_selection_on_an_earlier_connection(gavial):
    with FakeDaemon(started=SOME_VALUES) as daemon:
        gavial.run("record", "--target", daemon.target, "-C", COUNTER, "-o", "x", "--", "true")
    configuring, capturing = daemon.commands
    assert COUNTER.encode() in configuring[-2][1] and configuring[-1][0] == Command.DISCONNECT
    assert b"<session" in capturing[0][1] and b"scheduler_trace" not in capturing[0][1]
    assert [code for code, _ in capturing[-2:]] == [Command.START, Command.STOP]
    assert gavial.run("report", "--json", "x").json()["counters"][COUNTER]["total"] == 42


def test_a_plain_daemon_is_not_trusted_to_refuse_a_name(gavial):
    with FakeDaemon() as daemon:
        run = gavial.run("record", "--target", daemon.target, "-C", "fake_byte", "-o", "x",
                         status=1)
        assert f"did you mean {COUNTER}?" in run.stderr
        assert gavial.run("list", "--names", "--target", daemon.target).stdout == COUNTER + "\n"


@pytest.mark.parametrize("behaviour, complaint", [
    (dict(answer=b"HTTP/1.1 400 Bad Request\r\n\r\n" * 4000), "127.0.0.1"),
    (dict(answer=b""), "did not answer"),
    (dict(answer=b"GATOR 23\n" + message(Response.ERROR, b"go \033[2Jaway")), r"go \x1b[2Jaway"),
    (dict(answer=b"GATOR 23\n" + HEADER.pack(Response.XML, 2**32 - 1)), "broke the protocol"),
    (dict(xml=documents() | {"captured": b"<captured"}), "captured.xml"),
    (dict(xml=documents(cores=0)), "captured.xml"),
    (dict(started=message(Response.ERROR, b"no tracefs") + END), "no tracefs"),
    (dict(started=b"", hang_up=True), "closed the connection"),
], ids="http silent error huge bad-xml no-cpus refuses hangs-up".split())
def test_a_capture_that_never_starts_leaves_the_old_one(gavial, tmp_path, behaviour, complaint):
    with FakeDaemon(started=SOME_VALUES) as daemon:
        gavial.run("record", "--target", daemon.target, "-o", "x", "--", "true")
    timeout = "200ms" if complaint == "did not answer" else "30"
    with FakeDaemon(**behaviour) as daemon:
        run = gavial.run("record", "--target", daemon.target, "--timeout", timeout, "-o", "x",
                         "--", "touch", "ran", status=1)
    assert complaint in run.stderr
    assert not (tmp_path / "ran").exists()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["x.apc"]
    report = gavial.run("report", "--json", "--strict", "x").json()
    assert report["counters"][COUNTER]["total"] == 42


@pytest.mark.parametrize("tail, hang_up, reason", [
    (b"", True, "closed the connection"),
    (data(value_frame(10**9, 1000))[:-1], True, "closed the connection"),
    (message(Response.ERROR, b"on fire") + END, False, "on fire"),
    (message(99), False, "broke the protocol"),
    (b"", False, "silent"),
], ids="drop drop-mid-frame error nonsense silence".split())
def test_a_link_that_fails_keeps_what_came(gavial, tail, hang_up, reason):
    with FakeDaemon(started=SOME_VALUES + tail, hang_up=hang_up) as daemon:
        run = gavial.run("record", "--target", daemon.target, "-o", "x", "--timeout",
                         "3" if reason == "silent" else "30", status=1)
    assert "ended early" in run.stdout and reason in run.stdout
    report = gavial.run("report", "--json", "--strict", "x", status=3).json()
    assert report["counters"][COUNTER]["per_cpu"] == [40, 2]
    assert report["verdict"]["ended_early"] and reason in report["verdict"]["why_ended_early"]


def test_ctrl_c_again_gives_up_on_a_daemon_that_does_not_stop(gavial, tmp_path):
    with FakeDaemon(started=SOME_VALUES, stopped=b"") as daemon:
        process = gavial.start("record", "--target", daemon.target, "-o", "x", "--timeout", "1h")
        wait_until((tmp_path / "x.apc").exists, "the capture")

        def gave_up():
            process.send_signal(signal.SIGINT)
            return "interrupted again" in process.stdout

        wait_until(gave_up, "gavial to give up")
    # The last signal may find gavial on its way out.
    assert process.wait() in (1, -signal.SIGINT)


def test_nothing_listening(gavial):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = gavial.run("list", "--target", "%s:%d" % unused.getsockname(), status=1)
    assert "Connection refused; start gatord there" in run.stderr
