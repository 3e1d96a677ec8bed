"""Writes down what a release offers, in a folder named for its version, which the tests here then find.

Run it once for each release, from the top of a checkout, with a Python that has that release installed:

    python -m venv ../release
    ../release/bin/pip install 'CHECKOUT_OF_THE_RELEASE[mcp,screenshot]' pytest
    ../release/bin/python -m tests.released.freeze

First teach the observers and the scenarios what is new in the release. Read what it writes before you commit
it. A release's folder never changes afterwards: a test that fails against it has found a broken promise.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import flowrun
from flowrun.record.events import EVENT_TYPES
from tests.doubles.messages_api import MessagesApi
from tests.harness import ROOT, Flow
from tests.released import frozen
from tests.released.observers import OBSERVERS
from tests.released.records import reading, scenarios, snapshot

RELEASE = flowrun.__version__
FOLDER = frozen.HERE / RELEASE
_COPIES = {"my-review": ["--from", "review"], "my-starter": []}
_CASE, _CASES_KEPT = "\n  - name: ", 5
_GIT_DATES = {f"GIT_{role}_DATE": "2020-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")}


@contextlib.contextmanager
def fresh_flow():
    """As the `flow` fixture, with nothing of this machine's environment but its PATH."""
    with tempfile.TemporaryDirectory() as folder, MessagesApi() as api:
        flow = Flow(Path(folder).resolve(), api)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(flow.home),
            "FLOWRUN_HOME": str(flow.state),
            "ANTHROPIC_API_KEY": "dummy-key-for-tests",
            "ANTHROPIC_BASE_URL": api.url,
            **_GIT_DATES,
        }
        with mock.patch.dict(os.environ, environment, clear=True), contextlib.chdir(flow.workspace):
            yield flow


def freeze_interface(topic):
    with fresh_flow() as flow:
        frozen.save(RELEASE, f"interface/{topic}", OBSERVERS[topic](flow))


def freeze_copies():
    with fresh_flow() as flow:
        counts = {}
        for name, flags in _COPIES.items():
            made = flow.cli("new", name, *flags)
            # The first cases go furthest, and all of them would take minutes for each release.
            cases = flow.workspace / f".flowrun/workflows/{name}.test.yaml"
            cases.write_text(_CASE.join(cases.read_text().split(_CASE)[: 1 + _CASES_KEPT]) + "\n")
            tested = flow.cli("test", name)
            assert made.code == tested.code == 0, made.stderr + tested.stdout
            counts[name] = {"cases": tested.stdout.count("\n  ok ")}
        # The type declarations are for editors; no run reads them.
        unread = shutil.ignore_patterns("*.d.ts", "jsconfig.json")
        shutil.copytree(flow.workspace / ".flowrun", FOLDER / "copies", ignore=unread)
        frozen.save(RELEASE, "copies", counts)


@contextlib.contextmanager
def recorded(place, scripts, record):
    """Saves what `record` leaves. Gives the flow, and a function that saves more beside it."""

    def save(part, value):
        frozen.save(RELEASE, f"{place}/{part}", value)

    with fresh_flow() as flow:
        flow.repo(scenarios.FILES)
        folder = shutil.copytree(scenarios.SCRIPTS / scripts, flow.workspace.parent / "scripts")
        flow.api.reply = scenarios.reply_until_the_quota
        record(flow, folder / "main.js")

        dumps, files = snapshot.take(flow)
        save("files", files)
        for name, dump in dumps.items():
            (FOLDER / place / name).write_text(dump)
        flow.api.reply = scenarios.reply
        yield flow, save
        # Only what the resume sent back is needed, to sign it again.
        later = [one.body for one in flow.api.requests if one.turn]
        save("requests", json.loads(snapshot.portable(flow, json.dumps(later))))


def freeze_record(name):
    scenario = scenarios.SCENARIOS[name]
    with recorded(f"records/{name}", name, scenario.record) as (flow, save):
        views = reading.json_views(flow)
        save("json-views", views)
        labels = {call["label"] for call in views["show"]["calls"] if call["kind"] == "agent"}
        words = sorted(labels | reading.words_of([views["show"], views["show CALL"]]))
        shown = reading.text_views(flow)
        save("text-views", {view: [word for word in words if word in text] for view, text in shown.items()})

        resumed = reading.resumed(flow, scenario.resume)
        assert flow.show()["error"] is None, resumed["result"]
        save("resumed", {"flags": scenario.resume, **resumed})


def freeze_evaluation():
    with recorded("evaluations/half-finished", "evaluation", scenarios.begin_an_evaluation) as (flow, save):
        save("json-view", reading.evaluation_view(flow))
        resumed = reading.evaluation_resumed(flow)
        assert resumed["exit"] == 0, resumed
        save("resumed", resumed)


def unrecorded_events():
    dumps = "".join(path.read_text() for path in FOLDER.rglob("*.sql"))
    return [kind for kind in EVENT_TYPES if f",'{kind}'," not in dumps]


def main():
    if Path(flowrun.__file__).is_relative_to(ROOT / "engine"):
        sys.exit("this Python runs the checkout's flowrun. Use one that has the release installed")
    if FOLDER.exists():
        sys.exit(f"{FOLDER} exists, and a release is frozen only once")
    for topic in OBSERVERS:
        freeze_interface(topic)
    freeze_copies()
    for name in scenarios.SCENARIOS:
        freeze_record(name)
    freeze_evaluation()
    if missing := unrecorded_events():
        sys.exit(f"no record holds {', '.join(missing)}. Extend a scenario, remove {FOLDER}, and try again")


if __name__ == "__main__":
    main()
