"""A host, as Streamline would be."""

import socket
import xml.etree.ElementTree as ET
from xml.sax.saxutils import quoteattr

from . import TIMEOUT_S
from .capture import Capture
from .wire import HEADER, Command, Response, message

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
HANDSHAKE = b"VERSION 950\nSTREAMLINE\n"
SESSION = dict(version=1, buffer_mode="streaming", sample_rate="none", call_stack_unwinding="no",
               duration=0, live_rate=100)


class DaemonError(Exception):
    """The daemon sent an Error response."""


def element(tag, attributes, children=""):
    """XML text. An attribute whose value is None is left out."""
    text = "".join(f" {name}={quoteattr(str(value))}"
                   for name, value in attributes.items() if value is not None)
    return f"<{tag}{text}>{children}</{tag}>" if children else f"<{tag}{text}/>"


class Client:
    """One connection. `address` is (host, port), a Unix socket's name, or a connected socket."""

    def __init__(self, address, handshake=HANDSHAKE):
        if isinstance(address, tuple):
            self.socket = socket.create_connection(address, TIMEOUT_S)
        elif isinstance(address, socket.socket):
            self.socket = address
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        self.socket.settimeout(TIMEOUT_S)
        self.input = self.socket.makefile("rb")
        self.capture = None
        self.ended = False  # the end marker has come
        self.codes = []  # of every response but data
        self.log = b""
        if handshake:
            self.socket.sendall(handshake)
            self.greeting = self.input.readline().decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.input.close()
        self.socket.close()

    def send(self, code, body=b""):
        self.socket.sendall(message(code, body.encode() if isinstance(body, str) else body))

    def receive(self):
        """The next (code, body). Data also goes into `capture`. Raises EOFError at a close."""
        code, length = HEADER.unpack(self._read(HEADER.size))
        body = self._read(length)
        if code != Response.DATA:
            self.codes.append(code)
        elif not body:
            self.ended = True
        elif self.capture:
            self.capture.add(body)
        if code == Response.LOG:
            self.log += body
        return code, body

    def _read(self, count):
        data = self.input.read(count)
        if len(data) < count:
            raise EOFError("the daemon closed the connection")
        return data

    def _next(self):
        code, body = self.receive()
        if code == Response.ERROR:
            raise DaemonError(body.decode())
        return code, body

    def call(self, code, body=b"", expect=Response.ACK):
        """Sends a command and returns the body of its response."""
        self.send(code, body)
        while (reply := self._next())[0] in (Response.DATA, Response.ACTIVITY_STARTED):
            pass
        assert reply[0] == expect, reply
        return reply[1]

    def request(self, kind):
        body = DECLARATION + element("request", {"type": kind})
        return ET.fromstring(self.call(Command.REQUEST_XML, body, Response.XML))

    def deliver(self, xml):
        self.call(Command.DELIVER_XML, DECLARATION + xml)

    def ping(self):
        self.call(Command.PING)

    def current_config(self):
        return ET.fromstring(self.call(Command.CURRENT_CONFIG, expect=Response.CURRENT_CONFIG))

    def available(self):
        """The names in counters XML."""
        return [counter.get("name") for counter in self.request("counters").iter("counter")]

    def configure(self, counters):
        """Each counter is a name, or the attributes of a `configuration` element."""
        entries = (c if isinstance(c, dict) else {"counter": c} for c in counters)
        self.deliver(element("configurations", {"revision": 3},
                             "".join(element("configuration", entry) for entry in entries)))

    def start(self, counters=None, wait=True, **session):
        """Starts a capture, and waits for its Summary: from then on, every event counts."""
        if counters is not None:
            self.configure(counters)
        self.deliver(element("session", SESSION | session))
        self.capture = Capture(*map(self.request, ("captured", "events", "counters")))
        self.send(Command.START)
        if wait:
            self.read_until(lambda capture: capture.summary)
        return self.capture

    def read_until(self, condition):
        """Reads until `condition(capture)` is true."""
        while not condition(self.capture):
            assert not self.ended, "the capture ended first"
            self._next()
        return self.capture

    def finish(self):
        """Reads to the end marker, closes, and returns the capture."""
        self.read_until(lambda _: self.ended)
        self.close()
        return self.capture

    def stop(self):
        self.send(Command.STOP)
        return self.finish()
