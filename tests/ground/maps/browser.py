"""Headless Chromium, driven over its DevTools pipe."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)


class Tab:
    def __init__(self, commands, replies):
        self._commands, self._replies = commands, replies
        self._session, self._sent, self._unread = {}, 0, b""
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                data = os.read(self._replies, 1 << 20)
                assert data, "Chromium has gone"
                self._unread += data
            text, _, self._unread = self._unread.partition(b"\0")
            if (reply := json.loads(text)).get("id") == self._sent:
                return reply["result"]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply["result"].get("value")

    def open(self, path, width=1200, height=1000):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=path.as_uri())
        while not self.value(f"location.href == '{path.as_uri()}' && verdict.dataset.ready"):
            pass

    def point(self, selector, across=0.5, down=0.5):
        """Move the mouse within an element, by shares of its size from the top left."""
        box = self.value(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")
        x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)


@contextmanager
def chromium(profile):
    (theirs_in, commands), (replies, theirs_out) = os.pipe(), os.pipe()
    options = ["--headless", "--no-sandbox", "--remote-debugging-pipe", "--no-first-run"]
    options += ["--disable-background-networking", f"--user-data-dir={profile}"]
    # Chromium reads descriptor 3 and writes 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with subprocess.Popen([*shell, CHROMIUM, *options], stdin=theirs_in, stdout=theirs_out):
        os.close(theirs_in)
        os.close(theirs_out)
        try:
            yield Tab(commands, replies)
        finally:
            os.close(commands)  # at which it exits
            os.close(replies)
