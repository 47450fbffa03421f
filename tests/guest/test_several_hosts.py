"""Captures that share a PMU, or a small machine's memory."""

import signal

import pytest

from harness import wait_until
from harness.events import SUM, write_events

QUIET = ["-r", "none", "--scheduler-trace", "no"]
COMPETES = "competes with this one for the PMU"
FULL = "the PMU has no counter free"


@pytest.fixture
def slots(gatord):
    """So many slots that two such lists do not fit."""
    return ",".join(f"{gatord.cluster()}_cnt{slot}:0x11" for slot in range(5))


def verdict_of(gavial, folder):
    """Its notes, and the details of each kind of problem."""
    verdict = gavial.run("report", "--json", folder).json()["verdict"]
    problems = {p["kind"]: " ".join(p["details"]) for p in verdict["problems"]}
    assert verdict["complete"] == (not problems)
    return " ".join(verdict["remarks"]), problems


@pytest.fixture
def compete(gatord, gavial, tmp_path):
    """Gives the verdicts of a host, and of one that comes while it captures."""
    def run(first, newcomer, daemon=None):
        target = (daemon or gatord.serve()).target
        hosts = {}
        for name, flags in ("first", first), ("newcomer", newcomer):
            hosts[name] = gavial.start("record", "--target", target, *flags, "-o", tmp_path / name)
            wait_until((tmp_path / f"{name}.apc").exists, lambda: f"a capture from {hosts[name]}")
        for host in hosts.values():
            assert host.stop(signal.SIGINT) == 0, host
        return [verdict_of(gavial, tmp_path / name) for name in hosts]

    return run


@pytest.mark.needs("pmu")
@pytest.mark.parametrize("scheduler", ["yes", "no"])
def test_a_newcomer_that_finds_the_slots_taken_is_told(compete, slots, scheduler):
    flags = ["-C", slots, "--scheduler-trace", scheduler]
    (first_notes, first_problems), (notes, problems) = compete(flags, flags)
    assert COMPETES in first_notes and not first_problems
    assert COMPETES in notes and FULL in problems["source_failed"]


@pytest.mark.needs("pmu")
def test_a_host_that_a_newcomer_makes_take_turns_is_told(gatord, compete, slots, tmp_path):
    names = [f"pmu_{i}" for i in range(5)]
    events = write_events(tmp_path / "e.xml", *({"counter": name, "pmu": "cycles", "class": "delta",
                                                 "proc": "no"} for name in names))
    (first_notes, first_problems), (notes, problems) = compete(
        ["-C", ",".join(names), *QUIET], ["-C", slots, *QUIET], gatord.serve("-E", events))
    assert COMPETES in first_notes and "estimated" in first_problems
    assert COMPETES in notes and not problems


@pytest.mark.needs("pmu")
@pytest.mark.parametrize("fits", [True, False])
def test_an_application_that_may_have_lost_its_slots_is_told(guest, gatord, gavial, slots, fits):
    counters = slots.split(",")[0] if fits else slots
    with gatord.recording(*QUIET, "-S", "no", "-C", counters) as application:
        with gatord.recording(*QUIET, "-C", counters):
            application.process.wait_for(COMPETES)
    notes, problems = verdict_of(gavial, application.folder)
    assert COMPETES in notes
    assert not problems if fits else "too few counters" in problems["hidden"]


def test_later_captures_get_smaller_rings(guest, gatord, load_events):
    flags = [*QUIET, "-E", load_events, "-C", SUM, "--collector", "ftrace"]
    sizes = "cat /sys/kernel/tracing/instances/*/per_cpu/cpu0/buffer_size_kb"
    memory_kib = int(guest.sh("grep MemTotal /proc/meminfo").split()[1])
    pages = 1 << (memory_kib // 8 // len(guest.cpus) // 4).bit_length()
    with gatord.recording(*flags):
        [alone] = map(int, guest.sh(sizes).split())
    with gatord.recording(*flags, "-Z", pages), gatord.recording(*flags):
        later, _ = sorted(map(int, guest.sh(sizes).split()))
    assert later < 128 < alone
