"""--reuse, for agents that run no command."""

import datetime
import itertools
import json
import os
import shutil
import sqlite3
from types import SimpleNamespace

import jsonschema
import pytest

import flowrun
from tests.doubles.messages_api import MessagesApi, error, quota, stall, text, tool
from tests.harness import ROOT, wait_for
from tests.released.records import scenarios, snapshot
from tests.tools.test_mcp import SERVER, for_user
from tests.views.samples import page_data

EACH = "return await parallel((await flow.glob('*.py')).map(path => () => agent(path, { readOnly: true })))"
AGENT = "---\nname: mine\ndescription: Mine\n---\n"
ONE = "return await agent('a.py')"


@pytest.fixture(autouse=True)
def files(flow, runs):
    flow.repo({"a.py": "one\n", "b.py": "two\n"})
    runs.uses = {name: [("Read", {"file_path": name})] for name in ("a.py", "b.py", "c.py")}


def test_only_new_and_changed_files_are_paid_for(flow, runs):
    runs.first(EACH)
    flow.write("b.py", "TWO\n")
    flow.write("c.py", "three\n")
    out = runs.again()
    assert out.paid == ["b.py", "c.py"]
    assert out.result == ["     1\tone", "     1\tTWO", "     1\tthree"]
    assert runs.whys() == [
        None,
        None,
        "something that it read has changed (Read b.py)",
        "it is new or changed",
    ]


def test_every_view_marks_a_reused_call_and_counts_it_as_saved(flow, runs):
    runs.first(EACH)
    first = flow.show()
    flow.write("b.py", "TWO\n")
    out, run = runs.again(), flow.show()
    (_, old, _), (_, reused, live) = first["calls"], run["calls"]
    jsonschema.validate(run, json.loads((ROOT / "schemas/run.json").read_text()))
    assert reused["reused"] == {"run": first["id"], "call": 2, "usage": old["usage"], "cost": old["cost"]}
    assert (reused["cost"], set(reused["usage"].values()), live["reused"]) == (0, {0}, None)
    assert (run["reused"], run["saved"], run["cost"], run["usage"]) == (
        1,
        old["cost"],
        live["cost"],
        live["usage"],
    )
    assert old["cost"] > 0
    note = f"1 of 2 agents from run {first['id']}, which saved ${old['cost']:.4f}"
    assert note in out.said
    assert "a.py (reused)" in out.said
    assert [call["origin"] for call in page_data(flow)["calls"]] == ["", "reused", ""]
    assert f"for {len(flow.api.requests)} requests in 2 runs" in flow.cli("cost").stdout
    assert "Not reused: 1 because something that it read has changed" in out.said
    assert [
        " reused " in line for line in flow.cli("show", "last").stdout.splitlines() if "claude" in line
    ] == [True, False]
    assert f"the answer of call 2 of run {first['id']}" in flow.cli("show", "last", "2").stdout
    assert [one["type"] for one in flow.show("last", "2")["transcript"]][-3:] == [
        "tool_use",
        "tool_result",
        "text",
    ]
    assert f"1 of 2 agents from run {first['id']}" in flow.cli("report", "last", "--format", "md").stdout
    finished = [json.loads(line) for line in runs.again("--events", "jsonl").stderr.splitlines()]
    assert [bool(one["reused"]) for one in finished if one["type"] == "call_finished"] == [False, True, True]
    assert finished[-1]["reused"] == 2


def test_each_vote_keeps_its_own_answer(flow, runs):
    source = "return await parallel([...Array(args.n)].map(() => () => agent('vote')))"
    first = runs.first(source, "-a", "n=3", "--concurrency", "1")
    out = runs.again("-a", "n=4")
    assert (first.result, out.result, out.paid) == (["#1", "#2", "#3"], ["#1", "#2", "#3", "#4"], ["vote"])


def test_a_chain_outlasts_its_first_runs(flow, runs):
    first = runs.first(EACH)
    cost = pytest.approx(flow.show()["cost"])
    for _ in range(2):
        earlier = flow.show()["id"]
        out = runs.again()
        assert flow.cli("rm", earlier).code == 0
        assert (out.result, out.paid, flow.show()["saved"]) == (first.result, [], cost)


def test_the_next_day_changes_nothing(flow, runs, monkeypatch):
    runs.first(ONE)
    tomorrow = SimpleNamespace(today=lambda: datetime.date.today() + datetime.timedelta(1))
    monkeypatch.setattr("flowrun.run.calls.prefixes.datetime", SimpleNamespace(date=tomorrow))
    assert runs.again().paid == []
    assert flow.show("last", "1")["system"].endswith(str(tomorrow.today()))


