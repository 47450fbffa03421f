"""Programs' own phases, markers and counters, in gavial report."""

import re
import struct
from pathlib import Path

from harness import wait_until
from harness.wire import Frame, message, pack
from made_capture import BOOT_NS, MS, MadeCapture, cstrings, packed

COLOUR = b"\0\0\xff\x1b"


def greeting(pid, tid, version=5):
    return b"ANNOTATE %d\n" % version + struct.pack("<IIB", tid, pid, 0)


def text(ms, channel, words=b"", code=1, colour=b""):
    return message(code, packed(BOOT_NS + ms * MS, channel) + colour + words)


def marker(ms, words, code=6):
    return message(code, packed(BOOT_NS + ms * MS) + words)


def counter(number, title, name, is_delta=False, divisor=1, units=""):
    return message(8, packed(number, 0, 1 if is_delta else 2, 1, divisor, 1, 1, 0, 0, 0, 0, 0)
                   + COLOUR + cstrings(title, name, units))


def value(ms, number, amount):
    return message(9, packed(BOOT_NS + ms * MS, 0, number, amount))


def capture_of(folder, *streams, piece=1 << 20):
    made = MadeCapture({})
    for number, stream in enumerate(streams):
        made.frames += [packed(Frame.EXTERNAL, number) + stream[at:at + piece]
                        for at in range(0, len(stream), piece)]
    made.end(1000 * MS)
    made.write(folder)
    return folder


def named(rows, *members):
    return {row["name"]: tuple(row[member] for member in members) for row in rows}


STREAMS = [
    greeting(7, 8) + value(30, 1, 5) + text(15, 0, b"load") + text(45, 0) + value(50, 9, 1),
    greeting(7, 7, version=3) + counter(1, "Queue", "Depth") + value(10, 1, -3) + value(20, 1, 9)
    + counter(2, "Net", "Sent", is_delta=True, divisor=10, units="B")
    + value(1, 2, 15) + value(2, 2, 10) + text(10, 0, b"load") + text(12, 1, b"\x1b[2Jside")
    + text(20, 0, b"run", code=2, colour=COLOUR) + marker(60, b"go")
    + marker(70, b"shot\0" + bytes(20_000), code=5) + marker(80, COLOUR + b"go", code=7)
    + text(120, 0) + text(130, 0),
    greeting(9, 9) + counter(1, "Other", "") + value(5, 1, 2**40),
]


def test_annotations_add_up_however_their_streams_are_cut(gavial, tmp_path):
    whole, cut = (gavial.run("report", "--json", capture_of(tmp_path / f"{piece}.apc", *STREAMS,
                                                            piece=piece)).json()
                  for piece in (1 << 20, 3))
    for report in whole, cut:
        assert named(report["phases"], "count", "total_ns", "unfinished") == {
            "run": (1, 100 * MS, 0), "load": (2, 40 * MS, 0), "\x1b[2Jside": (0, 0, 1)}
        assert named(report["markers"], "count", "first_ns", "last_ns") == {
            "go": (2, 60 * MS, 80 * MS), "shot": (1, 70 * MS, 70 * MS)}
        assert named(report["program_counters"], "count", "min", "max", "last", "total") == {
            "Queue: Depth": (3, -3, 9, 5, None), "Net: Sent": (2, 1, 1.5, 1, 2.5),
            "Other": (1, 2**40, 2**40, 2**40, None), "(counter 0x9)": (1, 1, 1, 1, None)}
        assert report["verdict"]["complete"]


def test_tables_and_narrowing(gavial, tmp_path):
    folder = capture_of(tmp_path / "run.apc", *STREAMS)
    table = gavial.run("report", folder).stdout
    assert re.search(r"\nload +2 +40.0 ms +20.0 ms +10.0 ms .* 30.0 ms +0\n", table)
    assert "\x1b" not in table

    def phases(*flags):
        return named(gavial.run("report", "--json", *flags, folder).json()["phases"], "count")

    assert phases("--pid", 8) == {"load": (1,)}
    assert set(phases("--from", "50ms")) == set(phases("--phase", "go")) == {"run", "\x1b[2Jside"}
    assert "did you mean load?" in gavial.run("report", "--phase", "laod", folder, status=1).stderr
    assert set(phases("--phase", "lo*")) == {"load", "run", "\x1b[2Jside"}


def test_phases_are_shown_beside_a_counter_that_cannot_be_narrowed(gavial, tmp_path):
    made = MadeCapture({"ftrace_hits": {"proc": "no"}})
    made.sample(MS, made.series("ftrace_hits"), 0, 1)
    made.frames.append(packed(Frame.EXTERNAL, 0) + STREAMS[0])
    made.end(100 * MS)
    folder = made.write(tmp_path / "x")
    report = gavial.run("report", "--json", "--pid", 7, folder).json()
    assert report["counters"]["ftrace_hits"]["inexact"]
    assert named(report["phases"], "total_ns") == {"load": (30 * MS,)}
    assert re.search(r"\nload +1 +30.0 ms", gavial.run("report", "--pid", 7, folder).stdout)


def test_damaged_annotations_reach_the_verdict(gavial, tmp_path):
    for name, stream in ("short", greeting(1, 1) + message(1, pack(5))), ("new", greeting(1, 1, 9)):
        folder = capture_of(tmp_path / f"{name}.apc", stream)
        assert "annotations" in gavial.run("report", "--strict", folder, status=3).stdout


def marker_file(tracing):
    """That of the capture's own instance, as the top level is not ours to write."""
    instance, = [path for name in tracing.instances()
                 if (path := Path("/sys/kernel/tracing/instances", name))
                 .joinpath("options/copy_trace_marker").read_text() == "1\n"]
    return instance / "trace_marker"


def test_trace_shows_markers(gavial, tracing):
    process = gavial.start("trace", "-e", "ftrace:print")
    process.wait_for("Ctrl-C")
    marker_file(tracing).write_text("frame done\n")
    assert process.stop() == 0 and "ftrace:print: frame done\n" in process.stdout


def test_default_record_reads_atrace_lines(gavial, tracing, tmp_path):
    folder = tmp_path / "run.apc"
    process = gavial.start("record", "-o", folder)
    wait_until(lambda: folder.exists() or process.returncode is not None, "the capture")
    markers = marker_file(tracing)
    for line in ["E|1", "B|1|outer", "B|1|in|ner", "E", "B|1|in|ner\n", "E|1\n", "C|1|depth|-4",
                 "S|1|fetch|7", "I|1|now", "E|1|outer", "F|1|fetch|7", "hello", "B|1|left"]:
        markers.write_text(line)
    assert process.stop() == 0

    report = gavial.run("report", "--json", folder).json()
    assert named(report["phases"], "count", "unfinished") == {
        "outer": (1, 0), "in|ner": (2, 0), "fetch": (1, 0), "left": (0, 1)}
    totals = named(report["phases"], "total_ns")
    assert totals["outer"] > totals["in|ner"] > (0,)
    assert named(report["program_counters"], "last") == {"depth": (-4,)}
    assert named(report["markers"], "count") == {"now": (1,)}
