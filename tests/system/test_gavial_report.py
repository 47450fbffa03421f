"""gavial report on Arm's captures, on a stored one of ours, and on damaged ones."""

import os
import random
import re
import shutil

import pytest
from fake_daemon import COUNTER, SUMMARY, value_frame, write_folder

from harness import SOURCE

# Made by gatord in an arm64 guest, from 2000 signals on CPU 0 and 1000 on CPU 3. Every later
# gavial must read it, so it is never recorded again.
VERSION_1 = SOURCE / "tests/fixtures/capture-v1"

SUMS, CALLS = [1001000, 500500], [500, 1500]


def row(text, label):
    return re.search(rf"^{re.escape(label)} +(.*)$", text, re.M)[1].split()


@pytest.mark.parametrize("name, expected", [
    ("system", dict(ftrace_example_sum=SUMS, ftrace_example_calls=CALLS)),
    ("app", dict(ftrace_example_sum=SUMS, ftrace_example_calls=CALLS)),
    ("text", dict(ftrace_example_text=SUMS)),
    ("raw", dict(ftrace_example_text=SUMS)),
])
def test_arms_captures(gavial, reference, name, expected):
    counters = gavial.run("report", "--json", "--strict", reference / name).json()["counters"]
    assert {counter: counters[counter]["per_cpu"] for counter in expected} == expected
    assert all(counters[counter]["total"] == sum(expected[counter]) for counter in expected)


def test_arms_polled_and_silent_counters(gavial, reference):
    counters = gavial.run("report", "--json", reference / "system.apc").json()["counters"]
    assert (counters["Linux_net_rx"]["total"], counters["Linux_net_tx"]["total"]) == (10280, 10350)
    used = counters["Linux_meminfo_memused2"]["series"][0]
    assert (used["samples"], used["min"], used["last"]) == (49, 96751616, 128323584)
    assert counters["PERF_COUNT_SW_PAGE_FAULTS"]["total"] is None


def test_a_capture_of_version_1_opens(gavial):
    report = gavial.run("report", "--json", "--strict", VERSION_1).json()
    sums = report["counters"]["ftrace_test_sum"]
    assert sums["per_cpu"] == [1001000, 0, 0, 500500]
    assert sums["rate"] == pytest.approx(1501500e9 / report["capture"]["duration_ns"])
    assert sums["series"][0]["threads"] == [dict(tid=136, pid=135, name="load", total=1001000),
                                            dict(tid=137, pid=135, name="load", total=500500)]
    spans = {s["group"]: s["durations"] for s in report["counters"]["ftrace_softirq_time"]["series"]
             if s["kind"] == "timing"}
    assert spans["TIMER"]["count"] == sum(b["count"] for b in spans["TIMER"]["histogram"]) == 351
    assert [s["total"] for s in report["counters"]["ftrace_test_log"]["series"]] == [3, 3]
    assert report["counters"]["Linux_meminfo_memfree"]["series"][0]["last"] == 420122624
    assert "softirqs" in report["analyses"]


def test_the_tables(gavial):
    text = gavial.run("report", VERSION_1).stdout
    assert row(text, "ftrace_test_sum") == "1,501,500 295,757 1,001,000 0 0 500,500".split()
    assert row(text, "ftrace_softirq_time")[0] == "1,562"
    assert row(text, "timer") == ["109282"]
    assert text.endswith("\nComplete: nothing was lost.\n")

    text = gavial.run("report", "--threads", "1", VERSION_1, "*_SUM").stdout
    assert "softirq" not in text.lower() and "(1 more; see --threads)" in text
    assert "no counter that matches" in gavial.run("report", VERSION_1, "x", status=1).stderr


def test_many_cpus_and_sums_beyond_64_bits(gavial, tmp_path):
    big = 2**63 - 1
    frames = [SUMMARY] + [value_frame(1000 + cpu, big - cpu, cpu) for cpu in range(20)]
    folder = write_folder(tmp_path / "x.apc", frames, cores=20)
    counter = gavial.run("report", "--json", folder).json()["counters"][COUNTER]
    assert counter["total"] == sum(counter["per_cpu"]) == 20 * big - 190

    text = gavial.run("report", folder).stdout
    assert all(f"{n:,}" in text for n in [counter["total"], *counter["per_cpu"]])
    assert re.findall(r"CPU(\d+)", text) == [str(cpu) for cpu in range(20)]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "copy.apc")


@pytest.mark.parametrize("name", ["0000000000", "gavial.dat"])
@pytest.mark.parametrize("kept", [0.3, 0.9999])
def test_a_capture_that_is_cut_off_says_so(gavial, copy, name, kept):
    os.truncate(copy / name, int((copy / name).stat().st_size * kept))
    assert "INCOMPLETE: the capture ended early" in gavial.run("report", copy).stdout
    report = gavial.run("report", "--json", "--strict", copy, status=3).json()
    assert not report["verdict"]["totals_exact"]
    assert report["counters"]["ftrace_test_sum"]["total"] <= 1501500


def test_a_damaged_frame_spoils_only_itself(gavial, tmp_path):
    frames = [SUMMARY, value_frame(1, 40), value_frame(2, 1000)[:-1], b"\x33?", value_frame(3, 2)]
    report = gavial.run("report", "--json", write_folder(tmp_path / "x.apc", frames)).json()
    assert report["counters"][COUNTER]["total"] == 42
    assert [(p["kind"], p["count"]) for p in report["verdict"]["problems"]] == [("bad_records", 2)]


@pytest.mark.parametrize("damage", [
    b"R/C->errno, REC->code", b"REC->errno / 0, 0", b"__print_hex(0, 99999)",
    b"REC->sig / (u8)256, 0"])
def test_a_damaged_print_format_does_no_harm(gavial, copy, damage):
    side, sound = copy / "gavial.dat", b"REC->errno, REC->code"
    assert sound in side.read_bytes()
    side.write_bytes(side.read_bytes().replace(sound, damage.ljust(len(sound))))
    assert row(gavial.run("report", copy).stdout, "ftrace_test_sum")[0] == "1,501,500"


@pytest.mark.parametrize("seed", range(4))
def test_random_damage_gives_a_report_or_a_message(gavial, copy, seed):
    chance = random.Random(seed)
    for _ in range(5):
        path = copy / chance.choice(["0000000000", "gavial.dat"])
        content = bytearray(path.read_bytes())
        for _ in range(10):
            content[chance.randrange(len(content))] = chance.randrange(256)
        path.write_bytes(content)
        run = gavial.run("report", "--json", copy, status=None)
        assert run.json()["verdict"] if run.returncode == 0 else run.stderr.startswith("gavial: ")


@pytest.mark.parametrize("spoil, complaint", [
    (lambda folder: shutil.rmtree(folder), "copy.apc"),
    (lambda folder: (folder / "captured.xml").unlink(), "probably ended early"),
    (lambda folder: (folder / "captured.xml").write_text("<captured"), "captured.xml"),
    (lambda folder: (folder / "gavial.dat").write_bytes(b"GAVIAL\r\n\x63\0\0\0"), "version 99"),
], ids="missing no-captured bad-captured newer-version".split())
def test_what_cannot_be_read_is_named(gavial, copy, spoil, complaint):
    spoil(copy)
    run = gavial.run("report", copy, status=1)
    assert complaint in run.stderr and not run.stdout


def test_a_failed_write_is_a_failure(local, gavial):
    local.run("sh", "-c", '"$0" report "$1" > /dev/full', gavial.path, VERSION_1, status=1)
