"""A run with all that it needs, as text that does not depend on where it was made.

A record is an SQL dump. The workspace, the scripts and the run's own folder are in one JSON file, with
git's objects and indexes spelled out, so that every id comes back the same.
"""

import hashlib
import json
import os
import re
import sqlite3
import subprocess
import zlib
from contextlib import closing
from types import SimpleNamespace

from flowrun.core.folders import bundled
from tests.doubles.prefix import Prefixes, signature
from tests.released import frozen

PLACEHOLDER = "/FOLDER"
_PLACES = ("workspace", "scripts", "state/work", "state/ledger", "state/evals", "state/runs")
_NOT_NEEDED = re.compile(
    r"\.git/(.*/)?(hooks|logs|branches|description|info/exclude|COMMIT_EDITMSG)\b|^state/runs/\w+\."
)
_OBJECT = re.compile(r"objects/[0-9a-f]{2}/[0-9a-f]{38}$")


def portable(flow, text):
    # An evaluation's settings name the bundled suites, to hide them.
    text = text.replace(str(bundled("suites")), "/INSTALLED/suites")
    return text.replace(str(flow.workspace.parent), PLACEHOLDER)


def _local(flow, text):
    return text.replace(PLACEHOLDER, str(flow.workspace.parent))


def take(flow):
    """Gives each run's dump, by the name of its file, and the files."""
    first, *others = sorted(path.stem for path in flow.state.glob("runs/*.sqlite"))
    top = flow.workspace.parent
    files = {"run": first, "other runs": others, "folders": [], "texts": {}, "objects": {}, "indexes": {}}
    for path in sorted(path for place in _PLACES for path in (top / place).rglob("*")):
        name = str(path.relative_to(top))
        if _NOT_NEEDED.search(name):
            continue
        if path.is_dir():
            files["folders"] += [] if any(path.iterdir()) else [name]
        elif _OBJECT.search(name):
            files["objects"][name] = _spelled_out(path)
        elif path.name == "index":
            files["indexes"][name] = _git(path, "ls-files", "--stage").splitlines()
        else:
            files["texts"][name] = portable(flow, path.read_text())
    return {name: _dump(flow, run) for run, name in _dump_names(files).items()}, files


def _dump_names(files):
    return {files["run"]: "record.sql"} | {run: f"{run}.sql" for run in files.get("other runs", ())}


def _dump(flow, run):
    with closing(sqlite3.connect(flow.state / "runs" / f"{run}.sqlite")) as db:
        [version] = db.execute("PRAGMA user_version").fetchone()
        return portable(flow, "\n".join([f"PRAGMA user_version = {version};", *db.iterdump(), ""]))


def restore(flow, release, name, kind="records"):
    files, top = frozen.load(release, f"{kind}/{name}/files"), flow.workspace.parent
    contents = {path: _local(flow, text).encode() for path, text in files["texts"].items()}
    contents |= {path: _packed(path, **one) for path, one in files["objects"].items()}
    for folder in (*files["folders"], "state/runs"):
        (top / folder).mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_bytes(content)
    for path, entries in files["indexes"].items():
        _git(top / path, "update-index", "--index-info", stdin="".join(f"{one}\n" for one in entries))

    bodies = json.loads(_local(flow, json.dumps(frozen.load(release, f"{kind}/{name}/requests"))))
    signatures = [pair for body in bodies for pair in _signed_again(body)]
    for run, file in _dump_names(files).items():
        dump = _local(flow, (frozen.HERE / release / kind / name / file).read_text())
        for old, new in signatures:
            dump = dump.replace(old, new)
        with closing(sqlite3.connect(flow.state / "runs" / f"{run}.sqlite")) as db:
            db.executescript(dump)
            db.execute("PRAGMA journal_mode = WAL")


def _signed_again(body):
    """The double's signatures cover the system prompt, which names the folder.

    They are made again from what the release sent, so the double refuses a resume that sends anything else.
    """
    request = SimpleNamespace(model=body["model"], conversation=body)
    for index, message in enumerate(body["messages"]):
        for block in message["content"] if message["role"] == "assistant" else ():
            if block["type"] == "thinking":
                old = block["signature"]
                block["signature"] = signature(Prefixes(request).before_message[index], block["thinking"])
                yield old, block["signature"]


def _spelled_out(path):
    head, _, data = zlib.decompress(path.read_bytes()).partition(b"\0")
    kind = head.split()[0].decode()
    if kind != "tree":
        return {"kind": kind, "content": data.decode()}
    entries = re.findall(rb"([^\0]+)\0(.{20})", data, re.DOTALL)
    return {"kind": kind, "content": {name.decode(): digest.hex() for name, digest in entries}}


def _packed(path, kind, content):
    if kind == "tree":
        data = b"".join(name.encode() + b"\0" + bytes.fromhex(digest) for name, digest in content.items())
    else:
        data = content.encode()
    whole = f"{kind} {len(data)}\0".encode() + data
    assert path.replace("/", "").endswith(hashlib.sha1(whole).hexdigest()), f"{path} has been edited"
    return zlib.compress(whole)


def _git(index, *args, stdin=None):
    env = os.environ | {"GIT_DIR": str(index.parent), "GIT_INDEX_FILE": str(index)}
    return subprocess.run(
        ["git", *args], env=env, input=stdin, capture_output=True, text=True, check=True
    ).stdout
