"""`flowrun ui` as a process of its own, and a browser on it."""

import http.client
import json
import os
import signal
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.views.test_page import chromium_browser


class WebView:
    def __init__(self, process, address):
        self.process, self.address = process, address
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parts.path.strip("/")

    def send(self, path, body=None, **headers):
        """Gives the response, with its `text`. A path that does not begin with a slash gets the token."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        path = path if path.startswith("/") else f"/{self.token}/{path}"
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def end(self):
        if self.process.code is None:
            # A suite that a shell runs in the background ignores SIGINT, and so would the view.
            os.kill(self.process.pid, signal.SIGTERM)
        code, _, complaints = self.process.finish()
        assert code == 0 and "Traceback" not in complaints, complaints

    def news(self, path=""):
        return json.loads(self.send(f"{path}news").text)


@contextmanager
def serving(flow, *flags):
    reading, writing = os.pipe()
    with open(reading) as output, flow.fork("ui", *flags, terminal=writing, streams=(1,)) as process:
        os.close(writing)
        view = WebView(process, output.readline().strip())
        yield view
        view.end()


@contextmanager
def browsing(view, path=""):
    with chromium_browser() as browser, tab(browser, view, path) as page:
        yield page


@contextmanager
def tab(browser, view, path):
    """Fails if the page throws, breaks its security policy, or asks for anything but the view."""
    requested, complaints = [], []
    with browser.new_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda problem: complaints.append(str(problem)))
        page.goto(view.address + path)
        yield page
    assert [url for url in requested if not url.startswith((view.address, "file:"))] == []
    assert [text for text in complaints if not text.startswith("Failed to load resource")] == []
