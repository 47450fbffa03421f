"""Our captures beside those that Arm's gatord 9.7.2 made with the same commands and kernel."""

import re
import shlex
import shutil

import pytest

from harness import raw
from harness.capture import Capture, sums
from harness.wire import Attrs, Frame

pytestmark = pytest.mark.needs("x86")

SUM, CALLS, TEXT = (f"ftrace_example_{name}" for name in ("sum", "calls", "text"))
SUM_PER_CPU, CALLS_PER_CPU = {0: 1_001_000, 1: 500_500}, {0: 500, 1: 1500}
COMMON = f"{SUM},{CALLS},PERF_COUNT_SW_PAGE_FAULTS,Perf_Hardware_user,Perf_Hardware_system"
POLLED = "Linux_meminfo_memused2,Linux_meminfo_memfree,Linux_net_rx,Linux_net_tx"
COMMANDS = {
    "system": f"-S yes -r low -u yes -C {COMMON},{POLLED} -x yes",
    "app": f"-r low -u yes -C {COMMON}",
    "text": f"-S yes -r none -u no -f no -C {TEXT} -x yes",
    "raw": f"-S yes -r none -u no -f yes -C {TEXT} -x yes",
}
ADDRESS_MESSAGES = {Attrs.MAPS, Attrs.KALLSYMS}
FTRACE_MESSAGES = {Attrs.HEADER_PAGE, Attrs.HEADER_EVENT}


@pytest.fixture
def record(gatord, load, reference, tmp_path):
    """Runs a reference command. Gives our capture and Arm's."""
    events = shutil.copy(reference / "example-events.xml", tmp_path)
    script = "; ".join(shlex.join(load.argv(kind, counts, "--forks"))
                       for kind, counts in [("signal", {0: 2000, 1: 1000}),
                                            ("fadvise", CALLS_PER_CPU)])

    def run(name, *flags):
        ours = gatord.capture("-E", events, *flags, *COMMANDS[name].split(),
                              "-A", "sh", "-c", script)
        return ours, Capture.read(reference / f"{name}.apc")
    return run


def events_of(capture):
    """Each event's attr, under its counter's name or its fixed key."""
    names = {key: name for name, key in capture.keys.items()}
    return {names.get(key, key): (a.type, a.size, a.config, a.period, a.sample_type, a.read_format,
                                  a.flags) for key, a in capture.attrs.items()}


def message_kinds(capture):
    return {code for code, messages in capture.messages.items() if messages}


def record_kinds(capture):
    return {record.type for record in capture.perf_records()}


def xml_shape(root):
    """The attribute names of each element. The Mali constants are not ours to list."""
    return {(e.tag, frozenset(e.attrib)) for e in root.iter() if e.get("class") != "constant"}


def check_documents(ours, arms):
    assert list(ours.summary.attributes) == list(arms.summary.attributes)
    for name in "PAGESIZE", "perf.is_system_wide", "perf.can_access_tracepoints":
        assert ours.summary.attributes[name] == arms.summary.attributes[name]
    assert xml_shape(ours.captured) == xml_shape(arms.captured)
    assert xml_shape(ours.counters) == xml_shape(arms.counters)
    assert ours.keys.keys() == arms.keys.keys() | {"Capture_lost_events"}
    assert ours.lost == 0


def definition(capture, name):
    return capture.events.find(f".//event[@counter='{name}']").attrib


def forwarded_totals(capture):
    signal = capture.formats["signal_generate"]
    return (sums((s.cpu, signal.read(s.raw, "errno"))
                 for s in capture.perf_samples(capture.keys[SUM])),
            sums((s.cpu, 1) for s in capture.perf_samples(capture.keys[CALLS])))


@pytest.mark.parametrize("name", ["system", "app"])
def test_forwarded_tracepoints(record, name):
    ours, arms = record(name, "--forward-raw")
    check_documents(ours, arms)
    assert events_of(ours) == events_of(arms)
    # Our software counters give values, which in Arm's application capture nothing does.
    assert set(ours.frame_counts()) == set(arms.frame_counts()) | {Frame.BLOCK_COUNTER}
    assert message_kinds(ours) == message_kinds(arms)
    assert record_kinds(ours) == record_kinds(arms)
    assert ours.formats.keys() == arms.formats.keys()
    assert definition(ours, SUM) == definition(arms, SUM) | {
        "description": definition(ours, SUM)["description"]}
    assert forwarded_totals(ours) == forwarded_totals(arms) == (SUM_PER_CPU, CALLS_PER_CPU)
    assert not ours.values(SUM)


def text_totals(capture):
    [stream] = capture.streams("FTRACE 1")
    hits = re.findall(rb"\[(\d+)\].* sig=23 errno=(\d+) ", stream.data)
    return sums((int(cpu), int(value)) for cpu, value in hits)


def page_totals(capture):
    signal = capture.formats["signal_generate"]
    return sums((cpu, signal.read(record, "errno"))
                for cpu, stream in enumerate(capture.streams("FTRACE 2"))
                for record in raw.page_records(stream.data))


@pytest.mark.parametrize("name, totals", [("text", text_totals), ("raw", page_totals)])
def test_forwarded_ftrace(record, name, totals):
    ours, arms = record(name, "--forward-raw")
    check_documents(ours, arms)
    assert events_of(ours) == events_of(arms)
    assert set(ours.frame_counts()) - {Frame.BLOCK_COUNTER} == set(arms.frame_counts())
    assert message_kinds(ours) == message_kinds(arms) - ADDRESS_MESSAGES
    assert totals(ours) == totals(arms) == SUM_PER_CPU


def test_evaluated_counters_take_the_place_of_raw_ones_and_nothing_else_changes(record):
    ours, arms = record("system")
    check_documents(ours, arms)
    assert events_of(ours) == {name: attr for name, attr in events_of(arms).items()
                               if name not in (SUM, CALLS)}
    assert set(ours.frame_counts()) == set(arms.frame_counts()) - {Frame.EXTERNAL}
    assert message_kinds(ours) == message_kinds(arms) - FTRACE_MESSAGES
    assert record_kinds(ours) == record_kinds(arms)
    assert definition(ours, SUM).keys() == definition(arms, SUM).keys() - {"tracepoint", "arg",
                                                                           "regex"}
    assert (ours.per_cpu(SUM), ours.per_cpu(CALLS)) == (SUM_PER_CPU, CALLS_PER_CPU)
