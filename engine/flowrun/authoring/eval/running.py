"""Carries an evaluation on, a few runs at a time, under one cap."""

import asyncio
import hashlib
import shlex
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from flowrun.authoring.eval.outcomes import ClaimOutcome, read_outcome, read_outcomes
from flowrun.authoring.eval.planning import args_for, digest_of_files
from flowrun.authoring.eval.store import Evaluation, Seat
from flowrun.core.errors import FlowrunError, Suspend
from flowrun.definitions.settings import Settings, resumed_settings
from flowrun.definitions.workflows.catalog import Catalog
from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.state import RunState
from flowrun.run import launch
from flowrun.run.attempt import EXIT_CODES, Attempt
from flowrun.run.hooks import Hooks
from flowrun.run.replay.upgrades import script_path
from flowrun.run.schedule.limits import SharedCaps
from flowrun.script.loader import load

LIMITS = ("max_cost", "max_agents", "concurrency", "wait_for_quota")
"""The settings that a resume may change. Any other would mix two set-ups in one figure."""
_AGENTS_OF_A_RUN = 4


class _StartersCatalog(Catalog):
    """Finds child workflows where their parent was found, and not in the workspace that is judged."""

    def __init__(self, folder: Path, _copy: Path, no_project: bool) -> None:
        super().__init__(folder, no_project)
        self._folder = folder

    def find(self, name: str, *, base: Path, near: Path | None = None) -> Path:
        return super().find(name, base=self._folder, near=near)


class Evaluator:
    """The evaluation must be owned. Raises UsageError if it cannot go on."""

    def __init__(
        self,
        evaluation: Evaluation,
        limits: Mapping[str, Any],
        *,
        on_judged: Callable[[Seat, Mapping[Seat, ClaimOutcome]], None],
        on_notice: Callable[[e.Logged | e.QuotaAwaited], None],
    ) -> None:
        self.stopped: tuple[int, str] | None = None
        """The exit code and the cause, if it stopped before the end."""
        self.flags: list[str] = []
        """What a resume needs in order to get further."""
        self._evaluation, self._plan = evaluation, evaluation.plan
        self._on_judged, self._on_notice = on_judged, on_notice
        self._claims = {one.line: one for one in self._plan.claims}
        self._workflows = [load(script_path(one.workflow)) for one in self._plan.setups]
        self._flags = {**self._plan.limits, **limits}
        total = self._settings(0).concurrency
        self._plan.limits = dict(self._flags)
        for setup, workflow in zip(self._plan.setups, self._workflows, strict=True):
            note = (
                f'The workflow of "{setup.name}" changed during the evaluation, so its figures mix versions.'
            )
            if digest_of_files(workflow) != setup.digest and note not in self._plan.notes:
                self._plan.notes.append(note)
        evaluation.save(self._plan)
        self._at_once = max(1, total // _AGENTS_OF_A_RUN)
        self._flags |= {"concurrency": total // self._at_once, "notify": None}
        self.outcomes = read_outcomes(evaluation)
        self._caps = SharedCaps(
            {one.run: one.state for one in self.outcomes.values() if one.run and one.state}
        )
        self._live: set[Attempt] = set()
        self._warned: set[str] = set()

    async def execute(self) -> None:
        waiting = [seat for seat, one in self.outcomes.items() if one.verdict is None]
        # Failures get another try only once all is judged, so that being interrupted improves no figure.
        waiting = waiting or [seat for seat, one in self.outcomes.items() if one.error]
        queue = deque(sorted(waiting, key=self._turn))
        await asyncio.gather(*(self._work(queue) for _ in range(self._at_once)))

    def interrupt(self, number: int) -> None:
        self.stopped = (128 + number, "it was interrupted")
        for attempt in self._live:
            attempt.control.interrupt(number)

    def _turn(self, seat: Seat) -> tuple[bytes, Seat]:
        """The order says nothing of the truth, and a part is a fair sample on which all set-ups have met."""
        return hashlib.sha256(self._claims[seat[1]].claim.encode()).digest(), seat

    async def _work(self, queue: deque[Seat]) -> None:
        while queue and not self.stopped:
            seat = queue.popleft()
            try:
                await self._judge(seat)
            except (FlowrunError, OSError) as error:
                self.stopped = self.stopped or (4 if isinstance(error, Suspend) else 1, str(error))

    async def _judge(self, seat: Seat) -> None:
        attempt = self._open(seat)
        self._live.add(attempt)
        try:
            await attempt.execute()
        except asyncio.CancelledError:
            if not self.stopped:
                raise
        finally:
            self._live.remove(attempt)
            self.outcomes[seat] = read_outcome(RunFiles(self._evaluation.home, attempt.state.created.id))
        if self.outcomes[seat].verdict:
            self._on_judged(seat, self.outcomes)
        elif not self.stopped:
            self._stop_for(attempt.state)

    def _stop_for(self, state: RunState) -> None:
        if (ended := state.ended) is None:
            self.stopped = (EXIT_CODES["interrupted"], "one of its runs was stopped")
            return
        self.stopped = (ended.exit_code, ended.error or ended.status)
        words = shlex.split(ended.resume or "")
        for flag in ("--max-cost", "--max-agents"):
            self.flags += [flag, words[words.index(flag) + 1]] if flag in words else []
        if "--model" in words:
            self.stopped = (ended.exit_code, f"{ended.error}\nTo change a model, start a new evaluation.")
        elif ended.status == "suspended" and state.attempts[1:] and not self.flags:
            # Every resume begins with this claim, so one that a server always fails on would bar the rest.
            skip = f"flowrun resume {state.created.id} --skip '*'"
            self.stopped = (ended.exit_code, f"{ended.error}\nTo give up this one claim first: {skip}")

    def _open(self, seat: Seat) -> Attempt:
        catalog = partial(_StartersCatalog, Path(self._plan.folder))
        hooks = Hooks(home=self._evaluation.home, listener=self._hear, caps=self._caps, catalog=catalog)
        if (known := self.outcomes[seat]).run and known.state:
            return launch.resume(known.run, self._flags, hooks)
        index, claim = seat[0], self._claims[seat[1]]
        workflow = self._workflows[index]
        args = args_for(workflow, self._plan.setups[index], claim.claim)
        copy = self._evaluation.copies / self._plan.copies[claim.workspace]
        if not copy.is_dir():
            raise FlowrunError(f"the copy of {claim.workspace} is gone. Start a new evaluation")
        attempt = launch.start(workflow, args, copy, self._settings(index), hooks)
        # Before it spends anything, so that no kill loses track of what was paid for.
        self._evaluation.add_run(seat, attempt.state.created.id)
        return attempt

    def _settings(self, index: int) -> Settings:
        return resumed_settings(self._plan.setups[index].settings, Path(self._plan.folder), self._flags)

    def _hear(self, event: e.Event, state: RunState) -> None:
        if isinstance(event, e.QuotaAwaited):
            self._on_notice(event)
        elif isinstance(event, e.Logged) and event.by_engine and event.text not in self._warned:
            self._warned.add(event.text)
            self._on_notice(event)
