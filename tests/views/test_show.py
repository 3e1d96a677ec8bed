import json
import subprocess
import sys

import jsonschema
import pytest

from tests.doubles.messages_api import in_turn, result, text, tool
from tests.harness import ROOT
from tests.views.samples import finding, returning

SCHEMA = json.loads((ROOT / "schemas" / "run.json").read_text())
CALL_SCHEMA = {"$defs": SCHEMA["$defs"], "$ref": "#/$defs/call_in_full"}
COUNTING = """
phase('Count')
const schema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] }
const [files, counted] = [await flow.glob('*.txt'), await agent('count them', { label: 'counter', schema })]
return { files, counted }
"""


@pytest.fixture
def counted(flow):
    flow.write("a.txt", "first line\n")
    flow.api.reply = in_turn(tool("Read", file_path="a.txt"), result({"n": "many"}), result({"n": 1}))
    assert flow.run(COUNTING, "some text").code == 0
    return flow


def test_the_json_of_a_run_has_exactly_the_keys_of_its_schema(counted):
    run = counted.show()
    jsonschema.validate(run, SCHEMA)
    step, agent = run["calls"]
    assert set(run) == set(SCHEMA["properties"])
    assert set(agent) == set(SCHEMA["$defs"]["call"]["properties"])
    assert (run["args"], run["result"]) == ("some text", {"files": ["a.txt"], "counted": {"n": 1}})
    assert (step["kind"], step["prompt"], step["result"]) == ("glob", "*.txt", ["a.txt"])
    assert (agent["phase"], agent["prompt"], agent["turns"]) == ("Count", "count them", 3)
    assert [attempt["value"] for attempt in agent["rejected_attempts"]] == [{"n": "many"}]
    assert agent["cost"] == run["cost"] > 0
    assert agent["issued_at"] <= agent["started_at"] <= agent["ended_at"] <= run["ended_at"]


def test_one_call_is_shown_in_full_by_number_or_label(counted):
    call = counted.show("last", "counter")
    jsonschema.validate(call, CALL_SCHEMA)
    sent = counted.api.requests[0]
    assert call == counted.show("last", "2")
    assert (call["system"], [one["name"] for one in call["tools"]]) == (sent.system, sent.tools)
    assert [entry["type"] for entry in call["transcript"]] == ["tool_use", "tool_result"] * 2 + ["tool_use"]
    shown = counted.cli("show", "last", "Counter").stdout
    assert all(
        part in shown for part in ("count them", 'Read {"file_path": "a.txt"}', "first line", '"n": 1')
    )


def test_a_call_that_is_missing_or_ambiguous_is_a_usage_error(flow):
    assert "no runs yet" in flow.cli("show").stderr
    flow.run("await agent('a', { label: 'twin' }); await agent('b', { label: 'twin' })", "--dry-run")
    for name, hint in (("twin", "1, 2"), ("twim", 'Did you mean "twin"'), ("3", 'no call "3"')):
        out = flow.cli("show", "last", name)
        assert (out.code, out.stdout) == (2, "")
        assert hint in out.stderr


def test_calls_that_a_resume_did_not_use_are_listed_apart(flow):
    flow.run("await agent('fine', { label: 'kept' }); return await agent('REFUSE-ME', { label: 'again' })")
    flow.api.reply = lambda request: text("mended")
    flow.cli("resume", "last")
    run = flow.show()
    jsonschema.validate(run, SCHEMA)
    assert [(call["label"], call["replayed"]) for call in run["calls"]] == [("kept", True), ("again", False)]
    assert [(call["id"], call["status"]) for call in run["earlier_calls"]] == [(2, "failed")]
    assert flow.show("last", "again")["result"] == "mended"
    assert flow.show("last", "2")["status"] == "failed"


def test_each_vote_of_a_verify_run_is_shown(flow):
    flow.write("a.py", "LIMIT = 20  # items in an order\n")
    cited = [{"path": "a.py", "line": 1, "quote": "LIMIT = 20  # items"}]
    answer = result({"outcome": "rejected", "reason": "It is 20.", "evidence": cited})
    flow.api.reply = lambda request: answer if request.turn else tool("Read", file_path="a.py")
    assert flow.cli("verify.js", "The limit is 100").code == 5
    shown = flow.cli("show", "last").stdout
    voters = [f"{vote['voter']} #{vote['call']}" for vote in flow.show()["result"]["findings"][0]["votes"]]
    assert len(voters) == 3
    assert all(f"{voter}: rejected. It is 20.\n    checked a.py:1  LIMIT = 20" in shown for voter in voters)


def test_a_near_form_shows_as_verdicts_and_an_unknown_outcome_as_unverified(flow):
    near = [
        {
            "claim": "Loose",
            "outcome": "CONFIRMED",
            "file": "a.py",
            "line": "7",
            "votes": [True],
            "evidence": "saw",
        },
        finding("Odd", "probably", line=[1], votes=None, evidence=["a bare string", {"checked": "true"}]),
    ]
    flow.run(returning({"findings": near}))
    shown = flow.cli("show").stdout
    assert "Confirmed (1)\n✓ Loose\n  a.py:7\n  evidence: saw" in shown
    assert "Unverified (1)\n? Odd\n  outcome: probably" in shown
    assert shown.count("not checked") == 2


@pytest.mark.parametrize(
    "value", [{"findings": [{"title": "Not judged"}]}, {"findings": "none"}, [1], 0, False]
)
def test_any_other_result_shows_as_it_is(flow, value):
    flow.run(returning(value))
    assert f"\n{json.dumps(value, indent=2)}\n" in flow.cli("show").stdout


def test_runs_lists_the_latest_first_and_survives_a_damaged_record(flow):
    assert flow.cli("runs", "--json").result == []
    for name in ("one", "two", "three"):
        flow.cli("run", flow.script("return await agent('a')", f"{name}.js"))
    listed = flow.cli("runs", "--json").result
    assert [(run["name"], run["agents"]) for run in listed] == [("three", 1), ("two", 1), ("one", 1)]
    assert listed[0]["cost"] == flow.show()["cost"]
    limited = flow.cli("runs", "--limit", "2")
    assert len(limited.stdout.splitlines()) == 3
    assert "1 more" in limited.stderr

    (flow.state / "runs" / f"{listed[1]['id']}.sqlite").write_bytes(b"not a database" * 100)
    statuses = {run["id"]: run["status"] for run in flow.cli("runs", "--json").result}
    assert [statuses[run["id"]] for run in listed] == ["completed", "unreadable", "completed"]
    assert "unreadable" in flow.cli("runs").stdout


def test_reading_a_run_loads_no_heavy_package(flow):
    flow.run("return await agent('a')", "--dry-run")
    for command in (["runs"], ["show"], ["cost"], ["diff", "last", "last"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "flowrun", *command], capture_output=True, text=True
        )
        loaded = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
        assert "flowrun.views.terminal" in loaded
        assert not loaded & {
            "anthropic",
            "prompt_toolkit",
            "jsonschema",
            "markdown_it",
            "dukpy",
            "flowrun.run",
        }
