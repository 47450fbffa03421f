"""The kernel's own encodings: format files, perf records and ftrace pages (little-endian)."""

import re
import struct
from collections import namedtuple

from .wire import Reader

RECORD_LOST, RECORD_COMM, RECORD_EXIT, RECORD_FORK, RECORD_SAMPLE = 2, 3, 4, 7, 9
RECORD_MMAP2, RECORD_SWITCH, RECORD_SWITCH_CPU_WIDE = 10, 14, 15

(SAMPLE_IP, SAMPLE_TID, SAMPLE_TIME, SAMPLE_ADDR, SAMPLE_READ, SAMPLE_CALLCHAIN, SAMPLE_ID,
 SAMPLE_CPU, SAMPLE_PERIOD, SAMPLE_STREAM_ID, SAMPLE_RAW) = (1 << bit for bit in range(11))
SAMPLE_IDENTIFIER = 1 << 16
READ_ENABLED, READ_RUNNING, READ_ID, READ_GROUP, READ_LOST = (1 << bit for bit in range(5))

Attr = namedtuple("Attr", "type size config period sample_type read_format flags bytes")
Record = namedtuple("Record", "cpu type misc body")
Sample = namedtuple("Sample", "cpu key ip pid tid time period reads callchain raw")


class Format:
    """A tracepoint's `format` file."""

    FIELD = re.compile(r"(\w+)(?:\[\w*\])?;\s*offset:(\d+);\s*size:(\d+);\s*signed:(\d)")

    def __init__(self, text):
        self.text = text
        self.name = re.search(r"^name: (\S+)", text, re.M)[1]
        self.id = int(re.search(r"^ID: (\d+)", text, re.M)[1])
        self.fields = {name: tuple(map(int, rest)) for name, *rest in self.FIELD.findall(text)}

    def read(self, record, field):
        offset, size, signed = self.fields[field]
        return int.from_bytes(record[offset:offset + size], "little", signed=bool(signed))


def read_attr(reader):
    head = struct.unpack_from("<IIQQQQQ", reader.data, reader.at)
    return Attr(*head, reader.take(head[1]))


def split_records(cpu, data):
    reader = Reader(data)
    while reader:
        kind, misc, size = struct.unpack("<IHH", reader.take(8))
        yield Record(cpu, kind, misc, reader.take(size - 8))


def read_counts(reader, read_format):
    """The (perf id, running total) pairs of a sample's READ part."""
    def optional(bit):
        return reader.u64() if read_format & bit else None

    def member(value):
        perf_id = optional(READ_ID)
        optional(READ_LOST)
        return perf_id, value

    first = reader.u64()
    optional(READ_ENABLED)
    optional(READ_RUNNING)
    if read_format & READ_GROUP:
        return [member(reader.u64()) for _ in range(first)]
    return [member(first)]


def read_sample(record, keys, attrs):
    """Decodes a sample as far as its RAW part. `reads` maps keys to running totals."""
    reader = Reader(record.body)
    key = keys[reader.u64()]
    attr = attrs[key]
    assert attr.sample_type & SAMPLE_IDENTIFIER

    def optional(bit, read=reader.u64):
        return read() if attr.sample_type & bit else None

    ip = optional(SAMPLE_IP)
    pid, tid = optional(SAMPLE_TID, reader.u32), optional(SAMPLE_TID, reader.u32)
    time = optional(SAMPLE_TIME)
    for bit in SAMPLE_ADDR, SAMPLE_ID, SAMPLE_STREAM_ID, SAMPLE_CPU:
        optional(bit)
    period = optional(SAMPLE_PERIOD)
    counts = optional(SAMPLE_READ, lambda: read_counts(reader, attr.read_format)) or []
    callchain = optional(SAMPLE_CALLCHAIN, lambda: [reader.u64() for _ in range(reader.u64())])
    raw = optional(SAMPLE_RAW, lambda: reader.take(reader.u32()))
    reads = {keys.get(perf_id): value for perf_id, value in counts}
    return Sample(record.cpu, key, ip, pid, tid, time, period, reads, callchain, raw)


def page_records(stream, page_bytes=4096):
    """The event records in a 64-bit kernel's ftrace pages."""
    last_data_type, padding, commit_mask = 28, 29, (1 << 27) - 1
    for start in range(0, len(stream), page_bytes):
        commit = struct.unpack_from("<Q", stream, start + 8)[0] & commit_mask
        reader = Reader(stream[start + 16:start + 16 + commit])
        while reader:
            kind = reader.u32() & 31
            if kind == 0:
                yield reader.take(reader.u32() - 4)
            elif kind <= last_data_type:
                yield reader.take(kind * 4)
            else:
                reader.take(reader.u32() - 4 if kind == padding else 4)
