import contextlib
import os
import pty
import select

import pytest

from tests.doubles.messages_api import text, tool

WRITE = ("Write", {"file_path": "a.txt", "content": "new\n"})


def writes_what_the_prompt_names(request):
    if request.turn:
        return text(request.tool_results[0].text)
    return tool("Write", file_path=request.prompt.split()[-1], content="new\n")


def test_with_no_terminal_a_needed_grant_suspends_and_resume_pays_for_no_turn_twice(flow):
    flow.api.reply = writes_what_the_prompt_names
    out = flow.run("return await agent('write a.txt')")
    assert out.code == 4
    assert "--allow write" in out.stderr
    assert not (flow.workspace / "a.txt").exists()

    assert flow.cli("resume", "last", "--allow", "write").code == 0
    assert (flow.workspace / "a.txt").read_text() == "new\n"
    assert [request.turn for request in flow.api.requests] == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "written"), [(b"y\n", ["a.txt", "b.txt"]), (b"n\n", [])])
def test_on_a_terminal_a_grant_is_asked_for_once(flow, answer, written):
    flow.api.reply = writes_what_the_prompt_names
    script = flow.script(
        "return await parallel(['a.txt', 'b.txt'].map(name => () => agent(`write ${name}`)))"
    )
    ours, theirs = pty.openpty()
    with flow.fork("run", script, terminal=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"wants to write" not in shown:
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 4096)
        os.write(ours, answer)
        # A second question would get no answer, and the run would never end.
        while process.code is None:
            if select.select([ours], [], [], 0.1)[0]:
                with contextlib.suppress(OSError):
                    os.read(ours, 4096)
        code, result, _ = process.finish()
    os.close(ours)
    assert code == 0
    assert sorted(path.name for path in flow.workspace.iterdir()) == written
    assert written or "the user denied write" in result


@pytest.mark.parametrize(
    ("flags", "options", "cause"),
    [
        (["--read-only"], {}, "--read-only"),
        (["--allow", "write", "--deny", "write"], {}, "the user denied write"),
        ([], {"readOnly": True}, "read-only"),
        (["--allow", "write"], {"grants": []}, "does not let it use write"),
        (["--allow", "write"], {"tools": ["Read", "TodoWrite"]}, "limited to Read, TodoWrite"),
        (["--allow", "write"], {"disallowedTools": ["write"]}, "disallows write"),
    ],
)
def test_a_tool_that_was_not_offered_is_refused_when_called_anyway(flow, flags, options, cause):
    [told] = flow.use_tools([WRITE], *flags, options=options)
    assert "Write" not in flow.api.requests[0].tools
    assert told.is_error
    assert cause in told.text
    assert not (flow.workspace / "a.txt").exists()
    assert cause in str(flow.show("last", "1"))


def test_a_script_cannot_give_what_the_user_did_not(flow):
    outside = flow.workspace.parent / "outside"
    outside.mkdir()
    (outside / "a.txt").write_text("private")
    uses = [
        ("Read", {"file_path": f"{outside}/a.txt"}),
        ("Write", {"file_path": f"{outside}/a.txt", "content": "x"}),
    ]
    told = flow.use_tools(uses, options={"grants": ["write", f"read={outside}", f"write={outside}"]})
    assert [one.is_error for one in told] == [True, True]
    assert (outside / "a.txt").read_text() == "private"

    read, write = flow.use_tools(uses, "--allow", f"read={outside},write", options={"grants": []})
    assert ("private" in read.text, write.is_error) == (True, True)

    flow.use_tools(uses, "--allow", f"write={outside}")
    assert (outside / "a.txt").read_text() == "x"


def test_an_agent_files_rules_confine_its_shell_and_its_edits(flow):
    front = "name: fixer\ndescription: d\ntools: Read, Edit(src/**), Bash(echo:*), Bash(sed:*), LS"
    flow.repo({".claude/agents/x.md": f"---\n{front}\n---\nFix.", "src/a.txt": "old", "b.txt": "old"})
    edit = {"old_string": "old", "new_string": "new"}
    uses = [
        ("Edit", {"file_path": "src/a.txt", **edit}),
        ("Edit", {"file_path": "b.txt", **edit}),
        ("Bash", {"command": "echo one && touch src/x"}),
        ("Bash", {"command": "sed -i s/old/new/ b.txt"}),
    ]
    inside, outside, command, _ = flow.use_tools(uses, "--allow", "write", options={"agentType": "fixer"})
    assert sorted(flow.api.requests[0].tools) == ["Bash", "Edit", "Read"]
    assert not inside.is_error
    assert "Edit(src/**)" in outside.text
    assert "touch src/x" in command.text
    assert flow.git("status", "--short") == " M src/a.txt\n"


def test_a_malformed_rule_or_grant_rejects_before_any_request(flow):
    out = flow.run("""
        const why = options => agent('x', options).catch(error => error.message)
        return [await why({ tools: ['Bash(git diff'] }), await why({ grants: ['wirte'] })]
    """)
    assert "Bash(git diff" in out.result[0]
    assert 'Did you mean "write"' in out.result[1]
    assert flow.api.requests == []
