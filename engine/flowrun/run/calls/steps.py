"""The steps of `flow`, which need no model. They use the agents' tools, under the same policy."""

import random
from dataclasses import dataclass
from typing import Any, assert_never

from flowrun.core.errors import CallRejected, Suspend, ToolError
from flowrun.core.experiments import Arm, Experiment, ExperimentOutcome, ExperimentResult
from flowrun.core.tool_results import Refusal, ToolResult
from flowrun.definitions.plugins import plugin_of
from flowrun.environment.base import DEFAULT_SECONDS, ShellRequest
from flowrun.policy.grants import Grant
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.calls.contexts import Contexts
from flowrun.run.calls.hidden_files import hidden_files
from flowrun.run.calls.options import CommandOptions, ExecOptions, ExperimentOptions
from flowrun.run.calls.plans import COMMAND_STEPS, StepPlan
from flowrun.run.calls.worktrees import RunWorktrees
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.questions import Questions
from flowrun.tools.base import ToolContext
from flowrun.tools.browser.screenshot import take_screenshot
from flowrun.tools.experiments.running import run_experiment
from flowrun.tools.web.fetch import Page, fetch_page

_REAL_IN_A_DRY_RUN = ("read", "glob", "hidden", "need")
_SIMULATED_ARMS: tuple[tuple[ExperimentOutcome, int, int], ...] = (
    ("fails", 1, 0),
    ("passes", 0, 1),
    ("inconclusive", 0, 0),
)


