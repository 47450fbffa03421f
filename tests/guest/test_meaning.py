"""Arguments and text on kernels that print bare hexadecimal, or have a long of 32 bits."""

import pytest

from harness import meaning
from harness.events import write_events
from harness.tracing import TRACEFS


@pytest.mark.differs_with("32-bit kernel")
def test_an_int_argument_has_its_sign_and_width(guest, gatord, gavial, tmp_path):
    meaning.check_arguments_and_filters(guest, gatord, gavial, tmp_path)


@pytest.mark.differs_with("32-bit kernel")
@pytest.mark.parametrize("flags", [[], ["--forward-raw", "-f", "yes"]], ids=["daemon", "raw"])
def test_a_regex_reads_an_argument_whole(guest, gatord, gavial, tmp_path, flags):
    meaning.check_regexes_on_arguments(guest, gatord, gavial, tmp_path, *flags)


def test_our_text_is_the_kernels(guest, gatord, gavial, load):
    target = gatord.serve("--allow-definitions").target
    events, differences = meaning.compare_text(guest, gavial, load, "--target", target)
    assert not differences
    assert len(events) > 50 and "sched:sched_switch" in events


@pytest.mark.needs("arm")
def test_a_regex_reads_a_string_that_a_raw_record_points_to(guest, gatord, gavial, load, tmp_path):
    events = {"named": dict(enable="ipi/ipi_entry", regex=r"^ipi_entry: .[A-Za-z ]+ interrupts"),
              "all": dict(enable="ipi/ipi_entry", regex="^ipi_entry:")}
    command = load.argv("pingpong", dict.fromkeys(guest.cpus[:2], 20), "--sleep-us", 100)
    report = meaning.report_of(gatord, gavial, tmp_path, events, command, "--forward-raw")
    assert report["totals"]["named"] == report["totals"]["all"] > 0


@pytest.mark.needs("32-bit kernel")
def test_an_argument_in_two_registers_is_refused(gatord, tmp_path):
    path = write_events(tmp_path / "e.xml", dict(counter="ftrace_pos", arg="pos",
                                                 tracepoint="syscalls/sys_enter_pread64"))
    check = gatord.run("-E", path, "--check", status=1)
    assert "a 32-bit kernel does not record" in check.stdout + check.stderr


def test_text_keeps_its_strings_whatever_the_top_level_does(guest, gatord, gavial, load, tmp_path):
    option = f"{TRACEFS}/options/hash-ptr"
    if guest.run("test", "-e", option, status=None).returncode == 0:
        guest.set(option, 0)
    events = {"named": dict(enable="signal/signal_generate", regex=" sig=23 .* comm=load ")}
    report = meaning.report_of(gatord, gavial, tmp_path, events, load.argv("signal", {0: 5}))
    assert report["totals"] == {"named": 5}
