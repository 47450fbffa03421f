"""What gatord makes of real Arm CPUs, online and not."""

import json

import pytest

ONLINE = "/sys/devices/system/cpu/cpu2/online"


def clusters(daemon):
    with daemon.connect() as client:
        counters = client.request("counters")
    return ([cluster.get("name") for cluster in counters.iter("cluster")],
            {cpu.get("id"): cpu.get("cluster") for cpu in counters.iter("cpu")})


@pytest.mark.guests("arm64-6.1")
def test_an_offline_cpu_is_not_woken_and_still_has_a_cluster(guest, gatord):
    guest.set(ONLINE, 0)
    guest.sh(f"mkdir bin; cp {gatord.path} bin")
    midr = int(guest.read("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"), 16)

    report = guest.sh("bin/gatord -O no --probe-report > /dev/null; cat bin/probe_report.json")
    [cluster] = json.loads(report)["cpu_topology"]["clusters"]
    assert [(core["id"], int(core["midr"], 16)) for core in cluster["cores"]] == [
        (0, midr), (1, midr), (3, midr)]

    name = "ARMv8_" + cluster["cores"][0]["name"].replace("-", "_")
    assert clusters(gatord.serve()) == ([name], dict.fromkeys("0123", "0"))
    assert guest.read(ONLINE) == "0\n"
