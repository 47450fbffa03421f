"""No process that holds a connection has any rights, and the split changes nothing for a host."""

import os
import pty
import signal
import socket
import tty
from pathlib import Path

import pytest

from harness import events, need_tool, wait_until
from harness.client import HANDSHAKE, Client, element
from harness.privilege import (assert_held_by_nobody, assert_untraceable, confined_holders,
                               tcp_connections, unix_connections)
from harness.tracing import descendants
from harness.wire import Command, Response, message
from serving import EXTENDED, MEMORY, UNIX_SOCKET, has_ended, is_served, only_child, remaining


def start_stdio(local, *argv):
    """Gives the process, its client, and a function for the inode of the daemon's end."""
    ours, theirs = socket.socketpair()
    with theirs:
        inodes = {os.fstat(theirs.fileno()).st_ino}
        daemon = local.start("sh", "-c", 'exec "$@" --stdio >&0', "sh", *argv, stdin=theirs)
    return daemon, Client(ours, EXTENDED), lambda: inodes


def holder_of(local, daemon):
    [pid] = (pid for pid in descendants(local, daemon.pid)
             if local.read(f"/proc/{pid}/comm") == "gatord-holder\n")
    return pid


@pytest.mark.parametrize("mode", ["tcp", "uds", "stdio"])
def test_a_host_is_held_by_nobody(gatord, local, load, load_events, cpus, mode):
    if mode == "stdio":
        daemon, client, inodes = start_stdio(local, gatord.path, "-E", load_events)
    elif mode == "uds":
        daemon = gatord.serve("-E", load_events, "-p", "uds")
        client, inodes = Client(UNIX_SOCKET), lambda: unix_connections(local, UNIX_SOCKET)
    else:
        daemon = gatord.serve("-E", load_events)
        client, inodes = daemon.connect(), lambda: tcp_connections(local, daemon.port)
    with client:
        client.ping()
        assert_held_by_nobody(local, inodes)
        client.start([events.SUM])
        holder = holder_of(local, daemon)
        assert holder in assert_held_by_nobody(local, inodes)
        # Only the connection, the channel and the pipe; standard error for a sanitizer's report.
        opened = [os.readlink(path) for path in Path(f"/proc/{holder}/fd").iterdir()
                  if path.name != "2"]
        assert sorted(name.partition(":")[0] for name in set(opened)) == [
            "/dev/null", "pipe", "socket", "socket"]
        assert os.getpriority(os.PRIO_PROCESS, holder) == os.getpriority(
            os.PRIO_PROCESS, only_child(daemon))
        totals = load.fire("signal", {cpus[0]: 100})
        assert client.stop().total(events.SUM) == totals.sum


def test_a_user_with_capabilities_leaves_the_holder_none(gatord, local):
    capabilities = "+sys_admin,+dac_override,+sys_ptrace"
    daemon, client, inodes = start_stdio(
        local, need_tool("setpriv"), "--reuid=1000", "--regid=1000", "--clear-groups",
        f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}", gatord.path)
    with client:
        client.start([MEMORY])
        assert "CapEff:\t0000000000280002" in local.read(f"/proc/{only_child(daemon)}/status")
        [(pid, status)] = confined_holders(local, inodes).items()
        assert status["Uid"].split() == ["1000"] * 4
        assert_untraceable(local, pid)
        assert client.stop().summary
    assert daemon.wait() == 0


@pytest.mark.parametrize("mapping, uid", [("0 0 1\n1 100000 10\n", 100009), ("0 0 1\n", 0)])
def test_a_user_namespace_gives_what_ids_it_has(gatord, local, mapping, uid):
    ours, theirs = socket.socketpair()
    with theirs:
        inodes = {os.fstat(theirs.fileno()).st_ino}
        daemon = local.start("unshare", "--user", "sh", "-c",
                             'echo >&0; read go; exec "$0" --stdio >&0', gatord.path, stdin=theirs)
    assert ours.recv(1), daemon
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{daemon.pid}/{name}").write_text(mapping)
    ours.sendall(b"\n")
    with Client(ours) as client:
        client.ping()
        [status] = confined_holders(local, lambda: inodes).values()
        assert status["Uid"].split() == status["Gid"].split() == [str(uid)] * 4


def test_root_that_may_not_signal_its_holder_still_ends_it(gatord, local):
    daemon, client, _ = start_stdio(local, need_tool("setpriv"), "--bounding-set=-kill",
                                    gatord.path)
    with client:
        client.ping()
        holder = holder_of(local, daemon)
        daemon.stop(signal.SIGKILL)
        assert remaining(client) == []
        wait_until(lambda: has_ended(holder), "the holder to end")


def test_a_signal_to_stdio_ends_the_capture_in_good_order(gatord, local):
    daemon, client, _ = start_stdio(local, gatord.path)
    with client:
        client.start([MEMORY])
        daemon.send_signal(signal.SIGTERM)
        client.finish()
    assert daemon.wait() == 9


def test_a_killed_holder_costs_only_its_capture(gatord, local, load_events, tracing):
    daemon = gatord.serve("-E", load_events)
    with daemon.connect() as client:
        client.start([events.SUM])
        assert tracing.instances()
        os.kill(holder_of(local, daemon), signal.SIGKILL)
        daemon.wait_for("^ERROR: the process that held the connection was killed by signal 9")
        assert not tracing.instances()
    wait_until(lambda: is_served(daemon), "the daemon to be free")


def test_what_is_stored_is_written_by_gatord(gatord, tmp_path):
    with gatord.serve().connect() as client:
        client.call(Command.DELIVER_XML, b"<!-- x --><configurations revision=3><configuration "
                    b"counter=a title='\x80 <'/><template>t</template></configurations>")
    assert (tmp_path / "configuration.xml").read_text().splitlines()[1:] == [
        '<configurations revision="3">', '  <configuration counter="a" title="€ &lt;" />',
        "  <template>t</template>", "</configurations>"]


def test_definitions_may_be_large_and_in_any_encoding(gatord):
    title = "温度表"
    entries = "".join(element("event", events.SUM_EVENT | dict(
        counter=f"ftrace_n{n}", title=title, name="N", description="d" * 5000)) for n in range(40))
    document = f'<?xml version="1.0" encoding="Shift_JIS"?><category name="C">{entries}</category>'
    with gatord.serve("--allow-definitions").connect(handshake=EXTENDED) as client:
        client.call(Command.DELIVER_XML, document.encode("shift_jis"))
        assert [e.get("title") for e in client.request("events").iter("event")].count(title) == 40


def test_responses_reach_what_cannot_be_spliced_to(gatord, local, tmp_path):
    commands = HANDSHAKE + message(Command.PING, b"") + message(Command.DISCONNECT, b"")
    expected = b"GATOR 950\n" + message(Response.ACK, b"")
    (tmp_path / "in").write_bytes(commands)
    local.run("sh", "-c", '"$0" --stdio <in >>out', gatord.path)
    assert (tmp_path / "out").read_bytes() == expected

    master, terminal = pty.openpty()
    with open(master, "rb") as reader, open(terminal, "rb") as theirs:
        tty.setraw(terminal)
        os.write(master, commands)
        local.run("sh", "-c", '"$0" --stdio >&0', gatord.path, stdin=theirs)
        assert reader.read(len(expected)) == expected and os.get_blocking(terminal)
