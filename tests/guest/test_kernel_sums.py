"""Sums made by BPF programs, on each kernel, while a CPU comes and goes and the clock is slewed."""

from harness.kernel_sums import FIELDS, compare_with_ftrace

ONLINE = "/sys/devices/system/cpu/cpu2/online"


def test_sums_equal_those_of_ftrace(guest, gatord, load):
    def slew():
        """CLOCK_MONOTONIC gains a tenth, and ends up several bins ahead of the capture's clock."""
        guest.sh("adjtimex -q -t 11000; sleep 0.5; adjtimex -q -t 10000; sleep 0.5")

    def work():
        guest.write(ONLINE, 1)
        load.fire("pingpong", [(2, 500), (2, 500), (0, 200), (3, 200)])
        guest.write(ONLINE, 0)

    guest.set(ONLINE, 0)
    fired, log = compare_with_ftrace(guest, gatord, load, work, prelude=slew)
    assert fired == set(FIELDS)
    assert log.count("the system clock was slewed") == 1
