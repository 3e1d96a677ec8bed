"""Writes Claude Code's settings for a test."""

import json


def deny(folder, *rules, name="settings.json", **others):
    (folder / ".claude").mkdir(parents=True, exist_ok=True)
    (folder / ".claude" / name).write_text(json.dumps({"permissions": {"deny": rules}, **others}))


def read(path):
    return "Read", {"file_path": str(path)}


def write(path):
    return "Write", {"file_path": str(path), "content": "new\n"}


def sent(flow):
    """All that has reached the model."""
    return json.dumps([request.body for request in flow.api.requests])
