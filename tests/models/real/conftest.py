import os
import socket
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import wait_for


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The base URL of llama.cpp's server, with the program and the model that bin/test-real-model names."""
    if "LLAMA_SERVER" not in os.environ:
        pytest.fail("run this test with bin/test-real-model")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "8192", "--parallel", "1"]
    # More threads than free cores is many times slower than one.
    command += ["--threads", "1"]
    # The conda-forge build has no instructions for half floats, and converting them takes most of its time.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    # These lean against rambling (token 2 ends a turn). At temperature 0 it never stops.
    command += ["--logit-bias", "2+12", "--repeat-penalty", "1.2"]

    servers, over = [], threading.Event()

    def start():
        with log.open("a") as output:
            seed = ["--seed", str(len(servers) + 1)]
            servers.append(subprocess.Popen([*command, *seed], stdout=output, stderr=output))

    def revive():
        """Some sampled tokens crash llama.cpp's grammar. flowrun tries again, and then meets another seed."""
        while not over.wait(0.5):
            if servers[-1].poll() is not None and len(servers) < 10:
                start()

    def ready():
        assert servers[-1].poll() is None, log.read_text()
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"http://127.0.0.1:{port}/health", timeout=5).close()
        except OSError:
            return False
        return True

    start()
    with ThreadPoolExecutor(1) as thread:
        try:
            wait_for(ready, 180)
            thread.submit(revive)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            over.set()
            thread.shutdown()
            servers[-1].kill()
            servers[-1].wait()
