"""An installed program at work: one JSON object a line, in each direction. It never outlives flowrun."""

import asyncio
import contextlib
import json
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from flowrun.core.text import decode, shorten

Line = dict[str, Any]

# Time to save a login that it has just renewed.
_GRACE = 3
# It passes flowrun's words on, and stops the program when they end. A program that saw that end for itself
# would tell the model that its tools had failed, and go on paying for requests.
_WATCH = f"trap '' TERM; cat; kill -TERM 0; sleep {_GRACE}; kill -KILL 0"
_LONGEST_LINE = 1 << 28


class ProgramEnded(Exception):
    pass


class ProgramProcess:
    def __init__(self, watcher: Process, program: Process, log: Path) -> None:
        self._watcher = watcher
        self._program = program
        self._log = log

    @classmethod
    async def start(cls, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Self:
        """It gets the user's environment, since that may say where its login is. Raises OSError."""
        log = folder.with_name("errors.log")
        heard, said = os.pipe()
        with open(heard) as source, open(said, "w") as sink, log.open("wb") as errors:
            watcher = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _WATCH),
                stdin=PIPE,
                stdout=sink,
                stderr=DEVNULL,
                process_group=0,
            )
            try:
                program = await asyncio.create_subprocess_exec(
                    *command,
                    cwd=folder,
                    env={**os.environ, "PWD": str(folder), **variables},
                    stdin=source,
                    stdout=PIPE,
                    stderr=errors,
                    process_group=watcher.pid,
                    limit=_LONGEST_LINE,
                )
            except BaseException:
                os.killpg(watcher.pid, signal.SIGKILL)
                raise
        return cls(watcher, program, log)

    def write(self, line: Line) -> None:
        assert self._watcher.stdin
        self._watcher.stdin.write(json.dumps(line).encode() + b"\n")

    async def read(self) -> Line:
        """Raises ProgramEnded. What is not JSON, such as a wrapper's greeting, is passed over."""
        assert self._program.stdout
        while text := await self._program.stdout.readline():
            with contextlib.suppress(ValueError):
                if isinstance(line := json.loads(text), dict):
                    return line
        code = await self._program.wait()
        last_words = " ".join(decode(self._log.read_bytes()).splitlines()[-8:])
        raise ProgramEnded(f"it exited with code {code}. {shorten(last_words, 1000)}".strip())

    async def stop(self) -> None:
        try:
            self._signal(signal.SIGTERM)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._program.wait(), _GRACE)
        finally:
            self._signal(signal.SIGKILL)
        await asyncio.gather(self._program.communicate(), self._watcher.communicate())

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watcher.pid, number)
