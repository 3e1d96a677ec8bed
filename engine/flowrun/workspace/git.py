"""The one way that the engine runs git. Nothing that a repository configures ever runs."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.disk import ancestry
from flowrun.core.errors import ToolError

_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # Older versions fetch lazily whatever they are told. With no transport they start no program for it.
    "GIT_ALLOW_PROTOCOL": "",
    "LC_ALL": "C",
}
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.alternateRefsCommand": "true",
    "core.quotePath": "false",
    "core.splitIndex": "false",
    "commit.gpgSign": "false",
    "tag.gpgSign": "false",
    "log.showSignature": "false",
    "gpg.program": "false",
    "gpg.x509.program": "false",
    "gpg.ssh.program": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "diff.autoRefreshIndex": "false",
    "diff.submodule": "short",
    "status.submoduleSummary": "false",
    "submodule.recurse": "false",
    # git distrusts another user's repository, as in a container, for the programs that it might name.
    "safe.directory": "*",
}
# Programs that a repository gives names of its own to, and the settings that switch each kind off.
_DRIVERS = {
    "filter": {"clean": "", "smudge": "", "process": "", "required": "false"},
    "merge": {"driver": "false"},
    "hook": {"enabled": "false"},
}
_NEVER_USE_DRIVERS = frozenset({"check-ignore", "config", "for-each-ref", "ls-tree", "rev-parse"})
# With other options, such as --modified, ls-files would read files through their filters.
_PLAIN_LISTING = frozenset(
    {"-z", "-v", "--stage", "--cached", "--others", "--ignored", "--directory", "--exclude-standard"}
)
# To see whether a submodule is dirty, git would run itself there, under that submodule's own drivers.
_SHALLOW = ("--ignore-submodules=dirty",)
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", *_SHALLOW)
_FLAGS = {
    "status": _SHALLOW,
    "blame": ("--no-textconv",),
    **dict.fromkeys(("diff", "diff-files", "diff-index", "diff-tree", "log", "show"), _PLAIN_DIFF),
}


class GitError(ToolError):
    """git is missing, or a command of it failed."""


async def git(
    folder: Path,
    *args: str,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    check: bool = True,
    interactive: bool = False,
) -> bytes:
    """The output of `git ARGS` in `folder`. `args` begin with the subcommand.

    An `interactive` command keeps the terminal, to ask for a password.
    """
    command, *rest = args
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = {**inherited, **_ENVIRONMENT, **(env or {})}
    harmless = command in _NEVER_USE_DRIVERS or (command == "ls-files" and _PLAIN_LISTING.issuperset(rest))
    settings = _SETTINGS if harmless else _SETTINGS | await _drivers_off(folder, env)
    environment["GIT_CONFIG_COUNT"] = str(len(settings))
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    try:
        process = await asyncio.create_subprocess_exec(
            *("git", "--no-pager", command, *_FLAGS.get(command, ()), *rest),
            cwd=folder,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            # Ctrl-C is for the engine to handle: a git that died of it would look like a failure.
            start_new_session=not interactive,
        )
    except OSError as error:
        if isinstance(error, FileNotFoundError) and folder.is_dir():
            raise GitError("git was not found on PATH. Install git 2.31 or later") from None
        raise GitError(f"cannot run git in {folder}: {error.strerror}") from None
    try:
        output, complaint = await process.communicate(stdin)
    except asyncio.CancelledError:
        # Terminated, not killed, so that it removes its lock files.
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()
        raise
    if check and process.returncode:
        said = complaint.decode(errors="replace").strip() or f"exit code {process.returncode}"
        raise GitError(f"git {command} failed: {said}")
    return output


async def _drivers_off(folder: Path, env: Mapping[str, str] | None) -> dict[str, str]:
    keys = split_paths(await git(folder, "config", "--list", "-z", "--name-only", env=env))
    return {
        f"{key.rpartition('.')[0]}.{name}": value
        for key in keys
        if key.count(".") > 1
        for name, value in _DRIVERS.get(key.partition(".")[0], {}).items()
    }


def split_paths(output: bytes) -> list[str]:
    """The fields of what a command printed under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_paths(paths: Iterable[str]) -> bytes:
    """The input for a command's `-z --stdin`."""
    return os.fsencode("".join(f"{path}\0" for path in paths))


async def find_repository(root: Path) -> Repository | None:
    """The repository whose working tree holds `root`. None if there is none that git can read."""
    if not any(os.path.lexists(folder / ".git") for folder in ancestry(root)):
        return None
    try:
        output = await git(root, "rev-parse", "--show-cdup", "--git-dir", "--git-common-dir")
        lines = os.fsdecode(output).split("\n")[:-1]
        top, git_dir, common_dir = ((root / line).resolve() for line in lines)
    except (GitError, ValueError):
        return None
    return Repository(top, git_dir, common_dir) if root.resolve().is_relative_to(top) else None


async def git_folders(root: Path) -> list[Path]:
    """The git dir of `root` and, if it is another, the common dir. Empty outside git."""
    found = await find_repository(root)
    return list(dict.fromkeys([found.git_dir, found.common_dir])) if found else []


async def tracked(root: Path) -> set[str] | None:
    """The paths under `root`, relative to it, that are in git's index. None outside git."""
    if await find_repository(root) is None:
        return None
    return set(split_paths(await git(root, "ls-files", "-z")))


async def commit_of(folder: Path, name: str = "HEAD", *, env: Mapping[str, str] | None = None) -> str | None:
    """The commit that `name` stands for, if there is one."""
    arguments = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return (await git(folder, "rev-parse", *arguments, env=env, check=False)).decode().strip() or None


async def export(top: Path, tree: str, target: Path) -> bytes:
    """Writes the files of a tree or a commit to `target`. Gives their `ls-files -z --stage`."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        await git(top, "read-tree", tree, env=env)
        await git(top, "checkout-index", "--all", f"--prefix={target}/", env=env)
        return await git(top, "ls-files", "-z", "--stage", env=env)
