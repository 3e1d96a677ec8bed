import asyncio
import gc
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from flowrun.core.errors import SandboxError
from flowrun.sandbox.choice import choose
from flowrun.tools.browser import screenshot
from tests.doubles.messages_api import MessagesApi
from tests.harness import Flow, require

# Nothing of the machine's own accounts, endpoints or settings may reach a test.
INHERITED = (
    *("ANTHROPIC_", "OPENAI_", "AWS_", "GOOGLE_", "CLOUD_ML_", "AZURE_"),
    *("CODEX_", "OLLAMA_", "TEMPORAL_", "FLOWRUN_", "CLAUDE_", "XDG_", "GIT_", "SSL_CERT_"),
)
DISPLAY = ("NO_COLOR", "FORCE_COLOR", "GITHUB_ACTIONS", "COLUMNS")


# As the command sets it. With the SDKs imported, each full collection takes a good part of a second.
gc.set_threshold(25_000, 8, 20)


# Under nohup or `&` these are ignored, and the commands that tests start would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--part",
        choices=["quick", "slow"],
        help="Run only these tests. With quick, slow ones still run if a path or -k names them.",
    )


def is_slow(item):
    return any(
        not any(words in item.name for words in mark.kwargs.get("but", ()))
        for mark in item.iter_markers("slow")
    )


def wanted_part(config):
    is_named = config.args_source is pytest.Config.ArgsSource.ARGS or config.option.keyword
    return None if is_named and config.option.part == "quick" else config.option.part


def pytest_collection_modifyitems(config, items):
    if wanted := wanted_part(config):
        parts = {"quick": [], "slow": []}
        for item in items:
            parts["slow" if is_slow(item) else "quick"].append(item)
        items[:] = parts.pop(wanted)
        config.hook.pytest_deselected(items=parts.popitem()[1])


def pytest_terminal_summary(terminalreporter, config):
    if wanted_part(config) == "quick":
        terminalreporter.line("The slow tests were left out. bin/test-slow runs them.")


def pytest_sessionfinish():
    """pytest collects garbage several times on its way out, which is slow with the SDKs imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(INHERITED) or name in DISPLAY or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    # No test speaks TLS, and each new client would spend 50 ms on the machine's certificates.
    monkeypatch.setenv("SSL_CERT_DIR", "/no/certificates")
    # Playwright's driver would compile its JavaScript anew for each browser.
    monkeypatch.setenv("NODE_COMPILE_CACHE", str(tmp_path_factory.getbasetemp() / "node"))


@pytest.fixture
def flow(tmp_path, monkeypatch, clean_environment):
    with MessagesApi() as api:
        flow = Flow(tmp_path.resolve(), api)
        monkeypatch.setenv("HOME", str(flow.home))
        monkeypatch.setenv("FLOWRUN_HOME", str(flow.state))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-tests")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        monkeypatch.chdir(flow.workspace)
        yield flow


@pytest.fixture(scope="session")
def any_back_end(tmp_path_factory):
    """For what is decided outside the sandbox, and so is the same on all."""
    try:
        asyncio.run(choose(tmp_path_factory.mktemp("trial").resolve()))
    except SandboxError as error:
        require(False, str(error))


@pytest.fixture
def chromium():
    require(screenshot.available(), "needs Chromium")


@pytest.fixture
def site():
    """Serves pages, by path, on loopback. Gives the server's address."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

        def log_message(self, *_):
            pass

    def serve(given):
        pages.update(given)
        return f"http://127.0.0.1:{server.server_port}"

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield serve
        server.shutdown()
