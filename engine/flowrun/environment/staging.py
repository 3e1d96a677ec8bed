"""Sets up one arm of an experiment. Everything is written from inside the sandbox, so only to the layer."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.diffs import unified_diff
from flowrun.core.errors import ToolError
from flowrun.core.experiments import Replacement, Variant
from flowrun.core.text import count, well_formed
from flowrun.environment.base import Staged
from flowrun.environment.files.editing import LARGEST_EDITED, replaced_in
from flowrun.environment.files.encoding import Format
from flowrun.environment.files.view import FileView, Located, explained
from flowrun.environment.shell.shell import Shell

_WRITE = 'mkdir -p "./$2" && cat > "./$1" && { [ -z "$3" ] || chmod +x "./$1"; }'
_RESOLVE = (
    'git rev-parse --verify --quiet --end-of-options "$1^{commit}" || '
    '{ echo "$1 names no commit here" >&2; exit 1; }'
)
# The untracked files go too, so a copy of the index names them for the diff.
_COMPARE = """index=$(mktemp -d)/index; cp -p "$(git rev-parse --git-path index)" "$index"
export GIT_INDEX_FILE="$index"
git add --intent-to-add --ignore-errors --no-all . 2>/dev/null
git diff -R --src-prefix=b/ --dst-prefix=a/ --no-color --no-ext-diff --no-textconv --relative "$@" &&
rm -r "${index%/*}"
"""
# Cleaning comes first, while today's ignore files still say what is to stay.
_RESTORE = 'git clean -fdq && git -c core.hooksPath=/dev/null restore --staged --worktree --source "$@"'


@dataclass
class Stager:
    view: FileView
    shell: Shell

    async def stage(self, files: Mapping[str, str], control: Variant) -> Staged:
        # This refuses if there is no layer, also for an arm with nothing to put in place.
        await self.shell.prepare(":")
        paths = [self._name(await self._new(path)) for path in files]
        if len(set(paths)) < len(paths):
            raise ToolError("two of its files have the same path")
        commit = ""
        if control.ref:
            commit = (await self.shell.prepare(_RESOLVE, control.ref)).strip()
            scope = (commit, "--", ":/", *(f":(top,literal,exclude){name}" for name in self.shell.masked))
            diff = await self.shell.prepare(_COMPARE, *scope)
            await self.shell.prepare(_RESTORE, *scope)
        else:
            diff = await self._edit(control.edits, paths)
        for path, text in zip(paths, files.values(), strict=True):
            await self._write(path, well_formed(text).encode(), executable=text.startswith("#!"))
        return Staged(paths=paths, diff=diff, commit=commit)

    async def _new(self, path: str) -> Located:
        entry = await self._own(path, "write")
        if entry.held is not None:
            raise ToolError(f"{path} exists already, and `files` takes only new paths")
        return entry

    async def _own(self, path: str, verb: str) -> Located:
        entry, root = await self.view.locate(path, verb), self.view.policy.places.root
        if root not in entry.real.parents or ".git" in map(str.lower, entry.real.relative_to(root).parts):
            raise ToolError(f"{path} is not a file of the project. Give a path from the working folder")
        return entry

    def _name(self, entry: Located) -> str:
        return self.view.name_of(entry.real)

    async def _edit(self, edits: list[Replacement], new_paths: list[str]) -> str:
        by_path: dict[str, list[Replacement]] = {}
        for edit in edits:
            by_path.setdefault(self._name(await self._own(edit.path, "edit")), []).append(edit)
        diffs = []
        for path, listed in by_path.items():
            if path in new_paths:
                raise ToolError(f"{path} is one of the experiment's own files, which a control cannot touch")
            if (
                not listed[0].old
                and len(listed) == 1
                and (await self.view.locate(path, "write")).held is None
            ):
                await self._write(path, well_formed(listed[0].new).encode(), executable=False)
                diffs.append(unified_diff(path, None, listed[0].new or "\n"))
                continue
            data = await self.view.read_bytes(path, limit=LARGEST_EDITED)
            with explained("edit", path):
                stored = Format.of(data)
                before = text = stored.decode(data)
                for edit in listed:
                    text = _edited(text, edit, stored)
                data = stored.encode(text)
            await _past_its_second(self.view.policy.places.root / path)
            await self._write(path, data, executable=False)
            mark = "\ufeff" * bool(stored.mark)
            diffs.append(await asyncio.to_thread(unified_diff, path, mark + before, mark + text))
        return well_formed("".join(diffs))

    async def _write(self, path: str, data: bytes, *, executable: bool) -> None:
        with explained("write", path):
            await self.shell.prepare(_WRITE, path, str(Path(path).parent), "x" * executable, stdin=data)


def _edited(text: str, edit: Replacement, stored: Format) -> str:
    old, new = (well_formed(one).replace("\r\n", "\n") for one in (edit.old, edit.new))
    if not old:
        raise ToolError("`old` is empty, which is only for a file that the control makes")
    edited, times = replaced_in(text, old, new, stored)
    if times != 1:
        raise ToolError(f"`old` must occur just once, and occurs {count(times, 'time')}")
    return edited


async def _past_its_second(file: Path) -> None:
    """Python keeps the bytecode of a source whose size and whole second are unchanged."""
    await asyncio.sleep(min(1.05, int(file.stat().st_mtime) + 1.05 - time.time()))
