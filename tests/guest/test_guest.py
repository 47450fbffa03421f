"""The guests are what the other tests take them for."""

import signal

import pytest

from harness import wait_until
from harness.tracing import TRACEFS


@pytest.mark.every_guest
def test_kernel_and_cpus(guest):
    assert guest.sh("uname -r").startswith(guest.name.rpartition("-")[2] + ".")
    assert guest.read("/sys/devices/system/cpu/online") == f"0-{guest.cpus[-1]}\n"


def test_status_signals_and_users(guest):
    assert guest.run("sh", "-c", "id -u >&2; exit 3", user=1000, status=3).stderr == "1000\n"
    assert guest.start("sleep", 600).stop(signal.SIGKILL) == -signal.SIGKILL


@pytest.mark.needs("test modules")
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
    expected = ["hot: throttle_count=5000000000", f"state=1200000 cpu_id={guest.cpus[-1]}",
                "temp=90000", "thermal_zone_trip"]
    if guest.has("machine checks"):
        guest.write(f"{instance}/events/mce/enable", 1)
        guest.inject_mce(1)
        expected.append("mce_record: CPU: 1")

    def all_traced():
        trace = guest.read(f"{instance}/trace")
        return all(text in trace for text in expected)

    wait_until(all_traced, lambda: f"{expected} in {guest.read(f'{instance}/trace')}")
