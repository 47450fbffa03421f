"""Exact totals from the static gatord, on each kernel and architecture."""

import shutil

import pytest

from capturing import QUIET
from harness import SOURCE
from harness.client import Client
from harness.events import COLLECTORS, HITS, HITS_EVENT, SUM, SUM_EVENT, write_events
from harness.guest import DEFAULT_PORT, in_every_guest
from harness.programs import Totals
from harness.totals import assert_hits, assert_sums, capture_load, collector_flags

IDLE_EXIT = 4294967295


@pytest.mark.parametrize("collector", COLLECTORS)
@pytest.mark.parametrize("mode", in_every_guest("local", ["live", "local"]))
def test_count_and_sums_are_exact(gatord, load, cpus, tracing, tmp_path, collector, mode):
    def fire():
        counts = [(0, 4000), (1, 3000), (cpus[1], 2000), (cpus[1], 1000)]
        return load.fire("signal", counts, "--forks")

    flags = collector_flags(collector, write_events(tmp_path / "e.xml", SUM_EVENT, HITS_EVENT))
    totals, capture = capture_load(gatord, mode, flags, [SUM, HITS], fire)
    assert totals.sum == 10 * 500_500
    assert_sums(capture, SUM, totals)
    assert_hits(capture, HITS, totals)
    assert tracing.instances() == []


@pytest.mark.parametrize("collector", in_every_guest("pages", COLLECTORS))
def test_an_application_is_counted_and_nothing_else(guest, gatord, gavial, load, load_events, cpus,
                                                    collector):
    guest.start(*load.argv("signal", {cpus[0]: 10**6}, "--sleep-us", 20_000))
    capture = gatord.capture(*collector_flags(collector, load_events), "-C", SUM, *QUIET, "-A",
                             *load.argv("signal", {cpus[0]: 1000, cpus[1]: 500}, "--forks"))
    assert_sums(capture, SUM, Totals(capture.process.stdout))
    assert gavial.run("report", "--json", capture.folder).json()["verdict"]["complete"]


@pytest.mark.parametrize("collector", in_every_guest("pages", COLLECTORS))
def test_spans_lie_between_their_records(gatord, load, cpus, tmp_path, collector):
    """The values run from 1 to 1000, so each span holds nine sleeps."""
    name, signal = "ftrace_test_span", SUM_EVENT["tracepoint"]
    events = write_events(tmp_path / "span.xml", dict(
        counter=name, tracepoint=signal, filter="errno == 1", span_end=signal,
        span_end_filter="errno == 10", span_match="thread"))
    flags = *collector_flags(collector, events), "--resolution", 0
    totals, capture = capture_load(gatord, "live", flags, [name], lambda: load.fire(
        "signal", {cpu: 10 for cpu in cpus}, "--sleep-us", 2000))
    spans = [value for value in capture.values(name) if value.value]
    assert {(span.tid, span.cpu) for span in spans} == {(w.tid, w.cpu) for w in totals.workers}
    assert len(spans) == 2 and all(9 * 1.98e6 <= span.value <= span.time for span in spans)


def test_sums_beyond_32_bits(gatord, load, load_events):
    totals, capture = capture_load(gatord, "live", ["-E", load_events], [SUM],
                                   lambda: load.fire("signal", {1: 1000}, "--value", -2**31))
    assert totals.sum == -1000 * 2**31
    assert_sums(capture, SUM, totals)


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


@pytest.mark.needs("arm")
@pytest.mark.differs_with("32-bit programs")
def test_the_binary_fits_a_board(guest, gatord):
    assert int(guest.run("stat", "-c", "%s", gatord.path).stdout) < 4_000_000


@pytest.mark.needs("32-bit programs")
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
