"""Which run `last` means."""

import json

import pytest


@pytest.fixture
def other(flow):
    folder = flow.workspace.parent / "other"
    folder.mkdir()
    return folder


def test_last_prefers_a_run_of_this_folder_to_a_later_one(flow, other):
    flow.run("return args", "here")
    flow.run("return args", "there", "-C", other)
    out = flow.cli("resume", "last", "-q")
    assert (out.result, out.stderr) == ("here", "")
    assert flow.cli("resume", "last", "-C", other).result == "there"


def test_in_a_subfolder_last_prefers_the_folder_around_it(flow, other, monkeypatch):
    flow.run("return args", "here")
    flow.run("return args", "there", "-C", other)
    monkeypatch.chdir(flow.write("pkg/a.py", "").parent)
    assert flow.show()["result"] == "here"


@pytest.mark.parametrize(
    "command",
    [
        ("resume", "last", "-q"),
        ("resume", "last"),
        ("show",),
        ("report",),
        ("rm", "last"),
        ("test", "--from", "last"),
    ],
)
def test_a_run_of_another_workspace_is_named_first(flow, other, command):
    flow.run("return 1", "-C", other)
    assert str(other) in flow.cli(*command).stderr.splitlines()[0]


def test_among_events_the_other_workspace_is_named_in_an_event(flow, other):
    flow.run("return 1", "-C", other)
    first, *_ = map(json.loads, flow.cli("resume", "last", "--events", "jsonl").stderr.splitlines())
    assert (first["type"], first["level"], str(other) in first["text"]) == ("log", "warning", True)
