"""Numbers and text mean what they do to the kernel."""

import re

import pytest

from harness import meaning
from harness.events import COLLECTORS

TEXT_ROUTES = {"daemon": [], "raw pages": ["--forward-raw", "-f", "yes"],
               "raw text": ["--forward-raw", "-f", "no"]}


@pytest.mark.parametrize("collector", ["pages", "perf"])
def test_an_int_argument_has_its_sign_and_width(local, gatord, gavial, load, tmp_path, collector):
    meaning.check_arguments_and_filters(local, gatord, gavial, tmp_path, *COLLECTORS[collector])


@pytest.mark.parametrize("route", TEXT_ROUTES)
def test_a_regex_reads_an_argument_whole(local, gatord, gavial, load, tmp_path, route):
    meaning.check_regexes_on_arguments(local, gatord, gavial, tmp_path, *TEXT_ROUTES[route])


def test_our_text_is_the_kernels(local, gavial, load):
    events, differences = meaning.compare_text(local, gavial, load)
    assert not differences
    assert len(events) > 50 and "sched:sched_switch" in events


@pytest.mark.parametrize("route", TEXT_ROUTES)
def test_a_regex_gives_one_answer_on_every_route(local, gatord, gavial, load, tmp_path, route):
    """raw_syscalls prints its arguments with %lx, and no 0x."""
    events = {"hex": dict(enable="raw_syscalls/sys_enter",
                          regex=r"^sys_enter: NR [0-9]+ .f+, ([0-9]+), 7, ")}
    report = meaning.report_of(gatord, gavial, tmp_path, events,
                               [local.programs["arguments"], 0x100, 0xff],
                               *TEXT_ROUTES[route])
    assert report["totals"] == {"hex": 0x100 + 0xff}


def test_what_a_regex_cannot_read_reaches_the_verdict(gatord, gavial, load, tmp_path):
    start = "^signal_generate: sig=23 errno="
    events = {name: dict(enable="signal/signal_generate", regex=start + rest) for name, rest in
              dict(cut="-([0-9])", text="-[0-9]+ ([a-z]+)", negative="([0-9]+)").items()}
    report = meaning.report_of(gatord, gavial, tmp_path, events,
                               load.argv("signal", {0: 5}, "--value", -42))
    verdict = report["verdict"]
    assert {problem["kind"]: problem["count"] for problem in verdict["problems"]} == {
        "limit": 5, "bad_records": 5}
    assert "ftrace_cut: group 1 of the regex took only part" in str(verdict["problems"])
    assert re.search(r"ftrace_negative: .* -\?", str(verdict["remarks"]))


def test_a_raw_capture_says_that_it_lacks_function_names(gatord, gavial, load, tmp_path):
    command = load.argv("signal", {0: 5}, "--sleep-us", 100)
    for regex, complete in (" function=hrtimer_wakeup ", False), (" expires=[0-9]", True):
        events = {"timers": dict(enable="timer/hrtimer_start", regex="^hrtimer_start:.*" + regex)}
        report = meaning.report_of(gatord, gavial, tmp_path, events, command,
                                   *TEXT_ROUTES["raw pages"])
        assert report["verdict"]["complete"] == complete
        assert complete or "only the kernel can print" in str(report["verdict"])
