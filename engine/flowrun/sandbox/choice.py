"""Picks the back end, by running a command in each until one holds."""

import asyncio
import contextlib
import ctypes
import errno
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from flowrun.core.disk import mark_of, remove_tree, status_of
from flowrun.core.errors import SandboxError, ToolError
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
_FILTERED = "a system call filter forbids pidfd_getfd, as Docker's default one does"
_UNFILTER = "start the container with --cap-add SYS_PTRACE"
_PIDFD_GETFD = 438
_TRIAL = 'echo changed > file && cat file && ! cat "$1"'
# On macOS both are stubs that look for the real program, which takes more of the system than `cat` does.
_PROGRAMS = (["git", "--version"], ["python3", "-I", "-S", "-c", "pass"])
_PASSED: set[tuple[object, ...]] = set()
"""The circumstances of each trial that passed, so that a process with many runs need not repeat it."""


def candidates(workspace: Path | None = None) -> tuple[str, ...]:
    """The back ends to try, in order."""
    forced = os.environ.get("FLOWRUN_SANDBOX", "").strip().lower()
    if forced and forced not in _REMEDIES:
        raise SandboxError(
            f'there is no shell, since FLOWRUN_SANDBOX names no sandbox: "{forced}".'
            f"{did_you_mean(forced, _REMEDIES)} Unset it, or use one of: {', '.join(_REMEDIES)}"
        )
    names = (forced,) if forced else _BY_PLATFORM.get(sys.platform, ())
    # In bubblewrap's namespace another user's files cannot be changed, not even in the layer.
    is_foreign = workspace is not None and (status := status_of(workspace)) and status.st_uid != os.geteuid()
    return names[::-1] if is_foreign else names


def is_likely() -> bool:
    """Whether the last resort has what it needs here, so that the trial can wait for the first command."""
    return candidates() == _BY_PLATFORM["linux"] and kernel_supports() and not _is_filtered()


def _is_filtered() -> bool:
    """Whether pidfd_getfd fails before the kernel has even seen that its argument is no descriptor."""
    ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_GETFD, -1, -1, 0)
    return ctypes.get_errno() != errno.EBADF


async def choose(state: Path, workspace: Path | None = None) -> Sandbox:
    """Raises SandboxError, with what to install, if none works."""
    failures = {}
    for name in candidates(workspace):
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


def remedy(name: str, cause: str) -> str:
    return _UNFILTER if cause == _FILTERED else _REMEDIES[name]


def no_shell(failures: dict[str, str]) -> str:
    causes = (
        "; ".join(f"{name}: {cause}" for name, cause in failures.items()) or f"none runs on {sys.platform}"
    )
    # In such a container bubblewrap cannot work either, so the flag comes first.
    remedies = sorted((remedy(*one) for one in failures.items()), key=lambda one: one != _UNFILTER)
    advice = ", or ".join(remedies) or "use Linux (WSL 2 will do) or macOS"
    return (
        f"there is no shell, since no sandbox works here ({causes}). To get one, {advice}; "
        "`flowrun doctor` tries them. In a throwaway container, --no-sandbox runs commands unconfined"
    )


async def try_out(name: str, state: Path) -> None:
    """Sees a write go to the layer and a read refused, on the file system where layers will be."""
    if name not in _BY_PLATFORM.get(sys.platform, ()):
        raise SandboxError(f"it does not run on {sys.platform}")
    if name == "sandlock" and kernel_supports() and _is_filtered():
        raise SandboxError(_FILTERED)
    try:
        state.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder = Path(tempfile.mkdtemp(prefix="trial-", dir=state))
    except OSError as error:
        raise SandboxError(f"cannot write in {state}: {error.strerror}") from None
    try:
        await _trial(_BACK_ENDS[name](), folder)
    except (OSError, ToolError) as error:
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
    session = await sandbox.start(spec, copies)
    variables = {"PATH": os.defpath, "HOME": str(spec.home), "TMPDIR": str(session.temp)}

    async def run(argv: list[str]) -> tuple[int, str, str]:
        output, errors = (Capture(1000, spec.output / name) for name in ("out", "err"))
        code, _ = await session.run(Command(argv, root, variables, b"", 60, output, errors))
        return code, output.text(), errors.text().strip()

    try:
        for argv in _PROGRAMS:
            code, _, errors = await run(argv)
            if code and await asyncio.to_thread(_works_outside, argv):
                raise SandboxError(f"{argv[0]} runs outside the sandbox, but not in it: {errors}")
        code, output, errors = await run(["/bin/sh", "-c", _TRIAL, "sh", str(outside)])
        held = copies[root].locate(Path("file"))
        layered = held is not None and held.read_text() == "changed\n"
    finally:
        await session.close()
    if code or output != "changed\n":
        raise SandboxError(f"a trial command failed: {errors or 'it read a file outside'}")
    if not layered or (root / "file").read_text() != "real\n":
        raise SandboxError("a trial command's write did not go to the throwaway layer")


def _works_outside(argv: list[str]) -> bool:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(argv, env={"PATH": os.defpath}, cwd="/", capture_output=True, timeout=60, check=True)
        return True
    return False
