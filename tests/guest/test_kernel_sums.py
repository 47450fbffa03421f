"""Sums made by BPF programs, on each kernel, while a CPU comes and goes and the clock is slewed."""

import pytest

from harness.kernel_sums import compare_calls_with_ftrace, compare_with_ftrace
from harness.programs import Totals

LONG_S = 7200


@pytest.mark.needs("bpf atomics")
def test_sums_equal_those_of_ftrace(guest, gatord, load, cpus, online):
    def slew():
        """CLOCK_MONOTONIC gains a tenth, and ends up several bins ahead of the capture's clock."""
        guest.sh("adjtimex -q -t 11000; sleep 0.5; adjtimex -q -t 10000; sleep 0.5")

    def work():
        guest.write(online, 1)
        load.fire("pingpong", [(cpus[1], 500), (cpus[1], 500), (0, 200), (1, 200)])
        guest.write(online, 0)

    guest.set(online, 0)
    fired, log = compare_with_ftrace(guest, gatord, load, work, prelude=slew)
    assert all(fired.values())
    assert log.count("the system clock was slewed") == 1


@pytest.fixture
def hits(request):
    """A million; but the emulator takes minutes for that, so --short has a number of its own."""
    return lambda if_short: if_short if request.config.option.short else 1_000_000


@pytest.fixture
def in_turmoil(guest, load, cpus, online):
    """Runs two workers on CPU 0 under timer interrupts. The last CPU keeps coming and going, and
    runs a little of the load each time."""
    def fire(kind, count, *flags):
        done = guest.new_path("done")
        guest.set(online, 1)
        timers = guest.start(*load.argv("idle", {0: 10**9}, "--sleep-us", 5000))
        visit = " ".join(load.argv(kind, [(cpus[1], 100)] * 2))
        plugs = guest.start("sh", "-ec", f"while :; do echo 0 >{online}; sleep 0.2; "
                            f"echo 1 >{online}; {visit}; [ ! -e {done} ] || exit 0; done")
        output = guest.run(*load.argv(kind, [(0, count)] * 2, *flags), timeout=LONG_S).stdout
        done.touch()
        assert plugs.wait() == 0, plugs
        timers.stop()
        return Totals(output + plugs.stdout)

    return fire


@pytest.mark.needs("bpf atomics", "64-bit programs")
@pytest.mark.differs_with("x86")
@pytest.mark.time_limit(LONG_S)
def test_a_million_calls_in_turmoil(guest, gatord, gavial, in_turmoil, hits):
    call = "fadvise64" if guest.has("x86") else "fadvise64_64"
    compare_calls_with_ftrace(guest, gatord, gavial, call,
                              lambda: in_turmoil("fadvise", hits(50_000) // 2))


@pytest.mark.needs("bpf atomics")
@pytest.mark.time_limit(LONG_S)
def test_a_million_switches_and_idles_in_turmoil(guest, gatord, load, in_turmoil, hits):
    switches, idles = hits(10_000), hits(500)

    def work():
        in_turmoil("pingpong", switches // 2)
        # A sleep gives two events, unless the CPU has other work.
        in_turmoil("idle", idles, "--sleep-us", 500)

    fired, _ = compare_with_ftrace(guest, gatord, load, work)
    assert fired["sched/sched_switch"] >= switches and fired["power/cpu_idle"] >= idles, fired
