"""Which run `last` means."""

import contextlib
import json

import pytest


@pytest.fixture
def other(flow):
    folder = flow.workspace.parent / "other"
    folder.mkdir()
    return folder


def test_last_prefers_a_run_of_this_folder_to_a_later_one(flow, other):
    flow.run("return args", "here")
    with contextlib.chdir(other):
        flow.run("return args", "there")
    out = flow.cli("resume", "last", "-q")
    assert (out.result, out.stderr) == ("here", "")
    assert flow.cli("resume", "last", "-C", other).result == "there"


def test_a_later_run_that_was_begun_here_for_another_folder_is_not_passed_over_in_silence(flow, other):
    flow.run("return args", "here")
    flow.run("return args", "there", "-C", other)
    later = flow.cli("runs", "--json").result[0]["id"]

    out = flow.cli("show", "last", "--json")

    note = " ".join(out.stderr.split())
    assert (out.result["result"], f"not the later run {later}" in note) == ("here", True)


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
