"""derived_ counters and running totals, from the kernel to every view."""

import json
import re

import pytest

from harness import events, wait_until
from harness.events import CALLS, CALLS_EVENT, COLLECTORS, OFFSETS, OFFSETS_EVENT
from made_capture import SECOND, TIMING, MadeCapture, overflowing_capture
from test_metrics import serve, values  # noqa: F401
from test_top import top  # noqa: F401

MEAN, BY_OFFSET = "derived_mean", "ftrace_by_offset"


def formula(name, text, **attributes):
    return {"counter": f"derived_{name}", "formula": text, "class": None, "proc": None,
            "per_cpu": None} | attributes


def total_in(name, path, **attributes):
    return {"counter": f"filesystem_{name}", "path": path, "difference": "yes", "class": None,
            "proc": None, "per_cpu": None} | attributes


@pytest.fixture
def formulas(tmp_path):
    return events.write_events(
        tmp_path / "formulas.xml", CALLS_EVENT, OFFSETS_EVENT,
        dict(counter=BY_OFFSET, tracepoint="syscalls/sys_enter_fadvise64", arg="len",
             group_by="offset", filter="fd == -1"),
        formula("mean", f"{OFFSETS} / {CALLS}", per_cpu="yes"),
        formula("twice", MEAN, multiplier="2"),
        formula("share", f"100 * {BY_OFFSET} / {CALLS}"),
        formula("rate", f"{CALLS} / elapsed_s"),
        formula("none", f"{CALLS} / ({CALLS} - {CALLS})"))


def report(gavial, folder, *flags):
    return gavial.run("report", "--json", "--strict", *flags, folder).json()


@pytest.mark.parametrize("flags", [*COLLECTORS.values(), [], ["--forward-raw"]],
                         ids=[*COLLECTORS, "auto", "raw"])
def test_a_formula_is_that_of_the_totals(gatord, gavial, load, cpus, formulas, flags):
    names = "derived_twice,derived_share,derived_rate,derived_none"
    with gatord.recording("-E", formulas, "-C", names, *flags) as recording:
        load.fire("fadvise", {cpus[0]: 300}, "--value", 10)
        load.fire("fadvise", {cpus[1]: 100}, "--value", 3)
    result = report(gavial, recording.folder)
    counters = result["counters"]
    assert counters[CALLS]["total"] == 400
    assert counters[MEAN]["value"] == 8.25 and counters["derived_twice"]["value"] == 16.5
    assert [counters[MEAN]["per_cpu"][cpu] for cpu in cpus] == [10, 3]
    assert {series["group"]: series["value"] for series in counters["derived_share"]["series"]
            if series["value"]} == {None: 100, "10": 75, "3": 25}
    assert counters["derived_rate"]["value"] == pytest.approx(counters[CALLS]["rate"])
    assert counters["derived_none"]["value"] is None
    text = gavial.run("report", recording.folder).stdout
    assert re.search(rf"^{MEAN} +8\.25 ", text, re.M) and re.search("none +no value", text)

    plain = {(value.cpu, value.value) for value in recording.capture.values(MEAN)}
    assert plain == (set() if "--forward-raw" in flags
                     else {(cpus[0], 10_000_000), (cpus[1], 3_000_000)})
    assert not recording.capture.values("derived_none")


def test_a_plain_client_gets_a_level_in_fixed_point(gatord, formulas):
    client = gatord.serve("-E", formulas).connect()
    entry = client.request("events").find(".//event[@counter='derived_twice']").attrib
    assert (entry["class"], entry["multiplier"]) == ("absolute", "0.000001")
    assert "formula" not in entry and "derived_twice" in client.available()


def test_stat_and_watch(gavial, load, cpus, formulas):
    command = load.argv("fadvise", {cpus[0]: 50}, "--value", 7)
    stat = gavial.run("stat", "-E", formulas, "-C", f"{MEAN},{CALLS}", "--json", "--", *command)
    assert {row["name"]: row["value"] for row in stat.json()["stat"]["counters"]} == {
        MEAN: 7, CALLS: 50}

    watch = gavial.start("watch", "-E", formulas, "-C", "derived_twice", "--above", 13, "-n", 1,
                         "--json", "100ms")
    wait_until(lambda: load.fire("fadvise", {cpus[0]: 5}, "--value", 7) and '"value"' in
               watch.stdout, "the watch to fire")
    watch.wait()
    assert json.loads(watch.stdout.splitlines()[0])["value"] == 14


@pytest.mark.parametrize("name", ["pmu_clock", "derived_clock"])
def test_watch_does_not_judge_an_interval_that_lacks_a_reading(gavial, tmp_path, name):
    path = events.write_events(
        tmp_path / "clock.xml", formula("clock", "pmu_clock"),
        {"counter": "pmu_clock", "pmu": "cpu-clock", "class": "delta", "proc": "no"})
    watch = gavial.run("watch", "-E", path, "-C", name, "--below", 10**15, "-n", 1, "--json",
                       "300ms")
    assert json.loads(watch.stdout.splitlines()[0])["time_ns"] >= 600_000_000


