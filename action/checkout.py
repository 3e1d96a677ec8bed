"""The pull request is about to replace the checkout's files, so nothing outside the sandbox may run them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from job import CannotStart

_SOURCES_OF_CODE = ("PATH", "LD_LIBRARY_PATH", "BASH_ENV")
# All that git and actions/checkout need to know the repository again.
_NEEDED = re.compile(
    r"core\.(repositoryformatversion|bare|filemode)|extensions\..*"
    r"|remote\.origin\.(url|fetch|promisor|partialclonefilter)"
)


def disarm() -> None:
    workspace = Path(os.environ["GITHUB_WORKSPACE"]).resolve()
    _refuse_programs_in(workspace)
    if (git_dir := workspace / ".git").is_dir():
        _forget_settings(git_dir)
        # Now, since the pull request could have git ignore a login that an earlier step left.
        clean()


def clean() -> None:
    """Ignored files stay."""
    _git("--git-dir=.git", "clean", "-ffdq")


def _refuse_programs_in(workspace: Path) -> None:
    if Path(os.environ["GITHUB_ACTION_PATH"]).resolve().is_relative_to(workspace):
        raise CannotStart("The pull request could replace this Action. Use it as OWNER/REPOSITORY@COMMIT.")
    for name in filter(os.environ.get, _SOURCES_OF_CODE):
        for path in map(Path, os.environ[name].split(os.pathsep)):
            # A link there may lead out for now, but the pull request can replace the link.
            if any(one.resolve() == workspace for one in (workspace / path, *(workspace / path).parents)):
                raise CannotStart(
                    f'{name} names "{path}", where the pull request could put its own programs. '
                    "Keep your tools outside the checkout, such as in $RUNNER_TEMP."
                )


def _forget_settings(git_dir: Path) -> None:
    """Installers such as husky's have git run the project's files, and other steps leave tokens here."""
    config = ("config", "--file", str(git_dir / "config"))
    for key in set(_git(*config, "--list", "--name-only").splitlines()):
        if not _NEEDED.fullmatch(key):
            _git(*config, "--unset-all", key)
    (git_dir / "config.worktree").unlink(missing_ok=True)
    if (hooks := git_dir / "hooks").is_symlink():
        hooks.unlink()
    elif hooks.exists():
        shutil.rmtree(hooks)


def _git(*args: str) -> str:
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", *args], cwd=os.environ["GITHUB_WORKSPACE"], env=env, text=True)
