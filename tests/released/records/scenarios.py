"""The runs that a release records, and the model's part in them.

Earlier releases' records are resumed against the same replies, so a reply that is here stays as it is.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flowrun.record.events import CallPlaced
from flowrun.record.store import Record, encode
from tests.doubles.claude_wire import Refusal
from tests.doubles.messages_api import error, quota, result, stall, text, tool, tools
from tests.harness import wait_for

SCRIPTS = Path(__file__).with_name("scripts")
FILES = {
    "notes.txt": "the rate is 8 percent\n",
    ".flowrun/agents/careful.md": (SCRIPTS / "careful.md").read_text(),
}


@dataclass(frozen=True)
class Scenario:
    record: Callable
    """Takes a `Flow` and the script, and leaves the run that is saved."""
    resume: list[str]
    """The flags that take it to its end."""


def _attempts(first, *later):
    """The flags of the run, and then of each resume."""

    def record(flow, script):
        flow.cli("run", script, *first)
        for flags in later:
            flow.cli("resume", "last", *flags)

    return record


def _do(flow, *args):
    out = flow.cli(*args)
    assert out.code == 0, out.stderr


def _steer(flow, script):
    troubles = {"Run out.": [quota()], "Build.": [error(529, headers={"retry-after-ms": "1"}), quota()]}
    flow.api.reply = lambda request: (troubles.get(request.prompt) or [reply(request)]).pop()

    def answer(words):
        wait_for(lambda: flow.show()["questions"])
        _do(flow, "answer", "last", words)

    flow.cli("run", script)
    _do(flow, "resume", "last", "--skip", "skipped", "--wait-for-quota", "--detach")
    try:
        answer("The new one")
        answer("agent")
        wait_for(lambda: flow.api.requests[-1].prompt == "Hang.")
        # Until the first half of the reply has arrived, which is paid for.
        time.sleep(1)
        _do(flow, "stop", "last", "stopped")
        answer("yes")
        wait_for(lambda: flow.show()["questions"])
    finally:
        _do(flow, "stop", "last")


def _reuse(flow, script):
    """The earlier run is then removed, which leaves its cost in the ledger."""
    flow.cli("run", script, "--max-agents", 2)
    earlier = flow.show()["id"]
    flow.write("notes.txt", "the rate is 9 percent\n")
    flow.cli("run", script, "--reuse", earlier)
    _do(flow, "rm", earlier)

    # No worker ran here, since one needs a Temporal server. The release's own store adds their one event.
    [path] = flow.state.glob("runs/*.sqlite")
    with Record(path) as record:
        last = record.latest()
        record.write([encode(CallPlaced(seq=last.seq + 1, at=last.at, call=2, worker="a-worker"))])


SCENARIOS = {
    "mid-agent": Scenario(_attempts(["-a", "rate=9"], ["--answer", "yes"], ["--allow", "write"]), []),
    "waiting": Scenario(_attempts([]), ["--answer", "no", "--allow", "write"]),
    "finished": Scenario(_attempts([]), []),
    "steered": Scenario(_steer, ["--answer", "yes"]),
    "reused": Scenario(_reuse, []),
    "dry": Scenario(_attempts(["--dry-run"], ["--redo", "first"]), []),
}


def begin_an_evaluation(flow, script):
    """Leaves one claim judged, one in the middle of its agent, and one not begun."""
    replies = iter([reply, reply, reply, lambda request: quota()])
    flow.api.reply = lambda request: next(replies)(request)
    out = flow.cli("eval", script.with_name("suite.jsonl"), "--setup", script, "--concurrency", 1)
    assert out.code == 4, out.stderr


_READ = ("Read", {"file_path": "notes.txt"})
_EXPERIMENT = {
    "command": "grep 8 notes.txt",
    "control": {"edits": [{"path": "notes.txt", "old": "8", "new": "7"}]},
}


def _append(word, first=""):
    """Leaves a second line if it is ever repeated."""
    return "Bash", {"command": f"{first}echo {word} >> effects.txt"}


def _cite(rate):
    return result({"evidence": [{"path": "notes.txt", "line": 1, "quote": f"the rate is {rate} percent"}]})


_TURNS = {
    "Set the rate": [
        tools(_READ, thinking="First I read it."),
        tool("Edit", file_path="notes.txt", old_string="8 percent", new_string="9 percent"),
        tools(("Write", {"file_path": "made.txt", "content": "by the writer\n"}), _append("writer")),
        text("the rate is set"),
    ],
    "Build": [tool("Write", file_path="built.txt", content="by the builder\n"), text("it is built")],
    "Refute": [tools(_READ), _cite(70), _cite(9)],
    "Twin": [text("a twin's answer")],
    "Summarize": [text("a child's answer")],
    "Fail": [error(400, "the prompt was refused")],
    "Finish": [tools(_READ, thinking="Once more."), tools(_append("last")), text("all is finished")],
    "Warm up": [text("warmed up")],
    "Note the rate": [tools(_append("noted", first="sleep 1; ")), text("the rate is noted")],
    "Cite the rate": [tools(_READ), _cite(8)],
    "Leave a note": [tools(_append("note", first="touch $TMPDIR/scrap; ")), text("the note is left")],
    "Hang": [stall()],
    "Try the rate": [
        tools(_READ, ("Experiment", _EXPERIMENT), _append("discarded"), ("Read", {"file_path": "~/.ssh/id"})),
        text("I have tried it."),
        result({"evidence": json.dumps([{"ref": "t1", "quote": "8 percent"}, {"ref": "t2"}])}),
    ],
    "Look again": [tools(_READ), text("I have looked")],
    "Decline": [Refusal([], category="cyber", explanation="It is not allowed.")],
    "Judge": [tools(_READ), result(True)],
}


def reply(request):
    return next(turns for start, turns in _TURNS.items() if request.prompt.startswith(start))[request.turn]


def reply_until_the_quota(request):
    return quota() if (request.prompt, request.turn) == ("Finish.", 2) else reply(request)
