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
CONTROL, SHIFT = 2, 8
KEY_CODES = {"Tab": 9, "Enter": 13}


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

    def processor_times(self):
        """The seconds that each of Chromium's processes has used."""
        session, self.session = self.session, {}
        processes = self.call("SystemInfo.getProcessInfo")["processInfo"]
        self.session = session
        return {process["id"]: process["cpuTime"] for process in processes}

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

    def resize(self, width, height, scale=1, phone=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=phone)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone)

    def _load(self, method, **params):
        """Returns once a new document has been drawn."""
        self.evaluate("window.isOld = true")
        self.call(method, **params)
        wait_until(lambda: self.evaluate("!window.isOld && document.readyState") == "complete",
                   "the page")
        self.settle()

    def visit(self, url):
        self._load("Page.navigate", url=url)

    def open(self, path):
        self.events = []
        self.visit(path.as_uri())

    def reload(self):
        self._load("Page.reload")

    def back(self):
        history = self.call("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.call("Page.navigateToHistoryEntry", entryId=entry["id"])
        wait_until(lambda: self.evaluate("document.readyState + location.href")
                   == "complete" + entry["url"], "the page before")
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

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".filter(node => node.offsetHeight).map(node => node.textContent)")

    def point(self, selector, across=0.5, down=0.5):
        """Scrolls to the element if it is not in the window."""
        box = self.evaluate(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            if (!node.closest('#bar')) node.scrollIntoView({{block: 'nearest'}});
            node.getBoundingClientRect().toJSON();
        }}""")
        self.settle()
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}

    def mouse(self, action, point, **details):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", **point, **details)
        self.settle()

    def drag(self, start, end):
        self.mouse("Pressed", start, button="left", clickCount=1)
        self.mouse("Moved", end, button="left", buttons=1)
        self.mouse("Released", end, button="left", clickCount=1)

    def click(self, selector, across=0.5, down=0.5):
        point = self.point(selector, across, down)
        self.drag(point, point)

    def touch(self, *steps):
        """Each step is where all the fingers are. They are lifted after the last."""
        for action, points in zip(["Start"] + ["Move"] * (len(steps) - 1) + ["End"], [*steps, []]):
            self.call("Input.dispatchTouchEvent", type=f"touch{action}", touchPoints=points)
            self.settle()

    def press(self, *keys, modifiers=0):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0), text="\r" * (key == "Enter"))
        self.settle()

    def type(self, selector, text):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.call("Input.insertText", text=text)
        self.evaluate("document.activeElement.blur()")
        self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
