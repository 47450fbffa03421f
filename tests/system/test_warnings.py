"""Entries that load, but would not give what their writer expects."""

import xml.etree.ElementTree as ET

import pytest

from harness import need_tool
from harness.events import write_events

WAKE = dict(tracepoint="sched/sched_waking", span_end="sched/sched_switch")
READ = dict(tracepoint="syscalls/sys_enter_read", span_end="syscalls/sys_exit_read")
SOFTIRQ = dict(tracepoint="irq/softirq_entry")
FILE = dict(counter="filesystem_x", path="/proc/sys/kernel/pid_max")

# Each entry, a part of its warning, and the change that ends the warning.
CASES = {
    "unknown": (SOFTIRQ | dict(pid="12"), "unknown attribute pid", dict(pid=None)),
    "empty": (SOFTIRQ | dict(arg=""), "arg is empty", dict(arg=None)),
    "two-unknown": (SOFTIRQ | dict(pid="12", where="x"), "unknown attribute where",
                    dict(pid=None, where=None, flag="x")),
    "file": (FILE, "readings are added up", {"class": "absolute"}),
    "wake-up": (WAKE | dict(span_match="thread"), "at sched/sched_waking", dict(span_match="cpu")),
    "switch": (READ | dict(span_end="sched/sched_switch", span_match="cpu, thread"),
               "at sched/sched_switch", dict(span_end_filter="prev_state != 0")),
    "raise": (dict(tracepoint="irq/softirq_raise", span_end="irq/softirq_exit",
                   span_match="common_pid"), "at irq/softirq_exit", SOFTIRQ),
    "system-call": (READ, 'use span_match="thread"', dict(span_match="thread")),
    "level": (SOFTIRQ | {"class": "absolute"}, "always 1", dict(arg="vec")),
    "regex": (SOFTIRQ | dict(regex="vec=([0-9]+)"), "only with -f no", dict(arg="vec")),
    "name": (SOFTIRQ | dict(counter="ftrace_a,b"), "-C cannot", dict(counter="ftrace_a")),
}


def warnings(gatord, tmp_path, attributes):
    text = " ".join(f'{name}="{value}"' for name, value in
                    ({"counter": "ftrace_x"} | attributes).items() if value is not None)
    (tmp_path / "e.xml").write_text(f"\n<event {text}/>")
    lines = gatord.run("-E", "e.xml", "--check").stdout.splitlines()
    return [line for line in lines if line.startswith("warning")]


@pytest.mark.parametrize("case", CASES)
def test_a_likely_mistake_is_named_with_its_line(gatord, tmp_path, case):
    entry, words, cure = CASES[case]
    warning, = warnings(gatord, tmp_path, entry)
    assert "e.xml:2: " in warning and words in warning
    assert warnings(gatord, tmp_path, entry | cure) == []


def served(gatord, *flags):
    return ET.fromstring(gatord.run(*flags, "--print", "events.xml").stdout)


def test_an_unknown_attribute_is_still_passed_on(gatord, tmp_path):
    path = write_events(tmp_path / "e.xml", SOFTIRQ | dict(counter="ftrace_x", pid="12"))
    assert served(gatord, "-E", path).find(".//event[@counter='ftrace_x']").get("pid") == "12"


def test_pmu_events_replace_each_other_only_with_the_same_number(gatord, tmp_path):
    events = "".join(f"<event event={number} title=Cache description={text} />"
                     for number, text in [("0x3", "old"), ("0x4", "other"), ("0x03", "new")])
    (tmp_path / "e.xml").write_text("<counter_set name=X_cnt count=2/>"
                                    f"<category name=X counter_set=X_cnt>{events}</category>")
    category = served(gatord, "-E", "e.xml").find("category[@name='X']")
    assert [event.get("description") for event in category] == ["other", "new"]


def clock_format(name, number, field):
    return (f"name: {name}\nID: {number}\nformat:\n"
            "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
            "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
            f"\tfield:u64 {field};\toffset:8;\tsize:8;\tsigned:0;\n\n"
            f'print fmt: "%lu", REC->{field}\n')


@pytest.mark.parametrize("has, chosen", [("clk", "clk"), ("power", "power"), ("clk power", "clk")])
def test_the_clock_rate_comes_from_the_event_that_the_kernel_fires(gatord, tmp_path, has, chosen):
    """The daemon sees only these formats, in a mount namespace of its own."""
    events = {"clk": ("clk_set_rate", 1, "rate"), "power": ("clock_set_rate", 2, "state")}
    for group in has.split():
        folder = tmp_path / "events" / group / events[group][0]
        folder.mkdir(parents=True)
        (folder / "format").write_text(clock_format(*events[group]))
    script = ("cd /sys/kernel; test -d tracing/events || mount -t tracefs tracefs tracing; "
              "cat tracing/events/header_page >$1/header_page; "
              'mount --bind $1 tracing/events; exec "$2" --forward-raw --print events.xml')
    run = gatord.machine.run(need_tool("unshare"), "-m", "sh", "-ec", script, "sh",
                             tmp_path / "events", gatord.path)
    entry, = ET.fromstring(run.stdout).findall(".//event[@counter='ftrace_power_clock_set_rate']")
    name, _, field = events[chosen]
    assert (entry.get("tracepoint"), entry.get("arg")) == (f"{chosen}/{name}", field)
