"""Runs the user's `notify` command when a question comes or a run ends."""

import asyncio
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from threading import Thread

from flowrun.core.text import printable, shorten
from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.state import RunState

# Long enough for a message to leave before a CI job ends. A slower command goes on by itself.
_GRACE_SECONDS = 5
_LONGEST_TEXT = 2000


class Notifier:
    def __init__(self, command: str | None, files: RunFiles, state: RunState) -> None:
        self._command = command
        self._files = files
        self._state = state

    def question(self, asked: e.QuestionAsked) -> None:
        choices = f" [{'/'.join(asked.choices)}]" if asked.choices else ""
        # The text may be cut, and an agent's own words must not push what it asks for out of it.
        verb = f"asks for {asked.grant}" if asked.grant else "asks"
        self._start("question", f"{verb}: {asked.prompt}{choices}", question=str(asked.id))

    async def end(self, ended: e.AttemptEnded) -> None:
        if waiter := self._start("end", ended.status + (f": {ended.error}" if ended.error else "")):
            await asyncio.to_thread(waiter.join, _GRACE_SECONDS)

    def _start(self, event: str, news: str, *, question: str = "") -> Thread | None:
        """What scripts and models wrote goes in variables, so the shell never takes it for code."""
        if not self._command:
            return None
        run, text = self._files.id, f"Run {self._files.id} ({self._state.created.name}) {news}"
        variables = {
            "FLOWRUN_HOME": str(self._files.home),
            "FLOWRUN_RUN": run,
            "FLOWRUN_EVENT": event,
            "FLOWRUN_STATUS": self._state.status,
            "FLOWRUN_QUESTION": question,
            "FLOWRUN_TEXT": printable(shorten(text, _LONGEST_TEXT)),
        }
        with suppress(OSError), self._files.notices.open("a") as log:
            try:
                process = subprocess.Popen(
                    ["/bin/sh", "-c", self._command],
                    env=os.environ | variables,
                    # Not the workspace, where an agent could have put a file in a program's way.
                    cwd=Path.home(),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                print(f"flowrun: the command did not start: {error}", file=log)
            else:
                (waiter := Thread(target=process.wait, daemon=True)).start()
                return waiter
        return None
