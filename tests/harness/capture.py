"""A capture as a plain host sees it, from a live connection or an .apc folder."""

import struct
import xml.etree.ElementTree as ET
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from . import raw
from .wire import Attrs, Frame, Reader

CANARY = "1\n2\r\n3\r4\n\r5"
LOST = "Capture_lost_events"

Value = namedtuple("Value", "time cpu tid value")
Summary = namedtuple("Summary", "clocks attributes")
Stream = namedtuple("Stream", "header data")


class Capture:
    """Decodes frames as they are added. `captured`, `events` and `counters` are XML roots."""

    def __init__(self, captured, events=None, counters=None):
        self.captured, self.events, self.counters = captured, events, counters
        self.frames = []  # (type, whole frame)
        self.summary = None
        self.core_names = {}  # core -> (cpuid, name)
        self.by_key = defaultdict(list)  # key -> [Value]
        self.messages = defaultdict(list)  # Attrs code -> [what each message held]
        self.attrs = {}  # key -> raw.Attr
        self.perf_keys = {}  # perf id -> key
        self.formats = {}  # event name -> raw.Format
        self._streams = []
        self._open_streams = {}

    @classmethod
    def read(cls, folder, cut_short=False):
        """Reads an .apc folder. With `cut_short`, its last frame may be incomplete."""
        folder = Path(folder)
        capture = cls(*(ET.parse(folder / f"{name}.xml").getroot()
                        for name in ("captured", "events", "counters")))
        reader = Reader((folder / "0000000000").read_bytes())
        while reader:
            try:
                frame = reader.take(reader.u32())
            except ValueError:
                if cut_short:
                    break
                raise
            capture.add(frame)
        return capture

    @property
    def keys(self):
        """Counter name -> key, from captured XML."""
        return {counter.get("type"): int(counter.get("key"), 16)
                for counter in self.captured.iter("counter") if counter.get("type")}

    def values(self, name):
        return self.by_key[self.keys[name]]

    def total(self, name):
        return sum(value.value for value in self.values(name))

    def per_cpu(self, name):
        """CPU -> sum, without the sums that are zero."""
        return sums((value.cpu, value.value) for value in self.values(name))

    def per_thread(self, name, only=None):
        """Thread id -> sum, without the sums that are zero."""
        return sums((value.tid, value.value) for value in self.values(name)
                    if only is None or value.tid in only)

    @property
    def lost(self):
        return self.total(LOST)

    def frame_counts(self):
        return Counter(kind for kind, _ in self.frames)

    def streams(self, header=""):
        """The External streams whose first line starts with `header`, in order of opening."""
        parts = (bytes(stream).partition(b"\n") for stream in self._streams)
        return [Stream(first.decode(), data) for first, _, data in parts
                if first.startswith(header.encode())]

    def perf_records(self, kind=None):
        for frame_type, frame in self.frames:
            if frame_type == Frame.PERF_DATA:
                yield from (r for r in unpack_perf_data(frame) if kind in (None, r.type))

    def perf_samples(self, key=None):
        samples = (raw.read_sample(record, self.perf_keys, self.attrs)
                   for record in self.perf_records(raw.RECORD_SAMPLE))
        return [sample for sample in samples if key in (None, sample.key)]

    def add(self, frame):
        reader = Reader(frame)
        kind = Frame(reader.packed())
        self.frames.append((kind, frame))
        decode = {Frame.SUMMARY: self._summary, Frame.COUNTER: self._counter,
                  Frame.BLOCK_COUNTER: self._block_counter, Frame.EXTERNAL: self._external,
                  Frame.PERF_ATTRS: self._perf_attrs}.get(kind)
        if decode:
            decode(reader)

    def _summary(self, reader):
        while reader:
            code = reader.packed()
            if code == 3:
                core = reader.packed()
                self.core_names[core] = (reader.packed(), reader.string())
                continue
            assert code == 1 and self.summary is None and reader.string() == CANARY
            clock_count = 4 if int(self.captured.get("protocol")) >= 910 else 3
            self.summary = Summary([reader.packed() for _ in range(clock_count)], {})
            while name := reader.string():
                self.summary.attributes[name] = reader.string()

    def _counter(self, reader):
        while reader:
            time, cpu, key, value = (reader.packed() for _ in range(4))
            self.by_key[key].append(Value(time, cpu, 0, value))

    def _block_counter(self, reader):
        cpu, time, tid = reader.packed(), None, 0
        while reader:
            key, value = reader.packed(), reader.packed()
            assert key == 0 or time is not None, "a Block Counter frame starts with a timestamp"
            if key == 0:
                time, tid = value, 0
            elif key == 1:
                tid = value
            elif key == 2:
                cpu = value
            else:
                self.by_key[key].append(Value(time, cpu, tid, value))

    def _external(self, reader):
        stream_id = reader.packed()
        if stream_id == -1:
            del self._open_streams[reader.packed()]
            return
        if stream_id not in self._open_streams:
            self._streams.append(self._open_streams.setdefault(stream_id, bytearray()))
        self._open_streams[stream_id] += reader.rest()

    def _perf_attrs(self, reader):
        assert reader.packed() == 0
        while reader:
            code = Attrs(reader.packed())
            body = read_attrs_message(code, reader)
            self.messages[code].append(body)
            if code == Attrs.ATTR:
                self.attrs[body[1]] = body[0]
            elif code == Attrs.KEYS:
                self.perf_keys.update(body)
            elif code == Attrs.FORMAT:
                self.formats[body.name] = body


def sums(pairs):
    totals = Counter()
    for key, value in pairs:
        totals[key] += value
    return {key: total for key, total in totals.items() if total}


def read_attrs_message(code, reader):
    number, text = reader.packed, reader.cstring

    def starting_values():
        return number(), [(core, number(), number()) for core in iter(number, -1)]

    return {
        Attrs.ATTR: lambda: (raw.read_attr(reader), number()),
        Attrs.KEYS: lambda: [(number(), number()) for _ in range(number())],
        Attrs.FORMAT: lambda: raw.Format(text()),
        Attrs.MAPS: lambda: (number(), number(), text()),
        Attrs.COMM: lambda: (number(), number(), text(), text()),
        Attrs.CPU_ONLINE: lambda: (number(), number()),
        Attrs.CPU_OFFLINE: lambda: (number(), number()),
        Attrs.KALLSYMS: text,
        Attrs.COUNTERS: starting_values,
        Attrs.HEADER_PAGE: text,
        Attrs.HEADER_EVENT: text,
        Attrs.METRIC_KEY: lambda: (number(), number(), number(), number()),
        Attrs.KERNEL_BUILD_ID: lambda: reader.take(number()),
        Attrs.MODULE_BUILD_ID: lambda: (reader.string(), reader.take(number())),
    }[code]()


def unpack_perf_data(frame):
    reader = Reader(frame)
    _, cpu, length = reader.packed(), reader.packed(), reader.u32()
    assert length == len(frame) - reader.at
    words = []
    while reader:
        words.append(reader.packed())
    return raw.split_records(cpu, struct.pack(f"<{len(words)}q", *words))
