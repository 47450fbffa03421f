"""Counters that are read from /proc and from users' files."""

import os
import re
import socket
import tempfile

import pytest

from harness import BUILD, events

MEMORY = [f"Linux_meminfo_{name}" for name in "memused2 memfree bufferram cached slab".split()]


def file_event(name, path, **attributes):
    return {"counter": f"filesystem_{name}", "path": path, "class": "absolute", "per_cpu": None,
            "proc": None} | attributes


def levels(capture, name):
    return [value.value for value in capture.values(name)]


def test_used_and_free_memory_make_the_total(gatord, local):
    client = gatord.serve().connect()
    client.start(MEMORY)
    client.read_until(lambda capture: len(capture.values(MEMORY[0])) >= 3)
    capture = client.stop()
    total = int(re.search(r"MemTotal: +(\d+)", local.read("/proc/meminfo"))[1]) * 1024
    used, free, buffers, cached, slab = (levels(capture, name) for name in MEMORY)
    assert {a + b for a, b in zip(used, free)} == {total}
    assert 0 < cached[-1] < total and 0 < slab[-1] < total and 0 <= buffers[-1] < total


def test_network_totals_are_exact_up_to_the_stop(gatord):
    size, count, headers = 1000, 50, 28
    with gatord.recording("-C", "Linux_net_rx,Linux_net_tx") as recording:
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("127.0.0.1", 0))
            before = loopback_bytes(gatord.machine)
            for _ in range(count):
                udp.sendto(bytes(size), udp.getsockname())
                udp.recv(size)
            inner = loopback_bytes(gatord.machine) - before
    assert inner >= count * (size + headers)
    for name in ("Linux_net_rx", "Linux_net_tx"):
        assert inner <= recording.capture.total(name) <= inner + 2000


def loopback_bytes(machine):
    return int(re.search(r"lo: *(\d+)", machine.read("/proc/self/net/dev"))[1])


def test_quiet_amounts_are_sent_as_zeros(gatord):
    capture = gatord.capture("-S", "yes", "-r", "none", "-C", "Linux_net_rx",
                             "-A", "sleep", "1")
    assert levels(capture, "Linux_net_rx").count(0) >= 2


@pytest.mark.parametrize("text, regex, value", [
    ("-9223372036854775808\n", None, -2**63),
    ("0x10", None, 16),
    ("load 3\nfree 17 kB\n", r"free ([0-9]+)", 17),
    ("state: on\n", "on", 1),
    ("state: off\n", "state: on", 0),
])
def test_file_counter_value(gatord, tmp_path, text, regex, value):
    (tmp_path / "value").write_text(text)
    drop_in = events.write_events(tmp_path / "files.xml",
                                  file_event("value", tmp_path / "value", regex=regex))
    capture = gatord.capture("-E", drop_in, "-C", "filesystem_value", "-r", "none", "-A", "true")
    assert set(levels(capture, "filesystem_value")) == {value}


def test_file_that_vanishes_warns_once_and_comes_back(gatord, tmp_path):
    path, name = tmp_path / "value", "filesystem_value"
    path.write_text("1\n")
    daemon = gatord.serve("-E", events.write_events(
        tmp_path / "files.xml", file_event("value", path), file_event("absent", tmp_path / "no")))
    client = daemon.connect()
    assert {name, "filesystem_absent"} & set(client.available()) == {name}
    client.start([name, MEMORY[0]])
    capture = client.read_until(lambda capture: capture.values(name))

    path.unlink()
    ticks = len(capture.values(MEMORY[0]))
    client.read_until(lambda capture: len(capture.values(MEMORY[0])) > ticks + 4)
    daemon.wait_for(f"WARN: {name} is missing samples: cannot read {path}")
    path.write_text("2\n")
    client.stop()

    assert set(levels(capture, name)) == {1, 2} and levels(capture, name)[-1] == 2
    assert len(capture.values(name)) < len(capture.values(MEMORY[0]))
    assert daemon.stderr.count("missing samples") == 1


def sectors_written(machine, disks):
    rows = map(str.split, machine.read("/proc/diskstats").splitlines())
    return {row[2]: int(row[9]) for row in rows if row[2] in disks}


def test_disks_agree_with_diskstats(gatord, local):
    disks = os.listdir("/sys/block")
    names = {disk: f"diskstats_{disk}_writes" for disk in disks}
    readings = [sectors_written(local, disks)]
    with gatord.recording("-C", ",".join(["Linux_block_rq_wr", *names.values()])) as recording:
        readings.append(sectors_written(local, disks))
        with tempfile.TemporaryFile(dir=BUILD) as file:
            file.write(os.urandom(1 << 20))
            file.flush()
            os.fsync(file.fileno())
        readings.append(sectors_written(local, disks))
    readings.append(sectors_written(local, disks))

    totals = {disk: recording.capture.total(name) for disk, name in names.items()}
    for disk, total in totals.items():
        before, start, end, after = (reading[disk] * 512 for reading in readings)
        assert end - start <= total <= after - before, disk
    assert recording.capture.total("Linux_block_rq_wr") == sum(
        total for disk, total in totals.items() if not os.listdir(f"/sys/block/{disk}/slaves"))
