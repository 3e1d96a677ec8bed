"""A model that looks, cites what it saw and confirms, whatever the words of its prompt."""

import flowrun
from tests.doubles.loopback import LoopbackServer

FILE = "shop.py"
LINE = "RATE = 8  # percent of the subtotal"


class Page(LoopbackServer):
    async def handle(self, connection, path, headers, data):
        connection.begin(200, {"content-type": "text/plain"})
        connection.send([LINE.encode()], end=True)


class Agreeable:
    """Unlike a dry run's, its answers stay the same when a prompt is reworded."""

    def __init__(self, url=None, *, runs_commands=False, answers=None):
        self._url = url
        self._runs_commands = runs_commands
        self._answers = answers or {}

    async def complete(self, request, progress):
        offered = {tool.name: tool.input_schema for tool in request.tools}
        steps, cited = [], []
        if "Read" in offered:
            steps.append(("Read", {"file_path": FILE}))
            cited.append({"path": FILE, "line": 1, "quote": LINE})
        if "Bash" in offered and self._runs_commands:
            steps.append(("Bash", {"command": f"cat {FILE}"}))
            cited.append({"command": f"cat {FILE}", "quote": LINE})
        if "WebFetch" in offered and self._url:
            steps.append(("WebFetch", {"url": self._url}))
            cited.append({"url": self._url, "quote": LINE})
        if "Write" in offered:
            steps.append(("Write", {"file_path": "made.txt", "content": "made\n"}))
        if steps and len(request.messages) == 1:
            return _using(steps)
        if "StructuredOutput" in offered:
            known = {"evidence": cited, "path": FILE, "url": self._url, "taste": False, "kind": "spec"}
            known |= self._answers
            return _using([("StructuredOutput", _filled(offered["StructuredOutput"], known))])
        return flowrun.Reply(content=[{"type": "text", "text": LINE}])


def _using(steps):
    uses = [{"type": "tool_use", "id": f"use-{name}", "name": name, "input": given} for name, given in steps]
    return flowrun.Reply(content=uses, stop_reason="tool_use")


def _known(key, schema, known):
    value = known.get(key)
    return value if value is not None and value in schema.get("enum", [value]) else _filled(schema, known)


def _filled(schema, known):
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    if kind == "object":
        parts = schema.get("properties", {}).items()
        return {key: _known(key, part, known) for key, part in parts}
    if kind == "array":
        return [_filled(schema["items"], known)] * max(1, schema.get("minItems", 1))
    return {"string": LINE, "boolean": True}.get(kind, schema.get("maximum", schema.get("minimum", 1)))
