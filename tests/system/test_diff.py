"""gavial diff and --fail-if: on made captures, and on loads whose totals are known."""

import random
import re
import statistics

import pytest

from harness import BUILD
from harness.events import SUM
from made_capture import (ESTIMATED, HOSTILE_GROUP, LEVEL, LOG, LOST_EVENTS, MS, SECOND, TIMING,
                          MadeCapture, cstrings, packed)
from made_scheduler import LOST_SCHEDULER, MadeScheduler

OK, UNDECIDED, USAGE, INCOMPLETE, FAILED = range(5)
RISE = "ftrace_x.total > +10%"
WAKEUPS = "ftrace_wakeup_latency"
SPANS = {"span_end": "a/c", "group_by": "x"}


@pytest.fixture
def save(tmp_path):
    folders = []

    def write(made, duration=SECOND):
        made.end(duration)
        folders.append(made.write(tmp_path / f"{len(folders)}.apc"))
        return folders[-1]

    return write


def amount(total, cpus=2, **attributes):
    """`total` may map groups to their totals."""
    groups = total if isinstance(total, dict) else {"": total}
    made = MadeCapture({"ftrace_x": attributes | ({} if "" in groups else {"group_by": "x"})}, cpus)
    for group, value in groups.items():
        made.sample(0, made.series("ftrace_x", group=group), 0, value)
    return made


def spans(durations):
    made = MadeCapture({"ftrace_t": SPANS})
    series = made.series("ftrace_t", TIMING, "NET_RX")
    for duration in durations:
        made.span(0, series, 0, duration)
    return made


def changes(result):
    return {row["figure"]: row for row in result["changes"]}


def means(row):
    return row["before"]["mean"], row["after"]["mean"]


def judge(gavial, operands, limit, status, command="diff"):
    """Returns the messages."""
    run = gavial.run(command, "--json", *operands, "--fail-if", limit, status=status)
    result, = run.json()["limits"]
    assert result["result"] == {OK: "ok", UNDECIDED: "undecided", FAILED: "failed"}[status]
    return run.stderr


def test_a_real_rise_of_3_percent_passes_and_one_of_30_fails(gavial, load, load_events, cpus,
                                                             tmp_path):
    for count in 1000, 1030, 1300:
        gavial.run("record", "-E", load_events, "-C", SUM, "--scheduler-trace", "no",
                   "-o", tmp_path / str(count), "--",
                   *load.argv("signal", {cpus[0]: count}, "--value", 1))
    limit = ["--fail-if", f"{SUM}.total > +10%"]
    run = gavial.run("diff", tmp_path / "1000", tmp_path / "1030", *limit)
    assert re.search(r"> \+10% +1,000 +1,030 +\+3.0% +ok$", run.stdout)
    run = gavial.run("diff", tmp_path / "1000", tmp_path / "1300", *limit, status=FAILED)
    assert re.search(r"> \+10% +1,000 +1,300 +\+30.0% +FAILED$", run.stdout)
    assert "from 1,000 to 1,300" in run.stderr