@dataclass(kw_only=True)
class Steps:
    recorder: Recorder
    contexts: Contexts
    worktrees: RunWorktrees
    questions: Questions
    halt: Halt
    dry_run: bool

    async def run(self, call: CallState, plan: StepPlan) -> e.CallFinished:
        if plan.kind in COMMAND_STEPS and call.effect_begun:
            raise Suspend(
                f'"{call.label}" was cut off and may have taken effect in part. Check, and then repeat it',
                flags=("--redo", f"#{call.id}"),
            )
        simulated = self.dry_run and plan.kind not in _REAL_IN_A_DRY_RUN
        plugin_root = plugin.root if (plugin := plugin_of(plan.workflow.path)) else None
        try:
            root = self.contexts.workspace
            if plan.command.worktree and not simulated:
                root = (await self.worktrees.get(plan.command.worktree)).path
            async with self.contexts.open(call, plan, root=root, plugin_root=plugin_root) as context:
                grants = context.policy.grants() if plan.kind == "exec" else []
                held, policy = context.policy.given(grants), {"folder": str(root)}
                self.recorder.add(e.CallStarted(call=call.id, grants=grants, held=held, policy=policy))
                result = self._simulate(call, plan) if simulated else await self._perform(call, plan, context)
        except (ToolError, OSError) as error:
            self.recorder.add(e.ToolFinished.of(call.id, "", plan.kind, ToolResult.failure(error)))
            raise CallRejected(f"flow.{plan.kind}: {error}") from None
        return e.CallFinished(call=call.id, result=result)

    async def _perform(self, call: CallState, plan: StepPlan, context: ToolContext) -> Any:
        subject = plan.subject
        match plan.kind:
            case "exec":
                return await self._exec(call, plan, context)
            case "experiment":
                return await run_experiment(_experiment(plan), context)
            case "read":
                return await context.environment.read_text(subject)
            case "glob":
                return await context.environment.glob(subject)
            case "hidden":
                return await hidden_files(subject, context.policy)
            case "fetch":
                return await fetch_page(subject, context)
            case "screenshot":
                return (await take_screenshot(subject, context)).shot
            case "worktree":
                tree = await self.worktrees.open(self.worktrees.name_for(call.key), dirty=True)
                return {"id": tree.id, "path": str(tree.path)}
            case "diff":
                return await (await self.worktrees.get(subject)).diff()
            case "apply":
                return await self._apply(subject, context)
            case "discard":
                return await self.worktrees.discard(subject)
            case "need":
                return await self._need(call, subject, context)
            case "ask":
                return await self.questions.ask(call, subject, plan.choices)
        assert_never(plan.kind)

    def _simulate(self, call: CallState, plan: StepPlan) -> Any:
        kind, subject = plan.kind, plan.subject
        text = f"(simulated {kind})"
        values: dict[str, Any] = {
            "exec": {"code": 0, "stdout": text + "\n", "stderr": "", "truncated": False, "timedOut": False},
            "experiment": _simulated_experiment(call.key),
            "fetch": Page(url=subject, status=200, contentType="text/plain", text=text, truncated=False),
            "screenshot": {
                "url": subject,
                "status": 200,
                "path": "simulated.png",
                "consoleErrors": [],
                "blank": False,
                "blankCanvases": [],
                "blocked": [],
            },
            "worktree": {"id": self.worktrees.name_for(call.key), "path": str(self.contexts.workspace)},
            "diff": f"(simulated diff of {subject})",
            "apply": {"applied": True, "files": [], "conflicts": []},
            "ask": next(iter(plan.choices), "(simulated answer)"),
        }
        return values.get(kind)

    async def _exec(self, call: CallState, plan: StepPlan, context: ToolContext) -> dict[str, Any]:
        options = plan.command
        assert isinstance(options, ExecOptions)
        ran = await context.environment.run(
            ShellRequest(
                command=plan.subject,
                stdin=options.stdin or "",
                cwd=options.cwd or "",
                timeout=_seconds(options),
                takes_turns=True,
            )
        )
        self._note(
            call, ToolResult(text="", discarded=ran.discarded, sandbox=ran.sandbox, refusal=ran.refusal)
        )
        return {
            "code": ran.code,
            "stdout": ran.output.text,
            # A script is told why a command failed that did not fail by itself.
            "stderr": ran.errors.text
            + "".join(f"flowrun: {note}\n" for note in ran.notes if ran.unsaved or ran.repeated),
            "truncated": len(ran.output.parts) > 1 or len(ran.errors.parts) > 1,
            "timedOut": ran.timed_out,
            **({} if ran.lacks is None else {"lacks": ran.lacks}),
        }

    async def _apply(self, name: str, context: ToolContext) -> dict[str, Any]:
        tree = await self.worktrees.get(name)
        paths = [self.contexts.workspace / path for path in await tree.changed_paths()]
        for grant in {context.policy.check_write(path) for path in paths}:
            await context.require(grant, f"apply the changes of {tree.id}")
        async with context.host.effect(paths) as written:
            outcome = dict(await tree.apply(written))
        if not outcome["applied"]:
            context.host.warn(
                f"{tree.id} was not applied, and nothing changed. Conflicts: {outcome['conflicts']}"
            )
        return outcome

    async def _need(self, call: CallState, grants: list[Grant], context: ToolContext) -> bool:
        ceiling = context.policy.ceiling
        suspensions = []
        for grant in grants:
            if ceiling.allows_all(grants) is None and ceiling.decide(grant) == "ask":
                try:
                    await context.host.ask(grant, f"use {grant}")
                except Suspend as suspension:
                    suspensions.append(suspension)
        if suspensions:
            # One resume command then names them all.
            for reason in suspensions:
                self.halt.stop(reason)
            self.halt.check()
        for grant in grants:
            if ceiling.decide(grant) == "deny":
                self._note(
                    call, ToolResult(text="", refusal=Refusal(cause=f"{grant} is denied", grant=str(grant)))
                )
        return bool(ceiling.allows_all(grants))

    def _note(self, call: CallState, result: ToolResult) -> None:
        self.recorder.add(e.ToolFinished.of(call.id, "", call.kind, result), hold=True)


def _seconds(options: CommandOptions) -> float:
    return options.timeout_ms / 1000 if options.timeout_ms else DEFAULT_SECONDS


def _experiment(plan: StepPlan) -> Experiment:
    options = plan.command
    assert isinstance(options, ExperimentOptions)
    return Experiment(
        command=plan.subject,
        files=options.files,
        control=options.control,
        cwd=options.cwd or "",
        seconds=_seconds(options),
    )


def _simulated_experiment(key: str) -> ExperimentResult:
    """Any outcome may come, so that a dry run takes each of a script's branches."""
    outcome, code, control_code = random.Random(key).choice(_SIMULATED_ARMS)
    as_is, control = (
        Arm(code=one, stdout="(simulated experiment)\n", stderr="", timedOut=False)
        for one in (code, control_code)
    )
    return ExperimentResult(outcome=outcome, reason="(simulated experiment)", asIs=as_is, control=control)
