"""Opens a new run, or a recorded one, for an attempt."""

import importlib
import os
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal

from flowrun.core import VERSION
from flowrun.core.errors import CallRejected, UsageError
from flowrun.core.importing import in_thread
from flowrun.core.text import count
from flowrun.definitions.settings import Settings, resumed_settings
from flowrun.models.names import split
from flowrun.models.pool import ModelPool
from flowrun.policy.grants import CHANGING
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import find_run, fold, new_run
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record
from flowrun.run.attempt import Attempt
from flowrun.run.hooks import Hooks
from flowrun.run.parts import Launch
from flowrun.run.replay.history import calls_named, pinned_models
from flowrun.run.replay.upgrades import bundled_children, bundled_digest, script_path
from flowrun.run.reuse.earlier import reusable_run
from flowrun.run.schedule.questions import choose
from flowrun.script.args import ABSENT, check_args
from flowrun.script.loader import Workflow, is_bundled, load


def _import_sdk_early(workflow: Workflow, settings: Settings, hooks: Hooks) -> None:
    """Fills the time in which a run waits for its interpreter and for git. A wrong guess only wastes CPU."""
    if settings.dry_run or hooks.models or not re.search(r"\bagent\(", workflow.source):
        return
    models = ModelPool(settings, {})
    with suppress(CallRejected):
        if split(model := models.names.resolve(None))[0] == "anthropic" and not models.program(model):
            in_thread(lambda: importlib.import_module("flowrun.models.providers.claude"))


def start(
    workflow: Workflow,
    args: Any,
    workspace: Path,
    settings: Settings,
    hooks: Hooks,
    *,
    reuse: str | None = None,
) -> Attempt:
    check_models(settings, hooks, {})
    reuse = None if reuse is None else reusable_run(hooks.home, reuse, workspace.resolve())
    _import_sdk_early(workflow, settings, hooks)
    files = new_run(hooks.home)
    created = e.RunCreated(
        seq=1,
        at=time.time(),
        id=files.id,
        workflow=str(workflow.path),
        name=workflow.name,
        workspace=str(workspace.resolve()),
        has_args=args is not ABSENT,
        args=None if args is ABSENT else args,
        # A dry run gives the same answers every time.
        seed=hooks.seed or (1 if settings.dry_run else secrets.randbits(32)),
        simulated=settings.dry_run,
        version=VERSION,
    )
    with ExitStack() as undo:
        lock = files.own()
        undo.callback(os.close, lock)
        undo.callback(files.remove_record)
        record = undo.enter_context(Record.create(files.record, created))
        recorder = Recorder(record, RunState(created), files.reserve, hooks.listener)
        launch = Launch(workflow=workflow, args=args, settings=settings, hooks=hooks, reuse=reuse)
        attempt = Attempt(files, lock, recorder, launch)
        undo.pop_all()
    return attempt


def resume(
    run: str,
    flags: Mapping[str, Any],
    hooks: Hooks,
    *,
    redo: Sequence[str] = (),
    skip: Sequence[str] = (),
    stale: Literal["keep", "rerun"] | None = None,
    answers: Sequence[str] = (),
    reuse: str | None = None,
    typed: Sequence[str] = (),
    expected_workspace: Path | None = None,
) -> Attempt:
    files = find_run(hooks.home, run)
    with ExitStack() as undo:
        lock = files.own()
        undo.callback(os.close, lock)
        record = undo.enter_context(Record(files.record))
        state, created = fold(record), record.get(e.RunCreated, 1)
        workspace = Path(created.workspace)
        if not workspace.is_dir():
            raise UsageError(f"the workspace of run {files.id} is gone: {workspace}")
        if expected_workspace not in (None, workspace):
            raise UsageError(f"run {files.id} can only go on in its own workspace, {workspace}")
        if not state.attempts:
            raise UsageError(
                f"run {files.id} stopped before it began, and spent nothing. Run the workflow again"
            )
        if flags.get("dry_run", created.simulated) != created.simulated:
            raise UsageError("a real run cannot go on as a dry run, nor the reverse. Start a new run")
        remapped = "model" in flags or "aliases" in flags
        if not remapped and (missing := set(state.attempts[-1].own_models) - set(hooks.models)):
            raise UsageError(
                f"run {files.id} used a Python program's own models ({', '.join(sorted(missing))}). "
                "Pass them to resume_workflow() again, or name another with --model"
            )
        settings = resumed_settings(_saved_settings(record, state), workspace, flags)
        pinned = {} if remapped else pinned_models(state)
        check_models(settings, hooks, pinned)
        settings.warnings = _widened(state, settings)
        reuse = state.attempts[-1].reuse if reuse is None else reusable_run(hooks.home, reuse, workspace)
        if reuse == files.id:
            raise UsageError(f"--reuse: run {files.id} cannot reuse itself. Leave the option out")
        redone = calls_named(redo, state)
        skipped = _skipped(skip, state, redone)
        matched = _match_answers(answers, record, state, skipped)
        workflow = load(script_path(created.workflow))
        settings.warnings += _upgraded(record, state, workflow)
        recorder = Recorder(record, state, files.reserve, hooks.listener)
        args = check_args(workflow, created.args if created.has_args else ABSENT)
        launch = Launch(
            workflow=workflow,
            args=args,
            settings=settings,
            hooks=hooks,
            redone=redone,
            skipped=skipped,
            stale=stale,
            answers=matched,
            pinned=pinned,
            reuse=reuse,
            flags=typed,
        )
        attempt = Attempt(files, lock, recorder, launch)
        undo.pop_all()
    return attempt


