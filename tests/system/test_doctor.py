"""gavial doctor on this machine. What needs a sysctl or another kernel is in the guests."""

import re
import socket
import sys
import xml.etree.ElementTree as ET

import pytest
from fake_daemon import FakeDaemon, documents
from serving import EXTENDED

from harness import SOURCE, need_tool
from harness.doctor import CAPTURES, Diagnosis, diagnose
from harness.events import SUM, write_events
from harness.wire import Response, message

SEEKER = """import os
fd = os.memfd_create("busy")
print("ready", flush=True)
while True:
    os.lseek(fd, 12345, 0)"""


@pytest.fixture
def captures(gatord):
    return CAPTURES if "+bpf" in gatord.run("--version").stdout else CAPTURES[:2]


@pytest.fixture
def within(local, gavial):
    return lambda *wrapper: Diagnosis(local.run(*wrapper, gavial.path, "doctor", "--json",
                                                status=None))


def test_totals_are_exact_on_a_busy_machine_and_other_captures_stay_so(
        local, gavial, gatord, load, load_events, cpus, tracing, captures):
    before = tracing.snapshot()
    local.start(sys.executable, "-c", SEEKER).wait_for("ready")
    with gatord.recording("-E", load_events, "-C", SUM, "--scheduler-trace", "no") as recording:
        held = load.hold("signal", {cpus[0]: 1000}, "--sleep-us", 1000)
        doctors = [gavial.start("doctor", "--json") for _ in range(2)]
        totals = held.go()
        assert [doctor.wait() for doctor in doctors] == [0, 0], doctors
    for found in map(Diagnosis, doctors):
        assert all(found.is_exact(name, local.cpus) for name in [*captures, "uprobes"])
    assert recording.capture.total(SUM) == totals.sum
    assert gavial.run("report", "--json", recording.folder).json()["verdict"]["complete"]
    assert tracing.snapshot() == before


def test_the_manual_names_every_check_and_text_shows_each(gavial, gatord):
    target = "--target", gatord.serve().target
    found = diagnose(gavial, *target)
    rows = re.findall(r"^\| (`.*?) \|", (SOURCE / "docs/doctor.md").read_text()
                      .split("## The checks")[1].split("\n## ")[0], re.M)
    assert re.findall(r"`(\w+)`", " ".join(rows)) == list(found)

    run = gavial.run("doctor", "--strict", *target, status=None)
    shown = re.findall(r"^(ok|warning|skipped) +(\w+) ", run.stdout, re.M)
    assert [name for _, name in shown] == [name for name in found if not found[name]["cause"]]
    assert run.returncode == (3 if "warning" in dict(shown) else 0)
    assert run.stdout.splitlines()[-1].startswith("Gavial works here") and not run.stderr


def test_the_connection_can_capture_afterwards(gatord, load, load_events, cpus):
    client = gatord.serve("-E", load_events).connect(handshake=EXTENDED)
    assert client.request("doctor").find("check[@name='capture_perf']").get("status") == "ok"
    client.start([SUM])
    totals = load.fire("signal", {cpus[0]: 500})
    assert client.stop().total(SUM) == totals.sum


def test_a_shifted_clock_is_the_one_cause(within):
    found = within(need_tool("unshare"), "--time", "--monotonic", "1000", "--fork")
    assert found.having("failed") == {"clock"} and "outside it" in found["clock"]["advice"]
    assert found.ruled_out_by("clock") >= {"uprobes", *CAPTURES}


def test_a_pid_namespace_with_few_files_gives_warnings(local, within):
    found = within(need_tool("prlimit"), "--nofile=200", need_tool("unshare"), "--pid", "--fork",
                   "--mount-proc")
    assert not found.having("failed") and {"container", "limits"} <= found.having("warning")
    assert "ulimit -n" in found["limits"]["advice"]
    assert all(found.is_exact(name, local.cpus) for name in [*CAPTURES[:2], "uprobes"])


def test_the_load_keeps_to_the_cpus_that_gatord_may_use(within, cpus):
    assert within(need_tool("taskset"), "-c", cpus[1]).is_exact("capture_perf", cpus[1:])


def test_an_error_points_to_the_doctor_which_has_the_cure(local, gavial, within):
    confined = [need_tool("unshare"), "--mount", "sh", "-ec",
                'umount --all --types tracefs,debugfs --lazy; exec "$@"', "sh",
                need_tool("setpriv"), "--bounding-set=-sys_admin"]
    refusal = local.run(*confined, gavial.path, "stat", "-e", "sched:sched_switch", "--", "true",
                        status=1)
    assert "gavial doctor" in refusal.stderr
    found = within(*confined)
    assert found.having("failed") == {"tracefs"} and found["counters"]["status"] == "ok"
    assert found.commands("tracefs", "mount") == "mount -t tracefs nodev /sys/kernel/tracing"


def test_a_faulty_entry_is_a_warning(gavial, tmp_path):
    events = write_events(tmp_path / "e.xml", dict(counter="ftrace_x", tracepoint="sched/swich"))
    counters = diagnose(gavial, "-E", events)["counters"]
    assert counters["status"] == "warning" and "e.xml:" in counters["found"]


def test_a_target_that_cannot_be_used_is_a_diagnosis(gavial, gatord):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        found = diagnose(gavial, "--target", "%s:%d" % unused.getsockname())
    assert list(found) == ["connection"] and "start gatord there" in found["connection"]["advice"]

    found = diagnose(gavial, "--target", gatord.serve("--allow", "10.0.0.0/8").target)
    assert found.having("failed") == {"connection"} and "--allow" in str(found)

    found = diagnose(gavial, "--target", gatord.serve("--protocol", 23).target)
    assert found.having("failed") == {"gatord"} and "--protocol 23" in found["gatord"]["advice"]


class OldDaemon(FakeDaemon):
    def _reply(self, code, body):
        if b'"doctor"' in body:
            return message(Response.NAK, b'request:2: type="doctor" must be one of: events')
        return super()._reply(code, body)


def test_an_old_gatord_is_named(gavial):
    with OldDaemon(b"GATOR 950 GAVIAL 1\n") as daemon:
        found = diagnose(gavial, "--target", daemon.target)
    assert found.having("failed") == {"gatord"} and "older" in found["gatord"]["found"]


def test_a_daemons_text_stays_text_and_an_unknown_status_is_no_pass(gavial):
    checks = ET.Element("checks")
    ET.SubElement(checks, "check", name="a\u202eb", status="novel", found="x\ny `z", advice="\x9b")
    xml = documents() | {"doctor": ET.tostring(checks)}
    with FakeDaemon(b"GATOR 950 GAVIAL 1\n", xml) as daemon:
        shown = gavial.run("doctor", "--strict", "--target", daemon.target, status=3).stdout
    assert shown.isascii() and re.search(r"^warning +a\\x.*b +x\\x0ay `z$", shown, re.M)
