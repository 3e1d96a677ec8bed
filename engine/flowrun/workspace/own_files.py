"""Remembers what flowrun's own commands wrote, such as reports, so that no resume takes it for an edit."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from flowrun.core.folders import state_home


def streams() -> list[Path]:
    """The files that standard output and standard error are redirected to."""
    return [path for stream in (1, 2) if (path := Path(os.path.realpath(f"/dev/fd/{stream}"))).is_file()]


def remember(paths: Iterable[Path]) -> None:
    """Never fails: a file that is not remembered only makes a resume ask."""
    for path in paths:
        from flowrun.workspace.snapshot import digests_of

        with contextlib.suppress(OSError):
            for digest in digests_of(path.resolve()):
                mark = _mark(path.resolve(), digest)
                state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
                mark.parent.mkdir(exist_ok=True)
                mark.touch()


def is_own(path: Path, *tokens: str | None) -> bool:
    """Whether flowrun wrote each of these versions of a file. They are a snapshot's; None is no file."""
    return any(tokens) and all(_mark(path, token.partition(":")[2]).exists() for token in tokens if token)


def holds_own(path: Path) -> bool:
    """Whether flowrun wrote what is in the file now."""
    from flowrun.workspace.snapshot import digests_of

    with contextlib.suppress(OSError):
        return any(_mark(path, digest).exists() for digest in digests_of(path))
    return False


def _mark(path: Path, digest: str) -> Path:
    return state_home() / "written" / hashlib.sha256(os.fsencode(f"{digest} {path}")).hexdigest()[:32]
