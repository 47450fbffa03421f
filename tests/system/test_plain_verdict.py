"""The verdict of a capture that has no side file."""

import os
import shutil
import signal

import pytest
from serving import MEMORY, only_child

from harness import SOURCE, wait_until
from harness.events import write_events

PROTOCOLS = pytest.mark.parametrize("flags", [["--protocol", 23], []], ids=["23", "removed"])


def verdict(gavial, folder, status):
    (folder / "gavial.dat").unlink(missing_ok=True)
    return gavial.run("report", "--json", "--strict", folder, status=status).json()["verdict"]


@PROTOCOLS
def test_a_whole_capture_is_complete(gatord, gavial, flags):
    capture = gatord.capture(*flags, "-C", MEMORY, "-r", "none", "-x", "yes", "-A", "true")
    assert verdict(gavial, capture.folder, 0)["complete"]


def test_so_is_one_of_the_first_release(gavial, tmp_path):
    folder = shutil.copytree(SOURCE / "tests/fixtures/capture-v1", tmp_path / "x.apc")
    assert verdict(gavial, folder, 0)["complete"]


@PROTOCOLS
def test_a_killed_capture_ended_early(gatord, gavial, flags, tmp_path):
    process = gatord.start(*flags, "-C", MEMORY, "-r", "none", "-o", "x.apc")
    process.wait_for("^Capture started")
    wait_until(lambda: gavial.run("report", "--json", "x.apc").json()["capture"]["duration_ns"],
               "some values")
    os.kill(only_child(process), signal.SIGKILL)
    process.wait()
    assert verdict(gavial, tmp_path / "x.apc", 3)["ended_early"]


@PROTOCOLS
def test_a_failed_source_is_reported(gatord, gavial, flags, tmp_path):
    (tmp_path / "value").write_text("1\n")
    events = write_events(tmp_path / "events.xml", {
        "counter": "filesystem_x", "path": tmp_path / "value", "class": "absolute",
        "per_cpu": "no", "proc": "no"})
    capture = gatord.capture(*flags, "-E", events, "-C", "filesystem_x", "-r", "none",
                             "-x", "yes", "-A", "rm", tmp_path / "value")
    found = verdict(gavial, capture.folder, 3)
    assert [problem["kind"] for problem in found["problems"]] == ["source_failed"]
    assert not found["ended_early"] and not found["totals_exact"]
