"""Parts of perf's data that need a sysctl or a made-up tracepoint."""

import pytest

from harness.tracing import TRACEFS
from perf_checks import problems

CLOCK = "PERF_COUNT_SW_CPU_CLOCK"


@pytest.mark.parametrize("count, exact", [(0, True), (200_000, False)])
def test_throttling_is_reported_with_the_totals_it_spoils(guest, gatord, gavial, load, tmp_path,
                                                          count, exact):
    configuration = tmp_path / "sampling.xml"
    entry = f'<configuration counter="{CLOCK}" count="{count}"/>'
    configuration.write_text(f'<configurations revision="3">{entry}</configurations>')
    guest.set("/proc/sys/kernel/perf_event_max_sample_rate", 100)
    capture = gatord.capture("-c", configuration, "-r", "high", "-u", "no",
                             "-A", *load.argv("spin", {0: 100}))
    report = gavial.run("report", "--json", capture.folder).json()
    assert problems(report)["throttled"] > 0
    assert report["verdict"]["totals_exact"] == exact


def test_kernel_annotations_are_forwarded_unless_disabled(guest, gatord):
    guest.undo.append(f"echo -:gator/gator_text >> {TRACEFS}/kprobe_events")
    guest.sh(f"echo p:gator/gator_text user_statfs >> {TRACEFS}/kprobe_events")
    command = "-r", "none", "-A", "stat", "-f", "/"

    capture = gatord.capture(*command)
    [key] = (key for key, attr in capture.attrs.items()
             if attr.config == capture.formats["gator_text"].id)
    assert [len(sample.raw) > 0 for sample in capture.perf_samples(key)] == [True]
    assert "gator_text" not in gatord.capture("-D", *command).formats


@pytest.mark.needs("32-bit kernel")
def test_32_bit_arm_has_stacks_with_the_advised_flags(guest, gatord, gavial, load, tmp_path):
    """Of the two programs, only lives is built with those flags."""
    def profile(*command):
        copy = tmp_path / "root" / str(command[0]).lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        guest.run("cp", command[0], copy)
        capture = gatord.capture("-r", "low", "-A", *command)
        return gavial.run("profile", "--folded", "--symfs", tmp_path / "root", capture.folder)

    assert "-marm -mapcs-frame" in profile(*load.argv("spin", {0: 300})).stderr
    assert ";main;" in profile("/usr/bin/lives", "reborn").stdout