@pytest.mark.parametrize("before, after, limit, status", [
    (1000, 1100, RISE, OK),
    (1000, 1100, "ftrace_x>=+10%", FAILED),
    (1000, 1101, "FTRACE_X.rate > + 10 %", FAILED),
    (1000, 899, "ftrace_x < -10%", FAILED),
    (1000, 1000, "ftrace_x > -10%", FAILED),
    (-1000, -800, RISE, FAILED),
    (0, 0, "ftrace_x >= +10%", OK),
    (0, 1, "ftrace_x > +1000000%", FAILED),
    (1000, 1500, "ftrace_x > +500", OK),
    (1000, 1501, "ftrace_x > +500", FAILED),
    (9000, 2048, "ftrace_x > 2*1024", OK),
    (0, -6, "ftrace_x < (-5)", FAILED),
    (10**13, 10**13 + 1, "ftrace_x > 1e13", FAILED),
    (10, 20, "ftrace_x / elapsed_s / 2 > 9.9", FAILED),
    (10, 0, "1 / ftrace_x > 5", UNDECIDED),
    (10, 10, "ftrace_x > 10%", UNDECIDED),
    (10, 10, "ftrace_x > 2ms", UNDECIDED),
    (10, 10, "ftrace_x + 1 > 2ms", UNDECIDED),
    (10, 10, "ftrace_x / elapsed_ns > 2ms", UNDECIDED),
    (10, 10, "ftrace_x * 1ms / elapsed_ns > 2ms", UNDECIDED),
    (10, 10, "ftrace_x * 1ms / elapsed_ns > 9ms / 1s", FAILED),
    (10, 10, "ftrace_x * 1ms / elapsed_s > 9ms", FAILED),
    (10, 10, "5 + elapsed_ns / ftrace_x > 101ms", OK),
    (10, 10, "ftrace_x.p99 > 5", UNDECIDED),
    (10, 10, "process.cpu > 5", UNDECIDED),
    ({"a": 5}, {"a": 5, "b": 1}, "ftrace_x[b] > +10%", UNDECIDED),
    ({"a": 5}, {"a": 5, "b": 1}, "ftrace_x[B] > 0", FAILED),
    ({"a": 5, "b": 1}, {"a": 5}, "ftrace_x[b] > 5", UNDECIDED),
    ({"a": 5, "b": 1}, {"a": 5, "other": 9}, "ftrace_x[b] > 5", UNDECIDED),
    ({}, {}, "ftrace_x > 0", OK),
])
def test_limits(gavial, save, before, after, limit, status):
    judge(gavial, [save(amount(before)), save(amount(after))], limit, status)


def wakeups(still_waiting=0):
    """One wake-up of 5 us, whose timer was 2 us late; and perhaps one that never ends."""
    made = MadeCapture({WAKEUPS: {"span_end": "a/c"}})
    made.name_task(7, "loop")
    made.name_task(8, "hog")
    for part, duration in ("", 5000), ("timer_total", 7000):
        made.span(0, made.series(WAKEUPS, TIMING, part=part), 0, duration)
    if still_waiting:
        loop, hog = (1, 7, 19, "loop"), (1, 8, 9, "")
        wait = 0, 1, *loop, *hog, 0, 0, 1, 2000, 0, 1, *hog, still_waiting, 1, 0, still_waiting
        made.hit(900 * MS, made.series(WAKEUPS, LOG, part="worst"), 0, 7, cstrings(*map(str, wait)))
    return made


def test_a_part_that_is_timed_has_a_distribution(gavial, save):
    folder = save(wakeups())
    for limit, status in [("max > 6999ns", FAILED), ("max > 7us", OK), ("count > 0", FAILED),
                          ("mean >= 7us", FAILED), ("p99 > 8us", OK)]:
        judge(gavial, [folder], f"{WAKEUPS}.timer_total.{limit}", status, "report")
    judge(gavial, [folder], f"{WAKEUPS}.timer_total > 6us", FAILED, "report")


def test_a_thread_that_starves_until_the_end_keeps_no_limit(gavial, save):
    folder = save(wakeups(still_waiting=800 * MS))
    for limit, status in [("max > 1ms", UNDECIDED), ("max > 800ms", OK), ("max > 4us", FAILED),
                          ("timer_total.max > 800ms", UNDECIDED)]:
        judge(gavial, [folder], f"{WAKEUPS}.{limit}", status, "report")
    judge(gavial, [save(wakeups()), folder], f"{WAKEUPS}.max > +10%", UNDECIDED)


def test_latency_names_a_task_that_never_switched(gavial, save):
    wait, = gavial.run("latency", "--json", save(wakeups(MS))).json()["latency"]["worst"]
    assert wait["waker"]["name"] == wait["causes"][0]["name"] == "hog"


