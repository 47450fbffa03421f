"""gavial export and view: every format against gavial report, and against known totals."""

import csv
import io
import json
import os
import pty
import re
import select
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import perfetto
from harness import wait_until
from harness.events import SUM
from made_capture import (BOOT_NS, HOSTILE_GROUP, HOSTILE_TASK, MS, SECOND, TIMING, MadeCapture,
                          varied_capture)
from made_threads import threads_capture


@pytest.fixture
def varied(tmp_path):
    return varied_capture(tmp_path / "varied.apc")


def spelt_out(text):
    return re.sub("[\0-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def csv_rows(gavial, capture, *options):
    output = gavial.run("export", capture, "--format", "csv", *options).stdout
    assert output.startswith("time_ns,counter,cpu,tid,value\n")
    return list(csv.DictReader(io.StringIO(output)))


def json_rows(gavial, capture, *options):
    output = gavial.run("export", capture, "--format", "json", *options).stdout
    return [json.loads(line) for line in output.splitlines()]


def exported(gavial, capture, suffix, *options):
    gavial.run("export", capture, "-o", capture.with_suffix(suffix), *options)
    return capture.with_suffix(suffix)


def page_data(page, name):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page.read_text(), re.S)[1])


def sums(pairs):
    totals = Counter()
    for label, value in pairs:
        totals[spelt_out(label)] += value
    return totals


def assert_same_totals_as_report(gavial, capture, *options):
    """Returns the totals by label."""
    expected, scales = {}, {}
    for name, counter in gavial.run("report", "--json", capture).json()["counters"].items():
        for series in counter["series"]:
            label = spelt_out(name + (f"[{series['group']}]" if series["group"] else "")
                              + (f".{series['part']}" if series["part"] else ""))
            if series.get("total"):
                expected[label] = series["total"]
                is_scaled = series["kind"] == "amount" and not series["part"]
                scales[label] = counter["multiplier"] if is_scaled else 1
    assert expected

    def check(pairs):
        totals = sums(pairs)
        assert {label: totals[label] for label in expected} == expected

    check((row["counter"], int(row["value"])) for row in csv_rows(gavial, capture, *options))
    check((row["counter"], row["value"]) for row in json_rows(gavial, capture, *options))

    page = exported(gavial, capture, ".html", *options)
    series = {series["id"]: series for series in page_data(page, "capture")["series"]}
    check((one["label"], int(one["total"])) for one in series.values())
    cells = sums((series[lane["series"]]["label"], sum(lane["sum"]))
                 for lane in page_data(page, "cpu-cells")["lanes"] if lane["series"] >= 0)
    tracks = perfetto.counter_tracks(exported(gavial, capture, ".pftrace", *options))
    traced = sums((re.sub(r" CPU \d+$", "", name), value)
                  for name, points in tracks.items() for _, value in points)
    # These two hold doubles, which are exact up to 2^53.
    for label, total in expected.items():
        assert cells[label] == pytest.approx(total, rel=1e-15, abs=0)
        assert traced[label] == pytest.approx(total * scales[label], rel=1e-15, abs=0)
    return expected


@pytest.mark.parametrize("options", [[], ["--bin", "700ms"]])
def test_every_format_has_the_totals_of_the_report(gavial, varied, options):
    totals = assert_same_totals_as_report(gavial, varied, *options)
    assert totals["ftrace_bytes"] == 7980
    assert totals["ftrace_huge"] == 4 * (2**64 - 1)
    assert totals["ftrace_spans[TIMER]"] == 50 * 40_000


def test_a_real_capture_has_the_loads_totals(gatord, gavial, load, load_events, cpus, tmp_path):
    with gatord.recording("-E", load_events, "-C", f"{SUM},ftrace_softirq_time") as recording:
        fired = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    capture = recording.folder
    assert assert_same_totals_as_report(gavial, capture)[SUM] == fired.sum

    rows = json_rows(gavial, capture, "-C", SUM, "--bin", "1h")
    assert {row["tid"]: row["value"] for row in rows if row["value"]} == fired.sum_per_thread
    assert {row["cpu"]: row["value"] for row in rows if row["value"]} == fired.sum_per_cpu


def test_captures_of_arms_daemon(gavial, reference):
    captures = sorted(reference.glob("**/*.apc"))
    assert captures
    for capture in captures:
        assert_same_totals_as_report(gavial, capture, "--bin", "100ms")


def test_counters_range_and_bins(gavial, varied):
    rows = csv_rows(gavial, varied, "-C", "FTRACE_BY*,linux_net_rx", "--from", "5", "--to", "7s",
                    "--bin", "1s")
    assert [",".join(row.values()) for row in rows] == [
        "5000000000,ftrace_bytes,0,100,100", "5000000000,ftrace_bytes,1,200,5180",
        "5000000000,Linux_net_rx,,,10000",
        "6000000000,ftrace_bytes,0,100,100", "6000000000,ftrace_bytes,1,200,200",
        "6000000000,Linux_net_rx,,,10000"]