def test_top(top, load, cpus, formulas):  # noqa: F811
    terminal = top("-E", formulas, "-C", "derived_twice", "200ms")
    wait_until(lambda: load.fire("fadvise", {cpus[0]: 5}, "--value", 7)
               and re.search(r"^derived_twice +14", terminal.screen, re.M), lambda: terminal.screen)
    assert terminal.quit() == 0


def test_metrics(serve, load, cpus, formulas):  # noqa: F811
    daemon = serve([MEAN, "derived_share"], "-E", formulas)
    assert values(daemon, "gavial_derived_mean") == {}
    load.fire("fadvise", {cpus[0]: 30}, "--value", 10)
    load.fire("fadvise", {cpus[0]: 10}, "--value", 2)
    wait_until(lambda: values(daemon, "gavial_derived_mean") == {f'cpu="{cpus[0]}"': 8}, "8")
    wait_until(lambda: values(daemon, "gavial_derived_share") == {
        "": 100, 'group="10"': 75, 'group="2"': 25}, "the shares")


def test_metrics_name_a_formulas_groups(serve, load, cpus, tmp_path):  # noqa: F811
    path = events.write_events(
        tmp_path / "named.xml",
        dict(counter="ftrace_errors", tracepoint="syscalls/sys_exit_fadvise64", group_by="ret"),
        formula("errors", "min(ftrace_errors, 1)"), formula("bad", "min(ftrace_errors[EBADF], 1)"))
    daemon = serve(["derived_errors", "derived_bad"], "-E", path)
    load.fire("fadvise", {cpus[0]: 3})
    wait_until(lambda: values(daemon, "gavial_derived_bad") == {"": 1}, "the errors")
    assert values(daemon, "gavial_derived_errors")['group="-9",group_name="EBADF"'] == 1


def test_groups_by_name_and_beyond_max_groups(gavial, tmp_path):
    folder = overflowing_capture(tmp_path / "made.apc")
    result = report(gavial, folder)
    counters = result["counters"]
    assert (counters["derived_read"]["value"], counters["derived_write"]["value"]) == (12, None)
    assert {s["group"]: s["value"] for s in counters["derived_each"]["series"]} == {
        None: 6, "0": 4, "1": None, "other": None}
    assert result["verdict"]["remarks"] == ["derived_write: ftrace_bytes had no group called write"]
    assert report(gavial, folder, "--to", "1s")["counters"]["derived_write"]["value"] == 0


@pytest.mark.parametrize("build, name, attributes, is_complete", [
    ("gavial-0.1.0", "filesystem_x", {"path": "/x", "difference": "yes"}, False),
    ("gavial-0.1.0", "ftrace_x", {"arg": "n", "residency": "yes", "class": "absolute"}, False),
    ("gavial-0.1.0", "ftrace_x", {"level_down": "a/c", "class": "absolute"}, False),
    ("gavial-0.1.0", "ftrace_x", {"arg": "n", "histogram": "yes"}, True),
    ("20250101", "filesystem_x", {"path": "/x", "difference": "yes"}, False),
])
def test_an_attribute_that_the_daemon_did_not_know(gavial, tmp_path, build, name, attributes,
                                                   is_complete):
    for maker in build, "gavial-0.2.0":
        made = MadeCapture({name: attributes}, build=maker)
        made.sample(0, made.series(name), 0, 5)
        made.end(SECOND)
        text = gavial.run("report", made.write(tmp_path / f"{maker}.apc")).stdout
        assert (f"{name}: this gatord does not know" in text) == (maker == build)
        assert ("Complete:" in text) == (is_complete or maker != build)


def test_checks(gatord, tmp_path):
    cases = {
        "derived_a": (formula("a", "derived_b + 1"), "cycle: derived_a needs derived_b needs"),
        "derived_b": (formula("b", "derived_a"), "cycle"),
        "derived_c": (formula("c", "Linux_net_rxx"), "did you mean Linux_net_rx?"),
        "derived_d": (formula("d", "1 +"), "formula: expected a name, a number or ( at the end"),
        "derived_e": (formula("e", None), "needs a formula"),
        "derived_f": (formula("f", "1", group_by="x"), "put group_by on those"),
        "derived_g": (formula("g", "filesystem_gone"), "it needs filesystem_gone: cannot read"),
        "derived_h": (formula("h", "1 / elapsed"), "elapsed_s or elapsed_ns"),
        "derived_i": (formula("i", "1", **{"class": "delta"}), "remove class"),
        "ftrace_j": (dict(counter="ftrace_j", formula="1"), "starts with derived_"),
        "ftrace_k": (dict(CALLS_EVENT, counter="ftrace_k", difference="yes"), "filesystem_"),
        "filesystem_gone": (total_in("gone", tmp_path / "gone"), "cannot read"),
        "filesystem_l": (total_in("l", "/", **{"class": "absolute"}), "remove class"),
        "filesystem_m": (total_in("m", "/", wraps_at="32 bits"), "such as 0x100000000"),
    }
    path = events.write_events(tmp_path / "bad.xml", *(entry for entry, _ in cases.values()),
                               total_in("n", "/proc/stat", regex="^ctxt"))
    output = gatord.run("-E", path, "--check", status=1).stdout
    assert re.search("^warning .*with no group in the regex", output, re.M)
    for name, (_, words) in cases.items():
        assert re.search(rf"^faulty +{name} .*{re.escape(words)}", output, re.M), name


