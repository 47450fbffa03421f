"""gavial latency on long interrupts, and beside the kernel's own timerlat tracer."""

import re

import pytest

from harness.analyses import analysing
from harness.latency import check_sums, thread_of

MS = 1_000_000
HOLD_MS = 300
PARAMETERS = "/sys/module/long_irq/parameters"
TRACING = "/sys/kernel/tracing"


@pytest.fixture
def target(gatord):
    return "--target", gatord.serve().target


@pytest.mark.needs("test modules")
@pytest.mark.differs_with("preempt_rt")
def test_a_long_handler_and_a_long_softirq_are_the_causes(guest, gavial, target, cpus):
    guest.insmod("long_irq")
    writers = {}
    with analysing(gavial, "latency", "-n", 100, *target) as run:
        for kind in ("hard", "soft"):
            writers[kind] = int(guest.run(
                "taskset", f"{1 << cpus[1]:x}", "sh", "-c",
                f"echo $$; echo {HOLD_MS} >{PARAMETERS}/{kind}").stdout)
    check_sums(run.result)
    assert run.report["verdict"]["complete"], run.report["verdict"]

    timer = "local_timer" if guest.has("x86") else "arch_timer"
    # On PREEMPT_RT a softirq runs in a thread, which the writer may preempt at once.
    for kind, name in [("hard", timer)] + [("soft", "HI")] * (not guest.has("preempt_rt")):
        waits = [wait for wait in run.result["worst"] if wait["tid"] == writers[kind] and
                 (wait["waker"]["kind"], wait["waker"]["name"]) == (f"{kind}irq", name)]
        cause = waits[0]["causes"][0]
        assert (cause["kind"], cause["name"], waits[0]["cpu"]) == (f"{kind}irq", name, cpus[1])
        assert waits[0]["latency_ns"] >= HOLD_MS * MS and cause["ns"] > HOLD_MS * MS / 2


@pytest.mark.needs("preempt_rt")
def test_timerlat_has_the_same_wakeups(guest, gavial, target, cpus):
    """timerlat reads the clock in its timer's function, and again once its thread runs."""
    guest.set(f"{TRACING}/osnoise/cpus", cpus[1])
    guest.set(f"{TRACING}/osnoise/timerlat_period_us", 50000)
    guest.undo.append(f"echo nop >{TRACING}/current_tracer; echo >{TRACING}/trace")
    with analysing(gavial, "latency", *target) as run:
        guest.sh(f"cd {TRACING}; echo timerlat >current_tracer; sleep 4; echo >osnoise/cpus")
        text = guest.read(f"{TRACING}/trace")
        guest.write(f"{TRACING}/current_tracer", "nop")
    check_sums(run.result)

    [tid] = set(re.findall(r"-(\d+) .* context thread", text))
    ours = thread_of(run.result, int(tid))
    for context, measure in (("irq", "timer_late"), ("thread", "timer_total")):
        theirs = sorted(map(int, re.findall(rf"context +{context} timer_latency +(\d+) ns", text)))
        figures = [ours[measure][key] for key in ("count", "min_ns", "p50_ns", "max_ns")]
        print(context, len(theirs), theirs[0], theirs[(len(theirs) - 1) // 2], theirs[-1], figures)
        assert len(theirs) > 10 and abs(len(theirs) - figures[0]) <= 1
        assert theirs[0] / 3 < figures[1] < theirs[0] * 3
