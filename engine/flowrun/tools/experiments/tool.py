"""Experiment: lets an agent try an experiment before it hands that to the script."""

from typing import Any

from pydantic import ValidationError

from flowrun.core.diffs import unified_diff
from flowrun.core.errors import ToolError
from flowrun.core.experiments import Arm, Experiment
from flowrun.core.text import clip
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.tools.base import STRING, ToolContext, tool_spec
from flowrun.tools.bash import seconds_allowed
from flowrun.tools.experiments.running import run_experiment

_SHOWN = 4000
_EDIT = {
    "type": "object",
    "properties": dict.fromkeys(("path", "old", "new"), STRING),
    "required": ["path", "old", "new"],
}


class ExperimentTool:
    spec = tool_spec(
        "Experiment",
        "Runs a command twice on the project's real files, and once under a control, each time in a fresh "
        "copy that has `files` and none of your throwaway changes. It `fails` if only the control exits "
        "with 0, and `passes` if only the control does not. Anything else is inconclusive.",
        required={"command": STRING},
        optional={
            "control": {
                "type": "object",
                "description": "Either edits to the project's files, each `old` occurring once, or a git ref",
                "properties": {"edits": {"type": "array", "items": _EDIT}, "ref": STRING},
            },
            "files": {
                "type": "object",
                "description": "The text of each new file, by its path from the working folder",
                "additionalProperties": STRING,
            },
            "timeoutMs": {"type": "number", "description": "For each run; default 120000, at most 600000"},
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        seconds = seconds_allowed(arguments.get("timeoutMs"))
        given = {name: arguments[name] for name in ("command", "files", "control") if name in arguments}
        try:
            experiment = Experiment(**given, seconds=seconds)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ToolError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
        result = await run_experiment(experiment, context)
        arms = {"As it is": result["asIs"], "Under the control": result["control"]}
        outputs = [f"{name}:\n{_output(arm)}" for name, arm in arms.items() if arm]
        text = "\n\n".join([f"{result['outcome']}. {result['reason']}", *outputs])
        changed = "".join(
            clip(unified_diff(path, None, own), _SHOWN) for path, own in experiment.files.items()
        )
        if result["control"]:
            changed += f"Only under the control:\n{clip(result.get('diff', ''), _SHOWN)}"
        seen = Sighting(
            kind="experiment", source=given["command"], tainted=bool(result["control"]), changed=changed
        )
        runs = [seen.model_copy(update={"code": arm["code"]}) for arm in arms.values() if arm]
        return ToolResult(text=text, seen=runs)


def _output(arm: Arm) -> str:
    return (
        clip("\n".join(filter(None, (arm["stdout"].strip(), arm["stderr"].strip()))), _SHOWN) or "(no output)"
    )
