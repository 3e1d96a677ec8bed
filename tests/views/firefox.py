"""Takes steps in Firefox and prints what it reads. It runs in a network namespace that has only loopback.

Playwright drives only its own build of Firefox, so this speaks Marionette: JSON after its length.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.harness import wait_for
from tests.installed.offline import bring_loopback_up


class Firefox:
    def __init__(self, port):
        self._stream = socket.create_connection(("127.0.0.1", port), timeout=90).makefile("rwb")
        self._receive()
        self._ask("NewSession", timeouts={"implicit": 30_000})

    def open(self, url):
        self._ask("Navigate", url=url)

    def reload(self):
        self._ask("Refresh")

    def back(self):
        self._ask("Back")

    def click(self, selector):
        self._ask("ElementClick", id=self._find(selector))

    def type(self, selector, text):
        self._ask("ElementSendKeys", id=self._find(selector), text=text)

    def read(self, selector):
        """Prints only text that is displayed."""
        print(self._ask("GetElementText", id=self._find(selector))["value"])

    def _find(self, selector):
        [element] = self._ask("FindElement", using="css selector", value=selector)["value"].values()
        return element

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        size = b""
        while (digit := self._stream.read(1)).isdigit():
            size += digit
        return json.loads(self._stream.read(int(size)))


def main(home, steps):
    bring_loopback_up()
    profile = home / "profile"
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    port = profile / "MarionetteActivePort"
    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_for(lambda: port.exists() and port.read_text())
            firefox = Firefox(int(port.read_text()))
            for name, *arguments in steps:
                getattr(firefox, name)(*arguments)
        finally:
            process.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