def test_a_running_total_survives_a_wrap_and_a_reset(gatord, tmp_path):
    file = tmp_path / "total"

    def write(text):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(file)

    write(f"n={2**32 - 100}\n")
    path = events.write_events(tmp_path / "total.xml", total_in("t", file, regex="n=([0-9]+)"))
    client = gatord.serve("-E", path).connect()
    client.start(["filesystem_t"])
    client.read_until(lambda capture: capture.values("filesystem_t"))
    for number, total in (2**32 - 40, 60), (10, 110), (3, 113):
        write(f"n={number}\n")
        client.read_until(lambda capture: capture.total("filesystem_t") >= total)
    write("n=10\n")
    assert client.stop().total("filesystem_t") == 120


@pytest.fixture
def made(tmp_path):
    """A span carries 10 bytes in the first second, there is none in the next, and then 0.5."""
    capture = MadeCapture({
        "ftrace_bytes": {}, "ftrace_spans": {"span_end": "a/c"},
        "derived_each": {"formula": "ftrace_bytes / ftrace_spans.count", "class": "absolute",
                         "per_cpu": "no"},
        "derived_speed": {"formula": "ftrace_bytes / elapsed_s", "class": "absolute"},
        "Linux_net_rx": {"class": "delta", "per_cpu": "no"},
        "derived_net": {"formula": "Linux_net_rx", "class": "absolute"}})
    capture.series("Linux_net_rx")
    size, spans = capture.series("ftrace_bytes"), capture.series("ftrace_spans", TIMING)
    for second, (total, count) in enumerate([(10, 1), (0, 0), (2, 4)]):
        capture.sample(second * SECOND, size, 0, total)
        for _ in range(count):
            capture.span(second * SECOND, spans, 1, 1000)
        capture.progress((second + 1) * SECOND)
    capture.end(3 * SECOND)
    return capture.write(tmp_path / "made.apc")


def test_a_narrowed_report(gavial, made):
    counters = report(gavial, made, "--from", "1s")["counters"]
    assert (counters["derived_each"]["value"], counters["derived_speed"]["value"]) == (0.5, 1)
    text = gavial.run("report", made, "--cpu", 0).stdout
    assert re.findall(r"^(derived_\w+) .*could not be narrowed", text, re.M) == ["derived_net"]


@pytest.mark.parametrize("flags, rows", [
    (["--bin", "1s"], [(0, 10), (2, 0.5)]),
    (["--bin", "3s"], [(0, 2.4)]),
    (["--bin", "5s", "--from", "1s"], [(1, 0.5)]),
    (["--bin", "5s", "--to", "2s"], [(0, 10)]),
    ([], [(0.1, 10), (2.1, 0.5)]),
])
def test_each_bin_of_an_export_has_its_own_value(gavial, made, flags, rows):
    lines = gavial.run("export", made, "--format", "json", "-C", "derived_each", *flags).stdout
    assert [(row["time_ns"] / SECOND, row["value"])
            for row in map(json.loads, lines.splitlines())] == rows
    table = gavial.run("export", made, "--format", "csv", "-C", "derived_each", *flags).stdout
    assert [float(line.split(",")[-1]) for line in table.split()[1:]] == [v for _, v in rows]


def test_a_total_with_nothing_to_count_from_is_incomplete(gatord, gavial, tmp_path):
    (tmp_path / "total").write_text("other=1\n")
    path = events.write_events(tmp_path / "total.xml",
                               total_in("t", tmp_path / "total", regex="n=([0-9]+)"))
    with gatord.recording("-E", path, "-C", "filesystem_t") as recording:
        pass
    assert "matches nothing" in gavial.run("report", "--strict", recording.folder, status=3).stdout


def test_a_formula_may_stand_far_before_its_input(gatord, gavial, load, cpus, tmp_path):
    between = [formula(f"unused{i}", "1") for i in range(600)]
    path = events.write_events(tmp_path / "far.xml", formula("first", f"2 * {CALLS}"), *between,
                               CALLS_EVENT)
    with gatord.recording("-E", path, "-C", "derived_first") as recording:
        load.fire("fadvise", {cpus[0]: 300})
    counters = report(gavial, recording.folder)["counters"]
    assert counters["derived_first"]["value"] == 2 * counters[CALLS]["total"] >= 600
