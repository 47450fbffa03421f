"""The protocol's numbers and its packed integers."""

import struct
from enum import IntEnum

Command = IntEnum(
    "Command", "REQUEST_XML DELIVER_XML START STOP DISCONNECT PING EXIT CURRENT_CONFIG", start=0)


class Response(IntEnum):
    XML = 1
    DATA = 3
    ACK = 4
    NAK = 5
    CURRENT_CONFIG = 6
    LOG = 7
    ACTIVITY_STARTED = 8
    ERROR = 0xFF


class Frame(IntEnum):
    SUMMARY = 1
    NAME = 3
    COUNTER = 4
    BLOCK_COUNTER = 5
    SCHEDULER = 7
    EXTERNAL = 10
    PERF_ATTRS = 11
    PERF_DATA = 12
    ACTIVITY = 13
    PERF_AUX = 14
    PERF_SYNC = 15
    EXTENSION = 60
    COMPACT_PERF = 61


Attrs = IntEnum("Attrs", """ATTR KEYS FORMAT MAPS COMM OLD_KEYS CPU_ONLINE CPU_OFFLINE KALLSYMS
    COUNTERS HEADER_PAGE HEADER_EVENT METRIC_KEY KERNEL_BUILD_ID MODULE_BUILD_ID""")

HEADER = struct.Struct("<BI")


def pack(value):
    """Signed LEB128."""
    out = bytearray()
    while not -64 <= value < 64:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value & 0x7F)
    return bytes(out)


def message(code, body=b""):
    """A command or a response, as it travels."""
    return HEADER.pack(code, len(body)) + body


def split_messages(data):
    """The (code, body) pairs of a recorded stream, after its handshake."""
    reader = Reader(data)
    while reader:
        code, length = HEADER.unpack(reader.take(HEADER.size))
        yield code, reader.take(length)


class Reader:
    """A cursor over bytes. It is true while any are left, and raises on reading past the end."""

    def __init__(self, data):
        self.data = data
        self.at = 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, count):
        if not 0 <= count <= len(self.data) - self.at:
            raise ValueError(f"{count} bytes wanted at {self.at} of {len(self.data)}")
        self.at += count
        return self.data[self.at - count:self.at]

    def rest(self):
        return self.take(len(self.data) - self.at)

    def u32(self):
        return int.from_bytes(self.take(4), "little")

    def u64(self):
        return int.from_bytes(self.take(8), "little")

    def packed(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if byte & 0x40 else value

    def string(self):
        return self.take(self.packed()).decode(errors="replace")

    def cstring(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode(errors="replace")
