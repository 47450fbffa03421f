"""CPUs that go offline and come back during a capture."""

import pytest

from harness import wait_until
from harness.capture import Capture
from harness.events import COLLECTORS, SUM
from harness.programs import Totals
from harness.wire import Attrs, Frame
from perf_checks import KEY_SWITCHES, problems

CPU = 2
ONLINE = f"/sys/devices/system/cpu/cpu{CPU}/online"
SWITCHES = "PERF_COUNT_SW_CONTEXT_SWITCHES"
ROUNDS = 3


def changes(capture, code):
    return sum(cpu == CPU for _, cpu in capture.messages[code])


@pytest.mark.guests("arm64-6.12")
@pytest.mark.parametrize("collector", ["pages", "text"])
def test_ftrace_misses_nothing(guest, gatord, gavial, load, load_events, collector):
    guest.set(ONLINE, 0)
    load_line = " ".join(load.argv("signal", {CPU: 1000}))
    with gatord.recording("-E", load_events, "-C", SUM, *COLLECTORS[collector]) as recording:
        totals = Totals(guest.sh(f"echo 1 > {ONLINE}; {load_line}; echo 0 > {ONLINE};" * ROUNDS))
    assert recording.capture.per_cpu(SUM) == totals.sum_per_cpu == {CPU: ROUNDS * 500_500}
    assert gavial.run("report", "--json", recording.folder).json()["verdict"]["totals_exact"]


@pytest.mark.guests("amd64-6.1", "arm64-6.12", "armhf-6.1")
@pytest.mark.parametrize("at_start", [0, 1], ids=["offline", "online"])
def test_perf_reopens_its_events(guest, gatord, load, load_events, at_start):
    """The CPU's state at the start decides which kind of event owns its ring."""
    guest.set(ONLINE, at_start)
    client = gatord.serve("-E", load_events, *COLLECTORS["perf"]).connect()
    client.start([SUM, SWITCHES])
    guest.write(ONLINE, 0)
    client.read_until(lambda c: changes(c, Attrs.CPU_OFFLINE) == at_start)
    tids = set()
    for done in range(1 + at_start, ROUNDS + 1 + at_start):
        guest.write(ONLINE, 1)
        client.read_until(lambda c: changes(c, Attrs.CPU_ONLINE) == done and after_round(c))
        tids |= load.fire("signal", {CPU: 1000}).tids
        guest.write(ONLINE, 0)
        client.read_until(lambda c: changes(c, Attrs.CPU_OFFLINE) == done)
    capture = client.stop()

    assert capture.per_cpu(SUM) == {CPU: ROUNDS * 500_500}
    switches = [s for s in capture.perf_samples(KEY_SWITCHES) if s.cpu == CPU]
    assert tids <= {s.tid for s in switches}
    assert capture.per_cpu(SWITCHES)[CPU] == pytest.approx(len(switches),
                                                           abs=4 * (ROUNDS + at_start))


def after_round(capture):
    """Whether values have come since the last CPU online, so that every source has heard of it."""
    last_attrs = max(i for i, (kind, _) in enumerate(capture.frames) if kind == Frame.PERF_ATTRS)
    return any(kind == Frame.BLOCK_COUNTER for kind, _ in capture.frames[last_attrs:])


@pytest.mark.guests("arm64-6.12")
def test_perf_reports_the_gap_and_carries_its_counts_over(guest, gatord, gavial):
    name = "ARMv8_Cortex_A53_switch"
    with gatord.recording("-C", name) as recording:
        guest.set(ONLINE, 0)
        guest.write(ONLINE, 1)
        wait_until(lambda: changes(Capture.read(recording.folder, cut_short=True),
                                   Attrs.CPU_ONLINE) == 2, "the CPU to be reopened")
    report = gavial.run("report", "--json", recording.folder).json()
    assert problems(report)["cpu_gap"] == 1 and not report["verdict"]["totals_exact"]
    # Going offline breaks the group up, which can cost the counter a switch or two.
    assert report["counters"][name]["per_cpu"][CPU] == pytest.approx(
        sum(s.cpu == CPU for s in recording.capture.perf_samples(KEY_SWITCHES)), abs=2)


@pytest.mark.guests("arm64-6.1", "arm64-6.12")
def test_an_application_is_followed_with_no_gap(guest, gatord, gavial, load, load_events):
    guest.set(ONLINE, 0)
    script = f"echo 1 > {ONLINE}; {' '.join(load.argv('signal', {CPU: 1000}))}; echo 0 > {ONLINE};"
    capture = gatord.capture("-E", load_events, "-C", SUM, "-r", "none",
                             "-A", "sh", "-ec", script * ROUNDS)
    assert capture.per_cpu(SUM) == {CPU: ROUNDS * 500_500}
    assert gavial.run("report", "--json", capture.folder).json()["verdict"]["complete"]
