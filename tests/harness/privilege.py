"""Which processes hold a connection, and what rights they have, as /proc shows them."""

import re

from . import wait_until

NO_CAPABILITIES = "0" * 16
CAPABILITY_SETS = ["CapInh", "CapPrm", "CapEff", "CapAmb"]


def tcp_connections(machine, port):
    """The inodes of the accepted connections to a port."""
    table = machine.run("sh", "-c", "cat /proc/net/tcp /proc/net/tcp6", status=None).stdout
    return {int(row[9]) for row in map(str.split, table.splitlines())
            if row[1].endswith(f":{port:04X}") and row[3] == "01"} - {0}


def unix_connections(machine, name):
    """The same for an abstract socket."""
    return {int(row[6]) for row in map(str.split, machine.read("/proc/net/unix").splitlines())
            if row[-1] == "@" + name.lstrip("\0") and row[5] == "03"} - {0}


def holders(machine, inodes):
    """The status of each process that has one of these sockets or pipes open, by its pid."""
    listing = machine.run("sh", "-c", "ls -l /proc/[0-9]*/fd", status=None).stdout
    found = {}
    for pid, links in re.findall(r"^/proc/(\d+)/fd:\n((?:.+\n)*)", listing, re.M):
        if inodes & set(map(int, re.findall(r"(?:socket|pipe):\[(\d+)\]", links))):
            text = machine.run("cat", f"/proc/{pid}/status", status=None).stdout
            found[int(pid)] = dict(re.findall(r"^(\w+):\t(.*)$", text, re.M))
    return found


def is_confined(status):
    return (all(status.get(name) == NO_CAPABILITIES for name in CAPABILITY_SETS)
            and status["NoNewPrivs"] == "1" and status["Seccomp"] == "2")


def confined_holders(machine, find_inodes):
    """Waits until the connections have holders and all are confined; gives their statuses.

    A process that is starting may have a connection for a moment, without reading from it.
    """
    seen = {}

    def settled():
        seen.clear()
        seen.update(holders(machine, find_inodes()))
        return seen and all(map(is_confined, seen.values()))

    wait_until(settled, lambda: f"confined holders, not {seen}")
    return seen


def assert_held_by_nobody(machine, find_inodes):
    """What holds when gatord is root."""
    found = confined_holders(machine, find_inodes)
    for pid, status in found.items():
        assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4, status
        assert status["CapBnd"] == NO_CAPABILITIES and "0" not in status["Groups"].split(), status
        assert_untraceable(machine, pid)
    return found


def assert_untraceable(machine, pid):
    """The kernel gives the files of a process that is not dumpable to root."""
    assert machine.sh(f"stat -c %u /proc/{pid}/mem").strip() == "0"