def test_latency_refuses_a_program_and_a_name_that_matches_nothing(gavial, save):
    folder = save(wakeups())
    gavial.run("latency", "--comm", "loop", folder)
    assert "no thread" in gavial.run("latency", "--comm", "lop", folder, status=1).stderr
    program = folder.with_suffix("")
    gavial.run("latency", program)
    program.touch(0o755)
    for command in "latency", "profile":
        assert "put -- before it" in gavial.run(command, program, status=USAGE).stderr


def test_units_and_multipliers(gavial, save):
    one = save(amount(10, multiplier="0.1", units="ms"))
    more = save(amount(1100, multiplier="0.001", units="ms"))
    assert 'multiplier="0.1"' in judge(gavial, [one, more], RISE, OK)
    judge(gavial, [one, more], "ftrace_x > 1099us", FAILED)
    judge(gavial, [one, more], "ftrace_x > 1100us", OK)
    assert "is in ms" in judge(gavial, [one, more], "2 * ftrace_x > 1s", UNDECIDED)
    assert "different units" in judge(gavial, [one, save(amount(1, units="B"))], RISE, UNDECIDED)

    made = MadeCapture({"ftrace_heat": {"class": "absolute", "multiplier": "-0.5"}})
    heat = made.series("ftrace_heat", LEVEL)
    made.sample(0, heat, 0, 10)
    made.sample(750 * MS, heat, 0, 50)
    folder = save(made)
    found = changes(gavial.run("diff", "--json", folder, folder).json())
    assert {row["member"]: row["after"]["mean"] for row in found.values()} == {
        "mean": -10, "min": -25, "max": -5, "last": -25}


def test_a_percentile_is_known_only_to_its_bucket(gavial, save):
    fine = save(spans([1000] * 90 + [2 * MS + 1] * 9 + [9 * MS]))
    figure = "ftrace_t[NET_RX].p99"
    for bound, status in ("1.9ms", FAILED), ("2ms", UNDECIDED), ("2.1ms", OK):
        judge(gavial, [fine], f"{figure} > {bound}", status, "report")
    judge(gavial, [fine], f"{figure} - ftrace_t.min > 1.999ms", UNDECIDED, "report")
    judge(gavial, [fine], "ftrace_t.max > 9ms", OK, "report")

    # An older daemon's ten spans, all in the octave from 1,024 ns.
    made = MadeCapture({"ftrace_t": SPANS})
    made.messages.append(packed(4, 0, made.series("ftrace_t", TIMING, "NET_RX"), 0, -1, 0,
                                15_000, 1100, 2000, 1, 10))
    coarse = save(made)
    for bound, status in (1099, FAILED), (1200, UNDECIDED), (1900, UNDECIDED), (2000, OK):
        judge(gavial, [coarse], f"ftrace_t.p50 > {bound}", status, "report")
    sides = [coarse, save(spans([1800] * 10))]
    assert "only known to lie" in judge(gavial, sides, "ftrace_t.p50 > +10%", UNDECIDED)
    found = changes(gavial.run("diff", "--json", *sides).json())
    assert found["ftrace_t.p50"]["verdict"] == "noise"


def test_what_is_missing_or_inexact_never_passes(gavial, save):
    def harmed(kind, text=""):
        made = amount(1000)
        made.notice(kind, 0, MS, 3, 0, text)
        return save(made)

    whole, lossy = save(amount(1000)), harmed(LOST_EVENTS)
    for sides in [whole, lossy], [lossy, whole]:
        assert "INCOMPLETE: 3 events lost" in judge(gavial, sides, RISE, UNDECIDED)
    run = gavial.run("diff", "-n0", "--strict", whole, lossy, status=INCOMPLETE)
    assert "inexact" in run.stdout
    assert "estimate" in judge(gavial, [whole, harmed(ESTIMATED, "ftrace_x")], RISE, UNDECIDED)
    judge(gavial, [whole, harmed(ESTIMATED, "ftrace_y")], RISE, OK)
    judge(gavial, [whole, harmed(LOST_SCHEDULER)], RISE, OK)
    cut = amount(1000)
    cut.progress(SECOND)
    assert "ended early" in judge(gavial, [whole, cut.write(whole.parent / "cut.apc")], RISE,
                                  UNDECIDED)
    assert "has no ftrace_x" in judge(gavial, [whole, save(spans([1]))], RISE, UNDECIDED)
    assert "did you mean ftrace_x" in judge(gavial, [whole], "ftrace_y > 1", UNDECIDED, "report")
    judge(gavial, [save(spans([]))], "ftrace_t.p99 > 1s", UNDECIDED, "report")
    unread = MadeCapture({"Linux_net_rx": {"class": "delta"}})
    unread.series("Linux_net_rx")
    judge(gavial, [save(unread)], "Linux_net_rx > 1", UNDECIDED, "report")
    gavial.run("report", whole, "--fail-if", "ftrace_x > 1", "--fail-if", "y > 1", status=UNDECIDED)


