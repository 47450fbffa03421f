"""A locked-down kernel, which refuses ftrace even to root."""

import pytest

from harness.doctor import diagnose
from harness.events import SUM


@pytest.mark.needs("lockdown")
def test_lockdown_is_named_and_perf_takes_over(last_of_its_boot, gatord, guest, load, load_events,
                                               gavial, tmp_path):
    guest.sh("mount -t securityfs nodev /sys/kernel/security")
    guest.write("/sys/kernel/security/lockdown", "confidentiality")

    flags = ["-r", "none", "-E", load_events, "-C", SUM]
    refusal = gatord.run("-o", tmp_path / "x.apc", *flags, "--collector", "ftrace", status=1).stderr
    assert "locked down" in refusal and "lockdown=integrity" in refusal
    with gatord.recording(*flags) as recording:
        totals = load.fire("signal", {1: 1000})
    assert recording.capture.total(SUM) == totals.sum

    guest.sh("umount /sys/kernel/security")
    found = diagnose(gavial, "--target", gatord.serve().target)
    assert found.having("failed") == {"lockdown"} and found.is_exact("capture_perf", guest.cpus)
    assert "lockdown=integrity" in found["lockdown"]["advice"]
    assert found.ruled_out_by("lockdown") >= {"ftrace", "kprobes", "uprobes", "capture_ftrace"}
