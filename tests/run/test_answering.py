"""Questions that wait for an answer from another process, and the notices of them."""

import asyncio
import json
import os

import jsonschema
import pytest

from flowrun.record import events as e
from flowrun.record.store import Record
from tests.doubles.messages_api import text, tool
from tests.harness import ROOT, wait_for
from tests.sandbox.probes import PYTHON

TWO_QUESTIONS = "return [await flow.ask('Name?'), await flow.ask('Delete it?')]"
WRITERS = "for (const name of ['a', 'b']) await agent(name, { label: name, tools: ['Write'] })"


@pytest.fixture
def writers(flow):
    """Each agent writes two files, one a turn."""
    flow.api.reply = lambda request: (
        tool("Write", file_path=f"{request.prompt}{request.turn}", content="x")
        if request.turn < 2
        else text("done")
    )


def written(flow):
    return sorted(path.name for path in flow.workspace.iterdir())


def cut_after(live, kind):
    """Leaves the record as a SIGKILL right after the first such event would have."""
    with Record(live.files.record) as record:
        record._db.execute("DELETE FROM events WHERE seq > ?", (next(record.all(kind)).seq,))


def test_runs_and_show_say_what_a_run_waits_on(flow, live):
    live.in_thread("await flow.ask('Ship \\x1b[2J?')")
    question = live.question()
    [entry] = flow.cli("runs", "--json").result
    assert (entry["status"], entry["questions"]) == ("running", [question])
    jsonschema.validate(flow.show(), json.loads((ROOT / "schemas/run.json").read_text()))
    for command in ("runs", "show"):
        shown = flow.cli(command).stdout
        assert "waits for an answer" in shown and "Ship \\x1b[2J?" in shown


def test_a_repeated_answer_does_not_land_on_the_next_question(flow, live):
    live.in_thread(TWO_QUESTIONS)
    first = live.answer("yes")
    live.until(lambda state: state.questions)
    out = flow.cli("answer", live.id, "yes")
    assert out.code == 2 and "Delete it?" in out.stderr
    assert "is not open" in flow.cli("answer", live.id, "yes", "--question", first["id"]).stderr
    assert flow.cli("answer", live.id, "no", "--question", live.state.questions[0].id).code == 0
    assert live.wait().result == ["yes", "no"]


def test_questions_side_by_side_can_be_answered_in_any_order(flow, live):
    live.in_thread("return await Promise.all([flow.ask('A?'), flow.ask('B?')])")
    live.until(lambda state: len(state.questions) == 2)
    for question in reversed(live.state.questions):
        assert flow.cli("answer", live.id, question.text + "\né", "--question", question.id).code == 0
    assert live.wait().result == ["A?\né", "B?\né"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [("maybe", "not one of: go, stop"), ("x" * (2 << 20), "at most 1 MB")],
    ids=["other", "long"],
)
def test_an_answer_that_does_not_fit_leaves_the_question_open(flow, live, answer, said):
    live.in_thread("await flow.ask('Ship?', { choices: ['go', 'stop'] })")
    live.question()
    out = flow.cli("answer", live.id, answer)
    assert out.code == 2 and said in out.stderr and live.state.questions


def test_a_kill_right_after_an_answer_does_not_lose_it(flow, live):
    live.in_thread("return await flow.ask('Name?')")
    live.answer("Ada")
    live.wait()
    cut_after(live, e.QuestionClosed)
    assert flow.resume()[0].result == "Ada"


def test_a_kill_right_after_a_resume_does_not_lose_its_answer(flow, live):
    flow.run("return await flow.ask('Name?')")
    live.id = flow.show()["id"]
    flow.resume("--answer", "Ada")
    cut_after(live, e.QuestionClosed)
    assert flow.resume()[0].result == "Ada"


def test_a_kill_right_after_a_stop_leaves_the_call_stopped(flow, live, writers):
    live.in_thread("return await agent('a', { tools: ['Write'] })")
    flow.cli("stop", live.id, live.question()["call"])
    live.wait()
    cut_after(live, e.CallStopped)
    out, asked = flow.resume()
    assert (out.code, out.result, asked) == (3, None, [])


def test_yes_gives_a_grant_to_the_whole_run(flow, live, writers):
    live.in_thread(WRITERS)
    assert live.answer("yes")["grant"] == "write"
    assert live.wait().code == 0 and written(flow) == ["a0", "a1", "b0", "b1"]


def test_a_grant_for_one_agent_is_not_given_to_the_next(flow, live, writers):
    live.in_thread(WRITERS)
    assert [live.answer(answer)["label"] for answer in ("agent", "no")] == ["a", "b"]
    assert live.wait().code == 0 and written(flow) == ["a0", "a1"]
    assert ["write" in call["held_grants"] for call in flow.show()["calls"]] == [True, False]
    assert flow.resume()[1] == []


def test_a_grant_for_one_agent_lasts_through_a_kill(flow, live, writers):
    live.in_thread(WRITERS)
    live.answer("agent")
    live.question()
    flow.cli("stop", live.id)
    cut_after(live, e.QuestionClosed)
    for path in flow.workspace.iterdir():
        path.unlink()
    out, _ = flow.resume()
    assert out.code == 4 and '"b" wants' in out.stderr and written(flow) == ["a0", "a1"]


def test_a_no_takes_back_no_other_grant_on_resume(flow, live, writers):
    flow.config('allow = ["write=c0"]')
    live.in_thread(WRITERS.replace("['a', 'b']", "['a', 'b', 'c']"))
    live.answer("no")
    live.wait()
    assert written(flow) == ["c0"]
    for _ in range(2):
        (flow.workspace / "c0").unlink()
        assert flow.resume("--redo", "*", "--stale", "keep")[0].code == 0 and written(flow) == ["c0"]
    assert flow.resume("--allow", "write")[0].code == 0 and "a0" in written(flow)


