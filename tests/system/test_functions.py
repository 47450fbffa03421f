"""gavial functions, by uprobe. Kernel functions are tested in the guests."""

import re
import shutil

import pytest

from harness.analyses import analysing
from harness.programs import Totals

SLEEP_NS = 2_000_000


@pytest.fixture
def program(load, tmp_path):
    """A copy of the load, which nothing else on the machine runs."""
    load.path = shutil.copy(load.path, tmp_path / "a & <b>")
    return load


def recurse(program, counts, depth, sleep_ns=SLEEP_NS):
    return program.argv("recurse", counts, "--depth", depth, "--sleep-us", sleep_ns // 1000)


@pytest.mark.parametrize("scope", [[], ["-a"]], ids=["command", "machine"])
def test_recursion_gives_the_exact_count_and_nested_times(gavial, program, cpus, tracing, scope):
    before = tracing.snapshot()
    report = gavial.run("functions", "--json", *scope, f"{program.path}:load_recurse",
                        "--", *recurse(program, {cpu: 10 for cpu in cpus}, depth=4)).json()
    row, = report["functions"]["rows"]
    assert row["count"] == 80 and row["unmatched_begins"] == row["unmatched_ends"] == 0
    assert row["min_ns"] >= SLEEP_NS * 0.99 and row["max_ns"] >= 4 * SLEEP_NS * 0.99
    assert 20 * (1 + 2 + 3 + 4) * SLEEP_NS * 0.99 <= row["total_ns"] <= 2 * 4 * report["to_ns"]
    assert report["verdict"]["complete"] and tracing.snapshot() == before


def test_timestamps_list_the_first_calls_in_the_order_of_their_start(gavial, program, cpus):
    process = gavial.run("functions", "--json", "--timestamps", 4, "--ticks",
                         f"{program.path}:load_recurse",
                         "--", *recurse(program, {cpus[0]: 5}, depth=3))
    result = process.json()["functions"]
    row, = result["rows"]
    outer, middle, inner, following = calls = row["calls"]
    assert [call["index"] for call in calls] == [0, 1, 2, 3]
    assert {call["tid"] for call in calls} == Totals(process.stderr).tids
    assert outer["duration_ns"] > middle["duration_ns"] > inner["duration_ns"]
    assert middle["delta_ns"] == middle["time_ns"] - outer["time_ns"] >= SLEEP_NS * 0.99
    assert following["time_ns"] >= outer["time_ns"] + outer["duration_ns"]
    if result["timer_hz"]:
        assert row["ticks"]["total"] == pytest.approx(row["total_ns"] * result["timer_hz"] / 1e9,
                                                      abs=1)


def test_returns_that_the_kernel_drops_are_reported(gavial, program, cpus):
    """The kernel follows only 64 nested returns of one thread."""
    report = gavial.run("functions", "--json", "--strict", "--return-probes",
                        f"{program.path}:load_recurse",
                        "--", *recurse(program, {cpus[0]: 2}, depth=100, sleep_ns=0),
                        status=3).json()
    row, = report["functions"]["rows"]
    assert (row["count"], row["unmatched_begins"]) == (2 * 64, 2 * 36)
    assert [p["kind"] for p in report["verdict"]["problems"]] == ["missed_probes"]


def test_only_the_command_is_counted(gavial, program, cpus):
    other = program.start("recurse", "--depth", 1, "--sleep-us", 500, f"{cpus[1]}:1000000")
    report = gavial.run("functions", "--json", f"{program.path}:load_recurse",
                        "--", *recurse(program, {cpus[0]: 25}, depth=1)).json()
    assert report["functions"]["rows"][0]["count"] == 25 and other.returncode is None


def test_the_table_is_also_in_the_report(gavial, program, cpus, tmp_path):
    name = "./a & <b>:load_recurse"
    text = gavial.run("functions", "-d", "-o", "run.apc", name, "libc:getpriority",
                      "--", *recurse(program, {cpus[0]: 3}, depth=2), cwd=tmp_path).stdout
    table = re.search(r"^FUNCTION +COUNT +MIN_usecs +MAX_usecs +TOTAL_usecs +AVG_usecs"
                      r" +P50_usecs +P99_usecs\n"
                      rf"{name} +6( +[\d.]+){{6}}\nlibc:getpriority +0( +-){{4}}\n"
                      r"Run of [\d.]+ s, by CLOCK_MONOTONIC_RAW", text, re.M)
    assert table and f"function = {name}\n" in text, text
    assert table[0] in gavial.run("report", tmp_path / "run.apc").stdout


def test_a_tcp_daemon_takes_probes_only_when_allowed(gavial, gatord, program, cpus):
    name = f"{program.path}:load_recurse"
    strict = gatord.serve()
    refusal = gavial.run("functions", "--target", strict.target, name, "1", "1", status=1)
    assert "--allow-definitions" in refusal.stderr

    daemon = gatord.serve("--allow-definitions")
    with analysing(gavial, "functions", "--target", daemon.target, name) as run:
        program.fire("recurse", {cpus[0]: 7}, "--depth", 2)
    assert run.result["rows"][0]["count"] == 14


def test_bad_names_are_explained(gavial, program):
    def refusal(name):
        return gavial.run("functions", name, "--", "true", status=1).stderr

    assert "has no function no_such" in refusal(f"{program.path}:no_such")
    assert "/no/such:main is not available" in refusal("/no/such:main")
    assert "has no function" in refusal(f"{program.path}:main x=@0")
    assert "name a kernel function" in gavial.run("functions", status=2).stderr
