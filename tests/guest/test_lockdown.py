"""A locked-down kernel, which refuses ftrace even to root."""

import pytest

from harness.events import SUM


@pytest.fixture
def last_of_its_boot(vm):
    """Lockdown cannot be lifted. Ask for this before the guest, so that it ends after it."""
    yield
    vm.power_off()


@pytest.mark.guests("arm64-6.1")
def test_lockdown_is_named_and_perf_takes_over(last_of_its_boot, gatord, guest, load, load_events,
                                               tmp_path):
    guest.sh("mount -t securityfs nodev /sys/kernel/security")
    guest.write("/sys/kernel/security/lockdown", "confidentiality")

    flags = ["-r", "none", "-E", load_events, "-C", SUM]
    refusal = gatord.run("-o", tmp_path / "x.apc", *flags, "--collector", "ftrace", status=1).stderr
    assert "locked down" in refusal and "lockdown=integrity" in refusal
    with gatord.recording(*flags) as recording:
        totals = load.fire("signal", {1: 1000})
    assert recording.capture.total(SUM) == totals.sum
