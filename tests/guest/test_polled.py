"""Polled counters against each kernel's own /proc and /sys."""

import re

import pytest


def network_bytes(guest):
    rows = [line.split(":")[1].split() for line in guest.read("/proc/net/dev").splitlines()[2:]]
    return {"Linux_net_rx": sum(int(row[0]) for row in rows),
            "Linux_net_tx": sum(int(row[8]) for row in rows)}


def test_memory_and_network_agree_with_proc(gatord, guest):
    used, free = "Linux_meminfo_memused2", "Linux_meminfo_memfree"
    before = network_bytes(guest)
    with gatord.recording("-C", ",".join([used, free, *before])) as recording:
        start = network_bytes(guest)
        guest.run("ping", "-c", 1, "-s", 30000, "127.0.0.1")
        end = network_bytes(guest)
    after, capture = network_bytes(guest), recording.capture

    for name in before:
        assert 60000 < end[name] - start[name] <= capture.total(name) <= after[name] - before[name]
    total = int(re.search(r"MemTotal: +(\d+)", guest.read("/proc/meminfo"))[1]) * 1024
    pairs = zip(capture.values(used), capture.values(free))
    assert {a.value + b.value for a, b in pairs} == {total}


@pytest.mark.needs("test modules")
def test_sensor_is_offered_and_followed(gatord, guest):
    guest.insmod("fake_thermal")
    name = "hwmon_fake_0_temp1"
    client = gatord.serve().connect()
    assert name in client.available()
    capture = client.start([name])
    client.read_until(lambda capture: capture.values(name))
    guest.write("/sys/module/fake_thermal/parameters/temperature", 61500)
    client.stop()

    values = [value.value for value in capture.values(name)]
    assert (values[0], values[-1]) == (45000, 61500)
    entry = capture.events.find(f"category[@name='Hardware Monitor']/event[@counter='{name}']")
    assert (entry.get("multiplier"), entry.get("units")) == ("0.001", "°C")
