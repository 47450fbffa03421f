"""The tests' own client, proved on recordings of Arm's gatord before it judges ours."""

import re
import xml.etree.ElementTree as ET

import pytest

from harness import raw
from harness.capture import Capture, sums
from harness.wire import Frame, Reader, Response, pack, split_messages

SUM_PER_CPU = {0: 1_001_000, 1: 500_500}


@pytest.mark.parametrize("value, packed", [
    (63, "3f"), (64, "c000"), (-1, "7f"), (-65, "bf7f"), (0x7FFFFFFF, "ffffffff07"),
    (-2**63, "8080808080808080807f")])
def test_packing(value, packed):
    assert pack(value).hex() == packed
    assert Reader(bytes.fromhex(packed)).packed() == value


def test_block_counter_frame_names_time_core_and_thread():
    capture = Capture(ET.fromstring('<captured><counter key="0x4" type="c"/></captured>'))
    capture.add(b"".join(map(pack, [5, 0, 0, 1000, 2, 1, 1, 300, 4, 64, 0, 2000, 4, -3])))
    capture.add(pack(Frame.EXTENSION) + b"anything")
    assert capture.values("c") == [(1000, 1, 300, 64), (2000, 1, 0, -3)]


def check_perf_totals(capture):
    event = capture.formats["signal_generate"]
    signals = capture.perf_samples(capture.keys["ftrace_example_sum"])
    assert sums((s.cpu, event.read(s.raw, "errno")) for s in signals) == SUM_PER_CPU
    calls = capture.perf_samples(capture.keys["ftrace_example_calls"])
    assert sums((s.cpu, 1) for s in calls) == {0: 500, 1: 1500}
    assert not list(capture.perf_records(raw.RECORD_LOST))


def test_system_wide_capture(reference):
    capture = Capture.read(reference / "system.apc")
    assert capture.frame_counts() == {1: 1, 5: 49, 10: 4, 11: 150, 12: 12}
    assert capture.summary.attributes["PAGESIZE"] == "4096"
    assert capture.total("Linux_net_rx") == 10_280
    assert capture.values("Linux_meminfo_memused2")[-1].value == 128_323_584
    assert len(capture.perf_samples(0x7FFFFFFF)) == 1914
    check_perf_totals(capture)


def test_application_capture(reference):
    capture = Capture.read(reference / "app.apc")
    assert {s.tid for s in capture.perf_samples(capture.keys["ftrace_example_sum"])} == {529, 530}
    check_perf_totals(capture)


def test_text_capture(reference):
    [stream] = Capture.read(reference / "text.apc").streams("FTRACE 1")
    hits = re.findall(rb"\[(\d+)\].* sig=23 errno=(\d+) ", stream.data)
    assert sums((int(cpu), int(value)) for cpu, value in hits) == SUM_PER_CPU


def test_raw_page_capture(reference):
    capture = Capture.read(reference / "raw.apc")
    event = capture.formats["signal_generate"]
    assert sums((cpu, event.read(record, "errno"))
                for cpu, stream in enumerate(capture.streams("FTRACE 2"))
                for record in raw.page_records(stream.data)) == SUM_PER_CPU


def test_live_transcript(reference):
    greeting, _, rest = (reference / "live/capture.daemon").read_bytes().partition(b"\n")
    responses = list(split_messages(rest))
    assert greeting == b"GATOR 950"
    assert [code for code, _ in responses if code != Response.DATA] == [6, 4, 1, 1, 1, 4, 4]
    assert responses[-1] == (Response.DATA, b"")
    capture = Capture(ET.fromstring([b for code, b in responses if code == Response.XML][-1]))
    for code, body in responses[:-1]:
        if code == Response.DATA:
            capture.add(body)
    assert len(capture.frames) == 290
    check_perf_totals(capture)
