"""The workflow that a hook runs on a change."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from flowrun.definitions.settings import load_settings
from flowrun.definitions.workflows.catalog import find_workflow
from flowrun.policy.grants import Grant
from flowrun.run.background import detach
from flowrun.run.launch import start
from flowrun.script.args import build_args
from flowrun.script.loader import load
from flowrun.serve.hook.session import is_empty_change

_ASKED_FOR = ("write", "commit", "web", "network", "mcp")


@dataclass(frozen=True, kw_only=True)
class HookCheck:
    name: str
    text: Sequence[str]
    json_args: str | None
    pairs: Sequence[str]
    flags: Mapping[str, Any]

    async def start(self, workspace: Path, base: str | None) -> str:
        """Gives the id of a run that outlives the hook, so that a time limit wastes nothing."""
        settings = load_settings(workspace, self.flags)
        # Nobody is there to ask, and a refusal lets the run come to a verdict.
        allowed = {Grant.parse(grant).kind for grant in settings.allow}
        allowed |= {"write"} if "commit" in allowed else set()
        settings.deny = [*settings.deny, *(kind for kind in _ASKED_FOR if kind not in allowed)]
        with contextlib.chdir(workspace):
            workflow = load(find_workflow(self.name, workspace, no_project=settings.no_project))
            args = build_args(workflow, text=self.text, json_args=self.json_args, pairs=self.pairs)
        declared = (workflow.meta.args or {}).get("properties", {})
        if base and isinstance(args, dict) and "base" in declared:
            args.setdefault("base", base)
            if "allowEmpty" in declared and args["base"] == base and await is_empty_change(workspace, base):
                args["allowEmpty"] = True
        return detach(partial(start, workflow, args, workspace, settings), waits=False)
