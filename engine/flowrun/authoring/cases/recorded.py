"""What a recorded run's agents did, as the replies of a case."""

import json
from collections import defaultdict
from typing import Any

from flowrun.core.messages import Message
from flowrun.evidence.attachments import ATTACHED
from flowrun.evidence.check import citations
from flowrun.evidence.citations import SOURCES
from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record

# Others need a server or an account, and could act on it again.
_REPLAYED_TOOLS = ("Read", "Glob", "Grep", "Bash", "Experiment", "Write", "Edit", "WebFetch", "Screenshot")
_LEAST_TELLING = 24


class Recorded:
    def __init__(self, record: Record, state: RunState) -> None:
        self.replies: dict[str, Any] = {}
        self.answers: list[str] = []
        self.pages: dict[str, str] = {}
        self.edits: list[dict[str, Any]] = []
        """The input of each Edit that changed the workspace, in order."""
        self.mentions: list[str] = []
        """Texts that name the files which the run used."""
        self._record = record
        by_label: dict[str, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        for call in state.current:
            issued = record.get(e.CallIssued, call.issued_seq)
            result = record.get(e.CallFinished, call.finished_seq).result if call.finished_seq else None
            if call.kind == "agent" and call.started_seq:
                by_label[call.label].append((issued.prompt, self._reply(call, issued, result)))
            elif call.status == "completed":
                self._step(issued, result)
        # A label with a star in it is a pattern too, so it must not come before the labels that it fits.
        for label in sorted(by_label, key=lambda label: -len(label) if "*" in label else -(1 << 30)):
            self.replies[label] = _told_apart(by_label[label])

    def _step(self, issued: e.CallIssued, result: Any) -> None:
        if issued.kind == "ask":
            self.answers.append(result)
        elif issued.kind == "fetch" and result["status"] == 200:
            self.pages[issued.prompt] = result["text"]
        elif issued.kind == "glob":
            self.mentions += result
        else:
            self.mentions += [issued.prompt, *_named_by_experiment(issued.options)]

    def _reply(self, call: CallState, issued: e.CallIssued, result: Any) -> dict[str, Any]:
        tools, refs = self._tools(call, in_workspace=not issued.options.keys() & {"worktree", "isolation"})
        reply: dict[str, Any] = {"tools": tools} if tools else {}
        if call.status != "completed":
            return reply | ({"rejects": call.error} if call.rejects else {"dead": True})
        if issued.options.get("evidence"):
            for _, citation in citations(result):
                if isinstance(citation, dict):
                    _as_given(citation, refs)
        return reply | {"text" if issued.options.get("schema") is None else "result": result}

    def _tools(self, call: CallState, *, in_workspace: bool) -> tuple[list[dict[str, Any]], dict[str, str]]:
        """Those that a case can repeat, and the id that each will then have."""
        refs: dict[str, str] = {}
        inputs: dict[str, Any] = {}
        tools = []
        for event in self._record.call_events(call.id):
            if isinstance(event, e.Replied):
                inputs = {
                    use.id: use.input for use in Message(role="assistant", content=event.content).tool_uses
                }
            if not isinstance(event, e.ToolFinished) or event.result is None:
                continue
            given = inputs.get(event.use)
            if event.name not in _REPLAYED_TOOLS or not isinstance(given, dict):
                continue
            tools.append({"name": event.name, "input": given})
            refs[event.result.ref] = f"t{len(tools)}"
            self.mentions += [
                str(given[key]) for key in ("file_path", "path", "command", "target") if key in given
            ]
            self.mentions += _named_by_experiment(given)
            self.mentions += [seen.source for seen in event.result.seen if seen.kind == "file"]
            if event.result.is_error:
                continue
            if event.name == "Edit" and in_workspace:
                self.edits.append(given)
            if event.name == "WebFetch":
                shown = "\n".join(seen.text for seen in event.result.seen) or event.result.text
                self.pages[given["url"]] = self.pages.get(given["url"], "") + shown
        return tools, refs


def _as_given(citation: dict[str, Any], refs: dict[str, str]) -> None:
    """Takes away what the engine added."""
    citation.pop("checked", None)
    if isinstance(ref := citation.get("ref"), str) and ref in refs:
        citation["ref"] = refs[ref]
        for key in (*SOURCES, *ATTACHED, "line", "code"):
            citation.pop(key, None)


def _named_by_experiment(given: dict[str, Any]) -> list[str]:
    return [json.dumps(given[key]) for key in ("files", "control") if key in given]


def _told_apart(calls: list[tuple[str, dict[str, Any]]]) -> Any:
    """With other timing, calls of one label may come in another order. Their prompts tell them apart."""
    replies = [reply for _, reply in calls]
    if all(reply == replies[0] for reply in replies):
        return replies[0]["text"] if replies[0].keys() == {"text"} else replies[0]
    prompts = list(dict.fromkeys(prompt for prompt, _ in calls))
    if len(prompts) == 1:
        return replies
    return [
        ({"when": piece} if (piece := _telling(prompt, prompts)) else {}) | reply for prompt, reply in calls
    ]


def _telling(prompt: str, prompts: list[str]) -> str | None:
    """A short piece of `prompt` that no other has."""
    others = [other for other in prompts if other != prompt]
    for line in sorted(prompt.splitlines(), key=len):
        if line.strip() and not any(line in other for other in others):
            pieces = (
                line[start : start + 2 * _LEAST_TELLING] for start in range(0, len(line), _LEAST_TELLING)
            )
            return next((piece for piece in pieces if not any(piece in other for other in others)), line)
    return None
