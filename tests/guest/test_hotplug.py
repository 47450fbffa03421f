"""CPUs that go offline and come back during a capture."""

import pytest

from harness import wait_until
from harness.capture import Capture
from harness.events import COLLECTORS, SUM
from harness.guest import in_every_guest
from harness.programs import Totals
from harness.wire import Attrs, Frame
from perf_checks import KEY_SWITCHES, problems

SWITCHES = "PERF_COUNT_SW_CONTEXT_SWITCHES"
ROUNDS = 2


@pytest.fixture
def cpu(cpus):
    return cpus[1]


def changes(capture, cpu, code):
    return sum(each == cpu for _, each in capture.messages[code])


@pytest.mark.parametrize("collector", in_every_guest("pages", ["pages", "text"]))
def test_ftrace_misses_nothing(guest, cpu, online, gatord, gavial, load, load_events,
                               collector):
    guest.set(online, 0)
    load_line = " ".join(load.argv("signal", {cpu: 1000}))
    with gatord.recording("-E", load_events, "-C", SUM, *COLLECTORS[collector]) as recording:
        totals = Totals(guest.sh(f"echo 1 > {online}; {load_line}; echo 0 > {online};" * ROUNDS))
    assert recording.capture.per_cpu(SUM) == totals.sum_per_cpu == {cpu: ROUNDS * 500_500}
    assert gavial.run("report", "--json", recording.folder).json()["verdict"]["totals_exact"]


@pytest.mark.differs_with("arm", "growing trace pages")
@pytest.mark.parametrize("at_start", [0, 1], ids=["offline", "online"])
def test_perf_reopens_its_events(guest, cpu, online, gatord, load, load_events, at_start):
    """The CPU's state at the start decides which kind of event owns its ring."""
    guest.set(online, at_start)
    client = gatord.serve("-E", load_events, *COLLECTORS["perf"]).connect()
    client.start([SUM, SWITCHES])
    guest.write(online, 0)
    client.read_until(lambda c: changes(c, cpu, Attrs.CPU_OFFLINE) == at_start)
    tids = set()
    for done in range(1 + at_start, ROUNDS + 1 + at_start):
        guest.write(online, 1)
        client.read_until(lambda c: changes(c, cpu, Attrs.CPU_ONLINE) == done and after_round(c))
        tids |= load.fire("signal", {cpu: 1000}).tids
        guest.write(online, 0)
        client.read_until(lambda c: changes(c, cpu, Attrs.CPU_OFFLINE) == done)
    capture = client.stop()

    assert capture.per_cpu(SUM) == {cpu: ROUNDS * 500_500}
    switches = [s for s in capture.perf_samples(KEY_SWITCHES) if s.cpu == cpu]
    assert tids <= {s.tid for s in switches}
    assert capture.per_cpu(SWITCHES)[cpu] == pytest.approx(len(switches),
                                                           abs=4 * (ROUNDS + at_start))


def after_round(capture):
    """Whether values have come since the last CPU online, so that every source has heard of it."""
    last_attrs = max(i for i, (kind, _) in enumerate(capture.frames) if kind == Frame.PERF_ATTRS)
    return any(kind == Frame.BLOCK_COUNTER for kind, _ in capture.frames[last_attrs:])


def test_perf_reports_the_gap_and_carries_its_counts_over(guest, cpu, online, gatord, gavial):
    name = gatord.cluster() + "_switch"
    with gatord.recording("-C", name, "--collector", "perf") as recording:
        guest.set(online, 0)
        guest.write(online, 1)
        wait_until(lambda: changes(Capture.read(recording.folder, cut_short=True), cpu,
                                   Attrs.CPU_ONLINE) == 2, "the CPU to be reopened")
    report = gavial.run("report", "--json", recording.folder).json()
    assert problems(report)["cpu_gap"] == 1 and not report["verdict"]["totals_exact"]
    # Going offline breaks the group up, which can cost the counter a switch or two. On 5.10 it
    # costs those since the last reading, so there only half of the count is required.
    samples = [s for s in recording.capture.perf_samples(KEY_SWITCHES) if s.cpu == cpu]
    least = len(samples) - 2 if guest.has("linux 6") else len(samples) // 2
    assert least <= report["counters"][name]["per_cpu"][cpu] <= len(samples) + 2


def test_an_application_is_followed_with_no_gap(guest, cpu, online, gatord, gavial, load,
                                                load_events):
    guest.set(online, 0)
    script = f"echo 1 > {online}; {' '.join(load.argv('signal', {cpu: 1000}))}; echo 0 > {online};"
    capture = gatord.capture("-E", load_events, "-C", SUM, "-r", "none",
                             "-A", "sh", "-ec", script * ROUNDS)
    assert capture.per_cpu(SUM) == {cpu: ROUNDS * 500_500}
    assert gavial.run("report", "--json", capture.folder).json()["verdict"]["complete"]


def test_a_pmu_counter_goes_on_when_its_cpu_returns(guest, cpu, online, gatord, gavial):
    guest.set(online, 0)
    with gatord.recording("-C", "pmu_cpu_clock") as recording:
        guest.write(online, 1)
        guest.sh("sleep 2")
    assert recording.capture.per_cpu("pmu_cpu_clock")[cpu] > 0
    found = problems(gavial.run("report", "--json", recording.folder).json())
    assert "cpu_gap" in found and "estimated" not in found
