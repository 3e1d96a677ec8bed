"""What a script can use: its globals, the options of its calls, and the library."""

import flowrun
from tests.released.frozen import SCRIPTS, shape
from tests.released.observers.agreeable import FILE, LINE, Agreeable, Page
from tests.released.observers.schemas import contract


def script_globals(flow):
    found = flow.cli("run", SCRIPTS / "globals.js", "--dry-run").result
    return found | {"simulated steps": shape(found["simulated steps"])}


def call_options(flow):
    flow.repo({FILE: LINE})
    with Page() as page:
        grants = ["write", f"web={page.url.removeprefix('http://')}"]
        found = _run(flow, "options.js", {"url": page.url}, allow=grants)
    # An unknown option is only warned of, and then ignored.
    warnings = "\n".join(one["text"] for one in flow.show()["log"] if one["level"] == "warning")
    accepted = {
        caller: {name: outcome if name not in warnings else "unknown" for name, outcome in outcomes.items()}
        for caller, outcomes in found["options"].items()
    }
    return {**accepted, "flow.fetch": shape(found["fetched"])}


def library(flow):
    flow.repo({FILE: LINE})
    found = _run(flow, "library.js", {}, allow=["write"])
    calls = [call for call in flow.show()["calls"] if call["label"].startswith("own")]
    return found | {
        "schemas": {name: contract(schema) for name, schema in found["schemas"].items()},
        "shapes": {name: shape(value) for name, value in found["shapes"].items()},
        "labels": dict.fromkeys(sorted(call["label"] for call in calls), True),
    }


def library_keys(flow):
    """A recorded call is found by its key, so a new one would make a resumed run pay again."""
    model = _Noting()
    flow.repo({FILE: LINE})
    flowrun.run_workflow(SCRIPTS / "library.js", {}, models={"all": model}, allow=["write"])
    return model.keys()


def trial(flow):
    control = {"edits": [{"path": FILE, "old": "8", "new": "9"}]}
    model = _Noting(answers={"experiment": {"command": f"grep -q 8 {FILE}", "control": control}})
    flow.repo({FILE: LINE})
    outcome = flowrun.run_workflow(SCRIPTS / "trial.js", {}, models={"all": model})
    assert outcome.error is None, outcome.error
    shapes = {name: shape(value) for name, value in outcome.result["shapes"].items()}
    return outcome.result | {"shapes": shapes, "keys": model.keys()}


class _Noting(Agreeable):
    _keys = ()

    async def complete(self, request, progress):
        self._keys += (request.key,)
        return await super().complete(request, progress)

    def keys(self):
        return dict.fromkeys(sorted(self._keys), True)


def _run(flow, script, args, **options):
    outcome = flowrun.run_workflow(SCRIPTS / script, args, models={"all": Agreeable()}, **options)
    assert outcome.error is None, outcome.error
    return outcome.result
