"""The keys and types of all that flowrun prints as JSON."""

import json

from tests.doubles.messages_api import error, quota, result, text, tool, tools
from tests.released.frozen import SCRIPTS, shape

_CITED = {"path": "notes.txt", "line": 1, "quote": "the rate is 8 percent"}


def run_outputs(flow):
    """Takes one run through a suspension, a refused resume and a verdict, and reads it at each stop."""
    flow.repo({"notes.txt": "the rate is 8 percent\n"})
    flow.api.reply = _replies()
    events, runs, calls, listed, sarif = [], [], [], [], []

    def attempt(*args):
        out = flow.cli(*args, "--events", "jsonl", "--json")
        events.extend(map(json.loads, out.stderr.splitlines()))
        runs.append(flow.show())
        listed.append(flow.cli("runs", "--json").result)
        sarif.append(flow.cli("report", "--format", "sarif").result)

    attempt("run", SCRIPTS / "tour.js", "--allow", "write", "--deny", "web", "-a", "topic=tax")
    calls += [flow.show("last", call["id"]) for call in runs[-1]["calls"]]
    flow.write("other.txt", "a change from outside\n")
    attempt("resume", "last")
    attempt("resume", "last", "--stale", "keep", "--redo", "lost")
    attempt("resume", "last", "--answer", "yes")
    (flow.state / "runs" / "deadbeef.sqlite").write_text("no record")
    listed.append(flow.cli("runs", "--json").result)
    return {
        "--events jsonl": shape(events),
        # The script chose what is in these, and tools may change their parameters.
        "show --json": shape(*runs, opaque=("options", "args", "value")),
        "show CALL --json": shape(*calls, opaque=("options", "result", "value", "input", "input_schema")),
        "runs --json": shape(*listed),
        "report --format sarif": shape(*sarif),
    }


def _replies():
    troubles = {"Check the rate.": [error(529, headers={"retry-after-ms": "1"})], "Finish.": [quota()]}

    def reply(request):
        if troubles.get(request.prompt):
            return troubles[request.prompt].pop()
        if request.prompt == "Check the rate.":
            verdict = {"outcome": "confirmed", "reason": "It says so.", "evidence": [_CITED]}
            looks = (
                ("Read", {"file_path": "notes.txt"}),
                ("Bash", {"command": "touch x"}),
                ("Read", {"file_path": "~/.ssh/id"}),
            )
            turns = [
                tools(*looks, thinking="Let me look."),
                text("I am done."),
                result({"outcome": "confirmed"}),
                result({**verdict, "evidence": json.dumps([_CITED])}),
            ]
            return turns[request.turn]
        if request.prompt == "Build." and not request.turn:
            return tool("Write", file_path="built.txt", content="built\n")
        return error(400) if request.prompt == "Fail." else text("ok")

    return reply


def history_outputs(flow):
    """Two runs that differ in every part. The second reuses an answer of the first."""
    flow.repo({"notes.txt": "the rate is 8 percent\n"})
    flow.api.reply = lambda request: text(request.prompt)
    source = (SCRIPTS / "history.js").read_text()
    flow.run(source, "-a", "side=before")
    first = flow.show()["id"]
    edited = flow.script(f"// Edited.\n{source}")
    out = flow.cli("run", edited, "-a", "side=after", "--reuse", first, "--events", "jsonl")
    return {
        "--events jsonl": shape(list(map(json.loads, out.stderr.splitlines()))),
        "show --json": shape(flow.show(), opaque=("options", "args", "result")),
        "diff --json": shape(flow.cli("diff", first, "last", "--json").result),
        "cost --json": shape(flow.cli("cost", "--json").result),
        "exits": {
            "diff": flow.cli("diff", first, "last").code,
            "diff, an unknown run": flow.cli("diff", first, "nonsense").code,
            "run, --reuse of an unknown run": flow.cli("run", edited, "--reuse", "nonsense").code,
            "rm --older-than": flow.cli("rm", "--older-than", "30d").code,
        },
    }


def evaluation_outputs(flow):
    flow.write("shop/notes.txt", "the rate is 8 percent\n")
    claims = [{"workspace": "shop", "claim": claim, "truth": claim == "One."} for claim in ("One.", "Two.")]
    suite = flow.write("suite.jsonl", "\n".join(map(json.dumps, claims)))
    judge = flow.script("if (await agent(args)) flow.verdict('confirmed')")
    flow.api.reply = lambda request: error(400) if request.prompt == "Two." else text("ok")
    stops = {"a cap is reached": flow.cli("eval", suite, "--setup", judge, "--max-agents", 0)}
    stops["a claim fails"] = flow.cli("resume", "last", "--max-agents", 9)
    flow.api.reply = lambda request: text("ok")
    stops["all are judged"] = flow.cli("resume", "last")
    return {
        "eval --json": shape(*(out.result for out in stops.values()), opaque=("args",)),
        "endings": {name: [out.code, out.result["status"]] for name, out in stops.items()},
        "exit with an unknown suite": flow.cli("eval", "nonsense").code,
    }


def catalog_outputs(flow):
    # Between them, these give each key every type that it can have.
    flow.write(".flowrun/workflows/broken.js", "export const meta = { name: nonsense() }")
    flow.write(".flowrun/workflows/verify.js", "await flow.need('write')\nawait nonsense()")
    flow.write(".flowrun/agents/own.md", "---\nname: own\nmodel: haiku\ntools: Read\n---\nRead.")
    return {
        "list --json": shape(flow.cli("list", "--json").result),
        "list --agents --json": shape(flow.cli("list", "--agents", "--json").result),
        "check --json": shape(flow.cli("check", "verify", "--json").result),
    }