def test_a_group_is_chosen_by_its_label(gavial, varied):
    assert json_rows(gavial, varied, "-C", "ftrace_spans[TIMER]", "--bin", "1m") == [
        {"time_ns": 0, "counter": "ftrace_spans[TIMER]", "cpu": 1, "tid": None,
         "value": 2_000_000, "count": 50, "min": 40_000, "max": 40_000,
         "p50": 40_000, "p90": 40_000, "p99": 40_000, "p999": 40_000}]


def test_a_level_holds_into_the_range_and_is_never_summed(gavial, varied):
    rows = json_rows(gavial, varied, "-C", "ftrace_heat", "--from", "4s")
    assert [(row["time_ns"] / SECOND, row["value"]) for row in rows] == [
        (4, 43_000), (6, 46_000), (9, 49_000)]
    row, = json_rows(gavial, varied, "-C", "ftrace_heat", "--bin", "1m")
    assert (row["cpu"], row["value"], row["min"], row["max"]) == (None, 49_000, 40_000, 49_000)


def test_other_peoples_text_stays_text(gavial, varied, tmp_path):
    rows = json_rows(gavial, varied)
    assert {row.get("comm") for row in rows} == {None, "worker", HOSTILE_TASK}
    assert f"ftrace_spans[{HOSTILE_GROUP}]" in {row["counter"] for row in rows}

    made = MadeCapture({})
    made.sample(0, made.series("=cmd|'/C calc'!A0"), 0, 1)
    made.end(SECOND)
    row, = csv_rows(gavial, made.write(tmp_path / "formula.apc"))
    assert row["counter"] == "'=cmd|'/C calc'!A0"


def test_loss_is_reported_beside_the_data(gavial, varied):
    assert "12 events lost" in gavial.run("export", varied, "--format", "csv").stderr
    assert gavial.run("export", varied, "--format", "csv", "--strict", status=3).stdout


@pytest.mark.parametrize("options, status, message", [
    (["--format", "xml"], 2, "html, perfetto, csv and json"),
    ([], 2, "choose --format"),
    (["--format", "csv", "--from", "2", "--to", "1"], 2, "later than --from"),
    (["--format", "csv", "--bin", "soon"], 2, "not a time"),
    (["--format", "csv", "-C", "ftrace_byts"], 1, "did you mean ftrace_bytes"),
    (["--format", "csv", "-o", "/dev/full"], 1, "No space left"),
    (["-o", "missing/x.csv"], 1, "cannot write missing/x.csv"),
])
def test_refusals(gavial, varied, options, status, message):
    refused = gavial.run("export", varied, *options, status=status)
    assert message in refused.stderr
    assert refused.stdout == ""


def test_a_failed_export_keeps_the_old_file(gavial, varied, tmp_path):
    (tmp_path / "x.csv").write_text("old")
    gavial.run("export", varied, "-o", "x.csv", "-C", "ftrace_bytes,nothing", status=1)
    assert [path.read_text() for path in tmp_path.glob("x.csv*")] == ["old"]


def test_the_capture_is_not_overwritten(gavial, varied):
    before = (varied / "gavial.dat").read_bytes()
    refused = gavial.run("export", varied, "--format", "csv", "-o", varied / "gavial.dat", status=1)
    assert "part of the capture" in refused.stderr
    assert (varied / "gavial.dat").read_bytes() == before


