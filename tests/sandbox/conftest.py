import asyncio
import shutil
import tempfile
from pathlib import Path

import pytest

from flowrun.core.errors import SandboxError
from flowrun.sandbox.choice import try_out
from tests.harness import require
from tests.sandbox.probes import Listener

# bin/test keeps to the back end that this machine prefers.
SANDLOCK = pytest.param("sandlock", marks=[pytest.mark.slow] if shutil.which("bwrap") else [])


@pytest.fixture(scope="session", params=["bubblewrap", SANDLOCK])
def working_back_end(request, tmp_path_factory):
    try:
        asyncio.run(try_out(request.param, tmp_path_factory.mktemp("trial").resolve()))
    except SandboxError as error:
        require(False, f"{request.param} does not work here: {error}")
    return request.param


@pytest.fixture
def back_end(working_back_end, flow, monkeypatch):
    monkeypatch.setenv("FLOWRUN_SANDBOX", working_back_end)
    return working_back_end


@pytest.fixture
def listen():
    """Starts servers on loopback, or on a Unix socket, that keep whatever reaches them."""
    started = []

    def start(*address):
        started.append(Listener(*address))
        return started[-1]

    yield start
    for listener in started:
        listener.close()


@pytest.fixture
def under_tmp():
    """A short, literal path under /tmp, of the test's own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)