@pytest.mark.parametrize(
    ("flags", "written", "why"),
    [
        (["--model", "opus"], {}, "it is new or changed"),
        (["--read-only"], {}, "its instructions or tools changed (its tools)"),
        (["--deny", "read=a.py"], {}, "something that it read has changed (Read a.py)"),
        ([], {".claude/agents/mine.md": AGENT + "Be brief."}, "it is new or changed"),
        ([], {"CLAUDE.md": "Be kind."}, "its instructions or tools changed (its system prompt)"),
        (
            [],
            {".claude/rules/py.md": "---\npaths: '*.py'\n---\nBe kind."},
            "its instructions or tools changed (those for Read a.py)",
        ),
        ([], {".claude/skills/style/SKILL.md": "Be kind."}, "its instructions or tools changed (its tools)"),
    ],
)
def test_an_agent_that_would_be_told_something_else_runs(flow, runs, flags, written, why):
    flow.write(".claude/agents/mine.md", AGENT + "Be thorough.")
    assert runs.first("return await agent('a.py', { agentType: 'mine' })").code == 0
    for name, content in written.items():
        flow.write(name, content)
    assert (runs.again(*flags).paid, runs.whys()) == (["a.py"], [why])


def test_a_file_that_changed_under_the_earlier_agent_counts_as_the_agent_saw_it(flow, runs):
    def reply(request):
        flow.write("a.py", "one\n" if request.turn else "for a moment\n")
        return runs.reply(request)

    flow.api.reply = reply
    assert "for a moment" in runs.first(ONE).result
    flow.api.reply = runs.reply
    assert runs.again().result == "     1\tone"


def test_a_reader_is_checked_after_the_writer_that_it_follows(flow, runs):
    source = "await flow.exec(`echo ${args.word} > a.py`, { grants: ['write'] }); return await agent('a.py')"
    runs.first(source, "-a", "word=one", "--allow", "write")
    assert runs.again("-a", "word=two", "--allow", "write").result == "     1\ttwo"
    flow.write("a.py", "one\n")
    assert runs.again("-a", "word=two", "--allow", "write").paid == []


def test_a_writer_runs_again(flow, runs):
    runs.uses["a.py"] = [("Write", {"file_path": "made.txt", "content": "made"})]
    runs.first(ONE, "--allow", "write")
    (flow.workspace / "made.txt").unlink()
    assert (runs.again("--allow", "write").paid, runs.whys()) == (["a.py"], ["it made changes"])
    assert (flow.workspace / "made.txt").read_text() == "made"


def test_an_agent_that_read_the_web_runs_again(flow, runs, site):
    address = site({"/": "<p>old</p>"})
    runs.uses["a.py"] = [("WebFetch", {"url": address})]
    assert "old" in runs.first(ONE, "--allow", f"web={address}").result
    assert runs.again("--allow", f"web={address}").paid == ["a.py"]
    assert runs.whys() == ["it used a tool that does more than read the workspace (WebFetch)"]


def test_only_an_agent_that_used_an_mcp_server_runs_again_and_it_acts_once(flow, runs):
    for_user(notes={"command": SERVER[0], "args": [SERVER[1], "${HOME}"]})
    runs.uses["b.py"].append(("mcp__notes__add_note", {"text": "note"}))
    runs.first("await agent('a.py'); await agent('b.py')", "--allow", "mcp")
    assert runs.again("--allow", "mcp").paid == ["b.py"]
    assert (flow.home / "notes.txt").read_text() == "note\nnote\n"


def test_a_granted_file_outside_the_workspace_is_checked_like_any(flow, runs, tmp_path):
    (outside := tmp_path / "data").mkdir()
    (outside / "x").write_text("old")
    runs.uses["a.py"], allow = [("Read", {"file_path": str(outside / "x")})], ("--allow", f"read={outside}")
    runs.first(ONE, *allow)
    assert runs.again(*allow).paid == []
    (outside / "x").write_text("new")
    assert "new" in runs.again(*allow).result
    assert "Refused" in runs.again().result


def test_a_failed_call_is_tried_again(flow, runs):
    flow.api.reply = lambda request: error(400) if request.prompt == "b.py" else runs.reply(request)
    assert runs.first(EACH).code == 3
    flow.api.reply = runs.reply
    out = runs.again()
    assert (out.code, out.paid, runs.whys()[2]) == (0, ["b.py"], "it had no answer before")


