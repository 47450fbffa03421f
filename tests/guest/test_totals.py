"""Exact totals from the static gatord, on each kernel and architecture."""

import shutil

import pytest

from harness import SOURCE
from harness.client import Client
from harness.events import COLLECTORS, HITS, HITS_EVENT, SUM, SUM_EVENT, write_events
from harness.guest import DEFAULT_PORT
from harness.totals import assert_hits, assert_sums, capture_load, collector_flags

# 50,000 events, on three of the four CPUs.
COUNTS = [(0, 20_000), (1, 15_000), (3, 10_000), (3, 5000)]
IDLE_EXIT = 4294967295


@pytest.mark.parametrize("collector", COLLECTORS)
@pytest.mark.parametrize("mode", ["live", "local"])
def test_count_and_sums_are_exact(gatord, load, tracing, tmp_path, collector, mode):
    def fire():
        return load.fire("signal", COUNTS, "--forks")

    flags = collector_flags(collector, write_events(tmp_path / "e.xml", SUM_EVENT, HITS_EVENT))
    totals, capture = capture_load(gatord, mode, flags, [SUM, HITS], fire)
    assert totals.sum == 50 * 500_500
    assert_sums(capture, SUM, totals)
    assert_hits(capture, HITS, totals)
    assert tracing.instances() == []


def test_sums_beyond_32_bits(gatord, load, load_events):
    totals, capture = capture_load(gatord, "live", ["-E", load_events], [SUM],
                                   lambda: load.fire("signal", {2: 1000}, "--value", -2**31))
    assert totals.sum == -1000 * 2**31
    assert_sums(capture, SUM, totals)


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
@pytest.mark.parametrize("efficient", ["yes", "no"])
def test_cpu_idle_example_gives_the_state_or_counts_hits(gatord, tmp_path, efficient):
    """In a guest because its CPUs go idle however busy the host is."""
    path = tmp_path / "idle.xml"
    path.write_text("""<?xml version="1.0" encoding="UTF-8"?>
<events>
<category name="Ftrace">
  <event counter="ftrace_power_cpu_idle" tracepoint="power/cpu_idle" arg="state"
         title="Power" name="cpu_idle" regex="cpu_idle" description="Idle state changes" />
</category>
</events>
""")
    name = "ftrace_power_cpu_idle"
    client = gatord.serve("-E", path, "--resolution", "0").connect()
    client.start([name], use_efficient_ftrace=efficient)
    client.read_until(lambda capture: sum(bool(v.value) for v in capture.values(name)) >= 10)
    values = {value.value for value in client.stop().values(name)} - {0}
    if efficient == "yes":
        assert IDLE_EXIT in values and all(state < 16 for state in values - {IDLE_EXIT})
    else:
        assert values == {1}


def test_the_binary_fits_a_board(guest, gatord):
    assert int(guest.run("stat", "-c", "%s", gatord.path).stdout) < 4_000_000


@pytest.mark.guests("armhf-6.1")
def test_init_script(guest, load, load_events, tmp_path):
    script = shutil.copy(SOURCE / "packaging/gatord.init", tmp_path)
    guest.undo.append(f"{script} stop; rm -rf /etc/default /etc/gatord /var/lib/gatord")
    guest.sh(f"""mkdir -p /etc/default /etc/gatord/events.d /var/lib
        cp {load_events} /etc/gatord/events.d
        echo GATORD_BIND=0.0.0.0 >/etc/default/gatord""")
    guest.run(script, "status", status=3)
    guest.run(script, "start")
    assert "already running" in guest.run(script, "start").stdout

    client = Client(guest.vm.addresses[DEFAULT_PORT])
    client.start([SUM])
    totals = load.fire("signal", {1: 1000})
    assert_sums(client.stop(), SUM, totals)
    assert SUM in guest.read("/var/lib/gatord/configuration.xml")

    guest.run(script, "stop")
    guest.run(script, "status", status=3)
    guest.write("/etc/default/gatord", "GATORD_OPTIONS=--no-such-flag")
    assert "no-such-flag" in guest.run(script, "start", status=1).stderr
