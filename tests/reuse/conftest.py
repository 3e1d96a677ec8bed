import re
import time

import pytest

from tests.doubles.messages_api import text, tool


class Runs:
    """Runs of one script. An agent makes the tool calls in `uses`, and answers with their results."""

    def __init__(self, flow):
        self.flow, self.uses, self.path = flow, {}, None
        flow.api.reply = self.reply

    def reply(self, request):
        uses = self.uses.get(request.prompt, [])
        if request.turn < len(uses):
            return tool(uses[request.turn][0], **uses[request.turn][1])
        results = [block for message in request.messages[2::2] for block in message["content"]]
        return text(
            " | ".join(str(one.get("content")) for one in results) or f"#{len(self.flow.api.requests)}"
        )

    def first(self, source, *flags):
        self.path = self.flow.script(source)
        return self._paying("run", self.path, *flags)

    def again(self, *flags):
        return self._paying("run", self.path, "--reuse", "last", *flags)

    def resume(self, *flags):
        return self._paying("resume", "last", *flags)

    def _paying(self, *words):
        """The output, with `paid`: the prompts of the agents that began a conversation."""
        # A file that was changed a moment before an agent began may have been changed after it.
        time.sleep(0.03)
        before = len(self.flow.api.requests)
        out = self.flow.cli(*words)
        out.paid = sorted(one.prompt for one in self.flow.api.requests[before:] if not one.turn)
        out.said = re.sub(r"\s+", " ", out.stderr)
        return out

    def whys(self):
        return [call["why_not_reused"] for call in self.flow.show()["calls"]]


@pytest.fixture
def runs(flow):
    return Runs(flow)
