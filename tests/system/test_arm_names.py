"""The ids that release 0.1 gave some cores, on this kernel with a made-up /proc/cpuinfo."""

import os
import platform

import pytest

pytestmark = pytest.mark.skipif(platform.machine() == "aarch64",
                                reason="optional: arm64 takes the ids from sysfs")


@pytest.fixture
def cores(local, cpus, tmp_path):
    """Gives the second of `cpus` the second part number, and every other CPU the first."""
    def pretend(*parts):
        (tmp_path / "cpuinfo").write_text("".join(
            f"processor: {cpu}\nCPU implementer: 0x41\nCPU part: {parts[cpu == cpus[1]]:#x}\n\n"
            for cpu in range(os.cpu_count())))
        local.run("mount", "--bind", tmp_path / "cpuinfo", "/proc/cpuinfo")

    yield pretend
    local.run("umount", "/proc/cpuinfo")


def counted_cpus(gatord, gavial, load, cpus, *flags):
    with gatord.recording(*flags) as recording:
        load.fire("signal", {cpu: 20 for cpu in cpus}, "--sleep-us", 100)
    counters = gavial.run("report", "--json", recording.folder).json()["counters"]
    return {name: {cpu for cpu in cpus if counter["per_cpu"][cpu]}
            for name, counter in counters.items() if name.endswith("_switch")}


def test_in_a_flag_and_a_stored_configuration(gatord, gavial, load, cpus, cores, tmp_path):
    cores(0xd46, 0xd48)
    stored = tmp_path / "stored.xml"
    stored.write_text('<configurations revision="3">'
                      '<configuration counter="ARMv9_Cortex_X2_switch"/></configurations>')
    flags = "-c", stored, "-C", "ARMv9_Cortex_A510_switch"
    assert counted_cpus(gatord, gavial, load, cpus, *flags) == {
        "ARMv8_Cortex_A510_switch": {cpus[0]}, "ARMv8_Cortex_X2_switch": {cpus[1]}}


def test_other_covers_the_cpus_that_it_did(gatord, gavial, load, cpus, cores):
    cores(0xd88, 0xfff)
    assert counted_cpus(gatord, gavial, load, cpus, "-C", "Other_switch") == {
        "ARMv9_Cortex_A520AE_switch": {cpus[0]}, "Other_switch": {cpus[1]}}


def test_in_events_xml(gatord, gavial, load, cpus, cores, tmp_path):
    cores(0xc07, 0xc0d)
    events = tmp_path / "e.xml"
    events.write_text('<category name="Mine" per_cpu="yes"><event title="My" name="Switches" '
                      'counter="ARMv7_Cortex_A17_switch"/></category>')
    flags = "-E", events, "-C", "ARMv7_Cortex_A17_switch"
    assert counted_cpus(gatord, gavial, load, cpus, *flags) == {
        "ARMv7_Cortex_A17_switch": {cpus[1]}}
