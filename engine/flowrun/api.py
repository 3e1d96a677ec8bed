"""Running and resuming workflows from Python."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import logging
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from flowrun.core.errors import ScriptError, Suspend, UsageError
from flowrun.core.messages import RESULT_TOOL, Usage
from flowrun.core.text import plain_data
from flowrun.definitions.settings import load_settings
from flowrun.definitions.workflows.catalog import find_workflow
from flowrun.models.base import Model
from flowrun.record.events import Event, Status
from flowrun.record.state import RunState
from flowrun.run import launch
from flowrun.run.attempt import EXIT_CODES, STOPPED, Attempt
from flowrun.run.hooks import Hooks
from flowrun.script.args import ABSENT, check_args
from flowrun.script.loader import load
from flowrun.tools.function import FunctionTool, tool
from flowrun.tools.supply import BUILT_IN_NAMES
from flowrun.views.events import public_event


class Options(TypedDict, total=False):
    on_event: Callable[[dict[str, Any]], object]
    models: Mapping[str, Model]
    tools: Sequence[Callable[..., Any] | FunctionTool]
    model: str
    via: Literal["claude-code", "api"]
    aliases: Mapping[str, str]
    concurrency: int
    max_cost: float
    max_agents: int
    token_budget: int
    allow: Sequence[str]
    deny: Sequence[str]
    read_only: bool
    no_project: bool
    no_sandbox: bool
    dry_run: bool
    wait_for_quota: bool
    reuse: str
    temporal: str
    store: str


@dataclass(frozen=True, kw_only=True)
class FailedCall:
    label: str
    error: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    id: str
    status: Status
    exit_code: int
    result: Any
    error: str | None
    """Why the run failed or is suspended."""
    failures: tuple[FailedCall, ...]
    usage: Usage
    cost: float | None
    """In US dollars, over all attempts; None if a model's price is unknown."""
    simulated: bool
    reused: int = 0
    """How many agents took their answer from the run that `reuse` named."""
    saved: float | None = 0.0
    """What those answers cost when they were paid for. It is no part of `cost`."""


async def run_workflow_async(
    workflow: str | os.PathLike[str],
    args: Any = ABSENT,
    *,
    workspace: str | os.PathLike[str] = ".",
    **options: Unpack[Options],
) -> Outcome:
    """Runs a workflow, given by path or name. Raises UsageError if it cannot start."""
    folder = Path(workspace).resolve()
    if not folder.is_dir():
        raise UsageError(f"the workspace {folder} is not a folder")
    hooks, flags = _split(options)
    settings = load_settings(folder, flags)
    loaded = load(find_workflow(os.fspath(workflow), folder, no_project=settings.no_project))
    try:
        args = args if args is ABSENT else plain_data(args)
    except ValueError as error:
        raise UsageError(f"args: {error}") from None
    args = check_args(loaded, args)
    return await _outcome(launch.start(loaded, args, folder, settings, hooks, reuse=options.get("reuse")))


async def resume_workflow_async(
    run: str,
    *,
    redo: Sequence[str] = (),
    stale: Literal["keep", "rerun"] | None = None,
    answers: Sequence[str] = (),
    skip: Sequence[str] = (),
    **options: Unpack[Options],
) -> Outcome:
    """Goes on with a run. Pass its `models` and `tools` again: a record cannot hold them."""
    if stale not in (None, "keep", "rerun"):
        raise UsageError(f'stale must be "keep" or "rerun", not {stale!r}')
    hooks, flags = _split(options)
    return await _outcome(
        launch.resume(
            run,
            flags,
            hooks,
            redo=_listed(redo),
            skip=_listed(skip),
            stale=stale,
            answers=_listed(answers),
            reuse=options.get("reuse"),
        )
    )


def run_workflow(
    workflow: str | os.PathLike[str],
    args: Any = ABSENT,
    *,
    workspace: str | os.PathLike[str] = ".",
    **options: Unpack[Options],
) -> Outcome:
    """As run_workflow_async, from any thread, whether or not it has a running event loop."""
    return _wait_for(run_workflow_async(workflow, args, workspace=workspace, **options))


def resume_workflow(
    run: str,
    *,
    redo: Sequence[str] = (),
    stale: Literal["keep", "rerun"] | None = None,
    answers: Sequence[str] = (),
    skip: Sequence[str] = (),
    **options: Unpack[Options],
) -> Outcome:
    """As resume_workflow_async, from any thread, whether or not it has a running event loop."""
    return _wait_for(
        resume_workflow_async(run, redo=redo, skip=skip, stale=stale, answers=answers, **options)
    )


def _listed(items: Sequence[str]) -> Sequence[str]:
    return [items] if isinstance(items, str) else items


def _split(options: Options) -> tuple[Hooks, dict[str, Any]]:
    own = ("on_event", "models", "tools", "reuse")
    flags = {name: value for name, value in options.items() if name not in own and value is not None}
    tools = [one if isinstance(one, FunctionTool) else tool(one) for one in options.get("tools") or ()]
    taken = {name.lower() for name in (*BUILT_IN_NAMES, RESULT_TOOL)}
    for name in (one.spec.name for one in tools):
        if name.lower() in taken or name.lower().startswith("mcp__"):
            raise UsageError(
                f'the tool name "{name}" is taken. Give another with flowrun.tool(function, name=...)'
            )
        taken.add(name.lower())
    on_event = options.get("on_event")
    if inspect.iscoroutinefunction(on_event):
        raise UsageError("on_event must be a plain function. To await events, pass a queue's put_nowait")

    def listener(event: Event, state: RunState) -> None:
        if on_event and (public := public_event(event, state)):
            try:
                on_event(public)
            except Exception:
                # A fault in a progress display must not cost the run its work.
                logging.getLogger("flowrun").exception("on_event raised")

    return Hooks(listener=listener, models=options.get("models") or {}, tools=tools), flags


async def _outcome(attempt: Attempt) -> Outcome:
    state = attempt.state
    status: Status
    error: str | None
    try:
        await attempt.execute()
    except Suspend as reason:
        status, error = "suspended", str(reason)
    except ScriptError as cause:
        status, error = "failed", str(cause)
    else:
        ended = state.ended if attempt.begun else None
        status, error = (ended.status, ended.error) if ended else ("interrupted", STOPPED)
    return Outcome(
        id=state.created.id,
        status=status,
        exit_code=EXIT_CODES[status],
        result=attempt.result,
        error=error,
        failures=(
            *(FailedCall(label=call.label, error=call.error or "") for call in state.failures),
            *(FailedCall(label=one.what, error=f"{one.where}  {one.cause}") for one in state.faults),
        ),
        usage=state.usage,
        cost=state.cost,
        simulated=state.created.simulated,
        reused=len(state.reused),
        saved=state.saved,
    )


def _wait_for(work: Coroutine[Any, Any, Outcome]) -> Outcome:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_another_thread(work)
    return asyncio.run(work)


def _in_another_thread(work: Coroutine[Any, Any, Outcome]) -> Outcome:
    """A notebook's own loop is blocked until this returns."""
    started: concurrent.futures.Future[asyncio.Task[Outcome]] = concurrent.futures.Future()

    async def main() -> Outcome:
        started.set_result(asyncio.create_task(work))
        return await started.result()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(asyncio.run, main())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            task = started.result()
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
