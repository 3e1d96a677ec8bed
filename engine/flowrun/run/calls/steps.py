"""The steps of `flow`, which need no model. They use the agents' tools, under the same policy."""

from pathlib import Path
from typing import Any

from flowrun.core.errors import CallRejected, Suspend, ToolError
from flowrun.core.tool_results import Refusal, ToolResult
from flowrun.definitions.workflows.catalog import plugin_of
from flowrun.executors.native.loop import Answer
from flowrun.policy.grants import Grant
from flowrun.record import events as e
from flowrun.record.state import CallState
from flowrun.run.calls.host import CallHost
from flowrun.run.calls.plans import StepPlan
from flowrun.run.replay.lineage import tree_name
from flowrun.run.services import Services
from flowrun.tools.base import ToolContext
from flowrun.tools.browser.screenshot import take_screenshot
from flowrun.tools.web.fetch import fetch_page
from flowrun.tools.workbench import failure

_REAL_IN_A_DRY_RUN = ("read", "glob", "need")


async def run_step(services: Services, call: CallState, plan: StepPlan) -> Answer:
    if plan.kind == "exec" and call.effect_begun:
        raise Suspend(
            f'"{call.label}" was cut off and may have taken effect in part. Check, and then repeat it',
            flags=("--redo", f"#{call.id}"),
        )
    simulated = services.settings.dry_run and plan.kind not in _REAL_IN_A_DRY_RUN
    host = CallHost(services, call, None, None)
    plugin = plugin_of(plan.workflow.path)
    readable = [plan.workflow.path.parent, *([plugin.root] if plugin else [])]
    try:
        root = services.workspace
        if plan.exec.worktree and not simulated:
            root = (await services.trees.get(plan.exec.worktree)).path
        async with host.tools(plan.narrowing, root, readable, plugin.root if plugin else None) as context:
            grants = context.policy.grants() if plan.kind == "exec" else []
            host.record(e.CallStarted(call=call.id, grants=grants, policy={"folder": str(root)}))
            step = _Step(services, host, plan, context)
            return Answer(step.simulate() if simulated else await step.perform())
    except (ToolError, OSError) as error:
        host.record(e.ToolFinished.of(call.id, "", plan.kind, failure(error)))
        raise CallRejected(f"flow.{plan.kind}: {error}") from None


def need_is_met(services: Services, grants: list[Grant]) -> bool | None:
    """None while the user has yet to be asked."""
    decisions = {services.ceiling.decide(grant) for grant in grants}
    return False if "deny" in decisions else None if "ask" in decisions else True


class _Step:
    def __init__(self, services: Services, host: CallHost, plan: StepPlan, context: ToolContext) -> None:
        self._services = services
        self._host = host
        self._plan = plan
        self._context = context
        self._call = host.call

    async def perform(self) -> Any:
        subject, context, trees = self._plan.subject, self._context, self._services.trees
        match self._plan.kind:
            case "exec":
                return await self._exec()
            case "read":
                return await context.view.read_text(subject)
            case "glob":
                return await context.view.glob(subject)
            case "fetch":
                return await fetch_page(subject, context)
            case "screenshot":
                return await take_screenshot(subject, context)
            case "worktree":
                tree = await trees.open(self._tree_name, dirty=True)
                return {"id": tree.id, "path": str(tree.path)}
            case "diff":
                return await (await trees.get(subject)).diff()
            case "apply":
                return await self._apply()
            case "discard":
                return await trees.discard(subject)
            case "need":
                return await self._need()
            case "ask":
                return await self._services.questions.ask(self._call.key, subject, self._plan.choices)
        raise CallRejected(f"flow has no step {self._plan.kind}")

    def simulate(self) -> Any:
        kind, subject = self._plan.kind, self._plan.subject
        text = f"(simulated {kind})"
        values: dict[str, Any] = {
            "exec": {"code": 0, "stdout": text + "\n", "stderr": "", "truncated": False, "timedOut": False},
            "fetch": {
                "url": subject,
                "status": 200,
                "contentType": "text/plain",
                "text": text,
                "truncated": False,
            },
            "screenshot": {
                "url": subject,
                "status": 200,
                "path": "simulated.png",
                "consoleErrors": [],
                "blank": False,
                "blankCanvases": [],
                "blocked": [],
            },
            "worktree": {"id": self._tree_name, "path": str(self._services.workspace)},
            "diff": f"(simulated diff of {subject})",
            "apply": {"applied": True, "files": [], "conflicts": []},
            "ask": next(iter(self._plan.choices), "(simulated answer)"),
        }
        return values.get(kind)

    @property
    def _tree_name(self) -> str:
        key = self._call.key
        return tree_name(key, sum(call.key == key for call in self._services.state.calls.values()))

    async def _exec(self) -> dict[str, Any]:
        options = self._plan.exec
        seconds = options.timeout_ms / 1000 if options.timeout_ms else None
        ran = await self._context.shell.run(
            self._plan.subject, stdin=options.stdin, cwd=options.cwd, timeout=seconds
        )
        refusal = failure(ran.refusal).refusal if ran.refusal else None
        self._note(ToolResult(text="", discarded=ran.discarded, sandbox=ran.sandbox, refusal=refusal))
        return {
            "code": ran.code,
            "stdout": ran.stdout,
            "stderr": ran.stderr,
            "truncated": ran.truncated,
            "timedOut": ran.timed_out,
        }

    async def _apply(self) -> dict[str, Any]:
        tree = await self._services.trees.get(self._plan.subject)
        paths: list[Path] = [self._services.workspace / path for path in await tree.changed_paths()]
        for grant in {self._context.policy.check_write(path) for path in paths}:
            await self._context.require(grant, f"apply the changes of {tree.id}")
        async with self._host.effect(paths):
            outcome = dict(await tree.apply())
        if not outcome["applied"]:
            self._host.warn(
                f"{tree.id} was not applied, and nothing changed. Conflicts: {outcome['conflicts']}"
            )
        return outcome

    async def _need(self) -> bool:
        grants, ceiling = self._plan.subject, self._services.ceiling
        suspensions = []
        for grant in grants:
            if need_is_met(self._services, grants) is None and ceiling.decide(grant) == "ask":
                try:
                    await self._host.ask(grant, f"use {grant}")
                except Suspend as suspension:
                    suspensions.append(suspension)
        if suspensions:
            # One resume command then names them all.
            for reason in suspensions:
                self._services.halt.stop(reason)
            self._host.carry_on()
        for grant in grants:
            if ceiling.decide(grant) == "deny":
                self._note(ToolResult(text="", refusal=Refusal(cause=f"{grant} is denied", grant=str(grant))))
        return bool(need_is_met(self._services, grants))

    def _note(self, result: ToolResult) -> None:
        self._host.record(e.ToolFinished.of(self._call.id, "", self._plan.kind, result), hold=True)
