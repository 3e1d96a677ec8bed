"""Landlock and seccomp through the sandlock package, for Linux without user namespaces.

The layer is a clone. Under sandlock's own copy-on-write, realpath() fails once anything was written, which
breaks cargo among others, and a hidden file can be read by renaming its folder.
"""

import asyncio
import ctypes
import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from flowrun.core.errors import SandboxError
from flowrun.sandbox.base import Spec
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.hosted import HostedSession
from flowrun.sandbox.session import SUPERVISOR, Session, python

_CREATE_RULESET, _ASK_VERSION, _NEEDED_VERSION = 444, 1, 6


def kernel_supports() -> bool:
    return bool(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, _ASK_VERSION) >= _NEEDED_VERSION)


class Sandlock:
    name: Final = "sandlock"

    async def start(self, spec: Spec, copies: Copies) -> Session:
        if importlib.util.find_spec("sandlock") is None:
            raise SandboxError("the sandlock package is not installed")
        # Copying installed packages is slow, and only an agent that really writes could keep new ones.
        session = await asyncio.to_thread(HostedSession, spec, copies, links_packages=not spec.lands)
        async with session.closing_on_failure():
            settings = await asyncio.to_thread(_write_settings, session)
            paths = os.pathsep.join(filter(os.path.isabs, sys.path))
            await session.launch(
                [sys.executable, "-P", "-m", f"{__package__}.launcher", str(settings)],
                environment={"PYTHONPATH": paths, "PYTHONUTF8": "1"},
            )
        return session


def _write_settings(session: HostedSession) -> Path:
    spec = session.spec
    memory = spec.private / "shm"
    memory.mkdir(exist_ok=True)
    settings = {
        "supervisor": python(SUPERVISOR),
        "link": session.temp,
        "readable": [*(one for one in spec.shown if one != spec.private), spec.output],
        "writable": [*session.writable, memory],
        "denied": [*_denied(spec)],
        "moved": [*session.moved.items(), ("/dev/shm", memory)],
        "network": spec.network,
        "services": spec.services,
    }
    file = spec.private / "sandlock.json"
    file.write_text(json.dumps(settings, default=str))
    return file


def _denied(spec: Spec) -> Iterator[Path]:
    """A denial holds for all below it, so the way to a folder that is shown inside is left open."""
    shown, waiting = set(spec.shown), list(spec.hidden)
    ways_in = {above for folder in shown for above in folder.parents}
    for path in waiting:
        if path in ways_in and path not in shown:
            waiting += path.iterdir()
        elif path not in shown:
            yield path
