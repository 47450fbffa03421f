"""Counters under --from, --to, --cpu, --pid and --comm: exact, or said not to be."""

import json
import re

import pytest

from harness.events import SUM
from harness.wire import Frame
from made_capture import LEVEL, MS, SECOND, MadeCapture, packed, varied_capture
from made_scheduler import MadeScheduler
from test_phases import greeting, text


@pytest.fixture
def varied(tmp_path):
    return varied_capture(tmp_path / "varied.apc")


@pytest.fixture
def counters(gavial, varied):
    return lambda *options: gavial.run("report", "--json", varied, *options).json()["counters"]


def test_a_range_of_whole_bins_is_exact(counters):
    found = counters("--from", "2s", "--to", "4s")
    assert not any("inexact" in counter for counter in found.values())
    assert (found["ftrace_bytes"]["total"], found["ftrace_bytes"]["rate"]) == (600, 300)
    assert found["Linux_net_rx"]["total"] == 20_000
    assert found["ftrace_spans"]["total"] == 10 * 41_500
    [heat] = found["ftrace_heat"]["series"]
    assert (heat["min"], heat["last"], heat["mean_over_time"]) == (40_000, 43_000, 41_500)


def test_a_cut_bin_or_reading_gives_bounds_and_no_total(gavial, varied, counters):
    found = counters("--from", "5500500us", "--to", "5.65s")
    bounds = {name: (c["total"], c["inexact"]["at_least"], c["inexact"]["at_most"])
              for name, c in found.items() if "inexact" in c}
    assert bounds == {"ftrace_bytes": (None, 30, 5040), "ftrace_halves": (None, -3, 2),
                      "ftrace_spans": (None, 40_000, 41_500), "Linux_net_rx": (None, 0, 2000)}
    shown = gavial.run("report", varied, "--from", "5500500us", "--to", "5.65s").stdout
    assert re.findall(r"^ftrace_bytes.*", shown, re.M) == re.findall(
        r"^ftrace_bytes +30 +5,040 +the range cuts a bin.*", shown, re.M) != []
    assert re.search(r"^Part +from 5.50 s to 5.65 s$", shown, re.M)


def test_widened_bins_are_not_cut(counters):
    inexact = counters("--to", "8.5s")["ftrace_bytes"]["inexact"]
    assert "widened" in inexact["why"] and inexact["at_most"] is None


def test_cpus(counters):
    found = counters("--cpu", "0")
    assert found["ftrace_bytes"]["total"] == 1000
    assert found["ftrace_bytes"]["per_cpu"] == [1000, None]
    for name in ("Linux_net_rx", "ftrace_heat"):
        assert "no CPU" in found[name]["inexact"]["why"] and not found[name]["series"]


@pytest.mark.parametrize("options", [["--pid", "100"], ["--comm", "w*r"]])
def test_threads(counters, options):
    found = counters(*options)
    assert found["ftrace_bytes"]["total"] == 1000
    assert found["ftrace_halves"]["total"] is None
    assert 'proc="yes"' in found["ftrace_halves"]["inexact"]["why"]


@pytest.mark.parametrize("added, total", [(0, 5), (1, None)])
def test_an_unknown_thread_matters_only_if_it_adds_something(gavial, tmp_path, added, total):
    made = MadeScheduler({"ftrace_sum": {"proc": "yes"}})
    made.exists(10, "app")
    series = made.series("ftrace_sum")
    made.sample(MS, series, 0, 5, tid=10)
    made.sample(MS, series, 0, added, tid=99)
    made.end(SECOND)
    report = gavial.run("report", "--json", "--pid", 10, made.write(tmp_path / "x")).json()
    assert report["counters"]["ftrace_sum"]["total"] == total


def test_export_narrows_alike(gavial, varied):
    run = gavial.run("export", varied, "--format", "json", "--pid", 200, "--from", 5, "--to", 6)
    rows = [row for row in map(json.loads, run.stdout.splitlines()) if "counter" in row]
    assert {row["counter"] for row in rows} == {"ftrace_bytes"}
    assert sum(row["value"] for row in rows) == 5180
    assert re.search(r"ftrace_halves is left out: its values belong to no thread", run.stderr)


@pytest.mark.parametrize("options, status, words", [
    (["--cpu", "3-1"], 2, "a list such as"), (["--cpu", "0,"], 2, "a list such as"),
    (["--pid", "0"], 2, "ids such as"), (["--from", "2", "--to", "1"], 2, "later than"),
    (["--cpu", "9"], 1, "0 to 1"), (["--from", "1m"], 1, "past the capture's end"),
])
def test_mistakes(gavial, tmp_path, options, status, words):
    made = MadeScheduler()
    made.pc_sample(MS, 0, 0)
    made.end(SECOND)
    folder = made.write(tmp_path / "x")
    for command in "report", "profile":
        assert words in gavial.run(command, folder, *options, status=status).stderr
    # As in the first release, an export from past the end is empty and succeeds.
    assert words in gavial.run("export", "--format", "csv", folder, *options,
                               status=0 if "1m" in options else status).stderr


def test_parts_of_a_real_capture_add_up(gavial, gatord, load, load_events, cpus):
    with gatord.recording("-E", load_events, "-C", SUM) as recording:
        totals = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})

    def total(*options):
        report = gavial.run("report", "--json", recording.folder, *options).json()
        return report["counters"][SUM]["total"]

    first = min(value.time for value in recording.capture.values(SUM) if value.value)
    middle = f"{first // MS + 1}ms"
    assert total("--to", middle) + total("--from", middle) == totals.sum
    assert total("--cpu", cpus[1]) == totals.sum_per_cpu[cpus[1]]
    for tid, expected in totals.sum_per_thread.items():
        assert total("--pid", tid) == expected


def test_raw_data_is_cut_anywhere(gavial, reference):
    def total(*options):
        report = gavial.run("report", "--json", reference / "system.apc", *options).json()
        return report["counters"]["ftrace_example_sum"]["total"]

    middle = f"{2 * SECOND + 123_456}ns"
    assert 0 < total("--to", middle) == 1_501_500 - total("--from", middle)
    assert total("--cpu", 1) == total("--pid", 175) == 500_500


def test_a_phase_that_is_open_twice(gavial, tmp_path):
    made = MadeCapture({"ftrace_hits": {}, "ftrace_depth": {"class": "absolute", "per_cpu": "no"}})
    hits, depth = made.series("ftrace_hits"), made.series("ftrace_depth", LEVEL)
    made.frames.append(packed(Frame.EXTERNAL, 0) + greeting(7, 7) + text(10, 0, b"load")
                       + text(20, 0) + text(50, 0, b"load") + text(80, 0))
    for ms in range(100):
        made.sample(ms * MS, hits, 0, 1)
    for ms, value in [(0, 4), (30, 1000), (40, 8), (90, 1000)]:
        made.sample(ms * MS, depth, 0, value)
    made.end(100 * MS)
    report = gavial.run("report", "--json", "--phase", "load", made.write(tmp_path / "x")).json()
    assert report["capture"]["span_ns"] == 40 * MS
    assert [report["counters"]["ftrace_hits"][key] for key in ("total", "rate")] == [40, 1000]
    [level] = report["counters"]["ftrace_depth"]["series"]
    assert (level["min"], level["max"], level["mean_over_time"]) == (4, 8, 7)
