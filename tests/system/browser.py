"""Headless Chromium, driven over its DevTools pipe."""

import base64
import contextlib
import json
import os
import signal
import subprocess

from harness import need_tool, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--hide-scrollbars", "--remote-debugging-pipe"]
CONTROL = 2


class Browser:
    def __init__(self, profile):
        # Chromium refuses to run as root with its sandbox on.
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={profile}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", need_tool("chromium"),
             *flags, "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            start_new_session=True)
        self.serial, self.received, self.events, self.session = 0, b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.resize(1280, 1000)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def _receive(self):
        while b"\0" not in self.received:
            piece = self.process.stdout.read1()
            assert piece, "Chromium ended"
            self.received += piece
        text, self.received = self.received.split(b"\0", 1)
        return json.loads(text)

    def call(self, method, **params):
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self._receive()).get("id") != self.serial:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def open(self, path):
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        wait_until(lambda: self.evaluate("document.readyState + location.href")
                   == "complete" + path.as_uri(), "the page")
        self.settle()

    def _events(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    @property
    def errors(self):
        logged = [entry for entry in self._events("Log.entryAdded")
                  if entry["entry"]["level"] == "error"]
        return self._events("Runtime.exceptionThrown") + logged

    @property
    def requests(self):
        return [sent["request"]["url"] for sent in self._events("Network.requestWillBeSent")]

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def table(self, selector):
        """Each row's other cells, by the text of its first."""
        rows = self.evaluate(f"[...document.querySelector({json.dumps(selector)}).rows]"
                             ".map(row => [...row.cells].map(cell => cell.textContent))")
        return {name: cells for name, *cells in rows}

    def point(self, selector, across=0.5, down=0.5):
        box = self.evaluate(f"document.querySelector({json.dumps(selector)})"
                            ".getBoundingClientRect().toJSON()")
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}

    def mouse(self, action, point, **details):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", **point, **details)
        self.settle()

    def drag(self, start, end):
        self.mouse("Pressed", start, button="left", clickCount=1)
        self.mouse("Moved", end, button="left", buttons=1)
        self.mouse("Released", end, button="left", clickCount=1)

    def click(self, selector):
        self.drag(self.point(selector), self.point(selector))

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
