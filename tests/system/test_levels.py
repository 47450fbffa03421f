"""What is in flight, residency, and counters that take their CPU from a field."""

import re

import pytest

from harness import events, need_tool, wait_until
from harness.events import COLLECTORS
from test_metrics import serve, total, values  # noqa: F401

UP = dict(tracepoint="syscalls/sys_enter_fadvise64", filter="fd == -1")
DOWN, DOWN_FILTER = "signal/signal_generate", "sig == 23 && errno == 77"
EVERY_COLLECTOR = pytest.mark.parametrize("flags", [*COLLECTORS.values(), [], ["--forward-raw"]],
                                          ids=[*COLLECTORS, "auto", "raw"])


def level(name, **attributes):
    return {"counter": f"ftrace_{name}", "class": "absolute", "proc": None,
            "per_cpu": None} | attributes


def series_of(result, name, part=None):
    return {series["group"]: series for series in result["counters"][name]["series"]
            if series["part"] == part}


def report(gavial, folder):
    return gavial.run("report", "--json", "--strict", folder).json()


@EVERY_COLLECTOR
def test_known_levels(gatord, gavial, load, cpus, tmp_path, flags):
    (tmp_path / "first").write_text("5\n")
    entries = [
        level("depth", **UP, level_down=DOWN, level_down_filter=DOWN_FILTER),
        level("on_cpu", **UP, span_end=DOWN, span_end_filter=DOWN_FILTER, in_flight="yes",
              per_cpu="yes"),
        level("about", **UP, arg="len", cpu_field="offset", **{"class": "incident"}),
        level("stay", **UP, arg="offset", residency="yes", initial_path=tmp_path / "first"),
    ]
    path = events.write_events(tmp_path / "levels.xml", *entries)
    names = ",".join(entry["counter"] for entry in entries)
    with gatord.recording("-E", path, "-C", names, *flags) as recording:
        load.fire("signal", {cpus[0]: 2}, "--value", 77)
        load.fire("fadvise", {cpus[0]: 30}, "--value", cpus[1])
        load.fire("fadvise", {cpus[1]: 10}, "--value", cpus[0])
        load.fire("signal", {cpus[1]: 25}, "--value", 77)
    result = report(gavial, recording.folder)

    depth = series_of(result, "ftrace_depth")[None]
    assert [depth[name] for name in ("min", "max", "last", "samples")] == [0, 40, 15, 66]
    assert series_of(result, "ftrace_depth", "unmatched_ends")[None]["total"] == 2
    assert [value.value for value in recording.capture.values("ftrace_depth")] == [
        *range(40), *range(40, 14, -1)]
    assert [series_of(result, "ftrace_on_cpu")[None]["per_cpu"][cpu] for cpu in cpus] == [30, 0]
    assert [result["counters"]["ftrace_about"]["per_cpu"][cpu] for cpu in cpus] == [10, 30]

    assert set(series_of(result, "ftrace_stay")) == {"unknown", "5", *map(str, cpus)}
    assert result["counters"]["ftrace_stay"]["total"] == result["capture"]["duration_ns"]
    assert re.search(r"^ftrace_stay\[5\] +[\d.]+ [mun]?s +[\d.]+%$",
                     gavial.run("report", recording.folder).stdout, re.M)


@pytest.mark.parametrize("collector", ["pages", "perf"])
def test_running_calls(gatord, gavial, load, local, cpus, tmp_path, collector):
    function = f"{local.programs['load']}:load_recurse"
    path = events.write_events(tmp_path / "calls.xml",
                               level("calls", function=function, in_flight="yes"))
    with gatord.recording("-E", path, "-C", "ftrace_calls", *COLLECTORS[collector]) as recording:
        load.fire("recurse", {cpus[0]: 2}, "--depth", 3)
    assert [value.value for value in recording.capture.values("ftrace_calls")] == [
        0, 1, 2, 3, 2, 1, 0, 1, 2, 3, 2, 1, 0]


def test_calls_that_are_left_by_a_jump_spoil_the_level(gavial, local, tmp_path):
    (tmp_path / "p.c").write_text("""#include <setjmp.h>
        jmp_buf back;
        void leave(int really) { if (really) longjmp(back, 1); }
        int main(void) { for (volatile int i = 0; i < 5; i++) if (!setjmp(back)) leave(1); }""")
    local.run(need_tool("gcc"), "-o", tmp_path / "p", tmp_path / "p.c")
    path = events.write_events(tmp_path / "calls.xml",
                               level("calls", function=f"{tmp_path}/p:leave", in_flight="yes"))
    verdict = gavial.run("stat", "--json", "-E", path, "-C", "ftrace_calls",
                         "--", tmp_path / "p").json()["verdict"]
    assert [(p["kind"], p["count"]) for p in verdict["problems"]] == [("hidden", 4)]
    assert "had not returned" in str(verdict["remarks"])


