"""Times against a known truth: in this guest one instruction takes one nanosecond.

The kernel's work to record the two ends is made of instructions too. So each test times the same
thing with no work in it, and judges the difference.
"""

import statistics

import pytest

from harness.analyses import analysing, by_name
from harness.events import COLLECTORS, write_events

pytestmark = pytest.mark.needs("known times")

UNIT_NS = 500_000
MOST_COST_NS = 5000
CALLS = 20
PROGRAM = "/usr/bin/known_time"


def judge(time_ns, units):
    """`time_ns` measures a number of units of work."""
    cost, whole = time_ns(0), time_ns(units)
    print(f"no work: {cost} ns; {units * UNIT_NS} instructions: {whole} ns")
    assert 0 < cost < MOST_COST_NS
    assert whole - cost == pytest.approx(units * UNIT_NS, rel=0.001)


@pytest.fixture(autouse=True)
def one_cpu(guest):
    """The instructions of every CPU move the one clock."""
    for cpu in guest.cpus[1:]:
        guest.set(f"/sys/devices/system/cpu/cpu{cpu}/online", 0)


@pytest.fixture
def kernel_work(guest):
    guest.insmod("vendor_events")
    guest.insmod("known_time")
    return lambda kind, units: guest.sh(
        f"for i in $(seq {CALLS}); do "
        f"echo {units} >/sys/module/known_time/parameters/{kind}; done")


def serve(gatord, collector):
    return "--target", gatord.serve("--allow-definitions", "--collector", collector).target


def median_call_ns(gavial, target, function, work):
    """A tick lengthens about one call in eight."""
    with analysing(gavial, "functions", *target, "--timestamps", CALLS, function) as run:
        work()
    row, = run.result["rows"]
    assert row["count"] == CALLS and run.report["verdict"]["complete"]
    times = [call["duration_ns"] for call in row["calls"]]
    assert (row["min_ns"], row["max_ns"], row["total_ns"]) == (min(times), max(times), sum(times))
    return statistics.median(times)


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_a_programs_function(guest, gatord, gavial, collector):
    target = serve(gatord, collector)
    judge(lambda units: median_call_ns(gavial, target, f"{PROGRAM}:known_work",
                                       lambda: guest.run(PROGRAM, CALLS, units)), 1)


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_a_kernel_function(gatord, gavial, kernel_work, collector):
    target = serve(gatord, collector)
    judge(lambda units: median_call_ns(gavial, target, "known_work",
                                       lambda: kernel_work("span", units)), 1)


@pytest.mark.parametrize("collector", COLLECTORS)
def test_a_span(gatord, kernel_work, tmp_path, collector):
    name = "ftrace_test_span"
    events = write_events(tmp_path / "span.xml", dict(
        counter=name, tracepoint="vendor/mce_thermal_throttle_hot",
        span_end="vendor/mce_thermal_throttle_cold"))

    def time_ns(units):
        with gatord.recording("-E", events, "-C", name, *COLLECTORS[collector]) as recording:
            kernel_work("span", units)
        return recording.capture.total(name) / CALLS

    judge(time_ns, 1)


@pytest.mark.parametrize("collector", ["ftrace", "perf"])
def test_net_time_leaves_out_the_interrupts(gatord, gavial, kernel_work, collector):
    target = serve(gatord, collector)

    def time_ns(units):
        with analysing(gavial, "softirqs", *target, "--time", "--net") as run:
            kernel_work("tasklet", units)
        gross, net = (by_name(run.result[each]["rows"])["hi"] for each in ("time", "net_time"))
        assert gross["count"] == net["count"] == CALLS and run.report["verdict"]["complete"]
        if units:
            # The timer does 4 units. How long the ticks take is not known.
            assert 4 <= (gross["total_ns"] - net["total_ns"]) / CALLS / UNIT_NS < 4.5
        return net["total_ns"] / CALLS

    judge(time_ns, 20)


def test_instructions_retired(gatord):
    """The program's start adds a few thousand."""
    slot = gatord.cluster() + "_cnt0"
    capture = gatord.capture("-C", f"{slot}:0x08", "-k", "yes", "-r", "none", "-A", PROGRAM, 1, 200)
    print(capture.total(slot), "instructions")
    assert capture.total(slot) == pytest.approx(200 * UNIT_NS, rel=0.001)
