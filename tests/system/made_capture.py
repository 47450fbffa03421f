"""Captures of any shape, written from docs/protocol.md, and a stand-in daemon that serves one."""

import re
import socket
import struct
import threading

from harness.client import DECLARATION, element
from harness.wire import HEADER, Command, Frame, Response, message, pack

AMOUNT, LEVEL, TIMING, LOG = range(4)
LOST_EVENTS, COARSENED, ESTIMATED = 1, 6, 14
MS, SECOND = 10**6, 10**9
BOOT_NS = 1000 * SECOND
HOSTILE_TASK = "</script><b>\x1b[2J"
HOSTILE_GROUP = '<img src=x onerror="document.title=1">,\x1b]0;x\x07'


def packed(*numbers):
    return b"".join(pack(number - 2**64 if number >= 2**63 else number) for number in numbers)


def cstrings(*texts):
    return b"".join(text.encode() + b"\0" for text in texts)


def strings(*texts):
    return b"".join(pack(len(text)) + text.encode() for text in texts)


def is_traced(name, attributes):
    return name.startswith("ftrace_") and "meter" not in attributes


class MadeCapture:
    """`counters` maps each name to its events XML attributes."""

    def __init__(self, counters, cpus=2, resolution_ns=MS, build=None):
        self.build = {"gatord_build_id": build} if build else {}
        self.counters, self.cpus, self.series_count, self.time = counters, cpus, 0, 0
        self.frames = [packed(Frame.SUMMARY, 1) + strings("1\n2\r\n3\r4\n\r5")
                       + packed(1_700_000_000 * SECOND, BOOT_NS, BOOT_NS, BOOT_NS)
                       + strings("uname", "Linux board 6.1.0 #1 aarch64", "")]
        self.messages = []
        self.fact("definitions", self.document("events"))
        self.fact("resolution_ns", str(resolution_ns))
        self.progress(0)

    def document(self, kind):
        defaults = {"title": "Test", "class": "incident", "per_cpu": "yes"}
        bodies = {
            "events": element("category", {"name": "Test"}, "".join(
                element("event", defaults | {"counter": name, "name": name} | attributes
                        | ({"tracepoint": "a/b"} if is_traced(name, attributes) else {}))
                for name, attributes in self.counters.items())),
            "counters": "".join(element("counter", {"name": name}) for name in self.counters),
            "captured": element("target", {"name": "Made up", "cores": self.cpus} | self.build),
        }
        attributes = {"version": 1, "protocol": 950} if kind == "captured" else {}
        return DECLARATION + element(kind, attributes, bodies[kind])

    def _sized(self, code, body):
        self.messages.append(pack(code) + struct.pack("<I", len(body)) + body)

    def _bare(self, code, time, *numbers):
        self.messages.append(packed(code, time - self.time, *numbers))
        self.time = time

    def fact(self, name, text):
        self._sized(16, cstrings(name, text))

    def series(self, counter, kind=AMOUNT, group="", part="", unsigned=False, name=None):
        self._sized(17, packed(self.series_count, kind, unsigned)
                    + cstrings(counter, group, part, *([name] if name else [])))
        self.series_count += 1
        return self.series_count - 1

    def sample(self, time, series, cpu, value, tid=0):
        self._bare(2, time, series, cpu, tid, value)

    def span(self, end, series, cpu, duration, from_cpu=-1, tid=0):
        self._bare(3, end, series, cpu, from_cpu, tid, duration)

    def hit(self, time, series, cpu, tid, record):
        self._bare(5, time, series, cpu, 0, tid, len(record))
        self.messages.append(record + pack(0))

    def notice(self, kind, start, end, count, cpu=-1, text=""):
        self._sized(19, packed(kind, cpu, start, end, count) + cstrings(text))

    def name_task(self, tid, name):
        self.frames.append(packed(Frame.PERF_ATTRS, 0, 5, tid, tid) + cstrings("", name))

    def progress(self, time, code=20):
        self._sized(code, packed(time))
        self.frames.append(pack(Frame.EXTENSION) + b"".join(self.messages))
        self.messages, self.time = [], 0

    def end(self, time):
        self.progress(time, code=21)

    def write(self, folder):
        folder.mkdir()
        for kind in ("events", "counters", "captured"):
            (folder / f"{kind}.xml").write_text(self.document(kind))
        with (folder / "0000000000").open("wb") as data, (folder / "gavial.dat").open("wb") as side:
            side.write(b"GAVIAL\r\n" + struct.pack("<I", 1))
            for frame in self.frames:
                if frame[0] == Frame.EXTENSION:
                    side.write(struct.pack("<IQ", len(frame), data.tell()) + frame)
                else:
                    data.write(struct.pack("<I", len(frame)) + frame)
        return folder


