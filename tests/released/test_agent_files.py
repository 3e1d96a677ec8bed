"""What release 0.1.0 ignored in an agent file is no part of a call's key, or its runs would pay again."""

import pytest

from tests.doubles.messages_api import text


@pytest.mark.parametrize("line", ["omitClaudeMd: true", "memory: project", "permissionMode: plan"])
def test_a_call_is_recognised_whatever_such_a_key_says(flow, line):
    def save(*lines):
        flow.write(
            ".claude/agents/k.md", "\n".join(["---", "name: k", "tools: Read", *lines, "---", "Judge."])
        )

    flow.api.reply = lambda request: text("judged")
    save()
    flow.run("return await agent('x', { agentType: 'k' })")
    save(line)

    out, prompts = flow.resume("--stale", "keep")

    assert (out.result, prompts) == ("judged", [])