def test_citations_are_checked_against_the_files_of_today(flow, runs):
    flow.write("a.py", "the quoted line\nits neighbour\n")
    cited = [{"path": "a.py", "quote": "the quoted line"}]
    runs.uses["a.py"] = [
        ("Read", {"file_path": "a.py", "limit": 1}),
        ("StructuredOutput", {"evidence": cited}),
    ]
    source = """
        const evidence = { type: 'array', items: { type: 'object', properties: { ref: { type: 'string' } } } }
        const schema = { type: 'object', properties: { evidence } }
        return await agent('a.py', { evidence: true, schema })
    """
    first = runs.first(source)
    assert first.result["evidence"][0]["checked"] and "its neighbour" in first.result["evidence"][0]["output"]
    out = runs.again()
    assert (out.result, out.paid) == (first.result, [])
    flow.write("a.py", "the quoted line\nanother line\n")
    assert "another line" in runs.again().result["evidence"][0]["output"]
    assert runs.whys() == ["something that it cited has changed"]


def test_another_clone_reuses_with_its_own_paths(flow, runs, tmp_path):
    def reply(request):
        root = request.system.partition("Working folder: ")[2].partition("\n")[0]
        if not request.turn:
            return tool("Read", file_path=f"{root}/{request.prompt}")
        return text(f"{root}/{request.prompt} has {request.tool_results[0].text.split()[1]}, not {root}2")

    flow.api.reply = reply
    runs.first(EACH)
    flow.git("clone", "-q", ".", str(clone := tmp_path.resolve() / "clone"))
    (clone / "b.py").write_text("TWO\n")
    out = runs.again("-C", clone, "--events", "jsonl")
    assert "this folder has no runs" in json.loads(out.stderr.splitlines()[0])["text"]
    assert out.paid == ["b.py"]
    assert out.result == [
        f"{clone}/a.py has one, not {flow.workspace}2",
        f"{clone}/b.py has TWO, not {clone}2",
    ]


def test_a_prompt_that_names_the_earlier_folder_is_not_moved(flow, runs, tmp_path):
    runs.first(f"return await agent('look at {flow.workspace}/a.py')")
    assert len(runs.again("-C", shutil.copytree(flow.workspace, tmp_path / "copy")).paid) == 1


@pytest.mark.slow
@pytest.mark.parametrize("options", ["{ isolation: 'worktree' }", "{ worktree: (await flow.worktree()).id }"])
def test_a_reader_in_a_worktree_is_checked_in_todays_worktree(flow, runs, options):
    runs.first(f"return await agent('a.py', {options})")
    assert (runs.again().paid, flow.show()["worktrees"]) == ([], [])
    flow.write("a.py", "ONE\n")
    flow.git("commit", "-qam", "Shout")
    assert runs.again().result == "     1\tONE"


SUSPENDING = (
    "const a = await agent('a.py'); const n = await agent(args.next); return [a, await agent('b.py')]"
)


def suspended_half_way(flow, runs):
    runs.first(SUSPENDING, "-a", "next=old")
    first = flow.show()["id"]
    flow.api.reply = lambda request: quota()
    assert runs.again("-a", "next=new").code == 4
    flow.api.reply = runs.reply
    return first


def test_a_resume_goes_on_reusing(flow, runs):
    suspended_half_way(flow, runs)
    out = runs.resume()
    assert (out.code, out.paid, flow.show()["reused"]) == (0, ["new"], 2)
    assert runs.resume("--redo", "a.py").paid == ["a.py"]
    assert runs.whys()[0] == "--redo asked for it"


def test_a_resume_keeps_what_was_reused_from_a_run_that_is_gone(flow, runs):
    flow.cli("rm", first := suspended_half_way(flow, runs))
    out = runs.resume()
    assert (out.code, out.paid, flow.show()["reused"]) == (0, ["b.py", "new"], 1)
    assert f"nothing more is reused from run {first}: it has been removed" in out.said
    assert not list(flow.state.glob(f"runs/{first}.*"))


def test_a_resume_can_begin_to_reuse(flow, runs):
    runs.first(EACH)
    first = flow.show()["id"]
    assert runs.first(EACH, "--max-agents", "1").code == 4
    assert "cannot reuse itself" in runs.resume("--reuse", "last").said
    out = runs.resume("--reuse", first, "--max-agents", "2")
    assert (out.code, out.paid) == (0, [])


def test_what_cannot_be_reused_is_refused_before_a_run_begins(flow, runs):
    out = flow.run(ONE, "--reuse", "abc")
    assert (out.code, 'no run "abc"' in out.stderr) == (2, True)
    runs.first(ONE, "--dry-run")
    out = runs.again()
    assert (out.code, out.paid, "is a dry run" in out.said) == (2, [], True)
    assert len(list(flow.state.glob("runs/*.sqlite"))) == 1