def test_stat_takes_levels_and_formulas_over_one_time(gavial, load, cpus, tmp_path):
    path = events.write_events(
        tmp_path / "e.xml", level("up", **UP, level_down=DOWN, level_down_filter=DOWN_FILTER),
        {"counter": "derived_up", "formula": "ftrace_up", "class": None, "proc": None,
         "per_cpu": None})
    rows = gavial.run("stat", "--json", "-E", path, "-C", "ftrace_up,derived_up", "--",
                      *load.argv("fadvise", {cpus[0]: 1})).json()["stat"]["counters"]
    assert 0 < rows[0]["value"] == pytest.approx(rows[1]["value"])


def test_residency_of_a_file_and_of_a_regex(gatord, gavial, load, cpus, tmp_path):
    (tmp_path / "mode").write_text("7\n")
    path = events.write_events(
        tmp_path / "stay.xml",
        level("", counter="filesystem_mode", path=tmp_path / "mode", residency="yes"),
        level("text", enable=DOWN, regex=events.SUM_EVENT["regex"], residency="yes"))
    with gatord.recording("-E", path, "-C", "filesystem_mode,ftrace_text") as recording:
        load.fire("signal", {cpus[0]: 1}, "--value", -3)
    result = report(gavial, recording.folder)
    for name, group in ("filesystem_mode", "7"), ("ftrace_text", "-3"):
        assert series_of(result, name)[group]["total"] > 0
        assert result["counters"][name]["total"] == result["capture"]["duration_ns"]
    assert recording.capture.total("filesystem_mode_other") == result["capture"]["duration_ns"]


def test_metrics(serve, load, cpus, tmp_path):  # noqa: F811
    path = events.write_events(
        tmp_path / "levels.xml", level("stay", **UP, arg="offset", residency="yes"),
        level("depth", **UP, level_down=DOWN, level_down_filter=DOWN_FILTER))
    daemon = serve(["ftrace_stay", "ftrace_depth"], "-E", path)
    load.fire("fadvise", {cpus[0]: 4}, "--value", 9)
    wait_until(lambda: total(daemon, "gavial_ftrace_depth") == 4, "the level")
    wait_until(lambda: values(daemon, "gavial_ftrace_stay_seconds_total").get('group="9"'), "time")


def test_the_greatest_unsigned_value_may_be_skipped(gatord, tmp_path):
    entry = level("stay", **UP, arg="len", residency="yes", residency_skip=str(2**64 - 1))
    output = gatord.run("-E", events.write_events(tmp_path / "skip.xml", entry), "--check").stdout
    assert re.search(r"^ok +ftrace_stay\b", output, re.M)


def test_checks(gatord, tmp_path):
    cases = {
        "in_flight needs span_end or function": dict(UP, in_flight="yes"),
        "would count both up and down": dict(UP, level_down=UP["tracepoint"]),
        "names signal/signal_generate twice": dict(UP, level_down=f"{DOWN}, {DOWN}"),
        "did you mean signal/signal_generate": dict(UP, level_down="signal:signal_generat"),
        'has no field "len"': dict(UP, level_down=DOWN, arg="len"),
        "is a level; remove class": dict(UP, level_down=DOWN, **{"class": "delta"}),
        "level_down and span_end cannot": dict(UP, level_down=DOWN, span_end=DOWN),
        'has no field "cpu_id"': dict(UP, arg="len", cpu_field="cpu_id"),
        'needs class="absolute"': dict(UP, arg="len", residency="yes", **{"class": "delta"}),
        "residency needs arg or": dict(UP, residency="yes"),
        "must be one integer": dict(UP, arg="len", residency="yes", residency_skip="idle"),
        "has no thread": dict(UP, arg="len", residency="yes", proc="yes"),
        "needs per_cpu": dict(UP, arg="len", initial_path="/sys/${cpu}"),
    }
    path = events.write_events(tmp_path / "bad.xml", *(
        level(f"bad{number}", **entry) for number, entry in enumerate(cases.values())))
    output = gatord.run("-E", path, "--check", status=1).stdout
    for number, words in enumerate(cases):
        assert re.search(rf"^faulty +ftrace_bad{number} .*{re.escape(words)}", output, re.M), words
    for name in "ftrace_block_queue_depth", "ftrace_cpu_idle_residency", "derived_ipc":
        assert re.search(rf"^(ok +{name}$|absent +{name} +\w)", output, re.M)
