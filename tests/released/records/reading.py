"""What a user gets from a recorded run."""

import hashlib
import json

from tests.released.records.snapshot import portable

_SAID = ("label", "prompt", "title", "quote", "reason", "summary", "text", "error", "result")


def _printed(flow, *args):
    out = flow.cli(*args)
    assert out.code == 0, out.stderr
    return portable(flow, out.stdout)


def json_views(flow):
    run = json.loads(_printed(flow, "show", "last", "--json"))
    calls = {}
    for call in run["calls"] + run["earlier_calls"]:
        whole = json.loads(_printed(flow, "show", "last", call["id"], "--json"))
        tools = [[tool["name"], tool["description"], tool["input_schema"]] for tool in whole["tools"]]
        # What the run has already, and the long texts that all agents share, would swell the file.
        calls[str(call["id"])] = {key: value for key, value in whole.items() if key not in call} | {
            "agrees with the run": all(whole[key] == value for key, value in call.items()),
            "system": _digest(whole["system"]),
            "tools": _digest(tools),
        }
    return {
        "show": run,
        "show CALL": calls,
        "runs": json.loads(_printed(flow, "runs", "--json"), object_hook=_without_size),
        "cost": json.loads(_printed(flow, "cost", "--by", "model", "--json")),
        "sarif": json.loads(_printed(flow, "report", "--format", "sarif"), object_hook=_without_prose),
    }


def text_views(flow):
    """A view may be reworded and laid out anew, so only the run's own words are looked for in it."""
    agents = [call["id"] for call in flow.show()["calls"] if call["kind"] == "agent"]
    views = {"show": ["show"], "show CALL": ["show", "last", agents[-1]]}
    views |= {
        f"report as {form}": ["report", "--format", form, "-o", "-"] for form in ("md", "sarif", "html")
    }
    return {name: " ".join(_printed(flow, *args).split()) for name, args in views.items()}


def words_of(value, key=""):
    if isinstance(value, dict):
        return {word for name, item in value.items() for word in words_of(item, name)}
    if isinstance(value, list):
        return {word for item in value for word in words_of(item, key)}
    # A lone word could be in a view by chance, and where a line is cut depends on any path in it.
    telling = key in _SAID and isinstance(value, str) and " " in value and "/" not in value
    return {" ".join(value.split())} if telling else set()


def resumed(flow, flags):
    flow.api.requests.clear()
    out = flow.cli("resume", "last", *flags)
    files = (path for path in sorted(flow.workspace.iterdir()) if path.is_file())
    return {
        "exit": out.code,
        "result": json.loads(portable(flow, out.stdout or json.dumps(out.stderr))),
        "requests": [[one.prompt, one.turn, one.model, one.status] for one in flow.api.requests],
        "files": {path.name: path.read_text() for path in files},
        "calls": [[call["id"], call["status"], call["replayed"]] for call in flow.show()["calls"]],
    }


def evaluation_view(flow):
    return json.loads(_printed(flow, "show", "last", "--json"))


def evaluation_resumed(flow):
    flow.api.requests.clear()
    out = flow.cli("resume", "last")
    return {
        "exit": out.code,
        "requests": [[one.prompt, one.turn, one.model, one.status] for one in flow.api.requests],
        **{key: out.result[key] for key in ("status", "counts", "notes")},
    }


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _without_prose(part):
    return {key: "(prose)" if key == "text" else value for key, value in part.items()}


def _without_size(run):
    """It depends on the file system."""
    return {key: value for key, value in run.items() if key != "size"}
