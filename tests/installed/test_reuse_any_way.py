"""--reuse, for agents that ran in the native loop, in the real Claude Code or in the real Codex."""

from tests.doubles.messages_api import result, tool
from tests.installed.test_any_way import results_in

SCRIPT = """
const schema = { type: 'object', properties: { saw: { type: 'string' } } }
return await parallel(['a.py', 'b.py'].map(path => () => agent(`look at ${path}`, { schema })))
"""


def reply(request):
    if told := results_in(request):
        return result({"saw": told[-1].split()[1]})
    return tool("Read", file_path="a.py" if "look at a.py" in str(request.messages) else "b.py")


def test_only_the_changed_file_is_paid_for(any_way):
    flow = any_way
    flow.repo({"a.py": "one\n", "b.py": "two\n"})
    flow.api.reply = reply
    assert flow.run(SCRIPT).result == [{"saw": "one"}, {"saw": "two"}]
    first = len(flow.api.requests)
    flow.write("b.py", "TWO\n")

    assert flow.run(SCRIPT, "--reuse", "last").result == [{"saw": "one"}, {"saw": "TWO"}]
    assert (flow.show()["reused"], len(flow.api.requests)) == (1, first * 1.5)


def test_an_answer_through_claude_code_does_not_serve_a_call_through_the_api(flow, through):
    through("native").repo({"a.py": "one\n", "b.py": "two\n"})
    flow.api.reply = reply
    flow.run(SCRIPT, "--via", "claude-code")
    for flags, reused in ((["--via", "claude-code"], 2), ([], 0)):
        assert flow.run(SCRIPT, "--reuse", "last", *flags).code == 0
        assert flow.show()["reused"] == reused
