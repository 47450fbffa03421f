"""The events XML attributes for filters, groups and spans."""

import shlex

import pytest

from harness.events import COLLECTORS, write_events

SIGNAL = "signal/signal_generate"
OURS = "sig == 23 && errno != 0"
binary_collectors = pytest.mark.parametrize("collector", ["pages", "perf"])


@pytest.fixture
def series_of(gavial, tmp_path):
    """Records the events while the commands run, and gives the report's series by label."""
    def record(collector, events, *commands):
        folder = tmp_path / "run.apc"
        gavial.run("record", "-E", write_events(tmp_path / "events.xml", *events), "-o", folder,
                   "--collector", "perf" if collector == "perf" else "ftrace",
                   "-C", ",".join(event["counter"] for event in events),
                   "--", "sh", "-c", "; ".join(map(shlex.join, commands)))
        report = gavial.run("report", "--json", folder).json()
        assert report["verdict"]["complete"]
        return {(name, s["group"] or "", s["part"] or ""): s
                for name, counter in report["counters"].items() for s in counter["series"]}
    return record


@pytest.mark.parametrize("collector", COLLECTORS)
def test_filters_on_one_tracepoint_are_independent(gatord, load, cpus, tmp_path, collector):
    filters = {"ftrace_low": f"{OURS} && errno <= 100", "ftrace_high": "errno > 900",
               "ftrace_named": 'errno != 0 && comm == "<a & b>"', "ftrace_all": None}
    events = write_events(tmp_path / "events.xml", *(
        dict(counter=name, tracepoint=SIGNAL, arg="errno") | ({"filter": f} if f else {})
        for name, f in filters.items()))
    with gatord.recording("-E", events, "-C", ",".join(filters), *COLLECTORS[collector]) as run:
        everything = load.fire("signal", {cpus[0]: 1000}).sum
        named = load.fire("signal", {cpus[1]: 3}, "--value", 500, "--main", "--name", "<a & b>").sum
    assert {name: run.capture.total(name) for name in filters} == {
        "ftrace_low": sum(range(1, 101)), "ftrace_high": sum(range(901, 1001)),
        "ftrace_named": named, "ftrace_all": everything + named}


@binary_collectors
def test_groups_are_named_by_strings_and_by_numbers(series_of, load, cpus, collector):
    series = series_of(
        collector,
        [dict(counter="ftrace_by_name", tracepoint=SIGNAL, filter=OURS, group_by="comm"),
         dict(counter="ftrace_by_value", tracepoint=SIGNAL, filter=OURS, group_by="errno")],
        load.argv("signal", {cpus[0]: 30}, "--main", "--name", "a <b>", "--value", 5),
        load.argv("signal", {cpus[1]: 12}, "--main", "--name", "c", "--value", -6))
    assert {key[:2]: s["total"] for key, s in series.items() if s["total"]} == {
        ("ftrace_by_name", "a <b>"): 30, ("ftrace_by_name", "c"): 12,
        ("ftrace_by_value", "5"): 30, ("ftrace_by_value", "-6"): 12}


@binary_collectors
def test_groups_past_the_limit_go_to_other(series_of, load, cpus, collector):
    series = series_of(collector, [dict(counter="ftrace_few", tracepoint=SIGNAL, filter=OURS,
                                        group_by="errno", max_groups=8)],
                       load.argv("signal", {cpus[0]: 2000}))
    totals = {key[1]: s["total"] for key, s in series.items() if key[0] == "ftrace_few"}
    assert totals == {str(value): 2 for value in range(1, 9)} | {"other": 1984}


def test_a_plain_client_gets_known_groups_as_counters(gatord, load, cpus):
    client = gatord.serve().connect()
    names = [f"ftrace_softirq_count_{group}" for group in ("timer", "sched", "rcu", "other")]
    assert set(names) <= set(client.available())
    client.start(names)
    load.fire("spin", {cpu: 100 for cpu in cpus})
    capture = client.stop()
    assert sum(map(capture.total, names[:3])) > 0 and capture.total(names[3]) == 0


@binary_collectors
def test_a_span_by_thread_has_the_exact_count(series_of, load, cpus, collector):
    sleeps = dict(counter="ftrace_sleep", tracepoint="syscalls/sys_enter_clock_nanosleep",
                  span_end="syscalls/sys_exit_clock_nanosleep", span_match="thread",
                  filter='comm == "sleeper"', span_end_filter='comm == "sleeper"')
    work = load.argv("idle", [(cpu, 10) for cpu in cpus * 3], "--sleep-us", 2000,
                     "--name", "sleeper")
    series = series_of(collector, [sleeps], work)
    durations = series["ftrace_sleep", "", ""]["durations"]
    assert durations["count"] == sum(bucket["count"] for bucket in durations["histogram"]) == 60
    assert 1_980_000 <= durations["min_ns"] <= durations["mean_ns"] <= durations["max_ns"]


@pytest.mark.parametrize("repeat, spans, unmatched_begins, unmatched_ends", [
    ("nest", 2, 1, 1), ("first", 1, 1, 2), ("last", 1, 2, 2)])
def test_what_a_second_beginning_does(series_of, load, cpus, repeat, spans, unmatched_begins,
                                      unmatched_ends):
    begin, end = 7001, 7002
    span = dict(counter="ftrace_span", tracepoint=SIGNAL, filter=f"errno == {begin}",
                span_end=SIGNAL, span_end_filter=f"errno == {end}", span_repeat=repeat)
    series = series_of("pages", [span], *(load.argv("signal", {cpus[0]: 1}, "--value", value)
                                          for value in (end, begin, begin, end, end, begin)))
    assert series["ftrace_span", "", ""]["durations"]["count"] == spans
    assert series["ftrace_span", "", "unmatched_begins"]["total"] == unmatched_begins
    assert series["ftrace_span", "", "unmatched_ends"]["total"] == unmatched_ends


@binary_collectors
def test_a_span_matched_by_a_field_crosses_cpus(series_of, load, cpus, collector):
    span = dict(counter="ftrace_span", tracepoint=SIGNAL, span_end=SIGNAL, span_match="errno",
                filter=f'{OURS} && comm == "opens"', span_end_filter=f'{OURS} && comm == "closes"')
    series = series_of(collector, [span],
                       load.argv("signal", {cpus[0]: 500}, "--main", "--name", "opens"),
                       load.argv("signal", {cpus[1]: 300}, "--main", "--name", "closes"))
    assert series["ftrace_span", "", ""]["durations"]["count"] == 300
    assert series["ftrace_span", "", "unmatched_begins"]["total"] == 200
