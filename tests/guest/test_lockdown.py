"""A locked-down kernel, which refuses tracing even to root."""

import pytest

from harness.events import SUM


@pytest.fixture
def last_of_its_boot(vm):
    """Lockdown cannot be lifted. Ask for this before the guest, so that it ends after it."""
    yield
    vm.power_off()


@pytest.mark.guests("arm64-6.1")
def test_lockdown_is_named_and_polled_counters_still_work(last_of_its_boot, gatord, guest,
                                                          load_events, tmp_path):
    guest.sh("mount -t securityfs nodev /sys/kernel/security")
    guest.write("/sys/kernel/security/lockdown", "confidentiality")

    flags = ["-t", "0.3", "-r", "none", "-E", load_events, "-C"]
    refusal = gatord.run("-o", tmp_path / "x.apc", *flags, SUM, status=1).stderr
    assert "locked down" in refusal and "lockdown=integrity" in refusal
    assert gatord.capture(*flags, "Linux_meminfo_memfree").values("Linux_meminfo_memfree")
