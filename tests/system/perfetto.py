"""Reading Perfetto traces: a plain decoder, and Perfetto's own trace processor where it is."""

import os
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness import need_tool
from harness.wire import Reader

NULL, INTEGER, REAL, TEXT = 1, 2, 3, 4


def read_varint(reader):
    value = shift = 0
    while True:
        byte, = reader.take(1)
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value - 2**64 if value >= 2**63 else value


def decode(data):
    """A message's values by field number. Those that are not varints stay bytes."""
    fields, reader = defaultdict(list), Reader(data)
    while reader:
        tag = read_varint(reader)
        if tag & 7 == 0:
            fields[tag >> 3].append(read_varint(reader))
        else:
            fields[tag >> 3].append(reader.take({1: 8, 5: 4}.get(tag & 7) or read_varint(reader)))
    return fields


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def sized(field, data):
    return varint(field << 3 | 2) + varint(len(data)) + data


def counter_tracks(trace):
    """The (time, value) pairs of each counter track, by its name."""
    names, tracks = {}, defaultdict(list)
    for packet in map(decode, decode(trace.read_bytes())[1]):
        for track in map(decode, packet[60]):
            names[track[1][0]] = b"".join(track[2]).decode()
        for event in map(decode, packet[11]):
            assert packet[10], "Perfetto drops an event that has no sequence"
            for value in event[30] + [struct.unpack("<d", bits)[0] for bits in event[44]]:
                tracks[names[event[11][0]]].append((packet[8][0], value))
    return tracks


def result_rows(result):
    assert not any(result[2]), result[2]
    cells = []
    for batch in map(decode, result[3]):
        integers, reals = Reader(b"".join(batch[2])), Reader(b"".join(batch[3]))
        texts = iter(b"".join(batch[5]).decode().split("\0"))
        readers = {NULL: lambda: None, INTEGER: lambda: read_varint(integers),
                   REAL: lambda: struct.unpack("<d", reals.take(8))[0], TEXT: lambda: next(texts)}
        cells += [readers[kind]() for kind in b"".join(batch[1])]
    return list(zip(*[iter(cells)] * len(result[1])))


def query(trace, *statements):
    """Loads the trace, which must raise no error, and returns the rows of each statement."""
    folder = os.environ.get("GAVIAL_PERFETTO")
    bundles = folder and list(Path(folder).glob("**/engine_bundle.js"))
    if not bundles:
        pytest.skip("optional: GAVIAL_PERFETTO does not name a trace processor (docs/testing.md)")

    errors = "select name, value from stats where severity != 'info' and value > 0"
    calls = [(1, sized(101, trace.read_bytes())), (2, b"")]
    calls += [(3, sized(103, sized(1, sql.encode()))) for sql in (errors, *statements)]
    requests = b"".join(sized(1, b"\x08" + varint(serial) + b"\x10" + varint(kind) + body)
                        for serial, (kind, body) in enumerate(calls))
    node = subprocess.run([need_tool("node"), Path(__file__).with_name("trace_processor.js"),
                           bundles[0].parent], input=requests, capture_output=True)
    assert node.returncode == 0, node.stderr.decode()[-2000:]

    replies = [decode(reply) for reply in decode(node.stdout)[1]]
    assert not any(decode(b"".join(replies[0][201]))[2]), "the trace was refused"
    found, *results = [result_rows(decode(reply[203][0])) for reply in replies[2:]]
    assert found == []
    return results
