"""A plain daemon on loopback that says what a test tells it to, and folders made the same way."""

import contextlib
import re
import socket
import struct
import threading

from harness.wire import HEADER, Command, Frame, Response, message, pack

COUNTER, KEY = "fake_bytes", 4
END = message(Response.DATA)


def documents(cores=2):
    return {
        "counters": f'<counters><counter name="{COUNTER}"/></counters>'.encode(),
        "events": f'<events><category name="Fake"><event counter="{COUNTER}" title="Fake" '
                  'name="Bytes" per_cpu="yes"/></category></events>'.encode(),
        "captured": f'<captured version="1" protocol="23"><target cores="{cores}"/><counters>'
                    f'<counter key="{KEY:#x}" type="{COUNTER}"/></counters></captured>'.encode(),
    }


def text(data):
    return pack(len(data)) + data


SUMMARY = (pack(Frame.SUMMARY) + pack(1) + text(b"1\n2\r\n3\r4\n\r5") + pack(10**18) + pack(5)
           + pack(5) + text(b""))


def value_frame(time_ns, value, cpu=0, tid=0):
    numbers = (Frame.BLOCK_COUNTER, 0, 0, time_ns, 2, cpu, 1, tid, KEY, value)
    return b"".join(map(pack, numbers))


def data(*frames):
    return b"".join(message(Response.DATA, frame) for frame in frames)


def write_folder(folder, frames, cores=2):
    folder.mkdir()
    for name, xml in documents(cores).items():
        (folder / f"{name}.xml").write_bytes(xml)
    with open(folder / "0000000000", "wb") as out:
        for frame in frames:
            out.write(struct.pack("<I", len(frame)) + frame)
    return folder


class FakeDaemon:
    """`started` is sent at APC Start and `stopped` at APC Stop; `hang_up` closes after the first.

    `commands` gets a list of (code, body) for each connection. Pings go unanswered.
    """

    def __init__(self, answer=b"GATOR 23\n", xml=None, started=data(SUMMARY), stopped=END,
                 hang_up=False):
        self.answer, self.xml = answer, xml or documents()
        self.started, self.stopped, self.hang_up = started, stopped, hang_up
        self.commands = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.target = "%s:%d" % self.listener.getsockname()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                with connection, connection.makefile("rb") as reader:
                    self._serve(connection, reader)

    def _serve(self, connection, reader):
        self.commands.append([])
        while reader.readline() not in (b"STREAMLINE\n", b""):
            pass
        connection.sendall(self.answer)
        while header := reader.read(HEADER.size):
            code, length = HEADER.unpack(header)
            body = reader.read(length)
            self.commands[-1].append((code, body))
            connection.sendall(self._reply(code, body))
            if code == Command.DISCONNECT or (code == Command.START and self.hang_up):
                return

    def _reply(self, code, body):
        if code == Command.REQUEST_XML:
            return message(Response.XML, self.xml[re.search(rb'type="(\w+)"', body)[1].decode()])
        replies = {Command.DELIVER_XML: message(Response.ACK), Command.START: self.started,
                   Command.STOP: self.stopped}
        return replies.get(code, b"")
