"""Regexes that reach the C library mean the same to glibc and musl."""

from harness.events import SUM_EVENT, write_events
from harness.totals import capture_load

# What stands for " errno=" and its number, and the sum that it gives for three hits of -12.
FORMS = {
    r" errno=([0-9\-]+) (code|kind)": -36,
    r" errno=([\-0-9]+) (code|kind)": -36,
    r" errno=([,\-0-9]+) (code|kind)": -36,
    r" errno=([+-\-]\d+) (code|kind)": -36,
    r" errno=[^a\-z]?(\d+) (code|kind)": 0,
    r" errno=[a\--/](\d+) (code|kind)": 36,
    r" errno\D{,1}-(\d{1,255})\b": 36,
    r" errno\W-(\w+)\s\S+": 36,
    r" errno=-(1|12)": 36,
    r" errno=-([0-9]+).* comm=.{4} pid": 36,
}


def test_each_form_gives_its_sum(gatord, load, cpus, tmp_path):
    events = [{"counter": f"ftrace_form_{n}", "tracepoint": SUM_EVENT["tracepoint"],
               "regex": "^signal_generate: sig=23" + form} for n, form in enumerate(FORMS)]
    names = [event["counter"] for event in events]
    totals, capture = capture_load(
        gatord, "local", ["-f", "no", "-E", write_events(tmp_path / "e.xml", *events)], names,
        lambda: load.fire("signal", {cpus[0]: 3}, "--value", -12, "--name", "né1"))
    assert {form: sum(capture.per_thread(name, only=totals.tids).values())
            for form, name in zip(FORMS, names)} == FORMS