def check_models(settings: Settings, hooks: Hooks, pinned: Mapping[str, str]) -> None:
    names = ModelPool(settings, hooks.models).names
    try:
        for name in ("inherit", *settings.aliases):
            if name not in (*pinned, "all"):
                names.check(name)
    except CallRejected as error:
        raise UsageError(str(error)) from None


def _saved_settings(record: Record, state: RunState) -> dict[str, Any]:
    """With the grants that the user gave to the run. A no is not --deny, which would take others back."""
    last = state.attempts[-1]
    answers = record.all(e.GrantDecided, after=last.seq)
    given = [one.grant for one in answers if one.allowed and one.only is None]
    return {**last.settings, "allow": [*last.settings["allow"], *given]}


def _widened(state: RunState, settings: Settings) -> list[str]:
    """An agent that was never offered a tool has no refusal on record, so it would replay without a word."""
    before = state.attempts[-1].settings
    denied = {*before["deny"], *state.declined, *(CHANGING if before["read_only"] else ())}
    lifted = [grant for grant in settings.allow if grant in denied and grant not in before["allow"]]
    if not lifted or not state.agents_started:
        return []
    return [
        f"agents that finished without trying to use {', '.join(lifted)} are replayed; --redo repeats them"
    ]


def _upgraded(record: Record, state: RunState, workflow: Workflow) -> list[str]:
    """Nobody edited the script, so nobody expects its calls to have changed."""
    last = record.get(e.AttemptStarted, state.attempts[-1].seq)
    is_new = last.bundled != bundled_digest()
    if is_bundled(workflow.path):
        names = [workflow.name] * (is_new or last.source != workflow.source)
    else:
        names = bundled_children(record) * is_new
    if not state.agents_started or not names:
        return []
    return [
        f"an upgrade has changed the bundled {', '.join(names)} since this run last went on. "
        "Agents that it now asks differently run again, and are paid for again"
    ]


def _skipped(patterns: Sequence[str], state: RunState, redone: Sequence[int]) -> list[int]:
    lacking = {call.id for call in _latest(state) if call.status != "completed"}
    skipped: set[int] = set()
    for pattern in patterns:
        found = lacking.intersection(calls_named([pattern], state, "--skip"))
        if not found:
            raise UsageError(f'--skip "{pattern}" matches only calls that already have a result')
        if both := found.intersection(redone):
            raise UsageError(f'--skip and --redo both name "{state.calls[min(both)].label}". Choose one')
        skipped |= found
    return sorted(skipped)


def _latest(state: RunState) -> list[CallState]:
    """Without the calls that another has taken the place of."""
    return list({call.key: call for call in state.calls.values()}.values())


def _match_answers(
    answers: Sequence[str], record: Record, state: RunState, skipped: Sequence[int]
) -> dict[str, str]:
    """Only a question that was put can be answered, so that no answer lands on one that nobody has read."""
    unfinished = {
        call.id: call
        for call in _latest(state)
        if call.kind == "ask" and not (call.finished_seq or call.stopped or call.id in skipped)
    }
    # A kill can come between an answer and the end of its call.
    matched = {call.key: call.answer for call in unfinished.values() if call.answer is not None}
    asked = [
        call for call in state.current if call.id in unfinished and call.started_seq and call.answer is None
    ]
    if len(answers) > len(asked):
        raise UsageError(f"--answer: this run waits for {count(len(asked), 'answer')}")
    for call, answer in zip(asked, answers, strict=False):
        choices = record.get(e.CallIssued, call.issued_seq).options.get("choices", [])
        if (choice := choose(answer, choices)) is None:
            raise UsageError(f'--answer "{answer}" is not one of: {", ".join(choices)}')
        matched[call.key] = choice
    return matched