def test_a_dry_run_takes_no_real_answer(flow, runs):
    first = runs.first(ONE)
    out = runs.again("--dry-run")
    assert out.result != first.result
    assert "a dry run reuses nothing" in out.said


def test_a_damaged_call_in_the_earlier_record_is_paid_for(flow, runs):
    first = runs.first(EACH)
    db = sqlite3.connect(next(flow.state.glob("runs/*.sqlite")), isolation_level=None)
    db.execute("UPDATE events SET bulk = '{' WHERE type = 'replied' AND call = 2")
    db.close()
    out = runs.again()
    assert (out.code, out.result, out.paid) == (0, first.result, ["a.py"])


def test_a_record_of_the_first_release_is_judged_like_any(flow, runs):
    shutil.rmtree(flow.workspace / ".git")
    snapshot.restore(flow, "0.1.0", "finished")
    flow.api.reply, earlier = scenarios.reply, flow.show()
    out = flow.cli("run", earlier["workflow"], "--reuse", earlier["id"])
    assert (out.code, out.result["summary"]) == (5, earlier["result"]["summary"])
    assert runs.whys() == ["its instructions or tools changed (its system prompt)"]


def test_python_programs_reuse_all_but_the_users_of_their_tools(flow, runs):
    def look_up() -> str:
        return os.urandom(4).hex()

    runs.uses["b.py"] = [("look_up", {})]
    options = {"tools": [flowrun.tool(look_up, read_only=True)]}
    first = flowrun.run_workflow(script := flow.script(EACH), **options)
    later = flowrun.run_workflow(script, reuse=first.id, **options)
    assert (first.reused, first.saved, later.reused) == (0, 0, 1)
    assert later.result[0] == first.result[0] and later.result[1] != first.result[1]
    assert later.saved == flow.show(first.id)["calls"][1]["cost"]
    with pytest.raises(flowrun.UsageError, match="no run"):
        flowrun.run_workflow(script, reuse="nonsense")


def test_a_programs_tool_is_not_taken_for_the_built_in_one_of_its_name(flow, runs):
    def Experiment() -> str:
        return f"use {next(uses)}"

    uses, runs.uses["a.py"] = itertools.count(1), [("Experiment", {})]
    options = {"tools": [flowrun.tool(Experiment, read_only=True)]}
    first = flowrun.run_workflow(script := flow.script(ONE), **options)
    assert flowrun.run_workflow(script, reuse=first.id, **options).result == "use 2"


@pytest.mark.parametrize("name", ["Bash", "Write", "WebFetch", "Invented"])
def test_a_call_of_a_tool_that_it_was_not_offered_does_not_count(flow, runs, name):
    runs.uses["a.py"].append((name, {}))
    first = runs.first("return await agent('a.py', { tools: ['Read'] })")
    flow.write("b.py", "TWO\n")
    out = runs.again()
    assert (out.result, out.paid) == (first.result, [])


def test_another_servers_answers_are_not_taken(flow, runs, monkeypatch):
    runs.first(ONE)
    with MessagesApi(lambda request: text("from the other")) as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        assert runs.again().result == "from the other"
    assert runs.whys() == ["its model is reached in another way"]


def test_reused_calls_do_not_hide_that_every_paid_one_fails(flow, runs):
    source = (
        "return await parallel([...Array(24).keys()].map(n => () => agent(n % 2 ? args.odd + n : 'a.py')))"
    )
    runs.first(source, "-a", "odd=old")
    flow.api.reply = lambda request: text("")
    out = runs.again("-a", "odd=new", "--concurrency", "1")
    assert (out.code, "8 agents in a row failed" in out.said) == (4, True)


@pytest.mark.slow
def test_a_killed_run_goes_on_reusing_and_repeats_no_change(flow, runs):
    runs.uses["write"] = [("Write", {"file_path": "made.txt", "content": "made"})]
    source = "return [await agent('a.py'), await agent('write'), await agent(args.next), await agent('b.py')]"
    runs.first(source, "-a", "next=old", "--allow", "write")
    flow.api.reply = lambda request: stall() if request.prompt == "new" else runs.reply(request)
    with flow.spawn("run", runs.path, "-a", "next=new", "--allow", "write", "--reuse", "last") as engine:
        wait_for(lambda: flow.api.requests[-1].prompt == "new")
        engine.kill()
    flow.api.reply = runs.reply
    out = runs.resume()
    assert (out.code, out.paid, flow.show()["reused"]) == (0, ["new"], 2)
