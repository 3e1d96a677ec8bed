"""A program that runs from PATH outside runs inside, wherever it is installed."""

import os

import pytest

from tests.sandbox.probes import execute

pytestmark = pytest.mark.usefixtures("back_end")


@pytest.fixture
def install(flow, monkeypatch):
    """Installs a program that prints a file of its own, and links to it from a folder on PATH."""

    def install(data, on_path):
        kit = flow.home / "kit"
        for path in (kit / "bin/hello", kit / data, on_path / "hello"):
            path.parent.mkdir(parents=True, exist_ok=True)
        (kit / data).write_text("hello")
        (kit / "bin/hello").write_text(f"#!/bin/sh\ncat {kit / data}")
        (kit / "bin/hello").chmod(0o755)
        (on_path / "hello").symlink_to(kit / "bin/hello")
        monkeypatch.setenv("PATH", f"{on_path}:{os.environ['PATH']}")
        return kit

    return install


@pytest.mark.parametrize("data", ["share/greeting", "pkg/tool/greeting"])
def test_a_program_behind_a_link_on_the_path_runs(flow, install, data):
    install(data, flow.home / "bin")
    assert execute(flow, "hello")["stdout"] == "hello"


def test_the_rest_of_its_folder_stays_hidden(flow, install):
    kit = install("notes/private", flow.home / "bin")
    assert execute(flow, f"cat {kit}/notes/private")["stdout"] == ""


def test_a_link_in_the_project_shows_nothing(flow, install):
    kit = install("share/greeting", flow.workspace / "bin")
    assert execute(flow, f"cat {kit}/bin/hello {kit}/share/greeting")["stdout"] == ""
