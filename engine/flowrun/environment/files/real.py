"""The files as they really are, without the agent's throwaway changes, as far as its policy opens them."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from flowrun.core.errors import ToolError
from flowrun.environment.files.globbing import choices, matcher
from flowrun.environment.files.listing.walking import walk_once
from flowrun.environment.files.matching import file_filter, search
from flowrun.environment.files.tree import Tree
from flowrun.environment.files.view import FileView, Located
from flowrun.environment.searches import Query, Scope, Search
from flowrun.policy.visibility import within

_FAILURES = (ToolError, OSError, ValueError)


class RealFiles:
    def __init__(self, view: FileView) -> None:
        self._view = view
        self.root = str(view.policy.places.root)

    async def text(self, path: str) -> str | None:
        try:
            return await self._view.text_of(replace(await self._located(path), held=None))
        except _FAILURES:
            return None

    async def lacks(self, path: str) -> bool:
        try:
            return not os.path.lexists(await self._real(path))
        except _FAILURES:
            return False

    async def why_not_absent(self, search: Search, place: str | None) -> str | None:
        try:
            if search.of == "path":
                return await self._why_not_missing(search, place)
            if place:
                return await self._why_not_at(search, await self._real(place))
            for scope in search.scopes:
                if cause := await self._why_not_in(search, scope):
                    return cause
        except _FAILURES as error:
            return f"it cannot be confirmed: {error}"
        return None

    async def _why_not_missing(self, search: Search, place: str | None) -> str | None:
        missing = search.scopes[0].path
        if place and not within(missing, os.path.normpath(os.path.join(self.root, place))):
            return "you looked for a path, and not there"
        return None if search.sure or await self.lacks(missing) else "it is there in the real files"

    async def _why_not_in(self, search: Search, scope: Scope) -> str | None:
        if self._view.layer.owns(Path(scope.path)):
            return "you searched your own files"
        name = search.cited_as[0]
        # Sought in another folder, a name that reads as a path would pass for that path.
        is_elsewhere = search.of != "text" and scope.path != self.root
        if is_elsewhere and os.path.lexists(os.path.join(self.root, name)) and await self._real(name):
            return f"{name} exists; give the folder that you searched as `path`"
        if search.sure:
            return None
        return await self._look(search, replace(scope, path=await self._real(scope.path)), None)

    async def _why_not_at(self, search: Search, place: str) -> str | None:
        cause: str | None = "your search did not cover that path"
        for scope in search.scopes:
            if cause and within(place, start := os.path.realpath(scope.path)):
                cause = await self._look(search, replace(scope, path=start), place)
        return cause

    async def _look(self, search: Search, scope: Scope, place: str | None) -> str | None:
        if not search.pattern:
            return "that search cannot be repeated; cite its command and exit code"
        tree = await self._view.shared.tree(self._view.policy)
        cause = await self._view.shared.helpers.call(_objection, tree, search, scope, place)
        return cause and cause.replace(f"{self.root}/", "")

    async def _real(self, path: str) -> str:
        return str((await self._located(path)).real)

    async def _located(self, path: str) -> Located:
        entry = await self._view.locate(path)
        if self._view.layer.owns(entry.asked) or os.path.realpath(entry.asked) != str(entry.real):
            raise ToolError(f"{path} is your own doing")
        return entry


def _objection(tree: Tree, sought: Search, scope: Scope, place: str | None) -> str | None:
    """Why it is not absent from `place`, or else from the scope. Runs in a helper process."""
    start = place or scope.path
    if not os.path.exists(start):
        return None if place and sought.of != "text" else "that place does not exist"
    if sought.of == "text":
        return _text_objection(tree, sought.pattern, scope, place)
    if not os.path.isdir(start):
        return "you searched for names, not in that file"
    if place and scope.skips_ignored and not _reaches(tree, scope, place):
        return "your search skipped that path"
    wanted = matcher([f"/{one}{'**' * one.endswith('/')}" for one in choices(sought.pattern)])
    walk = walk_once(tree, start)
    for path in (*walk.files, *walk.links):
        # From either folder, as `*.py` beside the path `src` reads as `src/*.py`.
        for base in {scope.path, start}:
            name = PurePosixPath(path).relative_to(base)
            names = [name, *name.parents[:-1]] if sought.of == "names" else [name]
            if any(wanted.fullmatch(str(one)) for one in names):
                return f"{path} matches it"
    return "not all of that place can be listed" if walk.unlisted else None


def _text_objection(tree: Tree, pattern: str, scope: Scope, place: str | None) -> str | None:
    if place and not _reaches(tree, scope, place):
        return "your search skipped that path"
    # A citation with a path speaks of all that is there, whatever the search left out.
    globs, file_type = ("", "") if place else (scope.globs, scope.file_type)
    multiline = "\n" in pattern or r"\n" in pattern
    query = Query(pattern, "files_with_matches", globs, file_type, multiline=multiline, limit=1)
    start = place or scope.path
    found = search(
        tree.visibility, start, walk_once(tree, start) if os.path.isdir(start) else None, {}, query
    )
    if found.files:
        return f"it is in {found.files[0].path}"
    return "not all of that place can be searched" if found.skipped or not found.searched else None


def _reaches(tree: Tree, scope: Scope, place: str) -> bool:
    """Whether the search took in any file at `place`."""
    if place == scope.path:
        return True
    if scope.skips_ignored or os.path.isdir(place):
        walk = walk_once(tree, scope.path if scope.skips_ignored else place)
        files = [*walk.files, *walk.links]
    else:
        files = [place]
    admits = file_filter(tree.visibility, scope.path, scope.globs, scope.file_type)
    return any(within(path, place) and admits(path) for path in files)