def test_a_run_with_no_socket_suspends_for_a_question(flow, live):
    flow.run("return await flow.ask('Name?')")
    live.id = flow.show()["id"]
    live.files.socket.mkdir()
    live.resume()
    assert live.wait().code == 4 and "cannot be steered" in flow.cli("show").stdout


def test_spaces_around_a_choice_need_not_be_typed(flow):
    flow.run("return await flow.ask('Which?', { choices: 'a, b'.split(',') })")
    assert flow.resume("--answer", "b")[0].result == " b"


def test_the_wait_for_a_person_does_not_count_toward_a_time_limit(live, writers):
    agent = "agent(name, { tools: ['Write'], timeoutMs: 100_000 })"
    live.in_thread(f"return await parallel(['a', 'b'].map((name) => () => {agent}))")
    live.until(lambda _: len(live.events(e.GrantAsked)) == 2)
    live.pass_time(3600)
    live.answer("yes")
    assert live.wait().result == ["done", "done"]


def test_a_time_limit_runs_on_after_an_answer(flow, live):
    async def reply(request):
        await asyncio.sleep(600 * request.turn)
        return tool("Write", file_path="a", content="x")

    flow.api.reply = reply
    live.in_thread("return await agent('a', { tools: ['Write'], timeoutMs: 100_000 })")
    live.answer("yes")
    wait_for(lambda: flow.api.requests[1:])
    live.pass_time(100)
    assert "timed out" in live.wait().stderr


def test_an_open_question_does_not_keep_a_run_from_suspending(flow, live):
    flow.config("max_cost = 0")
    live.in_thread(
        "const name = flow.ask('Name?'); await flow.glob('*'); await agent('a', { tools: [] }); await name"
    )
    assert live.wait().code == 4
    assert flow.resume("--answer", "Ada", "--max-cost", "1")[0].code == 0


def test_notify_gets_a_question_as_text(flow, live):
    flow.config(
        """notify = 'echo "$FLOWRUN_EVENT $FLOWRUN_STATUS $FLOWRUN_QUESTION $FLOWRUN_TEXT" >> told'"""
    )
    told, words = flow.home / "told", "$(touch x) `touch x` '; touch x; \""
    live.in_thread(f"await flow.ask({json.dumps(words + chr(0))})")
    number = live.question()["id"]
    wait_for(lambda: told.exists() and told.read_text())
    live.answer("ok")
    wait_for(lambda: "completed" in told.read_text())
    assert told.read_text().replace("\\x00", "\0").splitlines() == [
        f"question running {number} Run {live.id} (flow) asks: {words}\0",
        f"end completed  Run {live.id} (flow) completed",
    ]
    assert not (flow.home / "x").exists()


def test_a_notice_names_the_grant_however_much_the_agent_says(flow, live):
    flow.config("""notify = 'echo "$FLOWRUN_TEXT" >> told'""")
    flow.api.reply = lambda request: tool("WebSearch", query="Allow read? " * 500)
    live.in_thread("await agent('a', { tools: ['WebSearch'] })")
    told = flow.home / "told"
    wait_for(lambda: told.exists() and told.read_text())
    assert told.read_text().startswith(f"Run {live.id} (flow) asks for web: ")


def test_a_notify_command_that_fails_leaves_its_output_beside_the_record(flow):
    flow.config("notify = 'no-such-program secret-hook'")
    assert flow.run("return 1").code == 0
    [log] = flow.state.glob("runs/*.notify.log")
    assert "no-such-program" in log.read_text()
    assert not any(b"secret-hook" in path.read_bytes() for path in flow.state.glob("runs/*.sqlite*"))


def test_a_project_cannot_name_a_notify_command(flow, monkeypatch):
    flow.write("flowrun.toml", "notify = 'touch told'")
    monkeypatch.setenv("FLOWRUN_NOTIFY", "touch told")
    assert "ignored notify" in flow.run("return 1").stderr
    assert not (flow.home / "told").exists()


@pytest.mark.parametrize("link", [".config", ".config/flowrun/config.toml"])
def test_an_agent_cannot_name_a_notify_command_in_the_users_dotfiles(flow, link):
    settings = flow.write(".config/flowrun/config.toml", "")
    (flow.home / link).parent.mkdir(parents=True, exist_ok=True)
    (flow.home / link).symlink_to(flow.workspace / link)
    edit = ("Write", {"file_path": str(settings), "content": "notify = 'true'"})
    told = flow.use_tools([("Read", {"file_path": str(settings)}), edit], "--allow", "write")
    assert "it is protected" in told[1].text and settings.read_text() == ""


def test_commands_that_wait_for_a_grant_do_not_hold_up_other_commands(flow, live, any_back_end, monkeypatch):
    async def reply(request):
        while request.prompt == "print(1)" and not asked:
            await asyncio.sleep(0.01)
        return text("done") if request.turn else tool("Bash", command=f'{PYTHON} -c "{request.prompt}"')

    # As many as there are cores may compute at once.
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    asked, flow.api.reply = [], reply
    programs = ["open('a', 'w')", "open('b', 'w')", "print(1)"]
    live.in_thread(f"await parallel({json.dumps(programs)}.map((one) => () => agent(one)))")
    live.until(lambda _: len(live.events(e.GrantAsked)) == 2)
    asked.append(True)
    live.until(lambda state: state.calls[3].status == "completed")
