"""The guests are what the other tests take them for."""

import signal

import pytest

from harness import wait_until
from harness.guest import GUESTS
from harness.tracing import TRACEFS


def test_kernel_and_cpus(guest):
    assert guest.sh("uname -r").startswith(GUESTS[guest.name].version + ".")
    assert guest.read("/sys/devices/system/cpu/online") == "0-3\n"


def test_status_signals_and_users(guest):
    assert guest.run("sh", "-c", "id -u >&2; exit 3", user=1000, status=3).stderr == "1000\n"
    assert guest.start("sleep", 600).stop(signal.SIGKILL) == -signal.SIGKILL


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
def test_modules_fire_their_tracepoints(guest):
    guest.insmod("vendor_events")
    guest.insmod("fake_thermal")
    instance = f"{TRACEFS}/instances/test"
    guest.run("mkdir", instance)
    guest.undo.append(f"rmdir {instance}")
    guest.write(f"{instance}/set_event", "vendor:* thermal:* power:cpu_frequency")
    guest.write("/sys/module/vendor_events/parameters/hot", 5_000_000_000)
    guest.write("/sys/module/fake_thermal/parameters/frequency", 1_200_000)
    guest.write("/sys/module/fake_thermal/parameters/temperature", 90_000)
    expected = ["hot: throttle_count=5000000000", "state=1200000 cpu_id=3", "temp=90000",
                "thermal_zone_trip"]
    if guest.name.startswith("amd64"):
        guest.write(f"{instance}/events/mce/enable", 1)
        guest.inject_mce(1)
        expected.append("mce_record: CPU: 1")

    def all_traced():
        trace = guest.read(f"{instance}/trace")
        return all(text in trace for text in expected)

    wait_until(all_traced, lambda: f"{expected} in {guest.read(f'{instance}/trace')}")