def overflowing_capture(folder):
    """Formulas of groups. ftrace_bytes has no room for `write`, which comes in the third second."""
    made = MadeCapture({
        "ftrace_bytes": {"group_by": "id"}, "ftrace_calls": {"group_by": "id"},
        **{f"derived_{name}": {"formula": text, "class": "absolute", "per_cpu": "no"}
           for name, text in [("each", "ftrace_bytes / ftrace_calls"),
                              ("read", "ftrace_bytes[read]"), ("write", "ftrace_bytes[write]")]}})
    for counter, group, name, second, value in [
            ("ftrace_bytes", "0", "read", 0, 12), ("ftrace_calls", "0", "read", 0, 3),
            ("ftrace_bytes", "other", None, 2, 18), ("ftrace_calls", "1", "write", 2, 1),
            ("ftrace_calls", "other", None, 2, 1)]:
        made.sample(second * SECOND, made.series(counter, group=group, name=name), 0, value)
    made.end(4 * SECOND)
    return made.write(folder)


def varied_capture(folder):
    """Ten seconds with one of everything. The sums are easy to work out from this code."""
    made = MadeCapture({
        "ftrace_bytes": {"units": "B", "proc": "yes"},
        "ftrace_halves": {"multiplier": "0.5", "units": "W", "display": "hertz"},
        "ftrace_huge": {},
        "ftrace_heat": {"class": "absolute", "per_cpu": "no", "multiplier": "0.001", "units": "C"},
        "ftrace_spans": {"span_end": "a/c", "group_by": "x", "title": "<i>Spans</i>"},
        "Linux_net_rx": {"class": "delta", "per_cpu": "no", "units": "B"},
        "ftrace_silent": {},
    })
    made.name_task(100, "worker")
    made.name_task(200, HOSTILE_TASK)
    size, halves = made.series("ftrace_bytes"), made.series("ftrace_halves")
    huge, heat = made.series("ftrace_huge", unsigned=True), made.series("ftrace_heat", LEVEL)
    spans = [made.series("ftrace_spans", TIMING, group) for group in ("TIMER", HOSTILE_GROUP)]
    unmatched = made.series("ftrace_spans", AMOUNT, "TIMER", "unmatched_ends")
    network = made.series("Linux_net_rx")

    for tenth in range(100):
        time = tenth * 100 * MS
        made.sample(time, size, 0, 10, tid=100)
        made.sample(time, size, 1, 5000 if tenth == 55 else 20, tid=200)
        made.sample(time, halves, tenth % 2, -3 if tenth % 4 == 0 else 5)
        made.span(time, spans[tenth % 2], 1, 1500 if tenth % 2 else 40_000)
        if tenth % 30 == 0:
            made.sample(time, heat, tenth // 30 % 2, 40_000 + tenth * 100)
            made.sample(time, huge, 0, 2**64 - 1)
            made.sample(time, unmatched, 0, 1)
        made.sample(time + 100 * MS, network, 0, 1000)
        made.progress(time + 100 * MS)
    made.notice(LOST_EVENTS, 7 * SECOND, 7500 * MS, 12, cpu=1)
    made.notice(COARSENED, 8 * SECOND, 9 * SECOND, 64 * MS)
    made.end(10 * SECOND)
    return made.write(folder)


class StandInDaemon(threading.Thread):
    """Serves one host on loopback. The test adds to `made`, then calls send()."""

    def __init__(self, made):
        super().__init__(daemon=True)
        self.made, self.started, self.lock = made, threading.Event(), threading.Lock()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.target = "127.0.0.1:%d" % self.listener.getsockname()[1]
        self.start()

    def _reply(self, code, body=b""):
        with self.lock:
            self.connection.sendall(message(code, body))

    def send(self):
        assert self.started.wait(60), "the host never started a capture"
        frames, self.made.frames = self.made.frames, []
        for frame in frames:
            self._reply(Response.DATA, frame)

    def _answer(self, code, body):
        if code == Command.REQUEST_XML:
            kind = re.search(rb'type="(\w+)"', body)[1].decode()
            self._reply(Response.XML, self.made.document(kind).encode())
        elif code == Command.START:
            self.started.set()
        elif code == Command.STOP:
            self.made.end(0)
            self.send()
            self._reply(Response.DATA)
        elif code != Command.DISCONNECT:
            self._reply(Response.ACK)

    def run(self):
        with self.listener:
            self.connection, _ = self.listener.accept()
        with self.connection, self.connection.makefile("rb") as stream:
            while stream.readline() not in (b"STREAMLINE\n", b""):
                pass
            self.connection.sendall(b"GATOR 950 GAVIAL 1\n")
            while header := stream.read(HEADER.size):
                code, length = HEADER.unpack(header)
                self._answer(code, stream.read(length))
                if code == Command.STOP:
                    break
