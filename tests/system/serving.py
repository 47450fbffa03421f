"""What the tests of the server and its command line share."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import need_tool, wait_until
from harness.client import DaemonError
from harness.wire import Response

MEMORY = "Linux_meminfo_memfree"
UNIX_SOCKET = "\0streamline-data"
EXTENDED = b"VERSION 950\nGAVIAL 1\nSTREAMLINE\n"
BUSY = "Session already in progress"


def children(process, name):
    """The pids of the process's children that have this name."""
    found = []
    for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text().strip() == name:
                found.append(int(pid))
    return found


def only_child(process, name="gatord-child"):
    return wait_until(lambda: len(pids := children(process, name)) == 1 and pids[0],
                      f"one {name}")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def remaining(client):
    """Every response up to the close."""
    responses = []
    with contextlib.suppress(EOFError):
        while True:
            responses.append(client.receive())
    return responses


def expect_fatal(client, text):
    """The connection ends with an Error that holds `text`, then the end marker."""
    (code, body), marker = remaining(client)
    assert code == Response.ERROR and text in body.decode(), body
    assert marker == (Response.DATA, b"")
    client.close()


def expect_busy(daemon):
    with daemon.connect() as client, pytest.raises(DaemonError, match=BUSY):
        client.ping()


def is_served(daemon):
    with daemon.connect() as client:
        try:
            client.ping()
        except DaemonError:
            return False
    return True


def selected(captured):
    return {counter.get("type") for counter in captured.iter("counter")} - {
        None, "Capture_lost_events"}


def copy_of(gatord, folder):
    """A gatord whose own folder is the test's, for the files that it keeps beside itself."""
    folder.mkdir(exist_ok=True)
    return Path(shutil.copy(gatord.path, folder))


def with_mounts(mounts, *argv):
    """A command line that runs `argv` where each folder (a key) is replaced by another."""
    script = "".join(f"mount --bind '{new}' '{old}'; " for old, new in mounts.items())
    return ["unshare", "--mount", "sh", "-ec", script + 'exec "$@"', "sh", *argv]


@contextlib.contextmanager
def loopback_addresses(*addresses):
    """Adds addresses to the loopback interface of the test run's own network namespace."""
    def change(verb):
        for address in addresses:
            flags = ["nodad"] if ":" in address and verb == "add" else []
            bits = 128 if ":" in address else 32
            subprocess.run([need_tool("ip"), "address", verb, f"{address}/{bits}", "dev", "lo",
                            *flags], check=True)

    change("add")
    try:
        yield
    finally:
        change("del")
