"""System calls have other numbers on each architecture."""

import pytest

from harness.events import write_events


@pytest.mark.differs_with("arm", "32-bit kernel")
def test_a_failed_call_is_named_as_on_the_target(guest, gatord, gavial, tmp_path):
    if guest.has("32-bit programs") and not guest.has("32-bit kernel"):
        pytest.skip("optional: its programs have two sets of numbers")
    events = write_events(tmp_path / "calls.xml", dict(
        counter="ftrace_errors", tracepoint="raw_syscalls/sys_exit", filter="ret < 0",
        group_by="id,ret"))
    capture = gatord.capture("-E", events, "-C", "ftrace_errors", "-r", "none",
                             "-A", "/bin/sh", "-c", "cd /missing; cd /missing; true")
    series = gavial.run("report", "--json", capture.folder).json()["counters"]["ftrace_errors"]
    number = 49 if guest.has("arm64") else 80 if guest.has("x86") else 12
    assert (f"{number},-2", "chdir,ENOENT", 2) in [
        (each["group"], each["group_name"], each["total"]) for each in series["series"]]


@pytest.mark.needs("32-bit kernel")
def test_the_calls_that_only_arm_has_are_named(gatord, gavial):
    name = "ftrace_syscall_count"
    capture = gatord.capture("-C", name, "-r", "none", "-A", "/bin/sh", "-c", "true")
    series = gavial.run("report", "--json", capture.folder).json()["counters"][name]["series"]
    assert (str(0xf0005), "set_tls") in [(each["group"], each["group_name"]) for each in series]