def test_narrowing(gavial, save):
    def timeline(late):
        made = amount(1000)
        made.sample(500 * MS, 0, 1, late)
        return save(made)

    sides = [timeline(10), timeline(20)]
    judge(gavial, sides, RISE, OK)
    judge(gavial, [*sides, "--from", "100ms"], RISE, FAILED)
    judge(gavial, [*sides, "--cpu", "1"], RISE, FAILED)
    assert "cuts a bin" in judge(gavial, [*sides, "--to", "500500us"], RISE, UNDECIDED)
    assert "narrowed exactly: its values belong to no thread" in judge(
        gavial, [*sides, "--comm", "x"], RISE, UNDECIDED)
    assert "0.apc: --from is past" in gavial.run("diff", *sides, "--from", 2, status=1).stderr


def test_many_rows_raise_no_false_alarm_and_hide_no_change(gavial, save):
    dice = random.Random(1)
    runs = [{f"g{i}": round(dice.gauss(10_000, 200)) for i in range(1000)}
            | {"rare": run // 5, "real": round(dice.gauss(1000 + run // 5 * 300, 10))}
            for run in range(10)]
    folders = [save(amount(run)) for run in runs]
    found = changes(gavial.run("diff", "--json", *folders[:5], "vs", *folders[5:]).json())
    assert [name for name, row in found.items() if row["verdict"] != "noise"] == [
        "ftrace_x[real].rate", "ftrace_x[real].total"]
    values = [run["real"] for run in runs[5:]]
    assert found["ftrace_x[real].total"]["after"] == {
        "runs": values, "mean": pytest.approx(statistics.mean(values)),
        "deviation": pytest.approx(statistics.stdev(values))}


@pytest.mark.parametrize("before, after, limit, status, remark", [
    ([100, 101, 99], [130, 131, 129], RISE, FAILED, "from 100 to 130"),
    ([100], [130, 131], RISE, FAILED, "from 100"),
    ([100, 101, 99], [103, 104, 102], RISE, OK, ""),
    ([100, 60, 140], [130, 70, 160], RISE, UNDECIDED, "within the runs' noise"),
    ([100, 60, 140], [100, 70, 145], RISE, OK, "vary enough to hide"),
    ([100, 100], [10, 201, 10], "ftrace_x > 200", FAILED, "201 in"),
])
def test_noise_and_limits(gavial, save, before, after, limit, status, remark):
    operands = [run if run == "vs" else save(amount(run)) for run in [*before, "vs", *after]]
    messages = judge(gavial, operands, limit, status)
    assert remark in messages and bool(remark) == bool(messages)


def test_processes_are_matched_by_name(gavial, save):
    def run(first_pid, *turns):
        made, now, last = MadeScheduler(cpus=1), 0, 0
        for pid, (name, ms) in enumerate(turns, first_pid):
            made.exists(pid, name)
            made.switch(now, 0, last, pid)
            now, last = now + ms * MS, pid
        made.switch(now, 0, last, 0)
        return save(made)

    sides = [run(10, ("cc", 100), ("cc", 100), ("tiny", 1), ("kworker/0:1", 5), ("as", 10)),
             run(50, ("cc", 300), ("tiny", 3), ("kworker/u4:2", 5), ("ld", 20))]
    result = gavial.run("diff", "--json", *sides).json()
    assert [(row["group"], *means(row)) for row in result["changes"] if row["member"] == "cpu"] == [
        (name, before * MS, after * MS) for name, before, after in [
            (None, 216, 328), ("cc", 200, 300), ("ld", 0, 20), ("as", 10, 0), ("tiny", 1, 3),
            ("kworker", 5, 5)]]
    assert (result["only_before"], result["only_after"]) == (["process[as]"], ["process[ld]"])
    assert re.search(r"^process\[ld\].cpu +0 ns +20.0 ms +new$", gavial.run("diff", *sides).stdout,
                     re.M)
    judge(gavial, sides, "process[cc] > +99ms", FAILED)
    judge(gavial, [*sides, "--comm", "kworker*"], "process.cpu > +1%", OK)
    assert "1.apc matches --pid" in gavial.run("diff", *sides, "--pid", 10, status=1).stderr


def test_a_misspelt_name_keeps_no_limit_without_scheduler_data(gavial, save):
    def run(total):
        made = MadeCapture({"ftrace_x": {"proc": "yes"}})
        for tid, name in (7, "sh"), (7, "make"), (8, "quiet"), (9, "cc"):
            made.name_task(tid, name)
        made.sample(0, made.series("ftrace_x"), 0, total, tid=9)
        return save(made)

    sides, limit = [run(10), run(20)], "ftrace_x.total > 15"
    judge(gavial, [*sides, "--comm", "cc"], limit, FAILED)
    for name in "quiet", "sh", "make":
        judge(gavial, [*sides, "--comm", name], limit, OK)
    for command in ["diff", *sides], ["report", sides[1]]:
        for part in ["--comm", "ccc"], ["--pid", 10]:
            assert "no thread in" in gavial.run(*command, *part, "--fail-if", limit,
                                                status=1).stderr


def test_functions_phases_and_folded_stacks(gavial, tmp_path):
    sides = [tmp_path / "before.apc", tmp_path / "after.apc"]
    for folder, times in zip(sides, [(300, 100), (100, 300)]):
        gavial.run("record", "-o", folder, "--", BUILD / "tests" / "phased", *times, 1)
    found = changes(gavial.run("diff", "--json", "--comm", "phased", *sides).json())
    assert means(found["function[warm].with_callees"]) == pytest.approx((25, 75), abs=15)
    phases = [{phase["name"]: phase["total_ns"] for phase in
               gavial.run("report", "--json", side).json()["phases"]} for side in sides]
    assert means(found["phase[second].total"]) == tuple(each["second"] for each in phases)

    part = ["--phase", "second", "--comm", "phased", "--folded"]
    lines = [line.rsplit(" ", 2) for line in gavial.run("diff", *part, *sides).stdout.splitlines()]
    for column, side in enumerate(sides, 1):
        alone = gavial.run("profile", *part, side).stdout.splitlines()
        assert alone and sorted(alone) == sorted(
            f"{line[0]} {line[column]}" for line in lines if line[column] != "0")


def test_a_group_that_may_be_in_other_is_not_taken_for_zero(gavial, save):
    runs = [{"a": 1, "b": 9}, {"a": 1, "other": 9}, {"a": 1}]
    folders = [save(amount(run)) for run in [runs[0], *runs]]
    operands = [folders[0], "vs", *folders[1:]]
    found = changes(gavial.run("diff", "--json", *operands).json())
    assert found["ftrace_x[b].total"]["after"]["runs"] == [9, None, 0]
    judge(gavial, operands, "ftrace_x[b] > +10%", UNDECIDED)


def test_warnings(gavial, save):
    other = amount(1, cpus=4, filter="a > 1")
    other.frames[0] = other.frames[0].replace(b"6.1.0", b"6.2.0")
    renamed = amount(1)
    renamed.frames[0] = renamed.frames[0].replace(b"board", b"other")
    base = save(amount(1))
    assert not gavial.run("diff", base, save(renamed)).stderr
    run = gavial.run("diff", base, save(other, 2 * SECOND))
    for words in ["CPUs differs: 2 in", 'kernel differs: "6.1.0', "1.00 s before, 2.00 s after",
                  'ftrace_x differs: filter="" in']:
        assert words in run.stderr
    assert "on both sides" in gavial.run("diff", base, base).stderr


def test_users_text_stays_text(gavial, save):
    names = [HOSTILE_GROUP, "a|b", "`` @all [x](y)", "c\\|d\n# e"]
    sides = [save(amount(dict.fromkeys(names, total), units="<b>")) for total in (1, 2)]
    assert "\x1b" not in gavial.run("diff", *sides).stdout
    text = gavial.run("diff", "--markdown", *sides, "--fail-if", "'<i>|' > 1", status=1).stdout
    assert "| `ftrace_x[a\\|b].total (<b>)` | 1 | 2 | +100.0% |" in text
    assert "there is no <i>" in text and "\x1b" not in text
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        rows = [re.split(r"(?<!\\)\|", line) for line in table.splitlines()]
        assert len({len(row) for row in rows}) == 1 and "\\\\|" not in table
        for cell in sum(rows, []):
            assert not re.search(r"[<@\[`]", re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", cell))


def test_a_folder_of_captures_is_a_side(gavial, save, tmp_path):
    for side, totals in ("old", [1, 3]), ("new", [5, 6, 7]):
        (tmp_path / side).mkdir()
        for total in totals:
            save(amount(total)).rename(tmp_path / side / f"{total}.apc")
    result = gavial.run("diff", "--json", tmp_path / "old", tmp_path / "new").json()
    assert means(changes(result)["ftrace_x.total"]) == (2, 6)
    assert "named twice" in gavial.run("diff", tmp_path / "old", tmp_path / "old/1", "vs",
                                       tmp_path / "new", status=USAGE).stderr
    assert "no PC samples" in gavial.run("diff", "--folded", tmp_path / "old", tmp_path / "new",
                                         status=1).stderr


def test_reports_limit_leaves_the_rest_as_it_was(gavial, save):
    made = MadeScheduler({"ftrace_x": {}, "ftrace_y": {}}, cpus=1)
    made.sample(0, made.series("ftrace_x"), 0, 7)
    made.series("ftrace_y")
    made.switch(0, 0, 0, 0)
    folder = save(made)
    for patterns in [], ["ftrace_y"]:
        plain = gavial.run("report", folder, *patterns).stdout
        gated = gavial.run("report", folder, *patterns, "--fail-if", "ftrace_x > 6", status=FAILED)
        assert re.sub(r"FAIL IF.*\nftrace_x > 6 +7 +FAILED\n\n", "", gated.stdout) == plain


@pytest.mark.parametrize("args, complaint", [
    (["diff", "a"], "name two captures"),
    (["diff", "a", "b", "c"], '"vs" between'),
    (["diff", "a", "vs"], '"vs" between'),
    (["diff", "a", "b", "--json", "--folded"], "choose one"),
    (["diff", "a", "b", "--fail-if", "x.total"], "in quotes"),
    (["diff", "a", "b", "--fail-if", "x > 1,000"], "must be a number"),
    (["diff", "a", "b", "--fail-if", "x > y"], "must be a number"),
    (["diff", "a", "b", "--fail-if", "5 < x"], "figure comes first"),
    (["diff", "a", "b", "--fail-if", "x.p99.9 > 1"], "p999"),
    (["report", "a", "--fail-if", "x > +10%"], "needs gavial diff"),
])
def test_mistakes_are_refused_before_anything_is_read(gavial, args, complaint):
    assert complaint in gavial.run(*args, status=USAGE).stderr
