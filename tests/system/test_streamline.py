"""--announce, and scripts/check-streamline against a mock. Streamline itself is not at hand."""

import json
import re
import socket
import struct
import sys

import pytest

from harness import BUILD, SOURCE, TIMEOUT_S
from harness.events import SUM

SCRIPT = SOURCE / "scripts/check-streamline"


@pytest.mark.parametrize("flags, number, clocks, kind", [
    ([], 990, 4, "Perf"), ([], 830, 3, "Perf"), (["--protocol", 23], 230, 3, None)])
def test_an_announced_number_is_used_throughout(gatord, gavial, load, load_events, cpus, tmp_path,
                                                flags, number, clocks, kind):
    daemon = gatord.serve("-E", load_events, "--announce", number, *flags)
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        asker.settimeout(TIMEOUT_S)
        asker.sendto(b"DST_REQ \0\0\0\x64", ("127.0.0.1", 30003))
        assert struct.unpack_from("=I", asker.recv(100), 76) == (number,)

    client = daemon.connect()
    assert client.greeting == f"GATOR {number}\n"
    client.start([SUM])
    totals = load.fire("signal", {cpus[0]: 100})
    capture = client.stop()
    assert (capture.captured.get("protocol"), capture.captured.get("type")) == (str(number), kind)
    assert len(capture.summary.clocks) == clocks and "uname" in capture.summary.attributes
    assert capture.total(SUM) == totals.sum

    folder = tmp_path / "run.apc"
    gavial.run("record", "--target", daemon.target, "-C", SUM, "-o", folder, "--",
               *load.argv("signal", {cpus[0]: 100}))
    report = gavial.run("report", "--json", "--strict", folder).json()
    assert report["counters"][SUM]["total"] == totals.sum


@pytest.mark.parametrize("value, complaint", [
    (23, "needs --protocol 23"), (0, "not a number from 1"), (100000, "to 99999")])
def test_numbers_that_no_host_could_use_are_refused(gatord, value, complaint):
    assert complaint in gatord.run("--announce", value, status=1).stderr


@pytest.fixture
def check(local, load, tmp_path):
    """`load` only for its lock. Gives each mode's line."""
    mock = tmp_path / "Streamline-cli"
    mock.write_text(f'#!/bin/sh\nPYTHONPATH="{SOURCE}/tests" exec {sys.executable} -B '
                    f'"{SOURCE}/tests/system/mock_streamline.py" "$@"\n')
    mock.chmod(0o755)

    def run(faults, *flags, status):
        process = local.run(SCRIPT, *flags, mock, status=status, env={
            "GAVIAL_BUILD": BUILD, "TMPDIR": tmp_path, "MOCK_FAULTS": json.dumps(faults)})
        assert len(list(tmp_path.glob("check-streamline.*/*.apc"))) == 3 * status
        return [re.sub(" +", " ", line) for line in process.stdout.splitlines()[3:]]

    return run


def test_the_check_passes_a_reader_that_is_right(check):
    assert check({"forward-raw": "quoted commas"}, "--announce", 960, status=0) == [
        "ok default (announced 960): gavial 959; Streamline 959",
        "ok forward-raw (announced 960): gavial 959; Streamline 959",
        "ok protocol-23 (announced 23): gavial 959; Streamline 959"]


@pytest.mark.parametrize("cases", [
    {"default": ("loses a bin", r"Streamline 9[0-4]\d|Streamline 952"),
     "forward-raw": ("bare commas", "cannot read the row"),
     "protocol-23": ("refuses", "exit status 1, 'Unsupported protocol'")},
    {"default": ("has no chart", "no column Gavial check:Known in .*Other:Known"),
     "forward-raw": ("writes nothing", "no timeline.csv, 'Nothing to report'"),
     "protocol-23": (None, "Streamline 959")}])
def test_the_check_names_each_fault(check, cases):
    lines = check({mode: fault for mode, (fault, _) in cases.items()}, status=1)
    assert len(lines) == len(cases)
    for line, (mode, (fault, finding)) in zip(lines, cases.items()):
        assert line.startswith(f"{'FAILED' if fault else 'ok'} {mode} ") and "gavial 959" in line
        assert re.search(finding, line), line


def test_the_check_fails_without_streamline(local, tmp_path):
    run = local.run(SCRIPT, tmp_path / "Streamline-cli", status=1)
    assert "was not found, so nothing was checked" in run.stderr and not run.stdout
