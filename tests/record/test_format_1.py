"""A record of format 1, frozen. Every later version must open it whole and resume it without paying again.

It is of `format-1.js`, against the API double, and was suspended in the middle of its last agent.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.doubles.messages_api import text

HERE = Path(__file__).parent


@pytest.fixture
def old_run(flow):
    flow.write("notes.txt", "the rate is 8 percent\n")
    shutil.copy(HERE / "format-1.js", flow.workspace.parent)
    (flow.state / "runs").mkdir(parents=True)
    with closing(sqlite3.connect(flow.state / "runs/00000001.sqlite")) as db:
        db.executescript((HERE / "format-1.sql").read_text().replace("/FOLDER", str(flow.workspace.parent)))
    return flow


def test_it_opens_whole(old_run):
    run = old_run.show("00000001")
    assert (run["status"], run["args"]) == ("suspended", {"topic": "tax"})
    assert [(call["label"], call["status"]) for call in run["calls"]] == [
        ("exec cat notes.txt", "completed"),
        ("ask Go on?", "completed"),
        ("writer", "completed"),
        ("skeptic", "completed"),
        ("lost", "failed"),
        ("last", "interrupted"),
    ]
    skeptic = old_run.show("00000001", "skeptic")
    assert (skeptic["result"]["evidence"][0]["checked"], len(skeptic["rejected_attempts"])) == (True, 1)
    assert "the rate is 8 percent" in str(skeptic["transcript"])
    assert old_run.cli("runs", "--json").result[0]["id"] == "00000001"
    assert old_run.cli("report", "00000001", "-o", old_run.home / "report.html").code == 0


def test_it_resumes_with_one_request(old_run):
    old_run.write("made.txt", "by the writer\n")
    old_run.api.reply = lambda request: text("finished")
    out, sent = old_run.resume()
    assert (out.code, len(sent), old_run.api.requests[0].turn) == (3, 1, 1)
    assert out.result == ["the rate is 8 percent\n", "yes", "written", True, None, "finished"]


def test_it_stays_format_1_until_a_resume_writes_to_it(old_run):
    """Its release can go on with it after a mere look, and refuses it once it has events of today."""

    def version():
        with closing(sqlite3.connect(old_run.state / "runs/00000001.sqlite")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    assert [old_run.cli(command).code for command in ("runs", "show", "cost")] == [0, 0, 0]
    assert old_run.cli("resume", "last", "--redo", "no such label").code == 2
    assert version() == 1

    old_run.write("made.txt", "by the writer\n")
    old_run.resume()

    assert (version(), old_run.show()["status"]) == (2, "partial")
