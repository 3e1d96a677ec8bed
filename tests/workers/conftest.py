import tempfile
from pathlib import Path

import pytest

from tests.workers.cluster import Cluster


@pytest.fixture(scope="module")
def make_cluster(tmp_path_factory):
    """Its workers see none of the tests' own folders."""
    with tempfile.TemporaryDirectory(prefix="cluster-") as folder:
        apart = [tmp_path_factory.getbasetemp().resolve()]
        yield lambda **options: Cluster(Path(tempfile.mkdtemp(dir=folder)).resolve(), apart=apart, **options)


@pytest.fixture(scope="module")
def server(make_cluster):
    with make_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(server):
    """With no workers yet."""
    yield server
    server.stop_workers()


@pytest.fixture(scope="module", params=["bubblewrap", "sandlock"])
def served(request, server):
    """With one worker, which has a secret in its environment."""
    secret = {"TEAM_TOKEN": "WORKERS-SECRET", "FLOWRUN_SANDBOX": request.param}
    server.start_worker(variables=secret).ready()
    yield server
    server.stop_workers()