def test_view_opens_the_page(gavial, varied, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$@" >opening && mv opening opened\n')
    browser.chmod(0o755)
    page = Path(gavial.run("view", varied, env={"BROWSER": browser}).stdout.strip())
    assert page_data(page, "capture")["to"] == 10 * SECOND
    wait_until((tmp_path / "opened").exists, "the browser")
    assert (tmp_path / "opened").read_text() == f"{page.resolve()}\n"


def test_perfetto_amounts_fall_to_zero_and_deltas_reach_back(gavial, varied):
    tracks = perfetto.counter_tracks(exported(gavial, varied, ".pftrace", "--to", "200ms"))

    def points(name):
        return [((time - BOOT_NS) / MS, value) for time, value in tracks[name]]

    assert points("ftrace_bytes CPU 0") == [(0, 10), (1, 0), (100, 10), (101, 0)]
    assert points("Linux_net_rx") == [(0, 1000), (100, 1000), (200, 0)]
    assert points("ftrace_heat") == [(0, 40)]


def test_perfettos_processor_reads_spans_and_flows(gavial, tmp_path):
    made = MadeCapture({"ftrace_calls": {"span_end": "a/c"},
                        "ftrace_ipis": {"meter": "ipi", "measure": "latency"}},
                       resolution_ns=0)
    calls, ipis = made.series("ftrace_calls", TIMING), made.series("ftrace_ipis", TIMING, "wake")
    for start in range(MS, 101 * MS, MS):
        made.span(start + 300, calls, 0, 100, from_cpu=0, tid=7)
        made.span(start + 500, calls, 0, 500, from_cpu=0, tid=7)
        made.span(start + 700, calls, 0, 300, from_cpu=1, tid=8)
        made.span(start + 900, ipis, 1, 50, from_cpu=0)
    made.end(SECOND)

    slices, flows = perfetto.query(
        exported(gavial, made.write(tmp_path / "spans.apc"), ".pftrace"),
        "select dur, count(*) from slice where category = 'ftrace_calls' group by dur",
        """select a.name, b.name, i.ts - o.ts, count(*) from flow
           join slice o on o.id = slice_out join track a on a.id = o.track_id
           join slice i on i.id = slice_in join track b on b.id = i.track_id group by 1, 2, 3""")
    assert slices == [(100, 100), (300, 100), (500, 100)]
    assert flows == [("IPIs CPU 0", "IPIs CPU 1", 50, 100)]


def test_perfettos_processor_reads_a_real_capture(gatord, gavial, load, load_events, cpus):
    with gatord.recording("-E", load_events, "-C", f"{SUM},ftrace_softirq_time", "--resolution",
                          "0", "--scheduler-trace", "yes") as recording:
        fired = load.fire("signal", {cpus[0]: 2000, cpus[1]: 1000})
    capture = recording.folder
    softirqs = gavial.run("report", "--json", capture).json()["counters"]["ftrace_softirq_time"]

    totals, spans, threads = perfetto.query(
        exported(gavial, capture, ".pftrace"),
        f"""select name, sum(value) from counter join counter_track t on t.id = track_id
            where name glob '{SUM} *' group by name""",
        "select ifnull(sum(dur), 0) from slice where category = 'ftrace_softirq_time'",
        "select distinct tid, name from sched join thread using (utid) where upid is not null")
    assert dict(totals) == {f"{SUM} CPU {cpu}": sum for cpu, sum in fired.sum_per_cpu.items()}
    assert spans == [(softirqs["total"],)]
    assert all(dict(threads)[tid] for tid in fired.tids)


def test_perfettos_processor_reads_runs_samples_and_phases(gavial, tmp_path):
    runs, samples, phases, levels = perfetto.query(
        exported(gavial, threads_capture(tmp_path / "threads.apc"), ".pftrace"),
        """select t.name, p.name, end_state, sum(dur) from sched join thread t using (utid)
           join process p using (upid) where tid > 0 group by 1, 3 order by 1, 3""",
        """select t.name, f.name, outer_frame.name, count(*) from perf_sample
           join thread t using (utid) join stack_profile_callsite c on c.id = callsite_id
           join stack_profile_frame f on f.id = c.frame_id
           left join stack_profile_callsite caller on caller.id = c.parent_id
           left join stack_profile_frame outer_frame on outer_frame.id = caller.frame_id
           group by 1, 2 order by 1, 2""",
        """select s.name, tid, count(*), sum(dur) from slice s
           join thread_track t on t.id = track_id join thread using (utid) group by 1 order by 1""",
        """select value from counter join process_counter_track t on t.id = track_id
           where name = 'Queue: Depth' order by ts""")
    assert runs == [("<b>logger", "<b>logger", "S", SECOND), ("server", "server", "R", 6 * SECOND),
                    ("server", "server", "S", SECOND), ("worker", "server", "S", 2350 * MS)]
    assert samples == [("<b>logger", "flush", None, 100), ("server", "parse", "serve", 240),
                       ("server", "render", "serve", 360), ("server", "serve", None, 100),
                       ("worker", "work", None, 235)]
    assert phases == [("<i>drawing", 10, 2, 5 * SECOND), ("loading", 10, 1, 4 * SECOND),
                      ("tick", 10, 10, 0)]
    assert levels == [(0,), (6,), (10.5,), (13.5,)]


def test_a_long_export_shows_its_progress_on_a_terminal(gavial, tmp_path):
    """A reader that takes its time makes the export a long one."""
    made = MadeCapture({"ftrace_steps": {}})
    series = made.series("ftrace_steps")
    for step in range(160_000):
        made.sample(step * MS, series, 0, step)
        made.progress((step + 1) * MS)
    made.end(160 * SECOND)
    argv = [gavial.path, "export", made.write(tmp_path / "long.apc"), "--format", "json"]

    ours, theirs = pty.openpty()
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=theirs,
                          env=os.environ | {"TERM": "xterm"}) as process:
        while not select.select([ours], [], [], 0.05)[0] and process.stdout.read(1 << 18):
            pass
        assert b"Exporting" not in process.stdout.read()
    shown = os.read(ours, 4096) if select.select([ours], [], [], 0)[0] else b""
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"Exporting: \d+% of ", shown) and process.returncode == 0
