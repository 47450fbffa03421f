"""The package and its hardened service under a real systemd. scripts/check-install runs this."""

import io
import os
import re
import shutil
import signal
import subprocess
import tarfile
from urllib.request import urlopen

import pytest

from harness import BUILD, wait_until
from harness.capture import Capture
from harness.client import Client
from harness.events import SUM, SUM_EVENT, write_events
from harness.guest import DEFAULT_PORT, SPARE_PORTS, VirtualMachine
from harness.totals import assert_sums
from harness.tracing import capture_process
from harness.wire import Attrs, Frame

AGENT_UNIT = b"""[Service]
ExecStart=/usr/bin/agent
StandardOutput=tty
TTYPath=/dev/console
"""
DROP_INS = "/etc/gatord/events.d"
COUNTS = {0: 20_000, 3: 30_000}


@pytest.fixture(scope="module")
def vm(tmp_path_factory):
    share = tmp_path_factory.getbasetemp()
    subprocess.run(["cpack", "-G", "DEB", "--config", BUILD / "CPackConfig.cmake", "-B", share],
                   check=True, capture_output=True)
    root = shutil.copy(os.environ["GAVIAL_SYSTEMD_ROOT"], share)
    with tarfile.open(root, "a") as archive:
        unit = tarfile.TarInfo("./etc/systemd/system/agent.service")
        unit.size = len(AGENT_UNIT)
        archive.addfile(unit, io.BytesIO(AGENT_UNIT))
    machine = VirtualMachine("amd64-6.1", share, memory_mb=1536, parameters=(
        f"new_root={root} systemd.wants=agent.service systemd.mask=getty.target"))
    yield machine
    machine.power_off()
    os.remove(root)


def main_pid(guest):
    return int(guest.sh("systemctl show --value -p MainPID gatord"))


def connect(guest):
    return Client(guest.vm.addresses[DEFAULT_PORT])


def install(guest):
    guest.sh(f"dpkg -i {guest.vm.share}/gatord_*.deb", timeout=300)
    assert guest.sh("systemctl is-enabled gatord; systemctl is-active gatord").split() == [
        "enabled", "active"]
    assert guest.sh("systemd-analyze --man=no verify gatord.service 2>&1") == ""
    print(guest.sh("systemd-analyze security gatord | tail -n 1"))
    listening = re.findall(rf" (\w+):{DEFAULT_PORT:04X} \w+:0000 0A ",
                           guest.sh("cat /proc/net/tcp /proc/net/tcp6"))
    assert listening == ["0100007F"], "only loopback until it is configured"
    guest.sh("sed -i s/=127.0.0.1/=0.0.0.0/ /etc/default/gatord; systemctl restart gatord")


def add_drop_ins(guest, tmp_path):
    pid = main_pid(guest)
    with connect(guest) as client:
        assert SUM not in client.available()
    probes = [dict(counter="ftrace_test_switches", tracepoint="sched/sched_switch", proc="no"),
              dict(counter="ftrace_test_kprobe", function="do_nanosleep"),
              dict(counter="ftrace_test_uprobe", function="/usr/bin/load:load_recurse")]
    guest.run("cp", write_events(tmp_path / "50-load.xml", SUM_EVENT, *probes), DROP_INS)
    guest.write(f"{DROP_INS}/10-broken.xml", "<events><category")
    with connect(guest) as client:
        assert SUM in client.available()
        assert "10-broken.xml" in client.request("counters").findtext("setup_warnings")
    assert main_pid(guest) == pid


def capture_with_everything_on(guest, load, efficient):
    """The sandbox must leave scheduler data, stacks, symbols and probes working."""
    other_user = load.hold("recurse", {1: 10}, "--depth", 3, "--sleep-us", 100, user=1000)
    client = connect(guest)
    client.start([SUM, "ftrace_test_kprobe", "ftrace_test_uprobe", "Linux_meminfo_memfree"],
                 sample_rate="low", call_stack_unwinding="yes", use_efficient_ftrace=efficient)
    totals = load.fire("signal", COUNTS)
    client.read_until(lambda capture: any(
        pid == other_user.pid and maps for pid, _, maps in capture.messages[Attrs.MAPS]))
    [sleeper] = other_user.go().tids
    capture = client.stop()
    assert_sums(capture, SUM, totals)
    assert capture.total("ftrace_test_uprobe") == 30
    assert capture.per_thread("ftrace_test_kprobe")[sleeper] == 30
    assert capture.perf_samples() and capture.values("Linux_meminfo_memfree")
    assert re.search(r"^ffff\w+ T ", capture.messages[Attrs.KALLSYMS][0], re.M)


def restart(guest, options):
    guest.sh(f"sed -i '/^GATORD_OPTIONS=/d' /etc/default/gatord; "
             f"echo 'GATORD_OPTIONS=\"{options}\"' >> /etc/default/gatord; "
             "systemctl reset-failed gatord; systemctl restart gatord")


