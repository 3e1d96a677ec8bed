"""The runs that a release records, and the model's part in them."""

from dataclasses import dataclass
from pathlib import Path

from tests.doubles.messages_api import error, quota, result, text, tool, tools

SCRIPTS = Path(__file__).with_name("scripts")
FILES = {
    "notes.txt": "the rate is 8 percent\n",
    ".flowrun/agents/careful.md": (SCRIPTS / "careful.md").read_text(),
}


@dataclass(frozen=True)
class Scenario:
    attempts: list[list[str]]
    """The flags of the run, and then of each resume that came before the record was saved."""
    resume: list[str]
    """The flags that take it to its end."""


SCENARIOS = {
    "mid-agent": Scenario([["-a", "rate=9"], ["--answer", "yes"], ["--allow", "write"]], []),
    "waiting": Scenario([[]], ["--answer", "no", "--allow", "write"]),
    "finished": Scenario([[]], []),
}

_READ = ("Read", {"file_path": "notes.txt"})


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
}


def reply(request):
    return next(turns for start, turns in _TURNS.items() if request.prompt.startswith(start))[request.turn]


def reply_until_the_quota(request):
    return quota() if (request.prompt, request.turn) == ("Finish.", 2) else reply(request)
