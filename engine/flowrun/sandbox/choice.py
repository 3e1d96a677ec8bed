"""Picks the back end, by running a command in each until one holds."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from flowrun.core.disk import mark_of, remove_tree, status_of
from flowrun.core.errors import SandboxError
from flowrun.core.text import did_you_mean
from flowrun.sandbox.base import Sandbox, Spec
from flowrun.sandbox.bubblewrap.backend import Bubblewrap
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.output import Capture
from flowrun.sandbox.sandlock.backend import Sandlock, kernel_supports
from flowrun.sandbox.seatbelt.backend import Seatbelt
from flowrun.sandbox.session import Command
from flowrun.sandbox.toolchain import find_toolchain

_BACK_ENDS: dict[str, type[Sandbox]] = {"bubblewrap": Bubblewrap, "sandlock": Sandlock, "seatbelt": Seatbelt}
_BY_PLATFORM = {"linux": ("bubblewrap", "sandlock"), "darwin": ("seatbelt",)}
_REMEDIES = {
    "bubblewrap": "install the bubblewrap package, 0.11 or later, and allow user namespaces",
    "sandlock": "use Linux 6.12 or later with Landlock on, for sandlock",
    "seatbelt": "use macOS, with /usr/bin/sandbox-exec",
}
_TRIAL = 'echo changed > file && cat file && ! cat "$1"'
_PASSED: set[tuple[object, ...]] = set()
"""The circumstances of each trial that passed, so that a process with many runs need not repeat it."""


def candidates() -> tuple[str, ...]:
    """The back ends to try, in order."""
    forced = os.environ.get("FLOWRUN_SANDBOX", "").strip().lower()
    if forced and forced not in _REMEDIES:
        raise SandboxError(
            f'there is no shell, since FLOWRUN_SANDBOX names no sandbox: "{forced}".'
            f"{did_you_mean(forced, _REMEDIES)} Unset it, or use one of: {', '.join(_REMEDIES)}"
        )
    return (forced,) if forced else _BY_PLATFORM.get(sys.platform, ())


def is_likely() -> bool:
    """Whether the last resort has what it needs here, so that the trial can wait for the first command."""
    return candidates() == _BY_PLATFORM["linux"] and kernel_supports()


async def choose(state: Path) -> Sandbox:
    """Raises SandboxError, with what to install, if none works."""
    failures = {}
    for name in candidates():
        try:
            # The program is looked at first, since it may be replaced during the trial.
            program = _bwrap()
            if (name, program, _disk_and_user(state)) not in _PASSED:
                await try_out(name, state)
                _PASSED.add((name, program, _disk_and_user(state)))
            return _BACK_ENDS[name]()
        except SandboxError as error:
            failures[name] = str(error)
    raise SandboxError(no_shell(failures))


def forget_trials() -> None:
    """For when a sandbox did not start: the next run may need another back end."""
    _PASSED.clear()


def _bwrap() -> object:
    program = shutil.which("bwrap")
    return program and (program, mark_of(status_of(os.path.realpath(program))))


def _disk_and_user(state: Path) -> object:
    folder = status_of(os.path.realpath(state))
    return folder and folder.st_dev, os.geteuid()


def no_shell(failures: dict[str, str]) -> str:
    causes = (
        "; ".join(f"{name}: {cause}" for name, cause in failures.items()) or f"none runs on {sys.platform}"
    )
    remedy = ", or ".join(_REMEDIES[name] for name in failures) or "use Linux (WSL 2 will do) or macOS"
    return (
        f"there is no shell, since no sandbox works here ({causes}). To get one, {remedy}; "
        "`flowrun doctor` tries them. In a throwaway container, --no-sandbox runs commands unconfined"
    )


async def try_out(name: str, state: Path) -> None:
    """Sees a write go to the layer and a read refused, on the file system where layers will be."""
    if name not in _BY_PLATFORM.get(sys.platform, ()):
        raise SandboxError(f"it does not run on {sys.platform}")
    try:
        state.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder = Path(tempfile.mkdtemp(prefix="trial-", dir=state))
    except OSError as error:
        raise SandboxError(f"cannot write in {state}: {error.strerror}") from None
    try:
        await _trial(_BACK_ENDS[name](), folder)
    except OSError as error:
        raise SandboxError(str(error)) from None
    finally:
        await asyncio.to_thread(remove_tree, folder, ignore_errors=True)


async def _trial(sandbox: Sandbox, folder: Path) -> None:
    root, temp, private, outside = (folder / name for name in ("root", "tmp", "private", "outside"))
    programs = (await asyncio.to_thread(find_toolchain, folder, root, {})).programs
    spec = Spec(root, private, (root, temp), temp, programs=programs)
    for made in (root, temp, spec.home, spec.output):
        made.mkdir(parents=True)
    for file in (root / "file", outside):
        file.write_text("real\n")
    copies: Copies = {}
    output, errors = (Capture(1000, spec.output / name) for name in ("out", "err"))
    session = await sandbox.start(spec, copies)
    try:
        argv = ["/bin/sh", "-c", _TRIAL, "sh", str(outside)]
        code, _ = await session.run(Command(argv, root, {"PATH": os.defpath}, b"", 60, output, errors))
        held = copies[root].locate(Path("file"))
        layered = held is not None and held.read_text() == "changed\n"
    finally:
        await session.close()
    if code or output.text() != "changed\n":
        raise SandboxError(f"a trial command failed: {errors.text().strip() or 'it read a file outside'}")
    if not layered or (root / "file").read_text() != "real\n":
        raise SandboxError("a trial command's write did not go to the throwaway layer")