def hear_of_hotplug(guest, load):
    client = connect(guest)
    client.start([SUM, "Linux_meminfo_memfree"], use_efficient_ftrace="yes")
    # The second column is the protocol, and 15 is that of the kernel's announcements.
    sockets = guest.sh(f"ls -l /proc/{capture_process(guest, main_pid(guest))}/fd")
    assert any(f"[{row.split()[-1]}]" in sockets and row.split()[1] == "15"
               for row in guest.read("/proc/net/netlink").splitlines())
    guest.sh("cd /sys/devices/system/cpu/cpu3; echo 0 > online; echo 1 > online")
    client.read_until(lambda capture: after_return(capture, 3))
    totals = load.fire("signal", COUNTS)
    assert_sums(client.stop(), SUM, totals)


def after_return(capture, cpu):
    """Whether values have come since the CPU came back, so that every source has heard of it."""
    last_attrs = max((i for i, (kind, _) in enumerate(capture.frames) if kind == Frame.PERF_ATTRS),
                     default=0)
    return (sum(which == cpu for _, which in capture.messages[Attrs.CPU_ONLINE]) == 2
            and any(kind == Frame.BLOCK_COUNTER for kind, _ in capture.frames[last_attrs:]))


def pause_a_process(guest):
    """Only a pause wakes this sleeper, and so makes it switch."""
    target = guest.start("sleep", 1000)

    def switches():
        return re.search(r"^voluntary.*", guest.read(f"/proc/{target.pid}/status"), re.M)[0]

    restart(guest, f"--pid {target.pid}")
    before = switches()
    client = connect(guest)
    client.start([SUM])
    client.stop()
    assert switches() != before


def serve_metrics(guest, load):
    port = SPARE_PORTS[0]
    restart(guest, f"--metrics :{port} -C {SUM}")
    totals = load.fire("signal", {0: 100})
    url = "http://%s:%d/metrics" % guest.vm.addresses[port]
    wait_until(lambda: f'{{cpu="0"}} {totals.sum}\n'.encode() in urlopen(url).read(), "the metrics")


def fly_with_the_example(guest, gavial):
    """As docs/triggers.md says, but for the address, which stays the test's."""
    example = "/usr/share/doc/gatord/examples/flight-recorder"
    guest.sh(f"cp {example}/triggers.xml {DROP_INS}")
    restart(guest, guest.sh(f". {example}/gatord.default; echo $GATORD_OPTIONS").strip())
    guest.sh("systemctl kill --kill-who=main -s USR2 gatord")
    target = ["snapshot", "--target", "%s:%d" % guest.vm.addresses[DEFAULT_PORT]]
    wait_until(lambda: any("signal" in snapshot["causes"] for snapshot in gavial.run(
        *target, "--list", "--json").json()["snapshots"]), "the snapshot")
    gavial.run(*target, "--fetch", "latest", "-o", "fetched")
    assert "ftrace_oom_kill" in gavial.run("report", "--strict", "fetched").stdout


@pytest.mark.time_limit(1200)
def test_life_of_the_service(guest, gavial, load, tracing, tmp_path):
    before = tracing.snapshot()
    install(guest)
    add_drop_ins(guest, tmp_path)
    for efficient in "yes", "no":
        capture_with_everything_on(guest, load, efficient)
    assert SUM in guest.read("/var/lib/gatord/configuration.xml")

    gavial.run("record", "--target", "%s:%d" % guest.vm.addresses[DEFAULT_PORT], "-C",
               f"{SUM},ftrace_test_switches", "--duration", 1, "-o", tmp_path / "gavial.apc")
    assert SUM in Capture.read(tmp_path / "gavial.apc").keys
    report = gavial.run("report", "--json", tmp_path / "gavial.apc").json()
    assert report["capture"]["collector"] == "ftrace+bpf"

    restart(guest, "--collector perf")
    hear_of_hotplug(guest, load)
    pause_a_process(guest)
    serve_metrics(guest, load)
    fly_with_the_example(guest, gavial)
    restart(guest, "")

    # Killed in mid-capture, it comes back and removes what it left in the kernel.
    with connect(guest) as client:
        client.start([SUM])
        assert tracing.instances()
        pid = main_pid(guest)
        guest.sh(f"kill -{int(signal.SIGKILL)} {pid} {capture_process(guest, pid)}")
    wait_until(lambda: main_pid(guest) not in (0, pid)
               and guest.run("systemctl", "is-active", "gatord", status=None).returncode == 0,
               "the service to restart")
    assert tracing.snapshot() == before

    client = connect(guest)
    client.start([SUM, "ftrace_test_kprobe"])
    totals = load.fire("signal", COUNTS)
    guest.sh("systemctl stop gatord")
    assert_sums(client.finish(), SUM, totals)
    assert guest.sh("systemctl show --value -p Result gatord") == "success\n"
    assert tracing.snapshot() == before
    assert "10-broken.xml" in guest.sh("journalctl -u gatord -p warning")

    guest.sh(f"rm {DROP_INS}/*; dpkg --purge gatord", timeout=300)
    assert guest.sh("find /etc /var/lib /usr -name 'gatord*'") == ""
