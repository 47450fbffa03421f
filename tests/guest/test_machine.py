"""What gatord makes of real Arm CPUs, online and not."""

import json

import pytest


def clusters(daemon):
    with daemon.connect() as client:
        counters = client.request("counters")
    return ([cluster.get("name") for cluster in counters.iter("cluster")],
            {cpu.get("id"): cpu.get("cluster") for cpu in counters.iter("cpu")})


@pytest.mark.needs("arm64")
def test_an_offline_cpu_is_not_woken_and_still_has_a_cluster(guest, gatord, online):
    guest.set(online, 0)
    guest.sh(f"mkdir bin; cp {gatord.path} bin")
    midr = int(guest.read("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"), 16)

    report = guest.sh("bin/gatord -O no --probe-report > /dev/null; cat bin/probe_report.json")
    [cluster] = json.loads(report)["cpu_topology"]["clusters"]
    assert [(core["id"], int(core["midr"], 16)) for core in cluster["cores"]] == [
        (cpu, midr) for cpu in guest.cpus[:-1]]

    name = "ARMv8_" + cluster["cores"][0]["name"].replace("-", "_")
    assert clusters(gatord.serve()) == ([name], {str(cpu): "0" for cpu in guest.cpus})
    assert guest.read(online) == "0\n"
