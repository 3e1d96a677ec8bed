"""How a run comes to have workers, or not. These need no server."""

import subprocess
import sys

import pytest

SOURCE = "return (await flow.exec('echo here')).stdout"


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--temporal", "localhost:1"], "needs --store"),
        (["--temporal", "https://localhost", "--store", "x"], "HOST:PORT"),
        (["--temporal", "localhost:1", "--store", "s3://key:secret@bucket"], "with no key in it"),
        (["--temporal", "localhost:1", "--store", "ftp://localhost/x"], "give a folder"),
    ],
)
def test_a_bad_server_or_store_is_refused_at_once(flow, flags, advice):
    for out in (flow.run(SOURCE, *flags), flow.cli("worker", *flags)):
        assert (out.code, advice in out.stderr) == (2, True)


def test_a_project_cannot_name_workers(flow, monkeypatch, any_back_end):
    flow.write("flowrun.toml", 'temporal = "localhost:1"\nstore = "stolen"\n')
    monkeypatch.setenv("FLOWRUN_TEMPORAL", "localhost:1")
    monkeypatch.setenv("FLOWRUN_STORE", "stolen")
    monkeypatch.setenv("FLOWRUN_OUTAGE_SECONDS", "0.1")
    out = flow.run(SOURCE)
    assert (out.result, "ignored temporal, store" in " ".join(out.stderr.split())) == ("here\n", True)
    assert (flow.show()["calls"][0]["workers"], (flow.workspace / "stolen").exists()) == ([], False)


@pytest.mark.slow
def test_only_a_run_that_names_workers_needs_the_extra(flow, any_back_end):
    without = "import sys; sys.modules.update(temporalio=None, obstore=None); import flowrun.__main__"
    command = [sys.executable, "-c", without, "run", flow.script(SOURCE)]
    assert subprocess.run(command, capture_output=True).stdout == b'"here\\n"\n'
    named = subprocess.run([*command, "--temporal", "localhost:1", "--store", "x"], capture_output=True)
    assert (named.returncode, b'the "workers" extra is not installed' in named.stderr) == (2, True)
